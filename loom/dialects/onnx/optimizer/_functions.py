"""What the optimizer's rules call on weights. A function that raises leaves its match alone."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from loom.dialects.onnx.optimizer._shape_functions import SHAPE_FUNCTIONS

Array = np.ndarray[Any, Any]


def known(array: Array | None) -> Array:
    if array is None:
        raise ValueError("the value is not known")
    return array


def ones(shape: Sequence[int], dtype: str) -> Array:
    return np.ones(shape, dtype)


def reduced(shape: Sequence[Any], mean: Sequence[Any]) -> list[int]:
    """The sizes that a mean was taken over, which must be the last ones."""
    first = next(axis for axis, size in enumerate(shape) if size != mean[axis])
    if set(mean[first:]) != {1} or not all(type(size) is int and size for size in shape[first:]):
        raise ValueError("the axes are not the last ones, or their sizes are open")
    return list(shape[first:])


def norm_factor(scale: Array, variance: Array, attrs: Mapping[str, Any]) -> Array:
    with np.errstate(all="ignore"):
        return _finite(scale / np.sqrt(_wide(variance) + attrs["epsilon"]), np.float64)


def factor(operator: str, constant: Array) -> Array:
    """By how much a Mul or an Add of this constant scales its operand."""
    return constant if operator == "Mul" else np.ones(1)


def scaled_filters(weight: Array, operator: str, factors: Array) -> Array:
    """Output channels are a Conv weight's first axis, and a ConvTranspose weight's second."""
    axes = weight.ndim - (1 if operator == "Conv" else 2)
    with np.errstate(all="ignore"):
        scaled = weight * factors.astype(weight.dtype).reshape(-1, *[1] * axes)
    return _finite(scaled.reshape(weight.shape), weight.dtype)


def affine(dtype: str, bias: Sequence[Array], factors: Array, shift: Array, mean: Array) -> Array:
    """A Conv's bias after a normalization. `bias` is empty if it had none."""
    with np.errstate(all="ignore"):
        return _finite((sum(map(_wide, bias)) - _wide(mean)) * factors + _wide(shift), dtype)


def stepped(operator: str, bias: Array | list[Array], constant: Array, channels: int) -> Array:
    """A bias after a Mul or an Add of the constant. As a list, it may be absent."""
    bias = bias if isinstance(bias, list) else [bias]
    old, step = sum(map(_wide, bias), np.zeros(channels)), constant.ravel()
    with np.errstate(all="ignore"):
        return _finite(old * step if operator == "Mul" else old + step, [*bias, step][0].dtype)


def joined_pads(own: Sequence[int], pads: Sequence[int]) -> list[int]:
    """A Conv's pads with those of a Pad, which lists the batch and channel axes too."""
    before, after = np.array(pads).reshape(2, -1)
    if min(pads) < 0 or before[:2].any() or after[:2].any():
        raise ValueError("a Conv cannot pad so")
    return [int(a + b) for a, b in zip(own, [*before[2:], *after[2:]], strict=True)]


def _wide(array: Array) -> Array:
    return array.astype(np.float64)


def _finite(array: Array, dtype: Any) -> Array:
    if not np.isfinite(result := array.astype(dtype, copy=False)).all():
        raise ValueError("the new weights would not be finite")
    return result


FUNCTIONS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        *(known, ones, reduced, norm_factor, factor),
        *(scaled_filters, affine, stepped, joined_pads),
    )
}
FUNCTIONS |= {function.__name__: function for function in SHAPE_FUNCTIONS}
