"""A node's attributes as plain values, with the defaults of its operator filled in."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import onnx
from onnx import AttributeProto

from loom.dialects.onnx._protos import operator_schema
from loom.dialects.onnx._tensors import (
    describe_sparse,
    describe_tensor,
    describe_type,
    short_floats,
    text,
)

_WINDOWED = {"AveragePool", "LpPool", "MaxPool"}
_WEIGHT_SLOT = {"Conv": 1, "ConvInteger": 1, "ConvTranspose": 1, "QLinearConv": 3}


def domain_name(domain: str) -> str:
    """The default domain has two spellings."""
    return "" if domain == "ai.onnx" else domain


class AttributeReader:
    """Reads attributes under one model's opsets and functions."""

    def __init__(self, model: onnx.ModelProto, known: Mapping[str, Mapping[str, Any]]) -> None:
        self.opsets = {domain_name(opset.domain): opset.version for opset in model.opset_import}
        self._known = known
        self._defaults = {
            (domain_name(function.domain), function.name, function.overload): read_attributes(
                function.attribute_proto
            )
            for function in model.functions
        }

    def read(self, node: onnx.NodeProto) -> dict[str, Any]:
        def shape_of(index: int) -> list[Any]:
            name = node.input[index] if index < len(node.input) else ""
            return list(self._known.get(name, {}).get("shape", ()))

        domain = domain_name(node.domain)
        operator = (domain, node.op_type, node.overload)
        if operator not in self._defaults:
            self._defaults[operator] = self._schema_defaults(domain, node.op_type)
        attrs = self._defaults[operator] | read_attributes(node.attribute)
        return attrs if domain else rank_defaults(node.op_type, attrs, shape_of) | attrs

    def _schema_defaults(self, domain: str, op_type: str) -> dict[str, Any]:
        version = self.opsets.get(domain)
        if version is None or (schema := operator_schema(op_type, domain, version)) is None:
            return {}
        return read_attributes(attribute.default_value for attribute in schema.attributes.values())


def rank_defaults(
    op_type: str, attrs: dict[str, Any], shape_of: Callable[[int], list[Any]]
) -> dict[str, Any]:
    """The defaults that depend on an operand's shape, which schemas give only in prose."""
    if op_type == "Transpose" and (shape := shape_of(0)):
        return {"perm": list(reversed(range(len(shape))))}
    if op_type not in _WINDOWED and op_type not in _WEIGHT_SLOT:
        return {}
    kernel = attrs.get("kernel_shape")
    if kernel is None and op_type in _WEIGHT_SLOT:
        kernel = shape_of(_WEIGHT_SLOT[op_type])[2:]
    if not kernel or not isinstance(kernel, list):
        return {}
    defaults = {"strides": [1] * len(kernel), "dilations": [1] * len(kernel)}
    if all(isinstance(size, int) for size in kernel):
        defaults["kernel_shape"] = kernel
    if attrs.get("auto_pad") == "NOTSET" and "output_shape" not in attrs:
        defaults["pads"] = [0] * (2 * len(kernel))
    return defaults


def is_implied(key: str, value: Any) -> bool:
    """Whether this is a default that `attrs` shows even in opsets that lack the attribute."""
    return key == "dilations" and isinstance(value, list) and set(value) == {1}


def _describe_body(body: onnx.GraphProto) -> dict[str, Any]:
    return {"name": body.name, "nodes": len(body.node)}


_READERS: dict[int, Callable[[AttributeProto], Any]] = {
    AttributeProto.INT: lambda a: a.i,
    AttributeProto.INTS: lambda a: list(a.ints),
    AttributeProto.FLOAT: lambda a: short_floats([a.f])[0],
    AttributeProto.FLOATS: lambda a: short_floats(a.floats),
    AttributeProto.STRING: lambda a: text(a.s),
    AttributeProto.STRINGS: lambda a: list(map(text, a.strings)),
    AttributeProto.TENSOR: lambda a: describe_tensor(a.t),
    AttributeProto.TENSORS: lambda a: list(map(describe_tensor, a.tensors)),
    AttributeProto.SPARSE_TENSOR: lambda a: describe_sparse(a.sparse_tensor),
    AttributeProto.SPARSE_TENSORS: lambda a: list(map(describe_sparse, a.sparse_tensors)),
    AttributeProto.GRAPH: lambda a: _describe_body(a.g),
    AttributeProto.GRAPHS: lambda a: list(map(_describe_body, a.graphs)),
    AttributeProto.TYPE_PROTO: lambda a: describe_type(a.tp),
    AttributeProto.TYPE_PROTOS: lambda a: list(map(describe_type, a.type_protos)),
}


def read_attributes(attributes: Iterable[AttributeProto]) -> dict[str, Any]:
    return {
        a.name: {"reference": a.ref_attr_name} if a.ref_attr_name else _READERS[a.type](a)
        for a in attributes
        if a.type in _READERS
    }
