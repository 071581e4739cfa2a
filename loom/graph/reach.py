"""What reaches what: cycles, components and depths, all by `scipy.sparse.csgraph`.

SciPy is slow to import, so it is loaded by the first question that needs it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from loom.graph.bulk import Flags, Integers, distinct, integers, positions_in


class Condensed(NamedTuple):
    """A graph of strongly connected components. One with a cycle has an edge to itself."""

    components: Integers
    """For each vertex, its component."""
    sources: Integers
    targets: Integers
    depths: Integers
    """For each component, the most edges on a path to it from another."""
    heights: Integers
    """The same, from it to another."""


def components(count: int, sources: Integers, targets: Integers) -> Integers:
    """The strongly connected component of each vertex below `count`. No edge leads to a lower."""
    if (sources <= targets).all():
        return np.arange(count)
    from scipy.sparse.csgraph import connected_components

    found, labels = connected_components(_matrix(count, sources, targets), connection="strong")
    # SciPy numbers a component once all that it reaches are numbered, but does not promise to.
    numbers: Integers = found - 1 - labels.astype(np.int64)
    if (numbers[sources] > numbers[targets]).any():
        raise RuntimeError("this release of SciPy does not give components in topological order")
    return numbers


def on_cycles(sources: Integers, targets: Integers) -> Flags:
    """Flag the edges that lie on a cycle. Vertices may have any numbers but negative ones."""
    vertices = distinct(sources, targets)
    tails, heads = positions_in(vertices, sources), positions_in(vertices, targets)
    numbers = components(len(vertices), tails, heads)
    flags: Flags = numbers[tails] == numbers[heads]
    return flags


def cyclic_components(
    starts: Iterable[int], successors: Callable[[int], Iterable[int]]
) -> dict[int, int]:
    """The component of each vertex that shares a cycle with another, among those reachable.

    Only they are visited, so the rest of the graph costs nothing.
    """
    vertices = list(dict.fromkeys(starts))
    places = {vertex: place for place, vertex in enumerate(vertices)}
    sources, targets = [], []
    for place, vertex in enumerate(vertices):  # the list grows as vertices are found
        for other in successors(vertex):
            if other not in places:
                places[other] = len(vertices)
                vertices.append(other)
            sources.append(place)
            targets.append(places[other])
    numbers = components(len(vertices), integers(sources), integers(targets))
    is_shared = np.bincount(numbers)[numbers] > 1
    return {vertices[place]: int(numbers[place]) for place in np.flatnonzero(is_shared).tolist()}


def reached(is_start: Flags, sources: Integers, targets: Integers) -> Flags:
    """Flag the starts, and all that can be reached from them."""
    if not is_start[sources].any():
        return is_start
    from scipy.sparse.csgraph import dijkstra

    edges = _matrix(len(is_start), sources, targets)
    distances = dijkstra(edges, indices=np.flatnonzero(is_start), min_only=True)
    flags: Flags = np.isfinite(distances)
    return flags


def condense(count: int, sources: Integers, targets: Integers) -> Condensed:
    """For the vertices below `count`."""
    numbers = components(count, sources, targets)
    count = int(numbers.max(initial=-1)) + 1
    steps = _matrix(count, numbers[sources], numbers[targets]).tocoo()  # each pair once
    sources, targets = steps.row.astype(np.int64), steps.col.astype(np.int64)
    apart = sources != targets
    tails, heads = sources[apart], targets[apart]
    depths = _depths(count, tails, heads)
    heights = _depths(count, count - 1 - heads, count - 1 - tails)[::-1]
    return Condensed(numbers, sources, targets, depths, heights)


def _depths(count: int, sources: Integers, targets: Integers) -> Integers:
    """The most edges on a path to each vertex. The edges differ, and each leads to a higher vertex.

    An edge is given twice the difference of its ends as its length, less one. All paths between
    two vertices then have one length, less their number of edges, so the shortest has most edges.
    """
    from scipy.sparse.csgraph import dijkstra

    # A new vertex 0 leads to all those without inputs, and the others move up by one.
    roots = np.flatnonzero(np.bincount(targets, minlength=count) == 0)
    tails = np.append(np.zeros_like(roots), sources + 1)
    heads = np.append(roots, targets) + 1
    edges = _matrix(count + 1, tails, heads, 2.0 * (heads - tails) - 1)
    distances = dijkstra(edges, indices=0).astype(np.int64)
    edge_counts: Integers = 2 * np.arange(count + 1) - distances
    return edge_counts[1:] - 1


def _matrix(count: int, sources: Integers, targets: Integers, lengths: Any = None) -> Any:
    from scipy.sparse import csr_array

    if lengths is None:
        lengths = np.ones(len(sources))
    ends = sources.astype(np.int32), targets.astype(np.int32)
    return csr_array((lengths, ends), shape=(count, count))
