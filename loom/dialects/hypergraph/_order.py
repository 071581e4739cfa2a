"""The order of a program's operations, and the cycles that rewrites could close."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Collection, Iterator, Sequence

from loom.dialects.hypergraph._structure import Structure
from loom.errors import GraphError


def schedule(graph: Structure) -> list[int]:
    """The edges, each after its producers. Raises unless the hypergraph is a program."""
    if graph.pending:
        raise GraphError("some nodes are unified but not yet merged: call quotient() first")
    made = Counter([*graph.sources, *(n for edge in graph.edges.values() for n in edge.targets)])
    for node, count in made.items():
        if count > 1:
            raise GraphError(f"node {node} has {count} producers, counting source positions")
    waiting = {
        edge: len({node for node in parts.sources if graph.producers[node]})
        for edge, parts in graph.edges.items()
    }
    order = [edge for edge, count in waiting.items() if not count]
    for edge in order:
        for node in graph.edges[edge].targets:
            for reader in graph.readers[node]:
                waiting[reader] -= 1
                if not waiting[reader]:
                    order.append(reader)
    if len(order) < len(waiting):
        stuck = next(edge for edge, count in waiting.items() if count)
        raise GraphError(f"edge {stuck} is on a cycle, or after one")
    graph.known_program = True
    return order


def require_program(graph: Structure) -> None:
    if not graph.known_program:
        schedule(graph)


def has_path(graph: Structure, starts: set[int], ends: set[int]) -> bool:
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


def _depths(graph: Structure) -> dict[int, int]:
    if graph.depths is None:
        depths = dict.fromkeys(graph.types, 0)
        for edge in schedule(graph):
            _, ins, outs = graph.edges[edge]
            depths.update(dict.fromkeys(outs, 1 + max((depths[n] for n in ins), default=0)))
        graph.depths = depths
    return graph.depths


def entangled(graph: Structure, groups: Sequence[Collection[int]]) -> set[int]:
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
    ready = [edge for edge, count in waiting.items() if not count]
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
