"""`topological_order`, and the search for cycles that goes with it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from heapq import heapify, heappop, heappush
from typing import Any, NoReturn

import numpy as np
import numpy.typing as npt

from loom.errors import ArgumentError, CycleError
from loom.graph.host import host_of
from loom.graph.walk import depth_first

Integers = npt.NDArray[np.int64]

_SPELLED = 8


def topological_order(
    graph: Any,
    *,
    key: Callable[[int], Any] | None = None,
    operands: Callable[[int], Iterable[int]] | None = None,
) -> list[int]:
    """The vertices, each after its inputs. A cycle raises `CycleError`.

    Of the vertices that are ready, the one with the least `key(vertex)` goes first, and then the
    least ID. `key` is called once for each, as it becomes ready.

    With `operands` the order is depth first instead. Vertices go by ID, and an input that is not
    yet placed is pulled ahead of its reader, in the order in which `operands(reader)` lists it.
    """
    if key is not None and operands is not None:
        raise ArgumentError("key and operands each decide the order: give only one of them")
    ids, edges = host_of(graph).topology()
    vertices: list[int] = ids.tolist()
    if key is None and all_ascend(edges):
        return vertices
    if operands is None:
        order = _least_ready_first(vertices, neighbours(ids, edges), key)
        if len(order) == len(vertices):
            return order
    inputs = neighbours(ids, edges[:, ::-1])

    def needs(vertex: int) -> list[int]:
        listed = operands(vertex) if operands else ()
        return [*filter(set(inputs[vertex]).__contains__, listed), *inputs[vertex]]

    # Without `operands`, this search is here only to find the cycle.
    return depth_first(vertices, needs, _refuse)


def all_ascend(edges: Integers) -> bool:
    """Whether each edge leads to a greater ID, which rules out a cycle."""
    return bool((edges[:, 0] < edges[:, 1]).all())


def neighbours(ids: Integers, edges: Integers) -> dict[int, list[int]]:
    """Each vertex's targets. They are sorted, since hosts list their edges in different orders."""
    sources, targets = edges[np.lexsort((edges[:, 1], edges[:, 0]))].T
    flat, cuts = targets.tolist(), [*np.searchsorted(sources, ids).tolist(), len(edges)]
    return {vertex: flat[cuts[i] : cuts[i + 1]] for i, vertex in enumerate(ids.tolist())}


def spell_cycle(path: list[int], start: int = 0) -> str:
    """The cycle `path[start:]` as text, without the middle of a long one."""
    steps = [str(vertex) for vertex in path[start : start + _SPELLED]]
    if len(path) - start > _SPELLED:
        steps[-2:] = ["...", str(path[-1])]
    return " => ".join([*steps, steps[0]])


def _least_ready_first(
    vertices: list[int], outputs: dict[int, list[int]], key: Callable[[int], Any] | None
) -> list[int]:
    """Leaves out the vertices on a cycle, and those after one."""
    rank = key or int
    waiting = dict.fromkeys(vertices, 0)
    for targets in outputs.values():
        for target in targets:
            waiting[target] += 1
    ready = [(rank(vertex), vertex) for vertex in vertices if not waiting[vertex]]
    heapify(ready)
    order = []
    while ready:
        order.append(vertex := heappop(ready)[1])
        for target in outputs[vertex]:
            waiting[target] -= 1
            if not waiting[target]:
                heappush(ready, (rank(target), target))
    return order


def _refuse(path: list[int], start: int) -> NoReturn:
    cycle = [path[start], *path[:start:-1]]  # the search went against the edges
    raise CycleError(f"the graph has the cycle {spell_cycle(cycle)}", cycle)
