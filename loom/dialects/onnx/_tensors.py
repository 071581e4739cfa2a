"""Tensors and their types, as the plain values that patterns can test."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

SMALL = 16
"""Constants of up to this many elements show their value: enough for shapes, axes and pads."""

RESULT_KEYS = ("dtype", "shape", "items", "is_fixed")
"""The properties that each result of a node has for itself."""
LITERAL_DTYPES = {"value_int": "int64", "value_float": "float32", "value_string": "string"}

DTYPES = {
    code: onnx.helper.tensor_dtype_to_np_dtype(code).name
    for code in onnx.helper.get_all_tensor_dtypes()
} | {onnx.TensorProto.STRING: "string"}


def is_small(tensor: onnx.TensorProto) -> bool:
    return tensor.data_location != onnx.TensorProto.EXTERNAL and math.prod(tensor.dims) <= SMALL


def describe_tensor(tensor: onnx.TensorProto) -> dict[str, Any]:
    """`dtype` and `shape`, and `value` if the tensor is small."""
    props: dict[str, Any] = {**_dtype(tensor.data_type), "shape": list(tensor.dims)}
    if tensor.data_type == onnx.TensorProto.INT64 and len(shape := props["shape"]) < 2:
        # Exporters write thousands of these.
        count, data = math.prod(shape), tensor.raw_data if is_small(tensor) else b""
        if data and len(data) == 8 * count:
            numbers = struct.unpack(f"<{count}q", data)
            return props | {"value": list(numbers) if shape else numbers[0]}
    if is_small(tensor) and "dtype" in props:
        try:
            array = _small_array(tensor)
        except (ValueError, TypeError) as error:
            raise ValueError(
                f"the data of tensor {tensor.name!r} does not fit its type and shape"
            ) from error
        if array.dtype.kind != "c":
            items = [_plain(item, props["dtype"]) for item in array.flat]
            props["value"] = np.array(items, dtype=object).reshape(array.shape).tolist()
    return props


def with_scalar(props: dict[str, Any]) -> dict[str, Any]:
    """A constant of one element shows that as `scalar` too, whatever its rank."""
    value = props.get("value")
    while isinstance(value, list) and len(value) == 1:
        (value,) = value
    props.pop("scalar", None)
    props.update({} if value is None or isinstance(value, list) else {"scalar": value})
    return props


def describe_sparse(tensor: onnx.SparseTensorProto) -> dict[str, Any]:
    return _dtype(tensor.values.data_type) | {"shape": list(tensor.dims)}


def describe_constant(attrs: dict[str, Any]) -> dict[str, Any]:
    """A Constant's result. A long list, which is weights, is taken out of `attrs`."""
    props: dict[str, Any] = {}
    for key, value in attrs.items():
        if dtype := LITERAL_DTYPES.get(key.removesuffix("s")):
            shape = [len(value)] if isinstance(value, list) else []
            if shape and shape[0] > SMALL:
                value = attrs[key] = {"dtype": dtype, "shape": shape}
            elif not isinstance(value, dict):
                value = {"dtype": dtype, "shape": shape, "value": value}
        if isinstance(value, dict):
            props |= value
    return props


def describe_type(proto: onnx.TypeProto) -> dict[str, Any]:
    """`dtype` and `shape` as far as they are known; sequences, maps and optionals have neither."""
    if not proto.HasField("tensor_type"):
        return {}
    props = _dtype(proto.tensor_type.elem_type)
    if proto.tensor_type.HasField("shape"):
        props["shape"] = [_dimension(dim) for dim in proto.tensor_type.shape.dim]
    return props


def short_floats(numbers: Sequence[float]) -> list[float]:
    """The shortest decimals that round to these float32s, so that `1e-5` matches as written."""
    return [float(str(np.float32(number))) for number in numbers]


def text(data: bytes) -> str | bytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return bytes(data)


def _small_array(tensor: onnx.TensorProto) -> np.ndarray[Any, Any]:
    if tensor.data_type == onnx.TensorProto.STRING:  # which onnx would insist on decoding
        return np.array(list(tensor.string_data), object).reshape(tensor.dims)
    return onnx.numpy_helper.to_array(tensor)


def _plain(item: Any, dtype: str) -> Any:
    if dtype == "string":
        return text(item)
    if dtype == "bool":
        return bool(item)
    if "int" in dtype:
        return int(item)
    return float(str(item)) if dtype in ("float16", "float32") else float(item)


def _dtype(code: int) -> dict[str, Any]:
    name = DTYPES.get(code)
    return {"dtype": name} if name else {}


def _dimension(dim: onnx.TensorShapeProto.Dimension) -> int | str | None:
    if dim.HasField("dim_value"):
        return dim.dim_value if dim.dim_value >= 0 else None
    # Tools write these for a size that they do not know. Braces are for Loom's formulas.
    name = dim.dim_param
    is_open = name in ("", "*", "-1", "None") or name.startswith(("unk__", "?", "{"))
    return None if is_open else name
