"""The query for what the matches in the table `hit(m, n0, n1, ...)` have on their paths."""

from __future__ import annotations

from loom.compile import syntax
from loom.compile.layout import Layout
from loom.compile.plan import Plan
from loom.compile.syntax import Sql, column, compare, integer, join, select, subquery, table
from loom.compile.walk_between import Ends, Maps, add_map, walk_between, with_places
from loom.compile.walk_paths import path_edges


def select_path_claims(plan: Plan, layout: Layout, maps: Maps, *, edges: bool) -> Sql:
    """Rows `(m, a, b)`: each vertex `a`, with -1 for `b`, and with `edges` each edge too."""
    tables: dict[str, Sql] = {}
    numbers = range(len(plan.query.paths))
    claims = [
        c for number in numbers for c in _claims(plan, number, layout, maps, tables, edges=edges)
    ]
    rows = select(["m", "a", "b"], subquery(syntax.union(claims), "claim"))
    return syntax.with_tables(rows, tables, recursive=True)


def _bound(node: int) -> Sql:
    return column(f"n{node}", "hit")


def _claims(
    plan: Plan, number: int, layout: Layout, maps: Maps, tables: dict[str, Sql], *, edges: bool
) -> list[Sql]:
    """A match uses the vertices that both ends of its path reach, and the edges among those."""
    path, via = plan.query.paths[number], plan.via[number]
    ahead, behind, inner = (f"{name}{number}" for name in ("ahead", "behind", "inner_vertex"))
    map_name, placed = add_map(maps, path, via, layout), f"placed{number}"
    ends = Ends("hit", f"n{path.source}", f"n{path.target}")
    tables[placed] = with_places(ends, ["m"], map_name, layout)
    tables[ahead] = walk_between(ahead, placed, map_name, forward=True)
    tables[behind] = walk_between(behind, placed, map_name, forward=False)
    from_source = [compare(column("start", ahead), "=", column("leaves", placed))]
    to_target = [compare(column("start", behind), "=", column("enters", placed))]
    to_target.append(compare(column("reached", behind), "=", column("reached", ahead)))
    members = [compare(column("enters", "p"), "=", column("reached", ahead))]
    tables[inner] = select(
        {"m": column("m", placed), "vertex": column("id", "p")},
        table(placed),
        [
            join(table(ahead), from_source),
            join(table(behind), to_target, "SEMI"),
            join(table(f"{map_name}_place", "p"), members),
        ],
    )
    used = {"m": column("m"), "a": column("vertex"), "b": integer(-1)}
    claims: list[Sql] = [select(used, table(inner))]
    if edges:

        def with_end(node: int, alias: str) -> Sql:
            end = select({"m": column("m", "hit"), "vertex": _bound(node)}, table("hit"))
            return subquery(syntax.union([select(["m", "vertex"], table(inner)), end]), alias)

        enters = [compare(column("dst", "e"), "=", column("vertex", "t"))]
        enters.append(compare(column("m", "s"), "=", column("m", "t")))
        joins = [
            join(
                with_end(path.source, "s"),
                [compare(column("src", "e"), "=", column("vertex", "s"))],
            ),
            join(with_end(path.target, "t"), enters, "SEMI"),
        ]
        used = {
            "m": column("m", "s"),
            "a": column("src"),
            "b": column("dst"),
        }
        claims.append(select(used, subquery(path_edges(path, layout), "e"), joins))
    return claims
