"""The data of constants, which properties show only when it is small."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from loom.dialects.onnx._attributes import read_attributes
from loom.dialects.onnx._external import is_external, read_external
from loom.dialects.onnx._load import describe_node
from loom.dialects.onnx._protos import HIDDEN_VALUE, make_tensor, same
from loom.dialects.onnx._source import Source, source_of
from loom.dialects.onnx._tensors import LITERAL_DTYPES, describe_sparse, describe_tensor
from loom.dialects.onnx._weights import Weights, digest_of, is_held

Tensor = onnx.TensorProto | onnx.SparseTensorProto

_DATA_KEYS = ("value", "dtype", "shape")

_array_digests: dict[int, str | None] = {}
"""By the identity of each array that a rule made, for as long as it lives."""


def constant_array(
    graph: Any, vertex: int, source: Source | None = None
) -> np.ndarray[Any, Any] | None:
    """The data of an `Initializer` or `Constant`; external data is read now.

    None for any other vertex, for a sparse tensor, and for external data in an unknown folder.
    """
    source = source_of(graph) if source is None else source
    tensor, _ = _dense_tensor(source, graph.pmap[vertex], new := Weights())
    if tensor is None:
        return None
    if is_held(tensor) and (held := new.of(tensor) or source.weights.of(tensor)):
        array = held.array.view()
        array.flags.writeable = False
        return array
    if is_external(tensor):
        if not source:
            return None
        data = read_external(source, tensor)
        tensor = onnx.TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=data)
    return numpy_helper.to_array(tensor)


def constant_digest(graph: Any, vertex: int, source: Source | None = None) -> str | None:
    """Equal for constants of equal dtype, shape and bytes. None for external data too."""
    source, props = source_of(graph) if source is None else source, graph.pmap[vertex]
    if isinstance(array := props.get(HIDDEN_VALUE), np.ndarray) and "value" not in props:
        if id(array) not in _array_digests:
            weakref.finalize(array, _array_digests.pop, id(array))
            _array_digests[id(array)] = _stated_digest(source, props)
        return _array_digests[id(array)]
    return _stated_digest(source, props)


def _stated_digest(source: Source, props: Mapping[str, Any]) -> str | None:
    tensor, is_original = _dense_tensor(source, props, new := Weights())
    if tensor is None or is_external(tensor):
        return None
    if is_held(tensor) and (held := new.of(tensor) or source.weights.of(tensor)):
        return held.digest
    if not is_original:
        return tensor_digest(tensor)
    if props["_origin"] not in source.digests:
        source.digests[props["_origin"]] = tensor_digest(tensor)
    return source.digests[props["_origin"]]


def tensor_digest(tensor: onnx.TensorProto) -> str:
    if tensor.data_type == onnx.TensorProto.STRING:
        data = repr(list(tensor.string_data)).encode()
    elif tensor.HasField("raw_data"):
        data = tensor.raw_data
    else:
        data = numpy_helper.from_array(numpy_helper.to_array(tensor)).raw_data
    return digest_of(tensor.data_type, tensor.dims, data)


def is_constant_node(props: Mapping[str, Any]) -> bool:
    return props.get("_type") == "Constant" and not props.get("domain")


def is_constant(props: Mapping[str, Any]) -> bool:
    return props.get("_type") == "Initializer" or is_constant_node(props)


def stated_tensor(
    source: Source, props: Mapping[str, Any], weights: Weights | None = None
) -> tuple[Tensor, bool]:
    """A constant's data, and whether that is still its origin's. The message may be shared.

    A large new array is not copied if there are `weights` to hold it.
    """
    proto: Any
    kind, _, proto = source.part(props["_origin"]) if "_origin" in props else ("", 0, None)
    shown: dict[str, Any] = {}
    original: Tensor | None = None
    if kind == "initializer":
        shown, original = describe_tensor(proto), proto
    elif kind == "sparse_initializer":
        shown, original = describe_sparse(proto), proto
    elif kind == "node" and proto.op_type == "Constant" and len(proto.attribute) == 1:
        shown = describe_node(proto, read_attributes(proto.attribute), {})
        attribute = proto.attribute[0]
        original = _attribute_tensor(attribute.name, onnx.helper.get_attribute_value(attribute))

    if HIDDEN_VALUE in props or not same(props.get("value"), shown.get("value")):
        array = props.get("value", props.get(HIDDEN_VALUE))
        held = None if weights is None else weights.tensor_for(array)
        return make_tensor(props) if held is None else held, False
    if is_constant_node(props):
        for key, value in (props.get("attrs") or {}).items():
            if not same(value, shown.get("attrs", {}).get(key)):
                return _attribute_tensor(key, value), False
    if original is not None and all(same(props.get(key), shown.get(key)) for key in _DATA_KEYS):
        return original, True
    return make_tensor(props), False


def _attribute_tensor(key: str, value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value
    if dtype := LITERAL_DTYPES.get(key.removesuffix("s")):
        return make_tensor({"value": value, "dtype": dtype})
    return make_tensor(value if isinstance(value, Mapping) else {"value": value})


def _dense_tensor(
    source: Source, props: Mapping[str, Any], weights: Weights
) -> tuple[onnx.TensorProto | None, bool]:
    if not is_constant(props):
        return None, False
    tensor, is_original = stated_tensor(source, props, weights)
    return tensor if isinstance(tensor, onnx.TensorProto) else None, is_original
