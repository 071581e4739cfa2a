"""The handle on a `heterograph.HGraph`. Only this module touches that class's private attributes.

Its public calls take time in the size of the graph for every vertex removed, and cannot bring a
vertex back, so bulk edits and undo go past them.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np

from loom.errors import ArgumentTypeError, GraphError, MissingExtraError
from loom.graph.bulk import Integers, collector_paused, edge_array, positions_in
from loom.graph.graph import Graph
from loom.graph.host import Exposure, Host, Ports, host_of
from loom.graph.journal import refill
from loom.graph.style import copy_styles
from loom.graph.tracked import plain_copy
from loom.values import EdgeId, Props

SUPPORTED_VERSION = "0.2.5"
_LAYOUT = {"vx_counter": int, "ivx": dict, "vx": dict, "in": dict, "out": dict, "properties": dict}


def import_heterograph() -> Any:
    try:
        import heterograph
    except ImportError as error:
        advice = ", and install graph-tool-base from conda-forge"
        raise MissingExtraError("HGraph", "heterograph", advice) from error
    return heterograph


class HGraphHost(Host):
    """Reads and edits an `HGraph` in bulk."""

    journal = None

    def __init__(self, graph: Any) -> None:
        self.graph = graph
        known = all(isinstance(self._get(name), kind) for name, kind in _LAYOUT.items())
        if not known or _installed_version() != SUPPORTED_VERSION:
            raise GraphError(
                f"this HGraph's layout is unknown (heterograph {_installed_version()}); "
                f"Loom works with heterograph {SUPPORTED_VERSION}"
            )
        self.vinit, self.einit = self._get("vinit"), self._get("einit")
        self._saved: list[tuple[Any, Any]] = []

    # Looked up on each use, because `erase` replaces them.
    inputs = property(lambda self: self._get("in"))
    outputs = property(lambda self: self._get("out"))
    vertex_props = property(lambda self: self.graph.pmap.vx)
    edge_props = property(lambda self: self.graph.pmap.eg)

    @property
    def next_id(self) -> int:
        return int(self._get("vx_counter"))

    def has_vertex(self, vertex: int) -> bool:
        return vertex in self.graph.to_ivx

    def has_edge(self, edge: EdgeId) -> bool:
        targets, sources = self.outputs.get(edge[0], ()), self.inputs.get(edge[1], ())
        return edge[1] in targets if len(targets) <= len(sources) else edge[0] in sources

    def topology(self) -> tuple[Integers, Integers]:
        ids = self._ids()
        return ids, ids[self.graph.igraph.get_edges().astype(np.int64, copy=False)]

    @contextmanager
    def transaction(self, exposure: Exposure) -> Iterator[None]:
        graph, pmap = self.graph, self.graph.pmap
        attributes, (ids, edges) = dict(vars(graph)), self.topology()
        containers = [graph.to_ivx, graph.to_vx, self.inputs, self.outputs, pmap, pmap.vx, pmap.eg]
        if exposure != "nothing":
            containers += [*pmap.vx.values(), *pmap.eg.values()]
        if exposure == "everything":
            containers += [*self.inputs.values(), *self.outputs.values()]
        with collector_paused():
            contents = [container.copy() for container in containers]
        first_save = len(self._saved)
        try:
            yield
        except BaseException:
            for container, old in reversed(self._saved[first_save:]):
                refill(container, old)
            for container, old in zip(containers, contents, strict=True):
                refill(container, old)
            vars(graph).update(attributes)
            if graph.num_vx != len(ids) or not np.array_equal(self.topology()[1], edges):
                self._rebuild(ids, edges)
            raise

    def add(
        self, vertices: list[Props], edges: dict[EdgeId, Props], ins: Ports, outs: Ports
    ) -> None:
        graph, first = self.graph, self.next_id
        if vertices:
            ids = range(first, first + len(vertices))
            indices = range(graph.num_vx, graph.num_vx + len(vertices))
            graph.igraph.add_vertex(len(vertices))
            graph.to_ivx.update(zip(ids, indices, strict=True))
            graph.to_vx.update(zip(indices, ids, strict=True))
            graph._HGraph__vx_counter = ids.stop
            graph.pmap.vx.update({v: plain_copy(p) for v, p in enumerate(vertices, first) if p})
        if edges:
            index = graph.to_ivx
            graph.igraph.add_edge_list(np.array([(index[s], index[t]) for s, t in edges], np.int64))
            graph.pmap.eg.update({edge: plain_copy(props) for edge, props in edges.items()})
        self._get("in").update(ins)
        self._get("out").update(outs)

    def write(self, updates: Mapping[Any, Props]) -> None:
        pmap = self.graph.pmap
        shared = _shared_dicts([*pmap.vx.values(), *pmap.eg.values()]) if updates else set()
        for element, values in updates.items():
            table = pmap.eg if type(element) is tuple else pmap.vx
            props = table.get(element)
            if props is None or id(props) in shared:  # writing there would change others too
                table[element] = {**(props or {}), **plain_copy(values)}
            else:
                self._saved.append((props, props.copy()))
                props.update(plain_copy(values))

    def drop(self, vertices: list[int], edges: list[EdgeId], ins: Ports, outs: Ports) -> None:
        graph, (ids, ends) = self.graph, self.topology()
        if edges:
            gone = positions_in(ids, edge_array(edges).ravel()).reshape(-1, 2)
            present = positions_in(ids, ends.ravel()).reshape(-1, 2)
            weights = np.array([len(ids), 1])
            ends = ends[~np.isin(present @ weights, gone @ weights)]
        staying = ~np.isin(ids, np.fromiter(vertices, np.int64, len(vertices)))
        self._rebuild(ids[staying], ends)
        for table in (self._get("in"), self._get("out"), graph.pmap.vx):
            for vertex in vertices:
                table.pop(vertex, None)
        for edge in edges:
            graph.pmap.eg.pop(edge, None)
        self._get("in").update(ins)
        self._get("out").update(outs)

    def _rebuild(self, ids: Integers, edges: Integers) -> None:
        """Make graph-tool's graph, and the maps to and from its indices, hold just these."""
        igraph, vertices = self.graph.igraph, ids.tolist()
        igraph.clear()
        igraph.set_fast_edge_removal(fast=True)
        if vertices:
            igraph.add_vertex(len(vertices))
            igraph.add_edge_list(positions_in(ids, edges.ravel()).reshape(-1, 2))
        refill(self.graph.to_ivx, zip(vertices, range(len(vertices)), strict=True))
        refill(self.graph.to_vx, enumerate(vertices))

    def _ids(self) -> Integers:
        return np.fromiter(self.graph.to_ivx, np.int64, len(self.graph.to_ivx))

    def _get(self, name: str) -> Any:
        return getattr(self.graph, f"_HGraph__{name}", None)


