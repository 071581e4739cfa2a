"""What a graph keeps of the module that it was loaded from."""

from __future__ import annotations

from typing import Any

from torch.fx import GraphModule, Node

from loom.dialects.fx._results import Result
from loom.errors import ArgumentError


class Source(str):
    """The module's name, so that the graph can be stored. A node's position is its `_origin`."""

    module: GraphModule
    nodes: list[Node]
    functions: dict[str, Any]
    """The function that each type of call stands for."""
    pinned: dict[int, tuple[str, dict[str, Any], list[int]]]
    """The type, attributes and operands of each pinned node, in order."""
    results: list[Result]
    last_writes: dict[int, int]
    """For each value that may be written in place, the last node to do so."""


def source_of(graph: Any) -> Source:
    source = getattr(graph, "pmap", {}).get("_source")
    if not isinstance(source, Source):
        raise ArgumentError(
            "this graph has no module: only one from loom.dialects.fx.load has, or a copy of it"
        )
    return source
