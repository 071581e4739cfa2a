"""Paths as recursive queries. A start reaches each vertex once, however many ways lead there."""

from __future__ import annotations

from sqlglot import exp

from loom.compile import syntax
from loom.compile.layout import Layout
from loom.compile.plan import Types
from loom.compile.resolve_pattern import Path
from loom.compile.scans import GRAPH, has_type, scan
from loom.compile.select_tests import edge_condition
from loom.compile.syntax import Sql, column, compare, join, select, subquery, table


def path_edges(path: Path, layout: Layout) -> Sql:
    """The edges that the path may take."""
    ends = {name: column(name) for name in ("src", "dst", "src_type", "dst_type")}
    tests = []
    for test in path.tests:
        assert isinstance(test.subject, tuple)
        tests.append(edge_condition(test, layout.value("edge_use", test.subject), layout))
    return scan(layout, "edge_use" if tests else "edge", ends, tests)


def walk(
    name: str,
    starts: tuple[str, str],
    path: Path,
    via: Types,
    layout: Layout,
    *,
    forward: bool,
    goal: str | None = None,
) -> Sql:
    """The body of a recursive table `name(start, reached, reached_type)`.

    `starts` names a table and its column. The walk goes on only from vertices of the types `via`.
    Where every edge ascends, `goal` may name the column of the other ends. No walk passes the last.
    """
    near, far = ("src", "dst") if forward else ("dst", "src")

    def step(source: Sql, alias: str, start: str, at: str, where: list[Sql]) -> exp.Select:
        columns = {"start": column(start, alias), "reached": column(far, "e")}
        columns["reached_type"] = column(f"{far}_type", "e")
        on = [compare(column(at, alias), "=", column(near, "e"))]
        if goal:
            columns["furthest"] = column("furthest", alias)
            on.append(
                compare(column(far, "e"), "<=" if forward else ">=", column("furthest", alias))
            )
        if layout.many_graphs:
            columns[GRAPH] = column(GRAPH, alias)
            on.append(compare(column(GRAPH, alias), "=", column(GRAPH, "e")))
        edges = path_edges(path, layout)
        # Filter the edges before the join, so that their hash table is smaller.
        if where:
            edges = select(edges.named_selects, subquery(edges, "any_edge"), where=where)  # type: ignore[attr-defined]
        return select(columns, source, [join(subquery(edges, "e"), on)])

    origin, start = starts
    keys = [GRAPH] * layout.many_graphs + [start]
    columns = {key: column(key) for key in keys}
    if goal:
        columns["furthest"] = (exp.Max if forward else exp.Min)(this=column(goal))
    distinct = select(columns, table(origin), group=syntax.group_by(keys))
    first = step(subquery(distinct, "origin"), "origin", start, start, [])
    further = step(table(name), name, "start", "reached", has_type(f"{near}_type", via))
    return syntax.union([first, further], distinct=True)
