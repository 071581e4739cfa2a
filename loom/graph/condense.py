"""A graph with each strongly connected component as one vertex, and where each of those lies."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from loom.graph.bulk import Integers, run_starts, sorted_rows


class Condensed(NamedTuple):
    """A component has the number of one of its vertices. One with a cycle has an edge to itself."""

    components: Integers
    sources: Integers
    targets: Integers
    depths: Integers
    """For each component, the most edges on a path to it from another."""
    heights: Integers
    """The same, from it to another."""


def condense(count: int, sources: Integers, targets: Integers) -> Condensed:
    """In linear time, for the vertices from 0 up to `count`."""
    components = np.arange(count)
    depths, is_left = _depths(count, sources, targets)
    if is_left.any():
        inside = is_left[sources]
        components = _components(count, sources[inside], targets[inside])
        sources, targets = sorted_rows([components[sources], components[targets]])
        is_first = run_starts(sources, targets)
        sources, targets = sources[is_first], targets[is_first]
        depths, _ = _depths(count, sources, targets)
    return Condensed(components, sources, targets, depths, _heights(depths, sources, targets))


def _outputs(count: int, sources: Integers, targets: Integers) -> tuple[list[int], list[int]]:
    """All targets by source, and where each source's start."""
    starts = np.concatenate([[0], np.bincount(sources, minlength=count).cumsum()])
    return targets[sources.argsort()].tolist(), starts.tolist()


def _depths(count: int, sources: Integers, targets: Integers) -> tuple[Integers, Integers]:
    """Each vertex's depth, and flags for the vertices that have none.

    A vertex has no depth if it is on or after a cycle. Self-loops do not count.
    """
    apart = sources != targets
    outputs, starts = _outputs(count, sources[apart], targets[apart])
    inputs = np.bincount(targets[apart], minlength=count)
    waiting, depths = inputs.tolist(), [0] * count
    ready = np.flatnonzero(inputs == 0).tolist()
    for vertex in ready:  # first in, first out: so a vertex's last input is its deepest
        for target in outputs[starts[vertex] : starts[vertex + 1]]:
            waiting[target] -= 1
            if not waiting[target]:
                depths[target] = depths[vertex] + 1
                ready.append(target)
    return np.array(depths, np.int64), np.array(waiting, bool)


def _heights(depths: Integers, sources: Integers, targets: Integers) -> Integers:
    heights, order = [0] * len(depths), (-depths[sources]).argsort()
    for source, target in zip(sources[order].tolist(), targets[order].tolist(), strict=True):
        if heights[source] <= heights[target] and source != target:
            heights[source] = heights[target] + 1
    return np.array(heights, np.int64)


def _components(count: int, sources: Integers, targets: Integers) -> Integers:
    """Kosaraju's algorithm: search forwards, and then backwards from what was finished last."""
    outputs, starts = _outputs(count, sources, targets)
    is_seen, finished, stack = [False] * count, [], sources.tolist()
    while stack:
        if (vertex := stack.pop()) < 0:
            finished.append(~vertex)
        elif not is_seen[vertex]:
            is_seen[vertex] = True
            stack.append(~vertex)
            stack += outputs[starts[vertex] : starts[vertex + 1]]
    inputs, starts = _outputs(count, targets, sources)
    components = list(range(count))
    for leader in reversed(finished):
        stack = [leader]
        while stack:
            if is_seen[vertex := stack.pop()]:
                is_seen[vertex], components[vertex] = False, leader
                stack += inputs[starts[vertex] : starts[vertex + 1]]
    return np.array(components, np.int64)
