"""Paths whose two ends are known. A walk never passes the furthest end that it is looking for.

It reads a map of the edges that the path may take, which is lent to the query as two tables:

    <map>_place(graph, id, leaves, enters)
    <map>_step(src, dst, src_depth, src_height, dst_depth, dst_height)

The steps join strongly connected components, so a cycle is crossed at once. Depth grows along them
and height falls. A path leaves a vertex from one component and enters it at another, if `@via`
forbids passing through; otherwise they are the same. `place` has depths and heights for both.
"""

from __future__ import annotations

from hashlib import sha256
from typing import NamedTuple, TypeAlias

from sqlglot import exp

from loom.compile import syntax
from loom.compile.layout import Layout
from loom.compile.plan import Types
from loom.compile.resolve_pattern import Path
from loom.compile.scans import GRAPH, has_type
from loom.compile.syntax import Sql, call, column, compare, integer, join, select, subquery, table
from loom.compile.walk_paths import path_edges

Maps: TypeAlias = dict[str, str]
"""For each map, the SQL of its edges: `graph, src, dst, src_stops, dst_stops`."""


def add_map(maps: Maps, path: Path, via: Types, layout: Layout) -> str:
    """The name of the path's map. Paths that take the same edges share one."""
    columns = {GRAPH: column(GRAPH) if layout.many_graphs else integer(0)}
    columns |= {end: column(end) for end in ("src", "dst")}
    for end in ("src", "dst"):
        passes = syntax.all_of(has_type(f"{end}_type", via))
        columns[f"{end}_stops"] = syntax.when(passes, integer(0), integer(1))
    sql = syntax.written(select(columns, subquery(path_edges(path, layout), "e")))
    maps[name := f"map_{sha256(sql.encode()).hexdigest()[:16]}"] = sql
    return name


class Ends(NamedTuple):
    """A table, and its columns that hold the two ends of a path."""

    table: str
    source: str
    target: str


def with_places(ends: Ends, columns: list[str], map_name: str, layout: Layout) -> Sql:
    """Those columns of the table, and where each row's path `leaves` and `enters` the map."""
    found = {name: column(name, ends.table) for name in columns}
    joins = []
    for side, end in (("leaves", ends.source), ("enters", ends.target)):
        alias = f"where_it_{side}"
        on = [compare(column(end, ends.table), "=", column("id", alias))]
        if layout.many_graphs:
            on.append(compare(column(GRAPH, ends.table), "=", column(GRAPH, alias)))
        joins.append(join(table(f"{map_name}_place", alias), on))
        found |= {name: column(name, alias) for name in (side, f"{side}_depth", f"{side}_height")}
    return select(found, table(ends.table), joins)


def walk_between(name: str, placed: str, map_name: str, *, forward: bool) -> Sql:
    """The body of a recursive table `name(start, reached, ...)`, from a table `with_places`."""
    start, goal = ("leaves", "enters") if forward else ("enters", "leaves")
    near, far = ("src", "dst") if forward else ("dst", "src")
    growing, falling = ("depth", "height") if forward else ("height", "depth")

    def step(source: Sql, at: str) -> exp.Select:
        columns = {key: column(key, "w") for key in ("start", "most", "least")}
        on = [
            compare(column(at, "w"), "=", column(near, "s")),
            compare(column("most", "w"), ">=", column(f"{far}_{growing}", "s")),
            compare(column("least", "w"), "<=", column(f"{far}_{falling}", "s")),
        ]
        steps = join(table(f"{map_name}_step", "s"), on)
        return select(columns | {"reached": column(far, "s")}, source, [steps])

    bounds = {
        "start": column(start),
        "most": call("max", column(f"{goal}_{growing}")),
        "least": call("min", column(f"{goal}_{falling}")),
    }
    starts = select(bounds, table(placed), group=syntax.group_by([start]))
    rounds = [step(subquery(starts, "w"), "start"), step(table(name, "w"), "reached")]
    return syntax.union(rounds, distinct=True)
