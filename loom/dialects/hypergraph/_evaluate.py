"""Running a hypergraph as a program."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from loom.dialects.hypergraph._diagram import Diagram
from loom.dialects.hypergraph._order import schedule
from loom.errors import ArgumentError, GraphError, UnknownNameError

Operations = Mapping[Any, Callable[..., Any]]


def evaluate(graph: Diagram, inputs: Sequence[Any], operations: Operations) -> tuple[Any, ...]:
    if len(inputs) != len(graph.sources):
        raise ArgumentError(f"expected {len(graph.sources)} inputs, but got {len(inputs)}")
    values = dict(zip(graph.sources, inputs, strict=True))

    def read(nodes: Sequence[int]) -> tuple[Any, ...]:
        if missing := [node for node in nodes if node not in values]:
            raise GraphError(f"node {missing[0]} has no producer and is not a source")
        return tuple(values[node] for node in nodes)

    for edge in schedule(graph):
        label, ins, outs = graph.edges[edge]
        result = _meaning(label, operations)(*read(ins))
        if len(outs) == 1:
            values[outs[0]] = result
        elif outs:
            if not isinstance(result, tuple | list) or len(result) != len(outs):
                raise ArgumentError(f"operation {label!r} must return {len(outs)} values")
            values.update(zip(outs, result, strict=True))
    return read(graph.targets)


def _meaning(label: Any, operations: Operations) -> Callable[..., Any]:
    try:
        return operations[label]
    except (KeyError, TypeError):
        pass
    if isinstance(label, tuple) and label and isinstance(label[0], str) and label[0] in operations:
        return partial(operations[label[0]], *label[1:])
    if hasattr(label, "_evaluate"):
        return partial(label._evaluate, operations)
    raise UnknownNameError(f"no operation is given for the label {label!r}")
