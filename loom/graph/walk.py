"""Walks over any graph, given each vertex's successors. None recurses, so depth is no limit."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")
Successors = Callable[[int], Iterable[int]]


def reached_from(start: T, successors: Callable[[T], Iterable[T]]) -> set[T]:
    """The start, and all that can be reached from it."""
    reached, waiting = {start}, [start]
    while waiting:
        fresh = set(successors(waiting.pop())) - reached
        reached |= fresh
        waiting += fresh
    return reached


def depth_first(
    starts: Iterable[int], successors: Successors, on_cycle: Callable[[list[int], int], object]
) -> list[int]:
    """The reachable vertices, each after its successors.

    An edge from the end of the path back to `path[index]` calls `on_cycle(path, index)`.
    """
    finished: dict[int, None] = {}
    for start in starts:
        if start in finished:
            continue
        path, depths, untried = [start], {start: 0}, [iter(successors(start))]
        while path:
            other = next(untried[-1], None)
            if other is None:
                untried.pop()
                finished[path[-1]] = None
                del depths[path.pop()]
            elif other in depths:
                on_cycle(path, depths[other])
            elif other not in finished:
                depths[other] = len(path)
                path.append(other)
                untried.append(iter(successors(other)))
    return list(finished)
