"""The operators that only move elements, on arrays of numbers or of symbols alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from loom.dialects.onnx._call import Call, whole
from loom.dialects.onnx._infer_shape import slices, static_slice

Array: TypeAlias = np.ndarray[Any, Any]

RESHAPING = frozenset({"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"})
MOVING = RESHAPING | {"Concat", "Expand", "Gather", "Slice", "Split", "Tile", "Transpose"}


def moved(call: Call, operand: Callable[[int], Array], shapes: Sequence[list[int]]) -> list[Array]:
    """The results, whose shapes are known already."""
    data, axis = operand(0), call.attrs.get("axis", 0)
    match call.op_type:
        case "Concat":
            return [np.concatenate([data, *map(operand, range(1, len(call.operands)))], axis)]
        case "Expand":
            return [np.broadcast_to(data, shapes[0])]
        case "Gather":
            return [np.asarray(np.take(data, operand(1).astype(np.int64), axis), data.dtype)]
        case "Slice":
            ranges = [slice(None)] * data.ndim
            for axis, start, end, step in slices(call):
                ranges[axis] = static_slice(data.shape[axis], *whole([start, end, step]))
            return [data[tuple(ranges)]]
        case "Split":
            ends = np.cumsum([shape[axis] for shape in shapes])
            return np.split(data, ends[:-1], axis)
        case "Tile":
            return [np.tile(data, call.numbers(1))]
        case "Transpose":
            return [data.transpose(call.attrs.get("perm"))]
    return [data.reshape(shapes[0])]
