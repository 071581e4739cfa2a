"""The handle on a `Graph`, and the choice of handle for a graph of any kind."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from loom.errors import ArgumentTypeError
from loom.graph.abstract_host import Exposure, Host
from loom.graph.bulk import Integers
from loom.graph.delta import AnyDelta, Store
from loom.graph.journal import refill
from loom.graph.nested import SavedContainers
from loom.graph.overlay import Overlay
from loom.values import NO_PROPS, EdgeId, Element, Props

__all__ = ["Exposure", "GraphHost", "Host", "host_of"]


class GraphHost(Host):
    """The handle on a `Graph`."""

    overlay: Overlay

    def __init__(self, graph: Any) -> None:
        self.graph, self.overlay, self.loops = graph, graph._overlay, graph._loops
        self.vinit, self.einit = graph._vinit, graph._einit

    @property
    def store(self) -> Store:
        self.overlay.flush()
        return self.overlay.store

    @property
    def next_id(self) -> int:
        return self.overlay.next_id

    def has_vertex(self, vertex: int) -> bool:
        return self.overlay.vertices[vertex] is not None

    def has_edge(self, edge: EdgeId) -> bool:
        return edge[0] in self.sources(edge[1])

    def sources(self, vertex: int) -> Collection[int]:
        return self.overlay.inputs[vertex]  # type: ignore[no-any-return]

    def targets(self, vertex: int) -> Collection[int]:
        return self.overlay.outputs[vertex]  # type: ignore[no-any-return]

    def props(self, element: Element) -> Props:
        return self.overlay.props(element) or NO_PROPS

    def topology(self) -> tuple[Integers, Integers]:
        return self.overlay.vertex_ids(), np.stack(self.overlay.edge_ids(), axis=1)

    def apply(self, delta: AnyDelta) -> None:
        self.overlay.apply(delta)

    @contextmanager
    def undoing(self, exposure: Exposure, *, undoes_deltas: bool = True) -> Iterator[None]:
        own_props = dict(self.graph.pmap)
        nested = SavedContainers(() if exposure == "nothing" else self._untracked_values())
        try:
            with self.overlay.transaction(undoes_deltas=undoes_deltas):
                yield
        except BaseException:
            refill(self.graph.pmap, own_props)
            nested.restore()
            raise

    def _untracked_values(self) -> list[Any]:
        """Those in which a change does not reach the journal."""
        volatile = map(self.overlay.props, list(self.overlay.journal.volatile))
        return [*self.graph.pmap.values(), self.graph._styles, *volatile]


def host_of(graph: Any) -> Host:
    """The handle on a graph of any kind, or on the one that its `__loom_graph__()` gives."""
    if hasattr(graph, "__loom_graph__"):
        graph = graph.__loom_graph__()
    host_type: type[GraphHost] | None = getattr(type(graph), "_host_type", None)
    if host_type is not None:
        return host_type(graph)
    heterograph = sys.modules.get("heterograph")
    if heterograph is not None and isinstance(graph, heterograph.HGraph):
        from loom.graph.hgraph import HGraphHost

        return HGraphHost(graph)
    raise ArgumentTypeError(
        f"expected a loom.Graph, a stored graph or a heterograph.HGraph, not {type(graph).__name__}"
    )
