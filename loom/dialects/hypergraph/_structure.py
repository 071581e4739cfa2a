"""The tables of a hypergraph, and the unchecked edits that keep its encoding in step."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from loom.dialects.hypergraph._encoding import Encoding
from loom.errors import GraphError


class Edge(NamedTuple):
    label: Any
    sources: tuple[int, ...]
    targets: tuple[int, ...]


class Structure:
    """Nodes and edges draw their IDs from one counter, so a stale ID never names anything."""

    def __init__(self) -> None:
        self.types: dict[int, Any] = {}
        self.edges: dict[int, Edge] = {}
        # Dicts as ordered sets of edges.
        self.readers: dict[int, dict[int, None]] = {}
        self.producers: dict[int, dict[int, None]] = {}
        self.sources: tuple[int, ...] = ()
        self.targets: tuple[int, ...] = ()
        self.boundary: frozenset[int] = frozenset()
        self.pending: list[tuple[int, int]] = []
        self.locked = False
        self.known_program = False
        self.depths: dict[int, int] | None = None
        self._next_id = 0
        self._encoding: Encoding | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_encoding": None, "locked": False}

    def encoding(self) -> Encoding:
        """Built on first use: kernels and right-hand sides are many, and never queried."""
        if self._encoding is None:
            encoding = Encoding()
            for node, node_type in self.types.items():
                encoding.add_node(node, node_type)
            for edge, parts in self.edges.items():
                encoding.add_edge(edge, *parts)
            encoding.set_boundary("source", self.sources)
            encoding.set_boundary("target", self.targets)
            self._encoding = encoding
        return self._encoding

    def touch(self) -> None:
        if self.locked:
            raise GraphError("the host cannot change while a right-hand side is computed")
        self.known_program, self.depths = False, None

    def add_node(self, node_type: Any) -> int:
        node = self._new_id()
        self.types[node], self.readers[node], self.producers[node] = node_type, {}, {}
        if self._encoding:
            self._encoding.add_node(node, node_type)
        return node

    def add_edge(self, parts: Edge) -> int:
        edge = self._new_id()
        self._attach(edge, parts)
        return edge

    def remove_node(self, node: int) -> None:
        self.touch()
        del self.types[node], self.readers[node], self.producers[node]
        if self._encoding:
            self._encoding.remove_node(node)

    def remove_edge(self, edge: int) -> None:
        self._detach(edge)
        del self.edges[edge]

    def set_boundary(self, sources: Iterable[int], targets: Iterable[int]) -> None:
        self.touch()
        self.sources, self.targets = tuple(sources), tuple(targets)
        self.boundary = frozenset(self.sources + self.targets)
        if self._encoding:
            self._encoding.set_boundary("source", self.sources)
            self._encoding.set_boundary("target", self.targets)

    def append(self, other: Structure, glued: Mapping[int, int]) -> dict[int, int]:
        """Copy `other` in, but for the nodes `glued` to ours. Gives the map of its nodes."""
        nodes = {n: glued[n] if n in glued else self.add_node(t) for n, t in other.types.items()}
        for label, ins, outs in other.edges.values():
            self.add_edge(Edge(label, tuple(nodes[n] for n in ins), tuple(nodes[n] for n in outs)))
        self.pending += [(nodes[a], nodes[b]) for a, b in other.pending]
        return nodes

    def copy(self) -> Structure:
        """A copy with the same IDs."""
        new = Structure()
        new.types, new.edges, new.pending = dict(self.types), dict(self.edges), list(self.pending)
        new.readers = {node: dict(edges) for node, edges in self.readers.items()}
        new.producers = {node: dict(edges) for node, edges in self.producers.items()}
        new.sources, new.targets, new.boundary = self.sources, self.targets, self.boundary
        new._next_id = self._next_id
        return new

    def merge(self, pairs: Iterable[tuple[int, int]]) -> dict[int, int]:
        """Merge the second of each pair into the first. Maps each node that goes to its heir."""
        parent: dict[int, int] = {}

        def root(node: int) -> int:
            while node in parent:
                parent[node] = parent.get(parent[node], parent[node])
                node = parent[node]
            return node

        for first, second in pairs:
            if (kept := root(first)) != (lost := root(second)):
                parent[lost] = kept
        heirs = {node: root(node) for node in parent}

        def follow(nodes: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(heirs.get(node, node) for node in nodes)

        for edge in sorted({e for n in heirs for e in (*self.readers[n], *self.producers[n])}):
            label, ins, outs = self.edges[edge]
            self._detach(edge)
            self._attach(edge, Edge(label, follow(ins), follow(outs)))
        if not self.boundary.isdisjoint(heirs):
            self.set_boundary(follow(self.sources), follow(self.targets))
        for node in heirs:
            self.remove_node(node)
        return heirs

    def _new_id(self) -> int:
        self.touch()
        self._next_id += 1
        return self._next_id - 1

    def _attach(self, edge: int, parts: Edge) -> None:
        self.edges[edge] = parts
        for node in parts.sources:
            self.readers[node][edge] = None
        for node in parts.targets:
            self.producers[node][edge] = None
        if self._encoding:
            self._encoding.add_edge(edge, *parts)

    def _detach(self, edge: int) -> None:
        self.touch()
        for node in self.edges[edge].sources:
            self.readers[node].pop(edge, None)
        for node in self.edges[edge].targets:
            self.producers[node].pop(edge, None)
        if self._encoding:
            self._encoding.remove_edge(edge)
