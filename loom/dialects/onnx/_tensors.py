"""Tensors and their types, as the plain values that patterns can test."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

SMALL = 16
"""Constants of up to this many elements show their value: enough for shapes, axes and pads."""

DTYPES = {
    int(dtype): "string" if dtype == ir.DataType.STRING else dtype.numpy().name
    for dtype in ir.DataType
    if dtype != ir.DataType.UNDEFINED
}


def is_small(tensor: onnx.TensorProto) -> bool:
    return tensor.data_location != onnx.TensorProto.EXTERNAL and math.prod(tensor.dims) <= SMALL


def describe_tensor(tensor: onnx.TensorProto) -> dict[str, Any]:
    """`dtype` and `shape`, and `value` if the tensor is small."""
    props: dict[str, Any] = {**_dtype(tensor.data_type), "shape": list(tensor.dims)}
    if is_small(tensor) and "dtype" in props:
        try:
            array = ir.serde.deserialize_tensor(tensor).numpy()
        except (ValueError, AssertionError) as error:  # onnx-ir asserts that data fits its type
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
    # Shape inference invents a name for each size that it does not know.
    return None if not dim.dim_param or dim.dim_param.startswith("unk__") else dim.dim_param
