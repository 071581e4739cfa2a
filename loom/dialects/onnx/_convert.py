"""Raise a model's opset with ONNX's version converter, where that keeps the model's meaning."""

from __future__ import annotations

from collections.abc import Iterator

import onnx
import onnx.version_converter

from loom.dialects.onnx._attributes import domain_name
from loom.dialects.onnx._tensors import is_small
from loom.dialects.onnx._wiring import bodies

_REDEFINED_IN = {"Hardmax": 13, "Resize": 11, "Upsample": 11}
"""Operators whose meaning or defaults changed in an opset, which the converter may overlook."""


class ConversionError(Exception):
    """Why a model has to stay at its opset."""


def convert(model: onnx.ModelProto, target: int) -> None:
    """Change the model in place, unless it has that opset or a later one."""
    version = max((e.version for e in model.opset_import if not domain_name(e.domain)), default=0)
    if version >= target:
        return
    _refuse_risks(model, version)
    _raise_ir_version(model, target)
    outline = _outline(model)
    try:
        result = onnx.version_converter.convert_version(outline, target)
        onnx.checker.check_model(_with_some_shapes(result))
    except (
        onnx.version_converter.ConvertError,
        onnx.checker.ValidationError,
        onnx.shape_inference.InferenceError,
        IndexError,
        RuntimeError,
        ValueError,
    ) as error:
        # The converter's own messages start with the C++ assertion that failed.
        reason = str(error).strip().partition("\n")[0].rpartition("` failed: ")[2]
        raise ConversionError(reason) from error

    # The converter drops what it does not know, so only its nodes and new constants are taken.
    present = {tensor.name for tensor in model.graph.initializer}
    model.graph.initializer.extend(t for t in result.graph.initializer if t.name not in present)
    del model.graph.node[:]
    model.graph.node.extend(result.graph.node)
    for entry in model.opset_import:
        if not domain_name(entry.domain):
            entry.version = target


def _refuse_risks(model: onnx.ModelProto, version: int) -> None:
    if model.functions or model.training_info or model.graph.sparse_initializer:
        raise ConversionError("it has functions, training information or sparse initializers")
    if version < 7:
        raise ConversionError("broadcasting had another meaning before opset 7")
    for node in _all_nodes(model.graph):
        if not domain_name(node.domain) and version < _REDEFINED_IN.get(node.op_type, 0):
            raise ConversionError(f"{node.op_type} changed in opset {_REDEFINED_IN[node.op_type]}")


def _all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for body in bodies(node):
            yield from _all_nodes(body)


def _raise_ir_version(model: onnx.ModelProto, target: int) -> None:
    if model.ir_version < 4:
        # From version 4 on, being listed as an input would make a constant overridable.
        constants = {tensor.name for tensor in model.graph.initializer}
        inputs = [value for value in model.graph.input if value.name not in constants]
        del model.graph.input[:]
        model.graph.input.extend(inputs)
    needed = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", target)])
    model.ir_version = max(model.ir_version, needed)


def _outline(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model with inputs in place of its weights, which the converter would only copy."""
    graph = model.graph
    inputs = {value.name for value in graph.input}
    constants = [tensor for tensor in graph.initializer if tensor.name not in inputs]
    weights = [
        onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        for tensor in constants
        if not is_small(tensor)
    ]
    return onnx.ModelProto(
        ir_version=model.ir_version,
        opset_import=model.opset_import,
        graph=onnx.GraphProto(
            name="outline",
            node=graph.node,
            input=[*graph.input, *weights],
            output=graph.output,
            value_info=graph.value_info,
            initializer=[tensor for tensor in constants if is_small(tensor)],
        ),
    )


def _with_some_shapes(model: onnx.ModelProto) -> onnx.ModelProto:
    """The checker insists on a shape for each input and output, though runtimes do not."""
    for value in (*model.graph.input, *model.graph.output):
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.shape.SetInParent()
    return model
