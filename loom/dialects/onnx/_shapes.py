"""The type of each value of a model, as inferred from its inputs and initializers."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import count
from typing import Any

import onnx
from google.protobuf.message import EncodeError

from loom.dialects.onnx._attributes import AttributeReader, domain_name
from loom.dialects.onnx._call import Call, Known
from loom.dialects.onnx._infer import infer, with_symbols, without_symbols
from loom.dialects.onnx._infer_items import constant_items
from loom.dialects.onnx._protos import operator_schema
from loom.dialects.onnx._sizes import INVENTED
from loom.dialects.onnx._tensors import (
    describe_constant,
    describe_sparse,
    describe_tensor,
    describe_type,
    is_small,
)


def read_types(model: onnx.ModelProto) -> tuple[dict[str, Known], dict[int, dict[str, Any]]]:
    """What is known of each value, and by position the nodes' attributes, which depend on that."""
    given = _given(model)
    invent = (f"{INVENTED}{number}" for number in count(1)).__next__
    known = {name: with_symbols(facts, invent) for name, facts in given.items()}
    for tensor in model.graph.initializer if model.training_info else ():
        known[tensor.name] = {k: v for k, v in known[tensor.name].items() if k != "value"}
    reader, attributes = AttributeReader(model, known), {}
    declared = cache(lambda: _declared_types(model))
    for position, node in _operands_first(model.graph):
        attrs = attributes[position] = reader.read(node)
        op_type, domain, names = node.op_type, domain_name(node.domain), list(node.output)
        opset, results = reader.opsets.get(domain, 1), None
        if op_type == "Constant" and not domain:
            constant = describe_constant(attrs)
            given.update(dict.fromkeys(names, constant := constant | constant_items(constant)))
            results = [constant] * len(names)
        elif schema := operator_schema(op_type, domain, opset):
            operands = [known.get(name, {}) if name else None for name in node.input]
            results = infer(schema, Call(op_type, opset, attrs, operands, len(names)))
        for name, facts in zip(names, results or [{}] * len(names), strict=True):
            if name and "dtype" not in facts and name in declared():
                facts = describe_type(declared()[name])
            known[name] = with_symbols(facts, invent)
    known.pop("", None)
    return {name: given.get(name) or without_symbols(known[name]) for name in known}, attributes


def _given(model: onnx.ModelProto) -> dict[str, Known]:
    graph, overridable = model.graph, overridable_names(model)
    constants = {tensor.name: describe_tensor(tensor) for tensor in graph.initializer}
    constants |= {
        sparse.values.name: describe_sparse(sparse) for sparse in graph.sparse_initializer
    }
    given = {value.name: describe_type(value.type) for value in graph.input}
    for name, known in constants.items():
        # The caller can override a default, so infer nothing from one.
        if name not in overridable:
            given[name] = known if model.training_info else known | constant_items(known)
    return given


def _operands_first(graph: onnx.GraphProto) -> Iterator[tuple[int, onnx.NodeProto]]:
    """A model's nodes need not be sorted. Each is given once, even if there is a cycle."""
    nodes = list(graph.node)
    producers = {name: position for position, node in enumerate(nodes) for name in node.output}
    producers.pop("", None)
    seen: set[int] = set()
    waiting = [(position, False) for position in reversed(range(len(nodes)))]
    while waiting:
        position, is_ready = waiting.pop()
        if is_ready:
            yield position, nodes[position]
        elif position not in seen:
            seen.add(position)
            waiting.append((position, True))
            waiting += [(producers[n], False) for n in nodes[position].input if n in producers]


def _declared_types(model: onnx.ModelProto) -> dict[str, onnx.TypeProto]:
    """The types that the model declares, and those that ONNX infers from them.

    ONNX's inference also covers bodies, functions and sequences.
    """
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
                if tensor.name not in overridable  # the caller may pass another value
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
