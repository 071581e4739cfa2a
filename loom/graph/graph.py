"""Loom's own graph, with the interface of `heterograph.HGraph`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from loom.errors import ArgumentError, ArgumentTypeError, GraphError
from loom.graph.delta import Delta
from loom.graph.host import GraphHost, host_of
from loom.graph.memory import MemoryStore
from loom.graph.overlay import Overlay
from loom.graph.pages import PagedTable
from loom.graph.property_map import PropertyMap, as_element, missing
from loom.graph.style import Styled, copy_styles
from loom.graph.walk import reached_from
from loom.values import EdgeId

if TYPE_CHECKING:
    import pyarrow as pa

    from loom.graph.rows import Assembled


class Graph(Styled):
    """A directed graph with ordered ports and properties, and one edge at most for each pair.

    Only with `loops` may an edge lead from a vertex to itself. Vertex IDs are never reused.
    `ginit(graph)`, `vinit(graph, vertex)` and `einit(graph, edge)` are called for the new graph
    and for each new vertex and edge.
    """

    _host_type: type[GraphHost] = GraphHost

    def __init__(
        self,
        *,
        ginit: Callable[[Any], Any] | None = None,
        vinit: Callable[[Any, int], Any] | None = None,
        einit: Callable[[Any, EdgeId], Any] | None = None,
        loops: bool = False,
    ) -> None:
        self._ginit, self._vinit, self._einit = ginit, vinit, einit
        self._loops = bool(loops)
        self._overlay = Overlay(MemoryStore())
        self._pmap = PropertyMap(self._overlay)
        self.read_only = False
        self._initialize()

    @staticmethod
    def from_arrow(vertices: Any, edges: Any = None, *, loops: bool = False) -> Graph:
        """Build a graph from tables with the columns `id`, and `src` and `dst`.

        Other columns become properties, where null means absent. Row order is port order.
        Rows that repeat a pair are further uses of its edge, and a self-loop turns `loops` on.
        A table may also be a list with a dict for each row, whose values are kept as they are.
        """
        from loom.graph.arrow import from_arrow

        graph = Graph._of(from_arrow(vertices, edges))
        graph._loops |= bool(loops)
        return graph

    def to_arrow(self) -> tuple[pa.Table, pa.Table]:
        """The tables of vertices and of edges from which `from_arrow` builds the same graph."""
        from loom.graph.to_arrow import to_arrow

        return to_arrow(self)

    @staticmethod
    def from_hgraph(hgraph: Any) -> Graph:
        """Copy an `HGraph`, keeping its IDs, port order, properties and styles."""
        from loom.graph.hgraph import HGraphHost, copy_from_hgraph

        source = host_of(hgraph)
        if not isinstance(source, HGraphHost):
            raise ArgumentTypeError(f"expected a heterograph.HGraph, not {type(hgraph).__name__}")
        graph = Graph()
        copy_from_hgraph(source, graph)
        return graph

    def to_hgraph(self) -> Any:
        """Copy into an `HGraph`, keeping IDs, port order, properties and styles."""
        from loom.graph.hgraph import to_hgraph

        return to_hgraph(host_of(self))

    @staticmethod
    def from_networkx(g: Any) -> Graph:
        """Copy a `DiGraph` or a `MultiDiGraph`. Keys that cannot be IDs are kept as `_id`."""
        from loom.graph.networkx import from_networkx

        return Graph._of(from_networkx(g))

    def to_networkx(self) -> Any:
        """Copy into a `DiGraph`, or a `MultiDiGraph` if it was one or an edge has several uses."""
        from loom.graph.networkx import to_networkx

        return to_networkx(self)

    @staticmethod
    def _holding(contents: Delta, *, loops: bool = False) -> Graph:
        """A new graph with these contents, whose dicts nobody will write to."""
        graph = Graph(loops=loops)
        graph._hold(contents)
        return graph

    @staticmethod
    def _of(assembled: Assembled) -> Graph:
        graph = Graph._holding(assembled.contents, loops=assembled.header.loops)
        graph.pmap.update(assembled.header.props)
        return graph

    def _hold(self, contents: Delta) -> None:
        inputs = contents.inputs
        self._loops = self._loops or bool((inputs.owners == inputs.neighbours).any())
        self._overlay.apply(contents)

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
            self._overlay.journal.admit_own(key, item)
        self._pmap.clear()
        self._pmap.update(contents)

    @property
    def loops(self) -> bool:
        """Whether an edge may lead from a vertex to itself."""
        return self._loops

    @property
    def num_vx(self) -> int:
        return self._overlay.vertex_count

    @property
    def num_edges(self) -> int:
        return self._overlay.edge_count

    @property
    def vertices(self) -> list[int]:
        """All vertices, in ascending order."""
        vertices: list[int] = self._overlay.vertex_ids().tolist()
        return vertices

    @property
    def edges(self) -> list[EdgeId]:
        """All edges, by source and then in its port order."""
        sources, targets = self._overlay.edge_ids()
        return list(zip(sources.tolist(), targets.tolist(), strict=True))

    @property
    def source(self) -> list[int]:
        """The vertices without inputs."""
        return [vertex for vertex in self.vertices if not self._overlay.inputs[vertex]]

    @property
    def sink(self) -> list[int]:
        """The vertices without outputs."""
        return [vertex for vertex in self.vertices if not self._overlay.outputs[vertex]]

    def num_in_vx(self, vx: int) -> int:
        return len(self._overlay.inputs[vx])

    def num_out_vx(self, vx: int) -> int:
        return len(self._overlay.outputs[vx])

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
        return self._neighbours(self._overlay.inputs, vx, order, after, anchor, get_ports)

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
        return self._neighbours(self._overlay.outputs, vx, order, after, anchor, get_ports)

    def src_edge(self, e: EdgeId, get_ports: bool = False) -> int:
        """The edge's source or, with `get_ports`, its port there."""
        source, target = self._existing_edge(e)
        return self.out_vx(source).index(target) if get_ports else source

    def target_edge(self, e: EdgeId, get_ports: bool = False) -> int:
        """The edge's target or, with `get_ports`, its port there."""
        source, target = self._existing_edge(e)
        return self.in_vx(target).index(source) if get_ports else target

    def check_vx(self, vs: int | Iterable[int], verify: bool = False) -> bool:
        """Whether all these vertices exist. With `verify`, a missing one is an error."""
        return self._has_all(vertex_list(vs), verify)

    def check_edge(self, edge: EdgeId | Iterable[EdgeId], verify: bool = False) -> bool:
        """Whether all these edges exist. With `verify`, a missing one is an error."""
        return self._has_all(_edge_list(edge), verify)

    def add_vx(self, n: int = 1) -> Any:
        """Add one vertex and give its ID, or add several and give a list."""
        with self._overlay.lock:
            self._require_writable()
            if n < 1:
                raise ArgumentError(f"cannot add {n} vertices: n must be at least 1")
            added = []
            for _ in range(n):
                added.append(self._overlay.add_vertex())
                if self._vinit:
                    self._vinit(self, added[-1])
            return added if n > 1 else added[0]

    def add_edge(self, s: int | Iterable[int], t: int | Iterable[int]) -> list[EdgeId]:
        """Join each source to each target, but for existing edges and unwanted self-loops."""
        with self._overlay.lock:
            self._require_writable()
            overlay, sources, targets = self._overlay, vertex_list(s), vertex_list(t)
            for vertex in sources + targets if sources and targets else ():
                if overlay.vertices[vertex] is None:
                    raise missing(vertex)
            added = []
            for source in sources:
                for target in targets:
                    if (source != target or self._loops) and source not in overlay.inputs[target]:
                        overlay.add_edge(source, target)
                        added.append((source, target))
                        if self._einit:
                            self._einit(self, (source, target))
            return added

    def rm_vx(self, vs: int | Iterable[int], verify: bool = True) -> None:
        """Remove vertices and their edges. Without `verify`, missing ones are passed over."""
        with self._overlay.lock:
            self._require_writable()
            vertices = vertex_list(vs)
            if not vertices:
                raise GraphError("rm_vx needs at least one vertex")
            self._has_all(vertices, verify)
            for vertex in vertices:
                if self._overlay.props(vertex) is not None:
                    self._overlay.remove_vertex(vertex)

    def rm_edge(self, edge: EdgeId | Iterable[EdgeId], verify: bool = True) -> None:
        """Remove edges. Without `verify`, missing ones are passed over."""
        with self._overlay.lock:
            self._require_writable()
            edges = _edge_list(edge)
            self._has_all(edges, verify)
            for pair in edges:
                if self._overlay.props(pair) is not None:
                    self._overlay.remove_edge(*pair)

    def remove_subgraph(self, vx: int) -> None:
        """Remove a vertex and all that can be reached from it."""
        self._require_writable()
        self.rm_vx(reached_from(vx, self.out_vx))

    def erase(self) -> None:
        """Remove everything, and count IDs from 0 again."""
        with self._overlay.lock:
            self._require_writable()
            self._overlay.apply(Delta(0, dead=self._overlay.vertex_ids()))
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
        vertices = self.vertices if vs is None else list(dict.fromkeys(vertex_list(vs)))
        self.check_vx(vertices, verify=True)
        if g is None:
            g = Graph(ginit=self._ginit, vinit=self._vinit, einit=self._einit, loops=self._loops)
            copy_styles(self, g)
        if self._loops and induced and not getattr(g, "loops", False):
            self._refuse_loops(vertices, "the graph that it is copied into")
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
            for target in self.out_vx(source):
                if target in new_ids:
                    other.add_edge(new_source, new_ids[target])
                    edge = (new_source, new_ids[target])
                    self._pmap.copy_prop_elem(other, edge, (source, target))
        for target, new_target in new_ids.items():
            order = [new_ids[s] for s in self.in_vx(target) if s in new_ids]
            if len(order) > 1:
                other.in_vx(new_target, order=order)

    def _refuse_loops(self, vertices: Iterable[int], holder: str) -> None:
        for vertex in vertices:
            if vertex in self._overlay.inputs[vertex]:
                raise GraphError(f"vertex {vertex} has a self-loop, which {holder} cannot hold")

    def _has_all(self, elements: list[Any], verify: bool) -> bool:
        for element in elements:
            if self._overlay.props(element) is None:
                if verify:
                    raise missing(element)
                return False
        return True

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
        table: PagedTable,
        vertex: int,
        order: int | Iterable[int] | None,
        after: bool,
        anchor: int | None,
        get_ports: bool,
    ) -> Any:
        ports = list(table[vertex])
        if not ports and self._overlay.props(vertex) is None:
            raise missing(vertex)
        if order is not None:
            self._require_writable()
            if moved := vertex_list(order):
                ports = _reorder(vertex, ports, moved, after, anchor)
                self._overlay.reorder(table, int(vertex), ports)
        elif anchor is not None:
            raise GraphError("an anchor needs an order")
        return dict(enumerate(ports)) if get_ports else ports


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


def vertex_list(vertices: Any) -> list[int]:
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
