"""Softmax across opset 13. Before it, the axis and all that follow counted as one."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from itertools import count

import onnx
from onnx.helper import make_attribute, make_node

from loom.dialects.onnx._attributes import domain_name
from loom.dialects.onnx._call import Known
from loom.dialects.onnx._scopes import all_graphs, all_nodes, replace_all
from loom.dialects.onnx._tensors import describe_type

SOFTMAXES = ("Softmax", "LogSoftmax")


def is_flattening(node: onnx.NodeProto) -> bool:
    """Whether this is an old Softmax that may work on several axes."""
    return node.op_type in SOFTMAXES and not domain_name(node.domain) and _axis(node) != -1


def with_last_axes(outline: onnx.ModelProto, known: Mapping[str, Known]) -> None:
    """Write -1 for each axis that is known to be the last."""
    if not any(map(is_flattening, all_nodes(outline.graph))):
        return
    inferred = outline
    with suppress(onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        inferred = onnx.shape_inference.infer_shapes(outline)
    for graph, typed in zip(all_graphs(outline.graph), all_graphs(inferred.graph), strict=True):
        types = {v.name: v.type for v in (*typed.value_info, *typed.input, *typed.output)}
        for node in filter(is_flattening, graph.node):
            shapes = [describe_type(types[n]) for n in (*node.input, *node.output) if n in types]
            shapes += [known.get(name, {}) for name in node.input if graph is outline.graph]
            if {len(own["shape"]) for own in shapes if "shape" in own} == {_axis(node) + 1}:
                replace_all(node.attribute, [make_attribute("axis", -1)])


def modern_softmax(node: onnx.NodeProto, taken: set[str]) -> list[onnx.NodeProto]:
    """Nodes of opset 14 or later that do what an old one did. New names are added to `taken`."""
    if not is_flattening(node):
        return [node]

    def fresh(role: str) -> str:
        names = (f"{node.output[0]}_{role}{number or ''}" for number in count())
        taken.add(name := next(name for name in names if name not in taken))
        return name

    shape, flat, result = map(fresh, ("shape", "flat", "rows"))
    return [
        make_node("Shape", node.input, [shape]),
        make_node("Flatten", node.input, [flat], axis=_axis(node)),
        make_node(node.op_type, [flat], [result], node.name, axis=-1),
        make_node("Reshape", [result, shape], node.output, allowzero=1),
    ]


def _axis(node: onnx.NodeProto) -> int:
    return next((attribute.i for attribute in node.attribute if attribute.name == "axis"), 1)
