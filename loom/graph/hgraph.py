"""The handle on a `heterograph.HGraph`. Only this module touches that class's private attributes.

Its public calls take time in the size of the graph for every vertex removed, and cannot bring a
vertex back, so bulk edits and undo go past them.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib import metadata
from itertools import product
from typing import Any

import numpy as np

from loom.errors import GraphError, MissingExtraError
from loom.graph.abstract_host import Exposure, Host
from loom.graph.bulk import NONE, Integers, collector_paused, edge_array, integers, positions_in
from loom.graph.column import Column
from loom.graph.delta import AnyDelta, Delta, Reader, Store
from loom.graph.dict_reader import DictReader
from loom.graph.graph_tool_maps import SavedMaps
from loom.graph.journal import refill
from loom.graph.memory import MemoryStore
from loom.graph.nested import SavedContainers
from loom.graph.style import copy_styles
from loom.graph.tracked import can_change_unseen, plain_copy
from loom.values import ABSENT, NO_PROPS, EdgeId, Element, Props, is_flat, same_value

SUPPORTED_VERSION = "0.2.5"
_LAYOUT = {"vx_counter": int, "ivx": dict, "vx": dict, "in": dict, "out": dict, "properties": dict}
_STYLES = ("gstyle", "vstyle", "estyle")


def import_heterograph() -> Any:
    try:
        import heterograph
    except ImportError as error:
        advice = ", and install graph-tool-base from conda-forge"
        raise MissingExtraError("HGraph", "heterograph", advice) from error
    return heterograph


class HGraphHost(Host):
    """Reads an `HGraph` into a store, and applies each delta to both."""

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
        self._store: Store | None = None

    # Looked up on each use, because `erase` replaces them.
    inputs = property(lambda self: self._get("in"))
    outputs = property(lambda self: self._get("out"))

    @property
    def store(self) -> Store:
        if self._store is None:
            with collector_paused():
                self._store = MemoryStore(self.contents())
        return self._store

    @property
    def reader(self) -> Reader:
        return self._dicts() if self._store is None else self._store

    @property
    def next_id(self) -> int:
        return int(self._get("vx_counter"))

    def has_vertex(self, vertex: int) -> bool:
        return vertex in self.graph.to_ivx

    def has_edge(self, edge: EdgeId) -> bool:
        targets, sources = self.targets(edge[0]), self.sources(edge[1])
        return edge[1] in targets if len(targets) <= len(sources) else edge[0] in sources

    def sources(self, vertex: int) -> Collection[int]:
        return self.inputs.get(vertex, ())  # type: ignore[no-any-return]

    def targets(self, vertex: int) -> Collection[int]:
        return self.outputs.get(vertex, ())  # type: ignore[no-any-return]

    def props(self, element: Element) -> Props:
        table = self.graph.pmap.eg if type(element) is tuple else self.graph.pmap.vx
        return table.get(element, NO_PROPS)  # type: ignore[no-any-return]

    def contents(self) -> Delta:
        """The whole graph, with its own dicts."""
        return self._dicts().whole()

    def _dicts(self) -> DictReader:
        graph, pmap = self.graph, self.graph.pmap
        tables = graph.to_ivx, pmap.vx, pmap.eg, self.inputs, self.outputs
        return DictReader(self.next_id, graph.num_edges, *tables)

    def exposed(self) -> None:
        self._store = None

    def topology(self) -> tuple[Integers, Integers]:
        ids = self._ids()
        return ids, ids[self.graph.igraph.get_edges().astype(np.int64, copy=False)]

    @contextmanager
    def undoing(self, exposure: Exposure) -> Iterator[None]:
        graph, pmap = self.graph, self.graph.pmap
        attributes, (ids, edges) = dict(vars(graph)), self.topology()
        containers = [graph.to_ivx, graph.to_vx, self.inputs, self.outputs, pmap, pmap.vx, pmap.eg]
        if exposure != "nothing":
            containers += [*pmap.vx.values(), *pmap.eg.values()]
        if exposure == "everything":
            containers += [*self.inputs.values(), *self.outputs.values()]
        with collector_paused():
            contents = [container.copy() for container in containers]
            exposed = [] if exposure == "nothing" else [*pmap.vx.values(), *pmap.eg.values()]
            nested, maps = self._save_nested(exposed), SavedMaps(graph)
        first_save = len(self._saved)
        try:
            yield
        except BaseException:
            self.exposed()
            for container, old in reversed(self._saved[first_save:]):
                refill(container, old)
            for container, old in zip(containers, contents, strict=True):
                refill(container, old)
            vars(graph).update(attributes)
            if graph.num_vx != len(ids) or not np.array_equal(self.topology()[1], edges):
                self._rebuild(ids, edges)
            nested.restore()
            maps.restore()
            raise

    @contextmanager
    def undoing_only(self, vertices: list[int]) -> Iterator[None]:
        graph, pmap, first_new = self.graph, self.graph.pmap, self.next_id
        old = set(filter(self.has_vertex, vertices))
        tables = (self.inputs, self.outputs, pmap.vx)
        entries: list[tuple[Any, Element, Any]]
        entries = [(table, key, table[key]) for table in tables for key in old if key in table]
        entries += [(pmap.eg, e, pmap.eg[e]) for e in self._edges_among(old) if e in pmap.eg]
        containers = [pmap, *(entry for _, _, entry in entries)]
        contents = [container.copy() for container in containers]
        nested = self._save_nested([entry for _, _, entry in entries if isinstance(entry, dict)])
        maps, styles = SavedMaps(graph), {name: self._get(name) for name in _STYLES}
        try:
            yield
        except BaseException:
            named = old.union(range(first_new, self.next_id))
            for edge in [edge for edge in pmap.eg if named.issuperset(edge)]:
                del pmap.eg[edge]
            for table, vertex in product(tables, named):
                table.pop(vertex, None)
            for table, key, entry in entries:
                table[key] = entry
            for container, copy in zip(containers, contents, strict=True):
                refill(container, copy)
            graph._HGraph__vx_counter = first_new
            ids = sorted(old.union(vertex for vertex in graph.to_ivx if vertex < first_new))
            self._rebuild(integers(ids), edge_array([(s, t) for s in ids for t in self.targets(s)]))
            vars(graph).update({f"_HGraph__{name}": style for name, style in styles.items()})
            nested.restore()
            maps.restore()
            raise

    def _save_nested(self, dicts: list[Props]) -> SavedContainers:
        """What lies inside these elements' properties and the graph's own, and the styles."""
        values = [*dict.values(self.graph.pmap), *map(self._get, _STYLES)]
        for props in dicts:
            if not is_flat(props):
                values += props.values()
        return SavedContainers(values)

    def _edges_among(self, vertices: set[int]) -> list[EdgeId]:
        """Pairs of these vertices that may be edges. Some are not, as a hub's ports go unread."""
        sources = {v: min(self.sources(v), vertices, key=len) for v in vertices}
        return [(s, target) for target in vertices for s in sources[target] if s in vertices]

    def apply(self, delta: AnyDelta) -> None:
        assert isinstance(delta, Delta)
        graph, store, pmap = self.graph, self.store, self.graph.pmap
        inputs, dead = delta.inputs, delta.dead.tolist()
        old = store.inverse(delta).inputs
        is_gone = inputs.find(old.owners, old.neighbours) == NONE
        is_new = old.find(inputs.owners, inputs.neighbours) == NONE
        created = delta.vertices[~store.has(delta.vertices)].tolist()

        for edge in _pairs(old.neighbours[is_gone], old.owners[is_gone]):
            pmap.eg.pop(edge, None)
        for table in (self.inputs, self.outputs, pmap.vx):
            for vertex in dead:
                table.pop(vertex, None)
        vertices, edges = delta.vertices.tolist(), _pairs(inputs.neighbours, inputs.owners)
        self._write([*vertices, *edges], delta.props.to_list() + inputs.props.to_list())
        for table, ports in ((self.inputs, inputs), (self.outputs, delta.outputs)):
            table.update(zip(ports.vertices.tolist(), ports.lists(), strict=True))
        graph._HGraph__vx_counter = delta.next_id

        inputs = replace(inputs, props=Column.of(list(map(self.props, edges))))
        store.apply(delta._replace(props=Column.of([*map(self.props, vertices)]), inputs=inputs))
        if dead or is_gone.any():
            outputs, maps = store.outputs(store.vertex_ids()), SavedMaps(graph)
            self._rebuild(outputs.vertices, np.stack([outputs.owners, outputs.neighbours], axis=1))
            maps.restore()
        else:
            self._extend(created, _pairs(inputs.neighbours[is_new], inputs.owners[is_new]))

    def _write(self, elements: list[Any], contents: list[Props]) -> None:
        """Change each element's dict in place, as the user may hold it."""
        pmap, updates = self.graph.pmap, []
        for element, new in zip(elements, contents, strict=True):
            if (old := self.props(element)) is not new:
                kept = {k: v for k, v in old.items() if same_value(v, new.get(k, ABSENT))}
                if not len(kept) == len(old) == len(new):
                    values = {k: kept[k] if k in kept else plain_copy(v) for k, v in new.items()}
                    updates.append((element, old, values))
        in_place = any(old is not NO_PROPS for _, old, _ in updates)
        shared = _shared_dicts([*pmap.vx.values(), *pmap.eg.values()]) if in_place else set()
        for element, old, values in updates:
            if old is NO_PROPS or id(old) in shared:  # writing there would change others too
                (pmap.eg if type(element) is tuple else pmap.vx)[element] = values
            else:
                self._saved.append((old, old.copy()))
                refill(old, values)

    def _extend(self, vertices: list[int], edges: list[EdgeId]) -> None:
        graph, index = self.graph, self.graph.to_ivx
        if vertices:
            indices = range(graph.num_vx, graph.num_vx + len(vertices))
            graph.igraph.add_vertex(len(vertices))
            index.update(zip(vertices, indices, strict=True))
            graph.to_vx.update(zip(indices, vertices, strict=True))
        if edges:
            graph.igraph.add_edge_list(np.array([(index[s], index[t]) for s, t in edges], np.int64))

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


def copy_from_hgraph(source: HGraphHost, graph: Any) -> None:
    """Fill a new `Graph`."""
    with collector_paused():
        contents = source.contents()
        inputs = replace(contents.inputs, props=_copies(contents.inputs.props))
        graph._hold(contents._replace(props=_copies(contents.props), inputs=inputs))
        described = [*source.graph.pmap.vx.items(), *source.graph.pmap.eg.items()]
        graph._overlay.journal.volatile.update(k for k, p in described if can_change_unseen(p))
    _copy_settings(source.graph, graph)


def to_hgraph(host: Host) -> Any:
    graph = host.graph
    if graph.loops:
        graph._refuse_loops(graph.vertices, "an HGraph")
    hgraph = import_heterograph().HGraph()
    with collector_paused():
        HGraphHost(hgraph).apply(host.store.whole())
    _copy_settings(graph, hgraph)
    return hgraph


def _copies(props: Column) -> Column:
    return Column.of([plain_copy(dict(own)) for own in props.to_list()])


def _pairs(sources: Integers, targets: Integers) -> list[EdgeId]:
    return list(zip(sources.tolist(), targets.tolist(), strict=True))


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
