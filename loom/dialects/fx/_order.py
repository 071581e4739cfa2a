"""The order in which a rewritten graph's vertices run."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from loom.dialects.fx._source import Source
from loom.errors import GraphError

Vertices = Mapping[int, Mapping[str, Any]]
Operands = Mapping[int, list[int]]


def run_order(vertices: Vertices, operands: Operands, source: Source) -> list[int]:
    """The loaded order, with each new vertex just before its first user."""
    needs = _needs(vertices, operands, source)
    ranks = {"Input": 0, "Output": 2}
    is_placed: dict[int, bool] = {}
    order = []
    for start in sorted(vertices, key=lambda vertex: ranks.get(vertices[vertex]["_type"], 1)):
        path = [] if start in is_placed else [(start, iter(needs[start]))]
        while path:
            vertex, waiting = path[-1]
            is_placed[vertex] = False
            if (need := next((v for v in waiting if not is_placed.get(v)), None)) is None:
                is_placed[vertex] = True
                order.append(path.pop()[0])
            elif need in is_placed:
                raise GraphError(
                    f"{label(need, vertices[need])} would have to run before itself: the graph has "
                    "a cycle, or needs its pinned vertices in another order"
                )
            else:
                path.append((need, iter(needs[need])))
    return order


def label(vertex: int, props: Mapping[str, Any]) -> str:
    return f"vertex {vertex} ({props.get('_type')})"


def _needs(vertices: Vertices, operands: Operands, source: Source) -> dict[int, list[int]]:
    """What must run before each: its operands, their last writes, and the pinned vertex before."""
    origins = {vertex: own.get("_origin", -1) for vertex, own in vertices.items()}
    pinned = _pinned_vertices(vertices, operands, source)
    needs = {vertex: list(own) for vertex, own in operands.items()}
    for earlier, later in pairwise(pinned.values()):
        needs[later].append(earlier)
    for vertex, own in operands.items() if source.last_writes else ():
        as_loaded = source.pinned[origins[vertex]][2] if origins[vertex] in pinned else ()
        for origin in map(origins.__getitem__, own):
            if origin in source.last_writes and origin not in as_loaded:
                needs[vertex].append(pinned[source.last_writes[origin]])
    return needs


def _pinned_vertices(vertices: Vertices, operands: Operands, source: Source) -> dict[int, int]:
    """Map each pinned node's origin to its vertex. Raises if one was removed or changed.

    Rule files leave pinned vertices alone, but other edits may not.
    """
    found = {own.get("_origin"): vertex for vertex, own in vertices.items()}
    for origin, (kind, attrs, before) in source.pinned.items():
        name = f"the pinned node {source.nodes[origin].name!r} ({kind})"
        if origin not in found:
            raise GraphError(f"{name} was removed")
        own = vertices[found[origin]]
        now = [vertices[operand].get("_origin") for operand in operands[found[origin]]]
        if (own["_type"], repr(own.get("attrs")), len(now)) != (kind, repr(attrs), len(before)):
            raise GraphError(f"{name} was changed")
        if any(old != new and old in source.pinned for old, new in zip(before, now, strict=True)):
            raise GraphError(f"{name} was given another operand")
    return {origin: found[origin] for origin in source.pinned}
