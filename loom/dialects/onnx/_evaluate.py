"""Run one operator on arrays, with the results that onnxruntime gives."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import onnx

from loom.dialects.onnx._call import Call, Known, UnknownError, is_static
from loom.dialects.onnx._move import MOVING, Array, moved
from loom.dialects.onnx._protos import make_array, make_attribute, operator_schema

DTYPES = frozenset(
    {"bool", "float16", "float32", "float64"}
    | {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
)
"""Those that NumPy has. The rest are for quantized weights, or have no bounded size."""


def _divide(a: Array, b: Array) -> Any:
    if a.dtype.kind == "f":
        return a / b
    if not b.all():
        raise UnknownError
    return (a - np.fmod(a, b)) // b  # towards zero


_NUMPY: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "Ceil": np.ceil,
    "Cos": np.cos,
    "Div": _divide,
    "Equal": np.equal,
    "Exp": np.exp,
    "Floor": np.floor,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "IsNaN": np.isnan,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Log": np.log,
    "MatMul": np.matmul,
    "Max": lambda *arrays: reduce(np.maximum, arrays),
    "Min": lambda *arrays: reduce(np.minimum, arrays),
    "Mul": np.multiply,
    "Neg": np.negative,
    "NonZero": lambda a: np.array(np.nonzero(a)),
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Reciprocal": np.reciprocal,
    "Round": np.rint,
    "Sin": np.sin,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Sum": lambda *arrays: reduce(np.add, arrays),
    "Tanh": np.tanh,
    "Where": np.where,
    "Xor": np.logical_xor,
}
_REFERENCE = {
    **dict.fromkeys(
        """Acos Acosh ArgMax ArgMin Asin Asinh Atan Atanh BitwiseAnd BitwiseNot BitwiseOr BitwiseXor
        BlackmanWindow Clip Compress Cosh CumSum DepthToSpace Einsum Elu Erf EyeLike GatherElements
        GatherND Gelu Gemm HammingWindow HannWindow HardSigmoid HardSwish IsInf LayerNormalization
        LeakyRelu Mean Mod OneHot Pad ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd
        ReduceSum ReduceSumSquare Relu Resize ScatterElements ScatterND Sigmoid Sign Sinh
        Softsign SpaceToDepth Tan Trilu""".split(),  # noqa: SIM905
        7,
    ),
    # These changed meaning in opset 13, and ONNX's reference implements only the new one.
    **dict.fromkeys(("LogSoftmax", "Softmax"), 13),
    "Resize": 11,
}
"""The operators left to ONNX's reference implementation, each from an opset on."""
_CHOOSING = {"Clip", "Max", "Min", "ReduceMax", "ReduceMin", "Relu", "Where"}
"""Which of 0.0 and -0.0 these give depends on the runtime."""
_OWN = {"Cast", "CastLike", "ConstantOfShape", "Pow", "Range"}


def can_evaluate(op_type: str, opset: int) -> bool:
    """No operator that draws random numbers, has a body or undoes a quantization is listed."""
    if op_type in MOVING or op_type == "Cast":
        return opset >= 6
    if op_type in _NUMPY or op_type in _OWN:
        return opset >= 7
    return op_type in _REFERENCE and opset >= _REFERENCE[op_type]


def evaluate(
    call: Call, arrays: Sequence[Array | None], results: Sequence[Known]
) -> list[Array] | None:
    """None if it fails, or if runtimes may differ on these operands."""
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            found = _computed(call, arrays, results)
            found = [np.asarray(a, k["dtype"]) for a, k in zip(found, results, strict=False)]
    except MemoryError:
        raise
    except Exception:  # the reference raises all kinds
        return None
    shapes = (known.get("shape") for known in results)
    fits = (not is_static(s) or list(a.shape) == s for a, s in zip(found, shapes, strict=False))
    return found if len(found) == len(results) and all(fits) else None


def _computed(call: Call, arrays: Sequence[Any], results: Sequence[Known]) -> Sequence[Any]:
    op_type, dtype = call.op_type, np.dtype(results[0]["dtype"])
    if op_type in MOVING:
        return moved(call, arrays.__getitem__, [known["shape"] for known in results])
    if op_type in ("Cast", "CastLike"):
        return [_cast(arrays[0], dtype)]
    if op_type == "ConstantOfShape":
        fill = make_array(call.attrs["value"]).reshape(()) if "value" in call.attrs else 0
        return [np.full(arrays[0].tolist(), fill, dtype)]
    # onnxruntime computes in float32 what is stored as float16.
    wide = [a.astype(np.float32) if a is not None and a.dtype == np.float16 else a for a in arrays]
    if op_type == "Range":
        start, _, step = (array.item() for array in wide)
        if dtype.kind == "f" and not (start.is_integer() and step.is_integer()):
            raise UnknownError
        return [start + step * np.arange(results[0]["shape"][0])]
    if op_type == "Pow":
        power = np.power(*wide) if wide[0].dtype.kind == "f" else _exact_power(*wide)
        return [power]
    if op_type in _CHOOSING and any(map(_has_negative_zero, wide)):
        raise UnknownError
    if op_type in _NUMPY:
        return [_NUMPY[op_type](*wide)]
    _refuse_doubtful(call, wide)
    return _by_reference(call, wide)


