"""Verify a converted model with ONNX's full checker and with onnxruntime, without its weights."""

from __future__ import annotations

import re

import onnx

from loom.dialects.onnx._attributes import domain_name
from loom.dialects.onnx._convert import ConversionError
from loom.dialects.onnx._external import all_tensors, data_length
from loom.dialects.onnx._scopes import all_graphs, all_nodes, replace_all

_FATAL_ONLY = 4


def verify(converted: onnx.ModelProto, original: onnx.ModelProto) -> None:
    """Raise `ConversionError` if the checker refuses it, or onnxruntime loads only the original."""
    new = _without_weights(converted)
    fault = _checker_fault(new)
    if fault and _checker_fault(_without_weights(original)):
        # What the model declares may have been wrong all along, and runtimes forgive that.
        fault = _checker_fault(_without_declared_shapes(new))
    if fault:
        raise ConversionError(f"the result fails onnx.checker: {fault}")
    fault = _runtime_fault(new)
    if not fault or _runtime_fault(_without_weights(original)):
        return
    # A rule may make an operator that is meant for another runtime.
    brought_in = _custom_operators(converted) - _custom_operators(original)
    if not any(f"{operator}(" in fault for operator in brought_in):
        raise ConversionError(f"onnxruntime would no longer load it: {fault}")


def _without_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """Data that is not in the message becomes an input, or zeros where there can be no input."""
    outline = onnx.ModelProto()
    outline.CopyFrom(model)
    graph = outline.graph
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and not domain_name(node.domain):
            tensors.update(zip(node.output, (own.t for own in node.attribute), strict=False))
    absent = {name: tensor for name, tensor in tensors.items() if _is_absent(tensor)}
    listed = {value.name for value in graph.input}
    for name, tensor in absent.items():
        if name not in listed:
            value = onnx.helper.make_tensor_value_info(name, tensor.data_type, tensor.dims)
            graph.input.append(value)
    replace_all(graph.initializer, (own for own in graph.initializer if own.name not in absent))
    replace_all(graph.node, (node for node in graph.node if absent.keys().isdisjoint(node.output)))
    for tensor in filter(_is_absent, all_tensors(outline)):
        tensor.raw_data = bytes(data_length(tensor))
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")
    return outline


def _is_absent(tensor: onnx.TensorProto) -> bool:
    return tensor.data_location == onnx.TensorProto.EXTERNAL


def _without_declared_shapes(model: onnx.ModelProto) -> onnx.ModelProto:
    bare = onnx.ModelProto()
    bare.CopyFrom(model)
    for graph in all_graphs(bare.graph):
        del graph.value_info[:]
        for value in graph.output:
            if value.type.HasField("tensor_type"):
                value.type.tensor_type.ClearField("shape")
    return bare


def _checker_fault(model: onnx.ModelProto) -> str | None:
    """The two steps of the full check. Only the first insists on shapes for inputs and outputs."""
    shaped = onnx.ModelProto()
    shaped.CopyFrom(model)
    del shaped.graph.output[:]
    for value in shaped.graph.input:
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.shape.SetInParent()
    try:
        onnx.checker.check_model(shaped)
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError) as error:
        return _first_line(error)
    return None


def _runtime_fault(model: onnx.ModelProto) -> str | None:
    """None without onnxruntime, too."""
    try:
        import onnxruntime
    except ImportError:
        return None
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    try:
        onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
    except Exception as error:  # onnxruntime's errors have no common base
        return _first_line(error)
    return None


def _custom_operators(model: onnx.ModelProto) -> set[str]:
    nodes = (node for owner in (model.graph, *model.functions) for node in all_nodes(owner))
    return {node.op_type for node in nodes if domain_name(node.domain)}


def _first_line(error: Exception) -> str:
    """Without the codes that both libraries put in front."""
    text = re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : |\[\w+InferenceError\] ", "", str(error))
    return text.strip().partition("\n")[0].rstrip(". ")
