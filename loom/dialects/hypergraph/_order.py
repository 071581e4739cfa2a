"""The order of a program's operations, and the cycles that rewrites could close."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Collection, Iterator, Sequence
from itertools import count
from weakref import WeakKeyDictionary

from loom import Graph, topological_order
from loom.dialects.hypergraph._diagram import Diagram
from loom.errors import CycleError, GraphError

_DEPTHS: WeakKeyDictionary[Diagram, dict[int, int]] = WeakKeyDictionary()


def schedule(graph: Diagram) -> list[int]:
    """The edges, each after its producers. Raises unless the hypergraph is a program."""
    if graph.pending:
        raise GraphError("some nodes are unified but not yet merged: call quotient() first")
    made = Counter([*graph.sources, *(n for edge in graph.edges.values() for n in edge.targets)])
    for node, times in made.items():
        if times > 1:
            raise GraphError(f"node {node} has {times} producers, counting source positions")
    # A vertex for each edge, and one for each node that an edge produces.
    flow, turns = Graph(), count()
    vertex = {edge: flow.add_vx() for edge in graph.edges}
    for edge, parts in graph.edges.items():
        for node in parts.targets:
            flow.add_edge(vertex[edge], result := flow.add_vx())
            flow.add_edge(result, [vertex[reader] for reader in graph.readers[node]])
    edges = list(graph.edges)
    try:
        # Edges run in the order in which they become ready.
        order = topological_order(flow, key=lambda v: next(turns) if v < len(edges) else -1)
    except CycleError as error:
        cycle = [edges[v] for v in error.cycle if v < len(edges)]
        raise CycleError(f"edge {cycle[0]} is on a cycle", cycle) from None
    return [edges[v] for v in order if v < len(edges)]


def has_path(graph: Diagram, starts: set[int], ends: set[int]) -> bool:
    """Search from both sides in turn, between their depths, until either side runs out."""
    if not starts or not ends:
        return False
    depths = _depths(graph)
    low, high = min(depths[n] for n in starts), max(depths[n] for n in ends)

    def search(origins: set[int], goals: set[int], forward: bool) -> Iterator[bool]:
        seen, queue = set(origins), deque(origins)
        while queue:
            node = queue.popleft()
            yield node in goals
            if depths[node] >= high if forward else depths[node] <= low:
                continue
            for edge in (graph.readers if forward else graph.producers)[node]:
                yield False
                parts = graph.edges[edge]
                fresh = set(parts.targets if forward else parts.sources) - seen
                seen |= fresh
                queue += fresh

    both = zip(search(starts, ends, True), search(ends, starts, False), strict=False)
    return any(ahead or behind for ahead, behind in both)


def _depths(graph: Diagram) -> dict[int, int]:
    if graph not in _DEPTHS:
        depths = dict.fromkeys(graph.types, 0)
        for edge in schedule(graph):
            _, ins, outs = graph.edges[edge]
            depths.update(dict.fromkeys(outs, 1 + max((depths[n] for n in ins), default=0)))
        _DEPTHS[graph] = depths
    return _DEPTHS[graph]


def entangled(graph: Diagram, groups: Sequence[Collection[int]]) -> set[int]:
    """Which disjoint, convex groups of edges to leave out, so that the rest close no cycle.

    One topological sweep treats each group as one operation. When it is stuck it gives up the
    group that was reached last. A convex group is never stuck alone, so one always remains.
    """
    group_of = {edge: index for index, group in enumerate(groups) for edge in group}
    waiting, outside = dict.fromkeys(graph.edges, 0), [0] * len(groups)
    for edge, parts in graph.edges.items():
        for node in set(parts.sources):
            for producer in graph.producers[node]:
                waiting[edge] += 1
                if edge in group_of and group_of.get(producer) != group_of[edge]:
                    outside[group_of[edge]] += 1
    ready = [edge for edge, inputs in waiting.items() if not inputs]
    held: dict[int, list[int]] = {}
    dropped: set[int] = set()
    while ready or held:
        if not ready:
            given_up, ready = held.popitem()
            dropped.add(given_up)
        edge = ready.pop()
        group = group_of.get(edge)
        if group is not None and outside[group] and group not in dropped:
            held.setdefault(group, []).append(edge)
            continue
        for node in graph.edges[edge].targets:
            for reader in graph.readers[node]:
                if (other := group_of.get(reader)) is not None and other != group:
                    outside[other] -= 1
                    if not outside[other]:
                        ready += held.pop(other, ())
                waiting[reader] -= 1
                if not waiting[reader]:
                    ready.append(reader)
    return dropped
