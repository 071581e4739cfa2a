"""Writes a delta to a graph: all additions, then `finalize` for each match, then all removals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from loom.compile.resolve_rewrite import Rewrite
from loom.engine.assign_values import Values
from loom.engine.callback import Callback
from loom.engine.place_edges import Placement, place_edges
from loom.errors import RewriteError
from loom.graph.bulk import Integers, collector_paused
from loom.graph.host import Host
from loom.sql.delta import Links
from loom.values import NO_PROPS, EdgeId, Props


def apply_delta(
    host: Host,
    rewrite: Rewrite,
    bindings: Sequence[Integers],
    links: Links,
    finalize: Callback | None,
) -> bool:
    """Whether the graph changed. The caller has a transaction open."""
    with collector_paused():
        vertices = [column.tolist() for column in bindings]
        host.prefetch(vertices)
        values = Values(host, rewrite, vertices)
        dead = sorted(vertex for node in rewrite.deleted for vertex in vertices[node])
        cut = {
            edge
            for source, target in rewrite.cut_edges
            for edge in zip(vertices[source], vertices[target], strict=True)
        }
        writes: dict[Any, Props] = {element: changed for _, element, changed in values.writes()}
        # Where no callback sees the graph in between, each port list is made just once.
        at_once = not (finalize or host.vinit or host.einit)
        placement = place_edges(host, links, values, cut, dead if at_once else None)
        for edge, changed in placement.writes.items():
            writes[edge] = writes.get(edge, NO_PROPS) | changed
        if placement.replaced:
            host.remove([], placement.replaced)
            cut -= placement.replaced
        _add(host, values.created_props(), placement)
        host.write(writes)
        modified = rewrite.always_changes or bool(placement.edges or writes)
        if at_once:
            if dead or cut:
                host.drop(dead, placement.dying, {}, {})
            return modified
    if finalize is not None:
        modified |= _finalize(host, finalize, vertices)
        _require_present(host, dead, cut)
    if dead or cut:
        with collector_paused():
            host.remove(dead, cut)
    return modified


def _add(host: Host, vertices: list[Props], placement: Placement) -> None:
    edges, first = placement.edges, host.next_id
    if not (host.vinit or host.einit):
        host.add(vertices, edges, placement.inputs, placement.outputs)
        return
    # The graph's own initializers run first, so that the rule's values win over their defaults.
    bare = dict.fromkeys(edges, NO_PROPS)
    host.add([NO_PROPS] * len(vertices), bare, placement.inputs, placement.outputs)
    for vertex in range(first, first + len(vertices)) if host.vinit else ():
        host.vinit(host.graph, vertex)  # type: ignore[misc]
    for edge in edges if host.einit else ():
        host.einit(host.graph, edge)  # type: ignore[misc]
    host.write({**dict(enumerate(vertices, first)), **edges})


def _finalize(host: Host, finalize: Callback, vertices: list[list[int]]) -> bool:
    modified = False
    for row in host.visit(vertices):
        outcome = finalize(host.graph, row)
        if type(outcome) is not bool:
            raise RewriteError(
                f"finalize must return a bool, but returned {type(outcome).__name__} "
                f"for the match {finalize.describe(row)}"
            )
        modified |= outcome
    return modified


def _require_present(host: Host, dead: list[int], cut: set[EdgeId]) -> None:
    gone = [f"vertex {vertex}" for vertex in dead if not host.has_vertex(vertex)]
    gone += [f"edge {edge}" for edge in sorted(cut) if not host.has_edge(edge)]
    if gone:
        raise RewriteError(f"finalize removed {gone[0]}, which the rewrite has yet to clean up")