def from_hgraph(hgraph: Any) -> Graph:
    source = host_of(hgraph)
    if not isinstance(source, HGraphHost):
        raise ArgumentTypeError(f"expected a heterograph.HGraph, not {type(hgraph).__name__}")
    graph = Graph()
    store = graph._store
    with collector_paused():
        for element in [*source.graph.vertices, *source.graph.edges]:
            store.set_props(element, plain_copy(dict(source.props(element))))
        store.inputs.update({vertex: list(ports) for vertex, ports in source.inputs.items()})
        store.outputs.update({vertex: list(ports) for vertex, ports in source.outputs.items()})
    store.next_id = source.next_id
    _copy_settings(source.graph, graph)
    return graph


def to_hgraph(graph: Graph) -> Any:
    hgraph = import_heterograph().HGraph()
    source, target = host_of(graph), HGraphHost(hgraph)
    with collector_paused():
        target._rebuild(*source.topology())
        for table, copies in (("vertex_props", hgraph.pmap.vx), ("edge_props", hgraph.pmap.eg)):
            copies.update({k: plain_copy(p) for k, p in getattr(source, table).items() if p})
        target._get("in").update({v: list(ports) for v, ports in source.inputs.items()})
        target._get("out").update({v: list(ports) for v, ports in source.outputs.items()})
    hgraph._HGraph__vx_counter = source.next_id
    _copy_settings(graph, hgraph)
    return hgraph


def _copy_settings(source: Any, target: Any) -> None:
    target.pmap = plain_copy(dict(source.pmap))
    copy_styles(source, target)
    target.read_only = source.read_only


def _shared_dicts(dicts: list[Props]) -> set[int]:
    identities, counts = np.unique(np.fromiter(map(id, dicts), np.uint64), return_counts=True)
    return set(identities[counts > 1].tolist())


@cache
def _installed_version() -> str:
    return metadata.version("heterograph")
