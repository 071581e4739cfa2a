"""Structural rules that most IRs need. None recurses, so a graph may be of any depth."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any, TypeAlias

from loom.errors import ArgumentError
from loom.graph.host import Host, host_of
from loom.ir.report import Issue, counted, error_at
from loom.values import EdgeId, parallel_props

Count: TypeAlias = int | tuple[int, int | None] | None

_SPELLED = 8


def require_acyclic(graph: Any) -> list[Issue]:
    """An error for each edge that closes a cycle. Without those edges, no cycle is left."""
    host, issues = host_of(graph), []
    outputs = host.outputs
    finished: set[int] = set()
    for root in host.topology()[0].tolist():
        if root in finished:
            continue
        path, depths, untried = [root], {root: 0}, [iter(outputs.get(root, ()))]
        while path:
            target = next(untried[-1], None)
            if target is None:
                untried.pop()
                finished.add(path[-1])
                del depths[path.pop()]
            elif target in depths:
                issues.append(_cycle(path, depths[target]))
            elif target not in finished:
                depths[target] = len(path)
                path.append(target)
                untried.append(iter(outputs.get(target, ())))
    return issues


def require_connected(graph: Any) -> list[Issue]:
    """An error for each part that no edge, in either direction, joins to the largest part."""
    host = host_of(graph)
    inputs, outputs = host.inputs, host.outputs
    seen: set[int] = set()
    sizes: dict[int, int] = {}
    for root in host.topology()[0].tolist():
        if root in seen:
            continue
        seen.add(root)
        part = [root]
        for vertex in part:
            for neighbour in chain(inputs.get(vertex, ()), outputs.get(vertex, ())):
                if neighbour not in seen:
                    seen.add(neighbour)
                    part.append(neighbour)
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
                "input": _uses(host, ((s, vertex) for s in host.inputs.get(vertex, ()))),
                "output": _uses(host, ((vertex, t) for t in host.outputs.get(vertex, ()))),
            }
            for noun, (least, most) in wanted.items():
                if counts[noun] < least or (most is not None and counts[noun] > most):
                    has, needs = counted(counts[noun], noun), _spell(least, most)
                    issues.append(error_at(vertex, f"{vertex_type} has {has}, and needs {needs}"))
        return issues

    return arity


def _cycle(path: list[int], start: int) -> Issue:
    steps = [str(vertex) for vertex in path[start : start + _SPELLED]]
    if len(path) - start > _SPELLED:
        steps[-2:] = ["...", str(path[-1])]
    return error_at((path[-1], path[start]), f"closes the cycle {' => '.join([*steps, steps[0]])}")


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
