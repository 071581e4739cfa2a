"""The type of each value: as declared, and completed by ONNX's shape inference."""

from __future__ import annotations

import onnx
from google.protobuf.message import EncodeError

from loom.dialects.onnx._tensors import is_small


def value_types(model: onnx.ModelProto) -> dict[str, onnx.TypeProto]:
    try:
        graph = onnx.shape_inference.infer_shapes(_without_weights(model)).graph
    except (
        onnx.shape_inference.InferenceError,
        onnx.checker.ValidationError,
        EncodeError,
        RuntimeError,
        ValueError,
    ):
        graph = model.graph  # such a model can still be searched, with the types it declares
    return {value.name: value.type for value in (*graph.value_info, *graph.output, *graph.input)}


def overridable_names(model: onnx.ModelProto) -> set[str]:
    """The names whose initializer, if they have one, is only a default."""
    # Before IR version 4 every initializer had to be listed as an input.
    return {value.name for value in model.graph.input} if model.ir_version >= 4 else set()


def _without_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """What inference needs of the model; it copies its argument several times over."""
    graph, overridable = model.graph, overridable_names(model)
    return onnx.ModelProto(
        ir_version=model.ir_version,
        opset_import=model.opset_import,
        functions=model.functions,
        graph=onnx.GraphProto(
            node=graph.node,
            input=graph.input,
            output=graph.output,
            value_info=graph.value_info,
            sparse_initializer=graph.sparse_initializer,
            initializer=[
                tensor if is_small(tensor) else _placeholder(tensor)
                for tensor in graph.initializer
                if tensor.name not in overridable  # no shape may follow from a mere default
            ],
        ),
    )


def _placeholder(tensor: onnx.TensorProto) -> onnx.TensorProto:
    return onnx.TensorProto(
        name=tensor.name,
        dims=tensor.dims,
        data_type=tensor.data_type,
        data_location=onnx.TensorProto.EXTERNAL,
    )
