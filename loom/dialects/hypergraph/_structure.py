"""A hypergraph that changes, held in a Loom graph: `wire => in => op => out => wire`.

Each port is a vertex, which keeps repeated operands apart. Boundary positions are vertices too, so
a wire's out-degree counts all its uses. What patterns test is in `_type`, where tests are quickest.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from loom import Graph, edit
from loom.dialects.hypergraph._diagram import Diagram, Edge, Pairs, heirs_of, moved, renamed
from loom.dialects.hypergraph._labels import op_type, wire_type
from loom.errors import GraphError

P = ParamSpec("P")
T = TypeVar("T")
Boundary = tuple[tuple[int, ...], tuple[int, ...]]


def atomic(
    change: Callable[Concatenate[Structure, P], T],
) -> Callable[Concatenate[Structure, P], T]:
    """Run a change as one `loom.edit`. At all other times the graph is read-only."""

    @wraps(change)
    def run(structure: Structure, /, *args: P.args, **kwargs: P.kwargs) -> T:
        if structure.locked:
            raise GraphError("the host cannot change while a right-hand side is computed")
        graph = structure.graph
        try:
            graph.read_only = False
            with edit(graph):
                structure.edits += 1
                graph.pmap["_version"] = structure.edits
                return change(structure, *args, **kwargs)
        finally:
            graph.read_only = True

    return run


class Structure:
    """All that an edit changes is in the graph, so that undoing the graph undoes the hypergraph.

    Labels and types may be any objects, and so lie beside it, in a table that only grows.
    """

    def __init__(self, start: Diagram) -> None:
        self.locked = False
        self.edits = 0
        """Counts undone edits too, so that no two states have the same version."""
        self.program_version: int | None = None
        """A version that is known to have no cycle, and no node with two producers."""
        self._graph: Graph | None = None
        self._last_read = (0, start)
        self._values: dict[int, tuple[str, int, Any]] = {}  # kind, vertex, and label or type
        self._unified = list(start.pending)

    def __reduce__(self) -> tuple[Any, ...]:
        return Structure, (self.diagram(),)

    @property
    def graph(self) -> Graph:
        """Built on first use: most kernels and compositions are never edited or queried."""
        if self._graph is None:
            start = self._last_read[1]
            built = Structure(start)  # apart, so that Ctrl-C cannot leave half a graph here
            built._graph = graph = Graph()
            graph.pmap.update(_version=0, _nodes=0, _edges=0, _boundary=((), ()))
            graph.pmap["_pending"] = (0, len(start.pending))  # a slice of `_unified`
            built.add(start)
            built.set_boundary(start.sources, start.targets)
            graph.read_only = True
            self._values, self._graph = built._values, graph
        return self._graph

    @property
    def version(self) -> int:
        return 0 if self._graph is None else self._graph.pmap["_version"]

    @property
    def boundary(self) -> Boundary:
        start = self._last_read[1]
        if self._graph is None:
            return start.sources, start.targets
        sources, targets = self._graph.pmap["_boundary"]
        return tuple(sources), tuple(targets)

    def diagram(self) -> Diagram:
        """The whole hypergraph as it is now. It is read again only after a change."""
        if self._last_read[0] != self.version:
            own, ids = self.graph.pmap, sorted(self._values)
            types = {node: self._values[node][2] for node in ids if self._has("node", node)}
            edges = {edge: self._edge(edge) for edge in ids if self._has("edge", edge)}
            pending = tuple(self._unified[slice(*own["_pending"])])
            read = Diagram(types, edges, *self.boundary, pending, own["_next_id"])
            self._last_read = self.version, read
        return self._last_read[1]

    def get(self, kind: str, element: int) -> Any:
        """One node's type or one edge, without reading the rest."""
        version, read = self._last_read
        if version == self.version:
            return read.types[element] if kind == "node" else read.edges[element]
        if not self._has(kind, element):
            raise KeyError(element)
        return self._values[element][2] if kind == "node" else self._edge(element)

    def count(self, kind: str) -> int:
        start = self._last_read[1]
        if self._graph is None:
            return len(start.types if kind == "node" else start.edges)
        return int(self._graph.pmap[f"_{kind}s"])

    def users(self, node: int) -> set[int | None]:
        """The edges that read or produce a node, and None if it is on the boundary."""
        graph, wire = self.graph, self._values[node][1]
        ends = [graph.out_vx(port) for port in graph.out_vx(wire)]
        ends += [graph.in_vx(port) for port in graph.in_vx(wire)]
        return {graph.pmap[end[0]]["edge"] if end else None for end in ends}

    # The edits below check nothing, and must run inside an `atomic` function.

    def add_node(self, node_type: Any) -> int:
        return self._place("node", self._new_id(), node_type, wire_type(node_type))

    def add_edge(self, parts: Edge) -> int:
        return self._place_edge(self._new_id(), parts)

    def add(self, part: Diagram) -> None:
        """Add nodes and edges under their own IDs."""
        for node, node_type in part.types.items():
            self._place("node", node, node_type, wire_type(node_type))
        for edge, parts in part.edges.items():
            self._place_edge(edge, parts)
        self.graph.pmap["_next_id"] = part.next_id

    def append(self, other: Diagram, glued: Mapping[int, int]) -> None:
        self.add(Diagram(next_id=self.graph.pmap["_next_id"]).plus(other, glued)[0])

    def remove(self, element: int) -> None:
        kind, vertex, _ = self._values[element]
        self.graph.rm_vx([*self._beside(vertex), vertex] if kind == "edge" else vertex)
        self.graph.pmap[f"_{kind}s"] -= 1

    def set_boundary(self, sources: Iterable[int], targets: Iterable[int]) -> None:
        """Touch only the positions that differ."""
        graph, after = self.graph, (tuple(sources), tuple(targets))
        for side, old, new in zip(("source", "target"), self.boundary, after, strict=True):
            kept = {i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a == b}
            for node in {node for index, node in enumerate(old) if index not in kept}:
                for port in self._beside(self._values[node][1]):
                    if graph.pmap[port]["_type"] == side and graph.pmap[port]["index"] not in kept:
                        graph.rm_vx(port)
            for index in sorted(set(range(len(new))) - kept):
                port, wire = self._vertex(_type=side, index=index), self._values[new[index]][1]
                graph.add_edge(*((port, wire) if side == "source" else (wire, port)))
        graph.pmap["_boundary"] = after

    def unify(self, kept: int, lost: int) -> None:
        start, stop = self.graph.pmap["_pending"]
        self._unified[stop:] = [(kept, lost)]  # any that are there have been undone
        self.graph.pmap["_pending"] = (start, stop + 1)

    def quotient(self) -> dict[int, int]:
        start, stop = self.graph.pmap["_pending"]
        self.graph.pmap["_pending"] = (stop, stop)
        return self.merge(self._unified[start:stop])

    def merge(self, pairs: Pairs) -> dict[int, int]:
        """Merge the second of each pair into the first. Maps each node that goes to its heir."""
        heirs = heirs_of(pairs)
        users = {user for node in heirs for user in self.users(node)}
        for edge in sorted(user for user in users if user is not None):
            op, parts = self._values[edge][1], moved(self._edge(edge), heirs)
            self.graph.rm_vx(self._beside(op))
            self._add_ports(op, parts)
        if None in users:
            self.set_boundary(*(renamed(side, heirs) for side in self.boundary))
        for node in heirs:
            self.remove(node)
        return heirs

    def _has(self, kind: str, element: int) -> bool:
        found, vertex, _ = self._values.get(element, (None, 0, None))
        # After an undo, the entries from `_next_id` on name vertices that may be used again.
        return (
            found == kind and element < self.graph.pmap["_next_id"] and self.graph.check_vx(vertex)
        )

    def _edge(self, edge: int) -> Edge:
        graph, (_, op, label) = self.graph, self._values[edge]
        pmap = graph.pmap
        ins = [pmap[graph.in_vx(port)[0]]["node"] for port in graph.in_vx(op)]
        outs = [pmap[graph.out_vx(port)[0]]["node"] for port in graph.out_vx(op)]
        return Edge(label, tuple(ins), tuple(outs))

    def _beside(self, vertex: int) -> list[int]:
        return [*self.graph.in_vx(vertex), *self.graph.out_vx(vertex)]

    def _new_id(self) -> int:
        self.graph.pmap["_next_id"] += 1
        return int(self.graph.pmap["_next_id"] - 1)

    def _place(self, kind: str, element: int, value: Any, vertex_type: str) -> int:
        self._values[element] = kind, self._vertex(_type=vertex_type, **{kind: element}), value
        self.graph.pmap[f"_{kind}s"] += 1
        return element

    def _place_edge(self, edge: int, parts: Edge) -> int:
        self._place("edge", edge, parts.label, op_type(parts.label))
        self._add_ports(self._values[edge][1], parts)
        return edge

    def _add_ports(self, op: int, parts: Edge) -> None:
        graph = self.graph
        for index, node in enumerate(parts.sources):
            graph.add_edge(self._values[node][1], port := self._vertex(_type=f"in:{index}"))
            graph.add_edge(port, op)
        for index, node in enumerate(parts.targets):
            graph.add_edge(op, port := self._vertex(_type=f"out:{index}"))
            graph.add_edge(port, self._values[node][1])

    def _vertex(self, **props: Any) -> int:
        vertex: int = self.graph.add_vx()
        self.graph.pmap[vertex] = props
        return vertex
