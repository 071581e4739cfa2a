"""A hypergraph as a fixed value: a side of a rule, a kernel, or a host as it was last read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

Pairs = Iterable[tuple[int, int]]


class Edge(NamedTuple):
    label: Any
    sources: tuple[int, ...]
    targets: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Diagram:
    """Nodes and edges draw their IDs from one counter, so a stale ID never names anything."""

    types: dict[int, Any] = field(default_factory=dict)
    edges: dict[int, Edge] = field(default_factory=dict)
    sources: tuple[int, ...] = ()
    targets: tuple[int, ...] = ()
    pending: tuple[tuple[int, int], ...] = ()
    next_id: int = 0

    @cached_property
    def boundary(self) -> set[int]:
        return {*self.sources, *self.targets}

    @cached_property
    def readers(self) -> dict[int, list[int]]:
        return self._edges_by_node("sources")

    @cached_property
    def producers(self) -> dict[int, list[int]]:
        return self._edges_by_node("targets")

    def plus(self, other: Diagram, glued: Mapping[int, int]) -> tuple[Diagram, dict[int, int]]:
        """With `other` added, but for its nodes that are `glued` to ours. Maps its nodes too."""
        ids = count(self.next_id)
        nodes = {node: glued[node] if node in glued else next(ids) for node in other.types}
        types = self.types | {nodes[n]: t for n, t in other.types.items() if n not in glued}
        edges = self.edges | {next(ids): moved(parts, nodes) for parts in other.edges.values()}
        pending = self.pending + tuple((nodes[a], nodes[b]) for a, b in other.pending)
        return Diagram(types, edges, self.sources, self.targets, pending, next(ids)), nodes

    def merged(self, pairs: Pairs = ()) -> Diagram:
        """With the pending pairs of nodes merged, and then these."""
        if not (pairs := [*self.pending, *pairs]):
            return self
        heirs = heirs_of(pairs)
        touched = {e: p for e, p in self.edges.items() if not heirs.keys().isdisjoint(p[1] + p[2])}
        return replace(
            self,
            types={node: kind for node, kind in self.types.items() if node not in heirs},
            edges=self.edges | {edge: moved(parts, heirs) for edge, parts in touched.items()},
            sources=renamed(self.sources, heirs),
            targets=renamed(self.targets, heirs),
            pending=(),
        )

    def _edges_by_node(self, side: str) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {node: [] for node in self.types}
        for edge, parts in self.edges.items():
            for node in set(getattr(parts, side)):
                found[node].append(edge)
        return found


def operation(label: Any, sources: list[Any], targets: list[Any]) -> Diagram:
    """One edge, from and to nodes of these types."""
    types = dict(enumerate(sources + targets))
    ins, outs = tuple(types)[: len(sources)], tuple(types)[len(sources) :]
    return Diagram(types, {len(types): Edge(label, ins, outs)}, ins, outs, (), len(types) + 1)


def heirs_of(pairs: Pairs) -> dict[int, int]:
    """What each node that goes becomes, when the second of each pair is merged into the first."""
    parent: dict[int, int] = {}

    def root(node: int) -> int:
        while node in parent:
            parent[node] = parent.get(parent[node], parent[node])
            node = parent[node]
        return node

    for first, second in pairs:
        if (kept := root(first)) != (lost := root(second)):
            parent[lost] = kept
    return {node: root(node) for node in parent}


def renamed(nodes: Iterable[int], names: Mapping[int, int]) -> tuple[int, ...]:
    return tuple([names.get(node, node) for node in nodes])


def moved(edge: Edge, names: Mapping[int, int]) -> Edge:
    return Edge(edge.label, renamed(edge.sources, names), renamed(edge.targets, names))
