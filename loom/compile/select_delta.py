"""The queries that turn matches into a rewrite's delta.

They read the table `hit(m, n0, n1, ...)`, in which `m` numbers the matches from 0 and created
nodes have their columns too. Its columns are the delta's new vertices, removed vertices, removed
edges and written vertices; `select_links` joins it with the graph to give the new edges.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sqlglot import exp

from loom.compile import syntax
from loom.compile.layout import Layout
from loom.compile.plan import Types
from loom.compile.resolve_rewrite import NONE, End, Rewrite
from loom.compile.scans import has_type, scan
from loom.compile.syntax import Sql, call, column, compare, integer, join, select, subquery, table

RANKS_PER_MATCH = 1 << 20
LINK_COLUMNS = (
    *("src", "out_anchor", "out_rank"),
    *("dst", "in_anchor", "in_rank"),
    *("old_src", "old_dst", "m", "inner_link"),
)


def select_links(rewrite: Rewrite, types: Sequence[Types], layout: Layout) -> Sql | None:
    """The candidates for new edges, with `LINK_COLUMNS`; None if the rule makes none.

    Each has its ends and their ports (see `End`), the edge that it replaces, its match, and its
    number among `rewrite.links` if it lies inside the match.
    """
    branches = [
        *_inner_links(rewrite),
        *_inherited_inputs(rewrite, types, layout),
        *_inherited_outputs(rewrite, types, layout),
    ]
    return syntax.union(branches) if branches else None


def bound(node: int) -> Sql:
    """The vertex of a node in the row of `hit`, or NONE."""
    return integer(NONE) if node == NONE else column(f"n{node}", "hit")


def outside_edges(
    rewrite: Rewrite, node: int, near: str, types: Sequence[Types], layout: Layout
) -> tuple[Sql, list[exp.Join]]:
    """A FROM clause: the edges `e` whose `near` end is the node, and whose other is unmatched."""
    far = "dst" if near == "src" else "src"
    ends = {"src": column("src"), "dst": column("dst")}
    edges = scan(layout, "edge", ends, has_type(f"{near}_type", types[node]))
    inside = [bound(other) for other in range(rewrite.matched) if other != node]
    on = [compare(column(near, "e"), "=", bound(node)), syntax.none_of(column(far, "e"), inside)]
    return subquery(edges, "e"), [join(table("hit"), on)]


def _inner_links(rewrite: Rewrite) -> Iterator[Sql]:
    for number, link in enumerate(rewrite.links):
        origin = map(bound, link.origin or (NONE, NONE))
        values = [*_end(link.tail), *_end(link.head), *origin, column("m", "hit"), integer(number)]
        yield select(_as_link(values), table("hit"))


def _inherited_inputs(rewrite: Rewrite, types: Sequence[Types], layout: Layout) -> Iterator[Sql]:
    """Edges into deleted vertices. Their source may be deleted too, by another match."""
    for node, heirs in rewrite.in_heirs.items():
        for heir in heirs:
            source, joins = outside_edges(rewrite, node, "dst", types, layout)
            on = [compare(column("src", "e"), "=", column("vertex", "fate"))]
            joins.append(join(subquery(_fates(rewrite), "fate"), on, "LEFT"))
            tail = [
                call("coalesce", column("heir", "fate"), column("src", "e")),
                call("coalesce", column("anchor", "fate"), column("dst", "e")),
                call("coalesce", column("rank", "fate"), integer(NONE)),
            ]
            alive = syntax.none_of(tail[0].copy(), [integer(NONE), bound(heir.node)])
            yield select(_as_link([*tail, *_end(heir), *_outer_origin()]), source, joins, [alive])


def _inherited_outputs(rewrite: Rewrite, types: Sequence[Types], layout: Layout) -> Iterator[Sql]:
    """Edges out of deleted vertices, into vertices that stay."""
    for node, heirs in rewrite.out_heirs.items():
        for heir in heirs:
            source, joins = outside_edges(rewrite, node, "src", types, layout)
            on = [compare(column("dst", "e"), "=", column("vertex", "dead"))]
            joins.append(join(subquery(select_deleted(rewrite), "dead"), on, "ANTI"))
            head = [column("dst", "e"), column("src", "e"), integer(NONE)]
            yield select(_as_link([*_end(heir), *head, *_outer_origin()]), source, joins)


def select_deleted(rewrite: Rewrite) -> Sql:
    """The removed vertices, as the column `vertex`."""
    return syntax.union([select({"vertex": bound(node)}, table("hit")) for node in rewrite.deleted])


def _fates(rewrite: Rewrite) -> Sql:
    """Each deleted vertex with each heir of its outputs, or with NONE."""
    rows = []
    for node in rewrite.deleted:
        for heir in rewrite.out_heirs.get(node, [End(NONE)]):
            columns = dict(zip(("heir", "anchor", "rank"), _end(heir), strict=True))
            rows.append(select({"vertex": bound(node), **columns}, table("hit")))
    return syntax.union(rows)


def _end(end: End) -> list[Sql]:
    rank = integer(end.rank)
    if end.rank != NONE:
        rank = syntax.plus(syntax.times(column("m", "hit"), integer(RANKS_PER_MATCH)), rank)
    return [bound(end.node), bound(end.anchor), rank]


def _outer_origin() -> list[Sql]:
    return [column("src", "e"), column("dst", "e"), column("m", "hit"), integer(NONE)]


def _as_link(values: list[Sql]) -> dict[str, Sql]:
    return dict(zip(LINK_COLUMNS, values, strict=True))
