"""The order that data flow and ordering edges put on a program."""

from __future__ import annotations

from collections.abc import Container, Iterable
from heapq import heapify, heappop, heappush
from typing import Any

from loom.errors import GraphError


def in_order(graph: Any, externals: Container[int]) -> list[int]:
    """The vertices, each after its inputs. The oldest external operation that can goes first."""
    waiting = {vertex: graph.num_in_vx(vertex) for vertex in graph.vertices}
    # All else goes first, so that the order of external operations does not depend on its IDs.
    ready = [(vertex in externals, vertex) for vertex, count in waiting.items() if not count]
    heapify(ready)
    order = []
    while ready:
        order.append(vertex := heappop(ready)[1])
        for target in graph.out_vx(vertex):
            waiting[target] -= 1
            if not waiting[target]:
                heappush(ready, (target in externals, target))
    if len(order) < len(waiting):
        raise GraphError("the program has a cycle; validate() shows where")
    return order


def reaches(graph: Any, sources: Iterable[int], targets: Container[int]) -> bool:
    """Whether a path, even an empty one, leads from a source to a target."""
    pending = list(sources)
    seen = set(pending)
    while pending:
        if (vertex := pending.pop()) in targets:
            return True
        pending += (fresh := [target for target in graph.out_vx(vertex) if target not in seen])
        seen.update(fresh)
    return False
