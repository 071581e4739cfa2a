"""Loom's own graph, with the interface of `heterograph.HGraph`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, MutableMapping
from typing import TYPE_CHECKING, Any

import numpy as np

from loom.errors import ArgumentError, ArgumentTypeError, GraphError
from loom.graph.property_map import PropertyMap, as_element, missing
from loom.graph.store import Store
from loom.graph.style import Styled, copy_styles
from loom.graph.walk import reached_from
from loom.values import EdgeId

if TYPE_CHECKING:
    import pyarrow as pa


class Graph(Styled):
    """A directed graph without self-loops or repeated edges, with ordered ports and properties.

    Vertex IDs are never reused. `ginit(graph)`, `vinit(graph, vertex)` and `einit(graph, edge)`
    are called for the new graph and for each new vertex and edge.
    """

    def __init__(
        self,
        *,
        ginit: Callable[[Any], Any] | None = None,
        vinit: Callable[[Any, int], Any] | None = None,
        einit: Callable[[Any, EdgeId], Any] | None = None,
    ) -> None:
        self._ginit, self._vinit, self._einit = ginit, vinit, einit
        self._store = Store()
        self._pmap = PropertyMap(self._store)
        self.read_only = False
        self._initialize()

    @staticmethod
    def from_arrow(vertices: pa.Table, edges: pa.Table | None = None) -> Graph:
        """Build a graph from tables with the columns `id`, and `src` and `dst`.

        Other columns become properties, where null means absent. Row order is port order.
        """
        from loom.graph.arrow import fill_from_arrow

        graph = Graph()
        fill_from_arrow(graph._store, vertices, edges)
        return graph

    @staticmethod
    def from_hgraph(hgraph: Any) -> Graph:
        """Copy an `HGraph`, keeping its IDs, port order, properties and styles."""
        from loom.graph.hgraph import from_hgraph

        return from_hgraph(hgraph)

    def to_hgraph(self) -> Any:
        """Copy into an `HGraph`, keeping IDs, port order, properties and styles."""
        from loom.graph.hgraph import to_hgraph

        return to_hgraph(self)

    @staticmethod
    def _from_store(store: Store) -> Graph:
        graph = Graph()
        graph._store, graph._pmap = store, PropertyMap(store)
        return graph

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.num_vx:,} vertices, {self.num_edges:,} edges>"

    @property
    def pmap(self) -> PropertyMap:
        """Properties: `pmap[vertex]`, `pmap[source, target]`, and the graph's own by name."""
        return self._pmap

    @pmap.setter
    def pmap(self, value: dict[Any, Any]) -> None:
        if not isinstance(value, dict):
            raise GraphError(f"pmap must be set to a dict, not {type(value).__name__}")
        contents = dict(value)
        for key, item in contents.items():
            self._store.journal.admit_own(key, item)
        self._pmap.clear()
        self._pmap.update(contents)

    @property
    def num_vx(self) -> int:
        return len(self._store.vertex_props)

    @property
    def num_edges(self) -> int:
        return len(self._store.edge_props)

    @property
    def vertices(self) -> list[int]:
        """All vertices, in ascending order."""
        return self._store.vertex_ids()

    @property
    def edges(self) -> list[EdgeId]:
        """All edges, by source and then in its port order."""
        return self._store.edge_ids()

    @property
    def source(self) -> list[int]:
        """The vertices without inputs."""
        return [vertex for vertex in self.vertices if not self._store.inputs.get(vertex)]

    @property
    def sink(self) -> list[int]:
        """The vertices without outputs."""
        return [vertex for vertex in self.vertices if not self._store.outputs.get(vertex)]

    def num_in_vx(self, vx: int) -> int:
        return len(self._store.inputs.get(vx, ()))

    def num_out_vx(self, vx: int) -> int:
        return len(self._store.outputs.get(vx, ()))

    def in_vx(
        self,
        vx: int,
        *,
        order: int | Iterable[int] | None = None,
        after: bool = True,
        anchor: int | None = None,
        get_ports: bool = False,
    ) -> Any:
        """The vertex's inputs in port order: a list, or with `get_ports` a dict by port.

        `order` first moves those inputs after or before `anchor`, or to the end or the start.
        """
        return self._neighbours(self._store.inputs, vx, order, after, anchor, get_ports)

    def out_vx(
        self,
        vx: int,
        *,
        order: int | Iterable[int] | None = None,
        after: bool = True,
        anchor: int | None = None,
        get_ports: bool = False,
    ) -> Any:
        """The vertex's outputs in port order; see `in_vx`."""
        return self._neighbours(self._store.outputs, vx, order, after, anchor, get_ports)

    def src_edge(self, e: EdgeId, get_ports: bool = False) -> int:
        """The edge's source or, with `get_ports`, its port there."""
        source, target = self._existing_edge(e)
        return self._store.outputs[source].index(target) if get_ports else source

    def target_edge(self, e: EdgeId, get_ports: bool = False) -> int:
        """The edge's target or, with `get_ports`, its port there."""
        source, target = self._existing_edge(e)
        return self._store.inputs[target].index(source) if get_ports else target

    def check_vx(self, vs: int | Iterable[int], verify: bool = False) -> bool:
        """Whether all these vertices exist. With `verify`, a missing one is an error."""
        return _all_in(self._store.vertex_props, _vertex_list(vs), verify)

    def check_edge(self, edge: EdgeId | Iterable[EdgeId], verify: bool = False) -> bool:
        """Whether all these edges exist. With `verify`, a missing one is an error."""
        return _all_in(self._store.edge_props, _edge_list(edge), verify)

    def add_vx(self, n: int = 1) -> Any:
        """Add one vertex and give its ID, or add several and give a list."""
        self._require_writable()
        if n < 1:
            raise ArgumentError(f"cannot add {n} vertices: n must be at least 1")
        added = []
        for _ in range(n):
            added.append(self._store.add_vertex())
            if self._vinit:
                self._vinit(self, added[-1])
        return added if n > 1 else added[0]

    def add_edge(self, s: int | Iterable[int], t: int | Iterable[int]) -> list[EdgeId]:
        """Join each source to each target, but for self-loops and edges that exist already."""
        self._require_writable()
        store, sources, targets = self._store, _vertex_list(s), _vertex_list(t)
        if sources and targets:
            _all_in(store.vertex_props, sources + targets, verify=True)
        added = []
        for source in sources:
            for target in targets:
                if source != target and (source, target) not in store.edge_props:
                    store.add_edge(source, target)
                    added.append((source, target))
                    if self._einit:
                        self._einit(self, (source, target))
        return added

    def rm_vx(self, vs: int | Iterable[int], verify: bool = True) -> None:
        """Remove vertices and their edges. Without `verify`, missing ones are passed over."""
        self._require_writable()
        vertices = _vertex_list(vs)
        if not vertices:
            raise GraphError("rm_vx needs at least one vertex")
        _all_in(self._store.vertex_props, vertices, verify)
        for vertex in vertices:
            if vertex in self._store.vertex_props:
                self._store.remove_vertex(vertex)

    def rm_edge(self, edge: EdgeId | Iterable[EdgeId], verify: bool = True) -> None:
        """Remove edges. Without `verify`, missing ones are passed over."""
        self._require_writable()
        edges = _edge_list(edge)
        _all_in(self._store.edge_props, edges, verify)
        for pair in edges:
            if pair in self._store.edge_props:
                self._store.remove_edge(*pair)

    def remove_subgraph(self, vx: int) -> None:
        """Remove a vertex and all that can be reached from it."""
        self._require_writable()
        self.rm_vx(reached_from(vx, self.out_vx))

    def erase(self) -> None:
        """Remove everything, and count IDs from 0 again."""
        self._require_writable()
        self._store.drop(self.vertices, self.edges)
        self._store.next_id = 0
        self._pmap.clear()
        self._initialize()

    def copy(
        self,
        *,
        vs: Iterable[int] | None = None,
        g: Any = None,
        induced: bool = True,
        ret_map: bool = False,
    ) -> Any:
        """Copy the vertices `vs` (all by default) into `g` (a new graph), with new IDs.

        `induced` copies the edges among them. `ret_map` also gives the map from old IDs to new.
        """
        vertices = self.vertices if vs is None else list(dict.fromkeys(_vertex_list(vs)))
        self.check_vx(vertices, verify=True)
        if g is None:
            g = Graph(ginit=self._ginit, vinit=self._vinit, einit=self._einit)
            copy_styles(self, g)
        g.read_only = False
        g.pmap = dict(self._pmap)
        new_ids = {vertex: g.add_vx() for vertex in vertices}
        for vertex, new_id in new_ids.items():
            self._pmap.copy_prop_elem(g, new_id, vertex)
        if induced:
            self._copy_edges_to(g, new_ids)
        g.read_only = self.read_only
        return (g, new_ids) if ret_map else g

    def _copy_edges_to(self, other: Any, new_ids: dict[int, int]) -> None:
        for source, new_source in new_ids.items():
            for target in self._store.outputs.get(source, ()):
                if target in new_ids:
                    other.add_edge(new_source, new_ids[target])
                    edge = (new_source, new_ids[target])
                    self._pmap.copy_prop_elem(other, edge, (source, target))
        for target, new_target in new_ids.items():
            order = [new_ids[s] for s in self._store.inputs.get(target, ()) if s in new_ids]
            if len(order) > 1:
                other.in_vx(new_target, order=order)

    def _initialize(self) -> None:
        self._reset_styles()
        if self._ginit:
            self._ginit(self)

    def _require_writable(self) -> None:
        if self.read_only:
            raise GraphError("cannot modify a read-only graph")

    def _existing_edge(self, edge: EdgeId) -> EdgeId:
        if not (isinstance(edge, tuple) and len(edge) == 2):
            raise ArgumentTypeError(f"an edge is a tuple (source, target), not {edge!r}")
        self.check_edge(edge, verify=True)
        return edge

    def _neighbours(
        self,
        table: MutableMapping[int, list[int]],
        vertex: int,
        order: int | Iterable[int] | None,
        after: bool,
        anchor: int | None,
        get_ports: bool,
    ) -> Any:
        if vertex not in self._store.vertex_props:
            raise missing(vertex)
        ports = table.get(vertex, [])
        if order is not None:
            self._require_writable()
            if moved := _vertex_list(order):
                ports = _reorder(vertex, ports, moved, after, anchor)
                self._store.put(table, {int(vertex): ports})
        elif anchor is not None:
            raise GraphError("an anchor needs an order")
        return dict(enumerate(ports)) if get_ports else list(ports)


