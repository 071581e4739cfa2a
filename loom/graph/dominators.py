"""Dominators, by the algorithm of Lengauer and Tarjan with path compression."""

from __future__ import annotations

import numpy as np

from loom.graph.bulk import NONE, Flags, Integers, grouped


def immediate_dominators(count: int, root: int, sources: Integers, targets: Integers) -> Integers:
    """For each vertex below `count`. It is NONE for the root, and for what that does not reach."""
    vertices, parents = _depth_first(root, grouped(count, sources, targets))
    # From here on, a vertex is its place in that order.
    places = np.full(count, NONE)
    places[vertices] = np.arange(len(vertices))
    is_reached = places[sources] != NONE
    inputs = grouped(len(vertices), places[targets[is_reached]], places[sources[is_reached]])
    nearest = _from_semidominators(parents, inputs)
    result = np.full(count, NONE)
    result[vertices[1:]] = np.array(vertices)[nearest[1:]]
    return result


def dominates(
    count: int, root: int, edges: tuple[Integers, Integers], firsts: Integers, seconds: Integers
) -> Flags:
    """Whether every path from the root to each second vertex has the first, and there is a path."""
    nearest = immediate_dominators(count, root, *edges)
    (reached,) = (nearest != NONE).nonzero()
    vertices, parents = _depth_first(root, grouped(count, nearest[reached], reached))
    # In that order, the vertices that one dominates follow it.
    ends = list(range(len(vertices)))
    for place in range(len(vertices) - 1, 0, -1):
        ends[parents[place]] = max(ends[parents[place]], ends[place])
    places, lasts = np.full(count, count), np.full(count, NONE)
    places[vertices], lasts[vertices] = np.arange(len(vertices)), ends
    flags: Flags = (places[firsts] <= places[seconds]) & (places[seconds] <= lasts[firsts])
    return flags


def _depth_first(root: int, outputs: list[list[int]]) -> tuple[list[int], list[int]]:
    """The vertices in the order of their first visits, and the place of each one's parent."""
    vertices: list[int] = []
    parents: list[int] = []
    is_seen = bytearray(len(outputs))
    waiting = [(root, 0)]
    while waiting:
        vertex, parent = waiting.pop()
        if not is_seen[vertex]:
            is_seen[vertex] = True
            waiting += [(other, len(vertices)) for other in outputs[vertex]]
            vertices.append(vertex)
            parents.append(parent)
    return vertices, parents


def _from_semidominators(parents: list[int], inputs: list[list[int]]) -> list[int]:
    count = len(parents)
    semi, best = list(range(count)), list(range(count))
    ancestors, nearest = [NONE] * count, [0] * count
    waiting: list[list[int]] = [[] for _ in range(count)]

    def least_above(vertex: int) -> int:
        """Of the linked vertices from this one upwards, that with the least semidominator."""
        path = []
        while ancestors[vertex] != NONE:
            path.append(vertex)
            vertex = ancestors[vertex]
        for upper, lower in zip(path[:0:-1], path[-2::-1], strict=True):
            if semi[best[upper]] < semi[best[lower]]:
                best[lower] = best[upper]
            ancestors[lower] = vertex
        return best[path[0]] if path else vertex

    for vertex in range(count - 1, 0, -1):
        semi[vertex] = min(semi[least_above(other)] for other in inputs[vertex])
        waiting[semi[vertex]].append(vertex)
        ancestors[vertex] = parent = parents[vertex]
        while waiting[parent]:
            least = least_above(other := waiting[parent].pop())
            nearest[other] = least if semi[least] < semi[other] else parent
    for vertex in range(1, count):
        if nearest[vertex] != semi[vertex]:
            nearest[vertex] = nearest[nearest[vertex]]
    return nearest
