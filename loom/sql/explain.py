"""A match's plan and SQL, for people to read."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

from loom.compile import syntax
from loom.compile.plan import EdgeScan, Join, Plan, PlanStep, VertexScan, Walk
from loom.compile.select_matches import node_columns, select_matches, select_step
from loom.compile.walk_between import Maps
from loom.sql.matcher import Matcher
from loom.sql.path_maps import lending_maps


def readable_sql(matcher: Matcher, limit: int) -> str:
    """The query, indented, after comments that say what its columns and type codes stand for."""
    plan, codes = matcher.plan, matcher.tables.statistics.codes
    names = zip(node_columns(len(plan.query.names)), plan.query.names, strict=True)
    legend = ["nodes: " + ", ".join(f"{column} = {name}" for column, name in names)]
    used = {code for types in plan.types for code in types or ()}
    if used:
        # Canonical JSON has no line breaks, so a type cannot end its comment.
        legend.append(
            "types: " + ", ".join(f"{c} = {text}" for text, c in codes.items() if c in used)
        )
    if plan.tree is None:
        legend.append("the graph's statistics rule out any match")
    sql = syntax.written(select_matches(plan, matcher.tables.layout, limit), pretty=True)
    return "".join(f"-- {line}\n" for line in legend) + sql


def explain(matcher: Matcher, limit: int) -> str:
    """Each step with its estimated rows and, by running it, its actual rows."""
    plan = matcher.plan
    if plan.tree is None:
        return "no step is run: the graph's statistics rule out any match (estimated 0, actual 0)"
    lines = [("step", "estimated", "actual")]
    maps: Maps = {}
    found = _count(matcher, select_matches(plan, matcher.tables.layout, limit, maps=maps), maps)
    last = ["keep one match for each set of vertices"] * plan.deduplicate + ["sort"]
    last += [f"keep the first {limit}"] * bool(limit)
    lines.append(
        (", ".join(last), f"{min(plan.tree.rows, limit or plan.tree.rows):,.0f}", f"{found:,}")
    )
    checks = ", induced" * bool(plan.no_edges) + ", unless" * bool(plan.unless)
    for depth, step in _walk(plan.tree):
        maps = {}
        rows = _count(matcher, select_step(plan, step, matcher.tables.layout, maps), maps)
        label = _describe(plan, step) + (checks if depth == 1 else "")
        lines.append(("  " * depth + label, f"{step.rows:,.0f}", f"{rows:,}"))
    width = max(len(label) for label, _, _ in lines)
    return "\n".join(f"{label:<{width}}  {guess:>12}  {rows:>12}" for label, guess, rows in lines)


def _walk(tree: PlanStep) -> Iterator[tuple[int, PlanStep]]:
    waiting = [(1, tree)]
    while waiting:
        depth, step = waiting.pop()
        yield depth, step
        if isinstance(step, Join):
            waiting += [(depth + 1, step.build), (depth + 1, step.probe)]
        elif isinstance(step, Walk):
            waiting.append((depth + 1, step.base))


def _describe(plan: Plan, step: PlanStep) -> str:
    names = plan.query.names
    if isinstance(step, Join):
        shared = ", ".join(
            names[node] for node in sorted(step.probe.fans) if node in step.build.fans
        )
        return f"join on {shared}" if shared else "cross product"
    if isinstance(step, EdgeScan):
        return "scan " + "; ".join(f"{names[s]} => {names[step.target]}" for s in step.sources)
    if isinstance(step, Walk):
        way = "forward" if step.forward else "backward"
        return f"walk {names[step.path.source]} =>+ {names[step.path.target]}, {way}"
    assert isinstance(step, VertexScan)
    return f"scan {names[step.node]}"


def _count(matcher: Matcher, rows: syntax.Sql, maps: Maps) -> int:
    counting = syntax.select({"n": exp.Count(this=exp.Star())}, syntax.subquery(rows, "counted"))
    session = matcher.tables.session
    with session.show(matcher.tables.rows(matcher.plan)), lending_maps(session, maps):
        return session.count(syntax.written(counting), long=True)