def _reorder(
    vertex: int, ports: list[int], moved: list[int], after: bool, anchor: int | None
) -> list[int]:
    moving = set(moved)
    rest = [port for port in ports if port not in moving]
    if len(rest) + len(moved) != len(ports):
        raise GraphError(f"order {moved} must name neighbours of vertex {vertex}, each once")
    if anchor is None:
        position = len(rest) if after else 0
    elif anchor in rest:
        position = rest.index(anchor) + bool(after)
    else:
        raise GraphError(f"anchor {anchor!r} is not among the other neighbours of vertex {vertex}")
    return rest[:position] + moved + rest[position:]


def _all_in(table: MutableMapping[Any, Any], elements: list[Any], verify: bool) -> bool:
    for element in elements:
        if element not in table:
            if verify:
                raise missing(element)
            return False
    return True


def _vertex_list(vertices: Any) -> list[int]:
    if type(vertices) is int:
        return [vertices]
    items = list(vertices) if isinstance(vertices, Iterable) else [vertices]
    for item in items:
        if isinstance(item, bool) or not isinstance(item, int | np.integer):
            raise ArgumentTypeError(f"a vertex is an integer, not {item!r}")
    return [int(item) for item in items]


def _edge_list(edges: Any) -> list[Any]:
    items = [edges] if isinstance(edges, tuple) else [tuple(edge) for edge in edges]
    for item in items:
        if len(item) != 2:
            raise GraphError(f"an edge is a pair (source, target), not {item!r}")
    return [as_element(item) for item in items]