def _has_negative_zero(array: Array | None) -> bool:
    if array is None or array.dtype.kind != "f":
        return False
    return bool(np.signbit(array[array == 0]).any())


def _may_overflow(op_type: str, integers: Array) -> bool:
    """onnxruntime reduces integers as floats, and stops at the ends of their range."""
    sizes = np.maximum(np.abs(integers.astype(np.float64)), 1)
    if op_type == "ReduceProd":
        return bool(sizes.prod() >= 2**31)
    return bool((sizes**2 if op_type == "ReduceSumSquare" else sizes).sum() >= 2**31)


def _cast(array: Array, dtype: np.dtype[Any]) -> Array:
    if array.dtype.kind == "f" and dtype.kind in "iu":
        limits, wide = np.iinfo(dtype), array.astype(np.float64)
        if not ((wide > limits.min - 1) & (wide < limits.max + 1)).all():
            raise UnknownError  # the result depends on the processor
    if dtype == np.float16 and array.dtype == np.float64:
        direct = array.astype(dtype)
        if not np.array_equal(direct, array.astype(np.float32).astype(dtype), equal_nan=True):
            raise UnknownError  # some versions round twice
    return array.astype(dtype, copy=False)


def _exact_power(base: Array, exponent: Array) -> Array:
    """onnxruntime takes powers of integers as floats."""
    power = np.power(base.astype(np.float64), exponent.astype(np.float64))
    if not (np.abs(power) < 2**24).all() or (power != np.rint(power)).any():
        raise UnknownError
    return _cast(power, base.dtype)


def _refuse_doubtful(call: Call, arrays: Sequence[Array | None]) -> None:
    """Raise `UnknownError` where ONNX's reference and onnxruntime may give different results."""
    op_type, attrs = call.op_type, call.attrs
    first, *_ = present = [array for array in arrays if array is not None]
    is_float = first.dtype.kind == "f"
    if (
        not first.size
        or any(array.dtype.kind == "f" and not np.isfinite(array).all() for array in present)
        or attrs.get("reduction") == "mean"
        or (op_type.startswith("Reduce") and not is_float and _may_overflow(op_type, first))
        or (op_type == "Mod" and not present[1].all())
        or (op_type in ("Gemm", "Mean", "ReduceL2", "ReduceMean", "Resize") and not is_float)
        or (op_type == "OneHot" and (is_float or (first < 0).any()))
        or (op_type == "Pad" and min(call.numbers(1, "pads")) < 0)
        or (op_type == "Resize" and not _is_plain_resize(attrs, arrays))
    ):
        raise UnknownError


def _is_plain_resize(attrs: Mapping[str, Any], arrays: Sequence[Array | None]) -> bool:
    """To given sizes, by interpolation, and small: the reference takes one element at a time."""
    sizes = arrays[3] if len(arrays) > 3 else None
    return (
        sizes is not None
        and bool(sizes.size)
        and sizes.prod() <= 4096
        and attrs.get("mode") in ("linear", "cubic")
        and attrs.get("coordinate_transformation_mode") in ("half_pixel", "asymmetric")
        and not attrs.get("antialias")
    )


def _by_reference(call: Call, arrays: Sequence[Array | None]) -> Sequence[Any]:
    from onnx.reference import ReferenceEvaluator  # slow to import, and seldom needed

    feeds = {f"x{slot}": array for slot, array in enumerate(arrays) if array is not None}
    names = ["" if array is None else f"x{slot}" for slot, array in enumerate(arrays)]
    node = onnx.helper.make_node(call.op_type, names, [f"y{i}" for i in range(call.results)])
    schema = operator_schema(call.op_type, "", call.opset)
    declared: Mapping[str, Any] = schema.attributes if schema else {}
    node.attribute.extend(
        make_attribute(key, value, int(declared[key].type))
        for key, value in call.attrs.items()
        if key in declared
    )
    untyped = onnx.helper.make_empty_tensor_value_info
    graph = onnx.helper.make_graph(
        [node], "node", list(map(untyped, feeds)), list(map(untyped, node.output))
    )
    return list(ReferenceEvaluator(graph, opsets={"": call.opset}).run(None, feeds))
