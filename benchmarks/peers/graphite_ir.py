"""graphite-ir, which matches and rewrites an `HGraph` through graph-tool."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphite import GraphProcessor
from heterograph import HGraph

from benchmarks.peers.shape import Shape


def run(graph: HGraph, select: str, **options: Any) -> dict[str, Any]:
    """`GraphProcessor.run`, with the pattern's types moved into a `where`.

    Its other strategy, `DfsMatchStrategy`, refuses graphs that are not trees.
    """
    shape = Shape.parse(select)
    processor = GraphProcessor(snapshot=False)
    return processor.run(graph, select=_structure(shape), where=_type_test(shape), **options)


def _structure(shape: Shape) -> str:
    names = shape.names
    return "; ".join([*names, *(f"{names[a]} => {names[b]}" for a, b in shape.edges)])


def _type_test(shape: Shape) -> Callable[..., bool] | None:
    wanted = [(node, name) for node, name in zip(shape.names, shape.types, strict=True) if name]

    def where(graph: HGraph, /, **match: int) -> bool:
        properties = graph.pmap
        return all(properties[match[node]]["_type"] == name for node, name in wanted)

    return where if wanted else None
