"""Structural rules that most IRs need. None recurses, so a graph may be of any depth."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

from loom.errors import ArgumentError
from loom.graph.host import Host, host_of
from loom.graph.order import all_ascend, neighbours, spell_cycle
from loom.graph.walk import depth_first, reached_from
from loom.ir.report import Issue, counted, error_at
from loom.values import EdgeId, parallel_props

Count: TypeAlias = int | tuple[int, int | None] | None


def require_acyclic(graph: Any) -> list[Issue]:
    """An error for each edge that closes a cycle. Without those edges, no cycle is left."""
    host, issues = host_of(graph), list[Issue]()

    def report(path: list[int], start: int) -> None:
        edge = (path[-1], path[start])
        issues.append(error_at(edge, f"closes the cycle {spell_cycle(path, start)}"))

    ids, edges = host.topology()
    if not all_ascend(edges):
        depth_first(ids.tolist(), host.graph.out_vx, report)
    return issues


def require_connected(graph: Any) -> list[Issue]:
    """An error for each part that no edge, in either direction, joins to the largest part."""
    ids, edges = host_of(graph).topology()
    beside = neighbours(ids, np.concatenate([edges, edges[:, ::-1]]))
    seen: set[int] = set()
    sizes: dict[int, int] = {}
    for root in beside:
        if root not in seen:
            seen |= (part := reached_from(root, beside.__getitem__))
            sizes[root] = len(part)
    largest = max(sizes, key=sizes.__getitem__, default=None)
    return [
        error_at(root, f"is not connected to vertex {largest}") for root in sizes if root != largest
    ]


def require_arity(
    vertex_type: str, *, inputs: Count = None, outputs: Count = None
) -> Callable[[Any], list[Issue]]:
    """A rule on how many edges vertices of one type have, parallel edges included.

    A count is exact, or a pair `(least, most)` in which `most` may be None.
    """
    wanted = {"input": _bounds(inputs), "output": _bounds(outputs)}

    def arity(graph: Any) -> list[Issue]:
        host, issues = host_of(graph), []
        for vertex in host.topology()[0].tolist():
            if host.props(vertex).get("_type") != vertex_type:
                continue
            counts = {
                "input": _uses(host, ((s, vertex) for s in host.graph.in_vx(vertex))),
                "output": _uses(host, ((vertex, t) for t in host.graph.out_vx(vertex))),
            }
            for noun, (least, most) in wanted.items():
                if counts[noun] < least or (most is not None and counts[noun] > most):
                    has, needs = counted(counts[noun], noun), _spell(least, most)
                    issues.append(error_at(vertex, f"{vertex_type} has {has}, and needs {needs}"))
        return issues

    return arity


def _uses(host: Host, edges: Iterable[EdgeId]) -> int:
    return sum(1 + len(parallel_props(host.props(edge))) for edge in edges)


def _bounds(count: Count) -> tuple[int, int | None]:
    match count:
        case None:
            return 0, None
        case int() if count >= 0:
            return count, count
        case (int() as least, None) if least >= 0:
            return least, None
        case (int() as least, int() as most) if 0 <= least <= most:
            return least, most
    raise ArgumentError(f"a count of edges is a number or a pair (least, most), not {count!r}")


def _spell(least: int, most: int | None) -> str:
    if most is None:
        return f"at least {least}"
    return str(least) if least == most else f"{least} to {most}"
