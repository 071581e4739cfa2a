"""The queries that show which matches in `hit` conflict, or are unsafe to rewrite."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from loom.compile import syntax
from loom.compile.layout import Layout
from loom.compile.plan import Plan, Types
from loom.compile.resolve_rewrite import NONE, Rewrite
from loom.compile.scans import has_type, scan
from loom.compile.select_delta import LINK_COLUMNS, bound, select_links
from loom.compile.syntax import Sql, call, column, compare, integer, join, select, subquery, table
from loom.compile.walk_paths import path_edges, walk


def select_contested(plan: Plan, rewrite: Rewrite, layout: Layout, *, disjoint: bool) -> Sql:
    """Rows `(m, thing, writes, vertex)` for each vertex or edge that one match changes and another
    uses; `thing` numbers them from 1. With `disjoint`, to bind a vertex is to change it.
    """
    query = plan.query
    changed = {*rewrite.deleted, *rewrite.node_assignments}
    claims = [_claim(node, None, disjoint or node in changed) for node in range(rewrite.matched)]
    changed_edges = {*rewrite.cut_edges, *rewrite.edge_assignments}
    if changed_edges and not disjoint:
        pairs = [(edge.source, edge.target) for edge in query.edges]
        claims += [_claim(*pair, pair in changed_edges) for pair in pairs]
    tables: dict[str, Sql] = {}
    for number in range(len(query.paths)) if (changed or changed_edges) and not disjoint else ():
        claims += _path_claims(plan, number, layout, tables, edges=bool(changed_edges))
    several = compare(call("min", column("m")), "<", call("max", column("m")))
    contested = select(
        {"a": column("a"), "b": column("b"), "thing": syntax.row_number(["a", "b"])},
        table("claim"),
        group=syntax.group_by(["a", "b"]),
        having=exp.Having(this=syntax.all_of([several, call("bool_or", column("writes"))])),
    )
    on = [compare(column(name, "claim"), "=", column(name, "c")) for name in "ab"]
    columns = {name: column(name) for name in ("m", "thing", "writes")}
    rows = select(
        {**columns, "vertex": column("a", "c")},
        table("claim"),
        [join(subquery(contested, "c"), on)],
        order=syntax.order_by(["m", "thing"]),
    )
    return syntax.with_tables(
        rows, {**tables, "claim": syntax.union(claims)}, recursive=bool(tables)
    )


def select_cutting(plan: Plan, rewrite: Rewrite, layout: Layout) -> Sql | None:
    """The matches `m` with an edge out of a deleted vertex that nothing accounts for."""
    query, branches = plan.query, []
    exact = query.induced and not query.paths
    for node in rewrite.deleted:
        inherited = node in rewrite.out_heirs
        fed = {edge.target for edge in query.edges if edge.source == node}
        named = {*fed, *rewrite.deleted}
        unnamed = [bound(other) for other in range(rewrite.matched) if other not in named]
        if inherited and (exact or not unnamed):
            continue
        target = column("dst", "e")
        lost = (
            syntax.one_of(target, unnamed)
            if inherited
            else syntax.none_of(target, list(map(bound, named)))
        )
        ends = {"src": column("src"), "dst": column("dst")}
        edges = subquery(scan(layout, "edge", ends, has_type("src_type", plan.types[node])), "e")
        on = [compare(column("src", "e"), "=", bound(node)), lost]
        branches.append(select({"m": column("m", "hit")}, edges, [join(table("hit"), on)]))
    return syntax.union(branches) if branches else None


def select_colliding(rewrite: Rewrite, types: Sequence[Types], layout: Layout) -> Sql | None:
    """The links, in order, whose edge another link makes too or is `taken` by one that stays."""
    links = select_links(rewrite, types, layout)
    if links is None:
        return None

    def same_edge(first: str, second: str) -> list[Sql]:
        return [compare(column(end, first), "=", column(end, second)) for end in ("src", "dst")]

    edges = subquery(scan(layout, "edge", {"src": column("src"), "dst": column("dst")}), "e")
    joins = [join(table("link"), same_edge("e", "link"), "SEMI")]
    for number, (source, target) in enumerate(rewrite.cut_edges):
        cut = select({"src": bound(source), "dst": bound(target)}, table("hit"))
        joins.append(join(subquery(cut, f"cut{number}"), same_edge("e", f"cut{number}"), "ANTI"))
    staying = select({end: column(end, "e") for end in ("src", "dst")}, edges, joins)
    pair = [column("src", "link"), column("dst", "link")]
    columns = {name: column(name, "link") for name in LINK_COLUMNS}
    columns["taken"] = syntax.negate(syntax.is_null(column("src", "staying")))
    columns["sharing"] = exp.Window(this=exp.Count(this=exp.Star()), partition_by=pair)
    marked = select(
        columns,
        table("link"),
        [join(subquery(staying, "staying"), same_edge("link", "staying"), "LEFT")],
    )
    rows = select(
        [*LINK_COLUMNS, "taken"],
        subquery(marked, "marked"),
        where=[syntax.any_of([column("taken"), compare(column("sharing"), ">", integer(1))])],
        order=syntax.order_by(["m", "inner_link", "old_src", "old_dst", "src", "dst"]),
    )
    return syntax.with_tables(rows, {"link": links})


def _path_claims(
    plan: Plan, number: int, layout: Layout, tables: dict[str, Sql], *, edges: bool
) -> list[Sql]:
    """A match uses the vertices that both ends of its path reach, and the edges among those."""
    path, via = plan.query.paths[number], plan.via[number]
    ahead, behind, inner = (f"{name}{number}" for name in ("ahead", "behind", "inner_vertex"))
    tables[ahead] = walk(ahead, ("hit", f"n{path.source}"), path, via, layout, forward=True)
    tables[behind] = walk(behind, ("hit", f"n{path.target}"), path, via, layout, forward=False)
    passable = select(["start", "reached"], table(ahead), where=has_type("reached_type", via))
    from_source = [compare(column("start", "f"), "=", bound(path.source))]
    to_target = [compare(column("start", behind), "=", bound(path.target))]
    to_target.append(compare(column("reached", behind), "=", column("reached", "f")))
    tables[inner] = select(
        {"m": column("m", "hit"), "vertex": column("reached", "f")},
        table("hit"),
        [join(subquery(passable, "f"), from_source), join(table(behind), to_target, "SEMI")],
    )
    used = {"m": column("m"), "a": column("vertex"), "b": integer(NONE), "writes": exp.false()}
    claims: list[Sql] = [select(used, table(inner))]
    if edges:

        def with_end(node: int, alias: str) -> Sql:
            end = select({"m": column("m", "hit"), "vertex": bound(node)}, table("hit"))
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
            "writes": exp.false(),
        }
        claims.append(select(used, subquery(path_edges(path, layout), "e"), joins))
    return claims


def _claim(first: int, second: int | None, writes: bool) -> Sql:
    columns = {
        "m": column("m", "hit"),
        "a": bound(first),
        "b": bound(NONE if second is None else second),
    }
    return select({**columns, "writes": exp.Boolean(this=writes)}, table("hit"))
