"""The data of a vertex's tensors, in a form that is equal however the model stores it."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import onnx

from loom.dialects.onnx._constants import is_constant, stated_tensor, tensor_digest
from loom.dialects.onnx._external import is_external, read_external
from loom.dialects.onnx._source import Source, source_of
from loom.dialects.onnx._tensors import SMALL, describe_tensor
from loom.dialects.onnx._weights import is_held
from loom.errors import FileError

Tensor = onnx.TensorProto | onnx.SparseTensorProto

_DIGITS = 16


class TensorData:
    """Reads the graph's model only if a vertex has data that its properties do not show."""

    def __init__(self, graph: Any) -> None:
        self._graph = graph

    def of(self, props: Mapping[str, Any]) -> dict[str, Any]:
        """Properties to lay over these: the `value` of a small tensor, or a hash as `data`."""
        if is_constant(props):
            return {} if "value" in props else self._of_constant(props)
        if props.get("has_default"):
            return self._shown(self._default(props), self._source)
        hidden = [key for key, value in (props.get("attrs") or {}).items() if _is_hidden(value)]
        return self._of_attributes(props, hidden) if hidden and "_origin" in props else {}

    @cached_property
    def _source(self) -> Source:
        return source_of(self._graph)

    def _of_constant(self, props: Mapping[str, Any]) -> dict[str, Any]:
        source = self._source if "_origin" in props else Source()
        try:
            tensor, _ = stated_tensor(source, props)
        except ValueError as error:
            raise FileError(f"the constant {props.get('name')!r} has no data: {error}") from error
        shown = self._shown(tensor, source)
        if "value" in shown and "attrs" in props:
            shown["attrs"] = {key: own | shown for key, own in props["attrs"].items()}
        return shown

    def _default(self, props: Mapping[str, Any]) -> Tensor:
        name = self._source.part(props["_origin"])[2].name
        return self._initializers[name]

    @cached_property
    def _initializers(self) -> dict[str, Tensor]:
        graph = self._source.model.graph
        tensors: dict[str, Tensor] = {tensor.name: tensor for tensor in graph.initializer}
        return tensors | {sparse.values.name: sparse for sparse in graph.sparse_initializer}

    def _of_attributes(self, props: Mapping[str, Any], hidden: list[str]) -> dict[str, Any]:
        node = self._source.part(props["_origin"])[2]
        attributes = {}
        for function in self._source.model.functions:
            if (function.domain, function.name) == (node.domain, node.op_type):
                attributes.update({own.name: own for own in function.attribute_proto})
        attributes.update({own.name: own for own in node.attribute})
        attrs = dict(props["attrs"])
        for key in attributes.keys() & hidden:
            value = onnx.helper.get_attribute_value(attributes[key])
            if isinstance(value, list):
                pairs = zip(attrs[key], value, strict=True)
                attrs[key] = [own | self._shown(tensor, self._source) for own, tensor in pairs]
            elif isinstance(value, Tensor):
                attrs[key] = attrs[key] | self._shown(value, self._source)
        return {"attrs": attrs}

    def _shown(self, tensor: Tensor, source: Source) -> dict[str, Any]:
        if isinstance(tensor, onnx.SparseTensorProto):
            parts = [self._shown(own, source) for own in (tensor.values, tensor.indices)]
            return {"data": hashlib.sha256(repr(parts).encode()).hexdigest()[:_DIGITS]}
        if is_held(tensor) and (held := source.weights.of(tensor)):
            return {"data": held.digest[:_DIGITS]}
        if is_external(tensor):
            data = read_external(source, tensor)
            tensor = onnx.TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=data)
        if math.prod(tensor.dims) <= SMALL and "value" in (described := describe_tensor(tensor)):
            return {"value": described["value"]}
        return {"data": tensor_digest(tensor)[:_DIGITS]}


def _is_hidden(attribute: Any) -> bool:
    """Whether it describes a tensor, or a list of tensors, without all the values."""
    if isinstance(attribute, list):
        return any(map(_is_hidden, attribute))
    return isinstance(attribute, dict) and "shape" in attribute and "value" not in attribute
