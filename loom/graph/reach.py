"""What reaches what: cycles, components and depths, all by `scipy.sparse.csgraph`.

SciPy is slow to import, so it is loaded by the first question that needs it.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from loom.graph.bulk import Flags, Integers, distinct, integers, positions_in, sort_order
from loom.thresholds import WORTH_SCIPY

Floats: TypeAlias = npt.NDArray[np.float64]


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
    if count + len(sources) < WORTH_SCIPY and "scipy.sparse.csgraph" not in sys.modules:
        with suppress(CycleError):
            return _topological_numbers(count, sources, targets)
    from scipy.sparse.csgraph import connected_components

    found, labels = connected_components(_matrix(count, sources, targets), connection="strong")
    # SciPy numbers a component once all that it reaches are numbered, but does not promise to.
    numbers: Integers = found - 1 - labels.astype(np.int64)
    if (numbers[sources] > numbers[targets]).any():
        raise RuntimeError("this release of SciPy does not give components in topological order")
    return numbers


def _topological_numbers(count: int, sources: Integers, targets: Integers) -> Integers:
    before: dict[int, list[int]] = {vertex: [] for vertex in range(count)}
    for source, target in zip(sources.tolist(), targets.tolist(), strict=True):
        before[target].append(source)
    return np.argsort(list(TopologicalSorter(before).static_order()))


def least_linked(count: int, first: Integers, second: Integers) -> Integers:
    """For each vertex below `count`, the least that these links join it to, in either direction."""
    from scipy.sparse.csgraph import connected_components

    found, labels = connected_components(_matrix(count, first, second), directed=False)
    least = np.empty(found, np.int64)
    least[labels[::-1]] = np.arange(count)[::-1]
    return least[labels]  # type: ignore[no-any-return]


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
    from scipy.sparse.csgraph import breadth_first_order

    root, (starts,) = len(is_start), is_start.nonzero()  # a new vertex leads to all the starts
    tails, heads = np.append(sources, np.full(len(starts), root)), np.append(targets, starts)
    flags = np.zeros(root + 1, bool)
    flags[breadth_first_order(_matrix(root + 1, tails, heads), root, return_predecessors=False)] = (
        True
    )
    return flags[:root]


def shortest(
    count: int, starts: tuple[Integers, Floats], edges: tuple[Integers, Integers, Floats]
) -> Floats | None:
    """For each vertex, the least sum of a start's value and a path's lengths, or else infinity.

    All are whole numbers. None if a negative edge is on a cycle, or a sum might not be exact.
    """
    from scipy.sparse.csgraph import dijkstra

    (firsts, values), (sources, targets, lengths) = starts, edges
    # Dijkstra's algorithm needs lengths that are not negative. So each vertex gets a height, which
    # grows from one component to the next. All paths between two vertices climb equally far.
    heights = np.zeros(count)
    if (steepest := -lengths.min(initial=0)) > 0:
        heights = steepest * components(count, sources, targets)
        lengths = lengths + heights[targets] - heights[sources]
    lowest = values.min(initial=0)
    largest = 2 * np.abs(values).max(initial=0) + count * (2 * steepest + edges[2].max(initial=0))
    if lengths.min(initial=0) < 0 or largest >= 2**53:
        return None
    tails, heads = np.append(sources, np.full(len(firsts), count)), np.append(targets, firsts)
    lengths = np.append(lengths, values - lowest + heights[firsts])
    distances = dijkstra(_matrix(count + 1, tails, heads, lengths), indices=count)
    sums: Floats = distances[:count] + lowest - heights
    return sums


def condense(count: int, sources: Integers, targets: Integers) -> Condensed:
    """For the vertices below `count`."""
    numbers = components(count, sources, targets)
    count = int(numbers.max(initial=-1)) + 1
    sources, targets = np.divmod(
        distinct(numbers[sources] * count + numbers[targets]), max(count, 1)
    )
    apart = sources != targets
    tails, heads = sources[apart], targets[apart]
    depths = _depths(count, tails, heads)
    heights = _depths(count, count - 1 - heads, count - 1 - tails)[::-1]
    return Condensed(numbers, sources, targets, depths, heights)


def _depths(count: int, sources: Integers, targets: Integers) -> Integers:
    """The most edges on a path to each vertex, in a graph without cycles."""
    starts = np.arange(count), np.zeros(count)
    sums = shortest(count, starts, (sources, targets, np.full(len(sources), -1.0)))
    assert sums is not None
    return (-sums).astype(np.int64)


def _matrix(count: int, sources: Integers, targets: Integers, lengths: Any = None) -> Any:
    """From pairs, SciPy would add up the lengths of parallel edges. So it is given rows."""
    from scipy.sparse import coo_array, csr_array

    ends = sources.astype(np.int32), targets.astype(np.int32)
    if lengths is None:
        return coo_array((np.ones(len(sources)), ends), shape=(count, count)).tocsr()
    order = sort_order(sources)
    stops = np.append(0, np.bincount(sources, minlength=count).cumsum()).astype(np.int32)
    return csr_array((lengths[order], ends[1][order], stops), shape=(count, count))
