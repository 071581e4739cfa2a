"""Convert a model around the nodes that rules wrote for a later opset than its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import onnx

from loom.dialects.onnx._convert import ConversionError, convert
from loom.dialects.onnx._infer import type_proto
from loom.errors import GraphError

_WAITING = "loom.opset"
"""The converter leaves other domains alone, so a node waits in one until its opset is reached."""


class LaterNode(NamedTuple):
    node: onnx.NodeProto
    """The model's own message."""
    opset: int
    types: list[dict[str, Any]]


def make_room_for(model: onnx.ModelProto, later: Sequence[LaterNode]) -> None:
    if not later:
        return
    operators = {opset: node.op_type for node, opset, _ in later}
    graph, imports, notes = model.graph, len(model.opset_import), len(model.graph.value_info)
    outputs = {value.name for value in graph.output}
    for node, opset, types in later:
        node.domain = f"{_WAITING}{opset}"
        # The converter needs the ranks of values, and can infer nothing past a node in waiting.
        for name, known in zip(node.output, types, strict=False):
            if name and name not in outputs and "dtype" in known:
                graph.value_info.add(name=name, type=type_proto(known))
    for opset in operators:
        model.opset_import.add(domain=f"{_WAITING}{opset}", version=1)
    for opset, operator in sorted(operators.items()):
        try:
            convert(model, opset)
        except ConversionError as error:
            raise GraphError(
                f"cannot save the model: a rule's {operator} needs opset {opset}, and the model "
                f"cannot be converted: {error}. Keep the rule out with `if $opset >= {opset}`"
            ) from error
        for node in graph.node:
            if node.domain == f"{_WAITING}{opset}":
                node.domain = ""
    del model.opset_import[imports:], graph.value_info[notes:]
