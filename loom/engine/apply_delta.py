"""Writes a rewrite to a graph: all additions, then `finalize` for each match, then all removals."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from loom.engine.callback import Callback
from loom.engine.rewrite_delta import RewriteDelta
from loom.errors import RewriteError
from loom.graph.bulk import NONE, Integers, among, distinct, row_ranks
from loom.graph.column import Column
from loom.graph.delta import Delta, Resolved
from loom.graph.edit import NO_EDGES, Edges, Edit
from loom.graph.host import Host
from loom.graph.tracked import plain_copy
from loom.graph.wiring import all_of
from loom.values import NO_PROPS


def apply_rewrite(host: Host, change: RewriteDelta, finalize: Callback | None) -> bool:
    """Whether the graph changed. The caller has a transaction open."""
    edit, always_changes = change.edit, change.rewrite.always_changes
    if not (finalize or host.vinit or host.einit):
        return apply_edit(host, edit) or always_changes
    with host.store.resolver(edit._replace(postpones_removal=True)).resolved() as resolved:
        cut = _not_among(edit.cut, resolved.added()) if len(edit.cut[0]) else edit.cut
        if resolved.modifies:
            apply_with_initializers(host, resolved)
    modified = resolved.modifies or always_changes
    if finalize is not None:
        modified |= finalize_all(host, finalize, host.visit(change.bindings))
    remove(host, edit.dead, cut)
    return modified


def apply_edit(host: Host, edit: Edit) -> bool:
    """Whether the graph changed."""
    with host.store.resolver(edit).resolved() as resolved:
        changes = resolved.modifies or len(edit.dead) > 0 or len(edit.cut[0]) > 0
        if changes:
            apply_with_initializers(host, resolved)
    return changes


def remove(host: Host, dead: Integers, cut: Edges = NO_EDGES) -> None:
    """The last step of a rewrite that has let users' code run."""
    if len(dead) or len(cut[0]):
        _require_present(host, dead, cut)
        with host.store.resolver(Edit(host.next_id, dead=dead, cut=cut)).resolved() as resolved:
            host.apply(resolved.delta)


def _not_among(edges: Edges, others: Edges) -> Edges:
    count = len(edges[0])
    ranks = row_ranks(*all_of(edges, others))
    stays = ~among(ranks[:count], distinct(ranks[count:]))
    return edges[0][stays], edges[1][stays]


def apply_with_initializers(host: Host, resolved: Resolved) -> None:
    """The graph's initializers run first, so that the delta's values win over their defaults."""
    if not (host.vinit or host.einit):
        host.apply(resolved.delta)
        return
    delta, added = resolved.delta, resolved.added()
    assert isinstance(delta, Delta)  # a stored graph has no initializers
    (created,) = (delta.vertices >= host.next_id).nonzero()
    rows, inputs = delta.inputs.find(added[1], added[0]), delta.inputs
    vertices = delta.vertices[created].tolist()
    edges = list(zip(*(ends.tolist() for ends in added), strict=True))
    values = delta.props.take(created).to_list() + inputs.props.take(rows).to_list()
    inputs = replace(inputs, props=_bare(inputs.props, rows))
    host.apply(delta._replace(props=_bare(delta.props, created), inputs=inputs))
    for initializer, elements in ((host.vinit, vertices), (host.einit, edges)):
        for element in elements if initializer else ():
            initializer(host.graph, element)  # type: ignore[misc, arg-type]
    for element, own in zip([*vertices, *edges], values, strict=True):
        if own:
            host.graph.pmap[element] = {**host.props(element), **plain_copy(own)}
    host.exposed()


def _bare(props: Column, rows: Integers) -> Column:
    return props.replaced(rows, Column.repeated(NO_PROPS, len(rows)))


def finalize_all(host: Host, finalize: Callback, rows: Iterable[Sequence[int]]) -> bool:
    modified = False
    for row in rows:
        outcome = finalize(host.graph, row)
        if type(outcome) is not bool:
            raise RewriteError(
                f"finalize must return a bool, but returned {type(outcome).__name__} "
                f"for the match {finalize.describe(row)}"
            )
        modified |= outcome
    host.exposed()
    return modified


def _require_present(host: Host, dead: Integers, cut: Edges) -> None:
    gone = [f"vertex {vertex}" for vertex in dead[~host.store.has(dead)][:1]]
    lacks = host.store.inputs(distinct(cut[1])).find(cut[1], cut[0]) == NONE
    gone += [f"edge ({s}, {t})" for s, t in zip(cut[0][lacks], cut[1][lacks], strict=True)]
    if gone:
        raise RewriteError(f"finalize removed {gone[0]}, which the rewrite has yet to clean up")
