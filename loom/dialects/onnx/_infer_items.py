"""The elements of small integer and boolean results, as numbers and symbols."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from loom.dialects.onnx._call import Call, Known, UnknownError, is_static, whole
from loom.dialects.onnx._move import MOVING, Array, moved
from loom.dialects.onnx._sizes import (
    Size,
    add,
    divide,
    is_natural,
    is_positive,
    maximum,
    minimum,
    multiply,
    product,
    subtract,
)
from loom.dialects.onnx._tensors import SMALL

_RANGES = {
    "bool": range(2),
    **{f"int{bits}": range(-(2 ** (bits - 1)), 2 ** (bits - 1)) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": range(2**bits) for bits in (8, 16, 32, 64)},
}


def constant_items(known: Known) -> Known:
    """The `items` of a constant that shows its `value`, if it has any."""
    if known.get("dtype") not in _RANGES or (value := known.get("value")) is None:
        return {}
    return {"items": [int(value)] if isinstance(value, int) else list(map(int, np.ravel(value)))}


def result_items(call: Call, results: Sequence[Known]) -> list[Known]:
    if all(map(_is_small, results)):
        try:
            arrays = _computed(call, [known["shape"] for known in results])
            return [_checked(*pair) for pair in zip(arrays, results, strict=True)]
        except UnknownError:
            pass
    return [{} for _ in results]


def _is_small(known: Known) -> bool:
    shape = known.get("shape")
    return known.get("dtype") in _RANGES and is_static(shape) and math.prod(shape or ()) <= SMALL


def _checked(array: Array, known: Known) -> Known:
    """A number that overflows is unknown. So is a symbol in a type too narrow for sizes."""
    dtype = known["dtype"]
    numbers, is_wide = _RANGES[dtype], dtype in ("int32", "int64")
    items = [
        item if (item in numbers if isinstance(item, int) else is_wide) else None
        for item in array.ravel().tolist()
    ]
    is_known = len(items) == math.prod(known["shape"]) and set(items) != {None}
    return {"items": items} if is_known else {}


def _computed(call: Call, shapes: list[list[int]]) -> list[Array]:
    def operand(slot: int) -> Array:
        known = call.known(slot)
        if call.op_type in ("Cast", "CastLike") and isinstance(value := known.get("value"), float):
            # A value is shown as a short decimal, which is exact for small whole numbers.
            return np.array(int(value) if value.is_integer() and abs(value) < 256 else None, object)
        if not _is_small(known):
            raise UnknownError
        if call.op_type == "Gather" and slot == 1:
            call.numbers(slot)
        items = known.get("items") or [None] * math.prod(known["shape"])
        return np.array(items, object).reshape(known["shape"])

    if call.op_type in MOVING:
        return moved(call, operand, shapes)
    if call.op_type in _ELEMENTWISE and call.opset >= 7:
        count = 1 if call.op_type == "CastLike" else len(call.operands)
        function = _ELEMENTWISE[call.op_type]
        if (call.attrs.get("to") == 9) or (count < len(call.operands) and _is_bool(call, 1)):
            function = _truth
        rows = np.broadcast(*map(operand, range(count)))
        return [np.array([function(*row) for row in rows], object)]
    return [np.array(_listed(call, math.prod(shapes[0])), object)]


def _is_bool(call: Call, slot: int) -> bool:
    return call.known(slot).get("dtype") == "bool"


def _listed(call: Call, count: int) -> list[Size]:
    match call.op_type:
        case "Shape":
            return call.shape()[call.attrs.get("start", 0) : call.attrs.get("end")]
        case "Size":
            return [product(call.shape())]
        case "ConstantOfShape":
            return list(constant_items(call.attrs["value"]).get("items", [None])) * count
        case "Range":
            (start,), (step,) = call.items(0), call.items(2)
            return [add(start, multiply(step, index)) for index in range(count)]
        case "ReduceProd" if count == 1:
            return [product(call.items(0))]
    raise UnknownError


def _less(a: Size, b: Size) -> Size:
    return 1 if is_positive(subtract(b, a)) else 0 if is_natural(subtract(a, b)) else None


def _equal(a: Size, b: Size) -> Size:
    return 1 if subtract(a, b) == 0 else 0 if 1 in (_less(a, b), _less(b, a)) else None


def _not(a: Size) -> Size:
    return subtract(1, a)


def _truth(a: Size) -> Size:
    return _not(_equal(a, 0))


def _where(condition: Size, a: Size, b: Size) -> Size:
    return a if condition == 1 or a == b else b if condition == 0 else None


def _mod(a: Size, b: Size) -> Size:
    if not is_natural(a) or not is_natural(b):
        return None
    return subtract(a, multiply(divide(a, b), b))


_ELEMENTWISE: dict[str, Callable[..., Size]] = {
    "Abs": lambda a: a if is_natural(a) else abs(whole([a])[0]),
    "Add": add,
    "And": multiply,
    "Cast": lambda a: a,
    "CastLike": lambda a: a,
    "Div": divide,
    "Equal": _equal,
    "Greater": lambda a, b: _less(b, a),
    "GreaterOrEqual": lambda a, b: _not(_less(a, b)),
    "Less": _less,
    "LessOrEqual": lambda a, b: _not(_less(b, a)),
    "Max": lambda *items: reduce(maximum, items),
    "Min": lambda *items: reduce(minimum, items),
    "Mod": _mod,
    "Mul": multiply,
    "Neg": lambda a: multiply(a, -1),
    "Not": _not,
    "Or": maximum,
    "Sub": subtract,
    "Where": _where,
}
