"""The SELECT of one `EdgeScan`, and the column in which it has each node."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

from loom.compile import syntax
from loom.compile.layout import SOURCE_INPUTS, Layout, hop_columns
from loom.compile.plan import EdgeScan, Plan
from loom.compile.scans import FromClause, has_type, in_window, scan
from loom.compile.syntax import Sql, column, compare, integer, join, select


def select_edges(step: EdgeScan, plan: Plan, layout: Layout) -> tuple[Sql, dict[Hashable, str]]:
    rows, provided = _one_scan(step, plan, layout)
    if not step.fork:
        return rows, provided
    # Some rows do not record the hop at `fork`. For those, a join supplies it and all later hops.
    before = replace(step, hops=step.hops[: step.fork - 1])
    after = replace(step.hops[step.fork - 1], hops=step.hops[step.fork :])
    at_fork = compare(column(hop_columns(step.fork)[0]), "<", integer(0))
    first = FromClause.of("forked", *_one_scan(before, plan, layout, [at_fork]))
    second = FromClause.of("onward", *_one_scan(after, plan, layout))
    both = FromClause(second.source, [], second.columns | first.columns)
    columns = {name: both[thing] for thing, name in provided.items()}
    joined = select(columns, second.source, [join(first.source, second.meets(first))])
    return syntax.union([rows, joined]), provided


def _one_scan(
    step: EdgeScan, plan: Plan, layout: Layout, also: Sequence[Sql] = ()
) -> tuple[Sql, dict[Hashable, str]]:
    provided: dict[Hashable, str] = {}
    ends = [(step.source, "src")]
    for hop, edge in enumerate(step.edges):
        target, peer = hop_columns(hop)
        ends.append((edge.target, target))
        if edge.peer is not None:
            ends.append((edge.peer, peer))
        elif any(check.target == edge.target for check in plan.no_inputs):
            provided["peer", edge.target] = peer
            provided |= _type_for_checks(plan, edge.target, target)
    if step.with_inputs:
        provided |= {(name, step.source): name for name in SOURCE_INPUTS}
        provided |= _type_for_checks(plan, step.source, "src")
    conditions = []
    for node, name in ends:
        if node in provided:
            conditions.append(compare(column(provided[node]), "=", column(name)))
            continue
        provided[node] = name
        conditions += has_type(f"{name}_type", plan.types[node])
        conditions += in_window(plan, layout, node, name)
        if plan.types[node] is None and name not in ("src", "dst"):
            conditions.append(compare(column(name), ">=", integer(0)))
    columns = {name: column(name) for name in provided.values()}
    return scan(layout, "edge", columns, [*conditions, *also]), provided


def _type_for_checks(plan: Plan, node: int, name: str) -> dict[Hashable, str]:
    """The node's type, if only some of its types need the join that looks for stray edges."""
    narrows = any(c.target == node and c.types != plan.types[node] for c in plan.no_edges)
    return {("type", node): f"{name}_type"} if narrows else {}
