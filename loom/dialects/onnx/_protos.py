"""Plain values, as properties hold them, turned back into ONNX's messages."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, helper, numpy_helper

from loom.dialects.onnx._tensors import DTYPES

OWN_KEYS = {"name", "domain", "attrs", "outputs", "dtype", "shape", "value"}
"""A node's properties that set no attribute, even if the operator has one of that name."""
HIDDEN_VALUE = "_value"
"""Holds the array of a constant that a rule made, if it is too large to be its `value`."""
LATER_OPSET = "_opset"
"""On a node that a rule made, the opset that it needs, if that is later than the model's."""
IS_INTERFACE = "_is_interface"
"""Marks an input or output of a body, which must stay as the graph around it expects."""
IS_CAPTURED = "_is_captured"
"""On a constant in a body, if it belongs to an outer graph, and may have other readers there."""

_CODES = {name: code for code, name in DTYPES.items()}


@lru_cache(maxsize=1024)
def operator_schema(op_type: str, domain: str, version: int) -> onnx.defs.OpSchema | None:
    try:
        return onnx.defs.get_schema(op_type, version, domain)
    except (TypeError, onnx.defs.SchemaError):  # unknown, or no valid version
        return None


def same(a: Any, b: Any) -> bool:
    """Whether a property is as `load` showed it. NaN equals itself, and an array is always new."""
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return False
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    return bool(a == b or (a != a and b != b))


def dtype_code(name: Any) -> int:
    if str(name) not in _CODES:
        raise ValueError(f"{name!r} is not a dtype of ONNX, such as 'float32' or 'int64'")
    return _CODES[str(name)]


def make_tensor(props: Mapping[str, Any]) -> onnx.TensorProto:
    return numpy_helper.from_array(make_array(props))


def make_array(props: Mapping[str, Any]) -> np.ndarray[Any, Any]:
    """From a `value` that is an array, or else a list or scalar with `dtype` and maybe `shape`."""
    value = props.get("value", props.get(HIDDEN_VALUE))
    if value is None:
        raise ValueError("it needs a value")
    if not isinstance(value, np.ndarray):
        if "dtype" not in props and not isinstance(value, np.generic):
            raise ValueError("its value needs a dtype, such as 'float32'")
        code = dtype_code(props.get("dtype") or np.asarray(value).dtype.name)
        value = np.array(value, dtype=helper.tensor_dtype_to_np_dtype(code))
        if props.get("shape") is not None:
            value = value.reshape(props["shape"])
    return np.asarray(value)


def make_attribute(key: str, value: Any, kind: int | None) -> AttributeProto:
    """`kind` is what the operator declares, so that `alpha: 2` is written as a float."""
    if isinstance(value, Mapping):
        if kind == AttributeProto.GRAPH:
            raise ValueError(f"its attribute {key!r} is a body, which properties cannot build")
        value = make_tensor(value)
    elif isinstance(value, np.ndarray | np.generic):
        is_tensor = kind == AttributeProto.TENSOR or (kind is None and value.ndim > 0)
        value = make_tensor({"value": value}) if is_tensor else value.tolist()
    try:
        if kind == AttributeProto.FLOAT and isinstance(value, int):
            value = float(value)
        return helper.make_attribute(key, value, attr_type=kind)
    except (TypeError, ValueError) as error:
        wanted = f": it takes {AttributeProto.AttributeType.Name(kind).lower()}" if kind else ""
        raise ValueError(f"its attribute {key!r} cannot be {value!r:.60}{wanted}") from error


def copy_except(source: Any, target: Any, *left_out: str) -> None:
    """Copy a message without some fields, which may hold gigabytes."""
    for field, value in source.ListFields():
        if field.name in left_out:
            continue
        if hasattr(value, "extend"):
            getattr(target, field.name).extend(value)
        elif field.message_type:
            getattr(target, field.name).CopyFrom(value)
        else:
            setattr(target, field.name, value)
