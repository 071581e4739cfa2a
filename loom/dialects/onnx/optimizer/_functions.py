"""What the optimizer's rules call on weights. `Decline` leaves a match alone."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from loom.dialects.onnx.optimizer._shape_functions import SHAPE_FUNCTIONS
from loom.errors import Decline

Array = np.ndarray[Any, Any]
T = TypeVar("T")


def known(value: T | None) -> T:
    if value is None:
        raise Decline("the value is not known")
    return value


def ones(shape: Sequence[int], dtype: str) -> Array:
    return np.ones(shape, dtype)


def reduced(shape: Sequence[Any], mean: Sequence[Any]) -> list[int]:
    """The sizes that a mean was taken over, which must be the last ones."""
    pairs = zip(known(shape), known(mean), strict=False)
    changed = [axis for axis, (old, new) in enumerate(pairs) if old != new]
    if not changed:
        raise Decline("the shapes do not tell the axes")
    first = changed[0]
    if set(mean[first:]) != {1} or not all(type(size) is int and size for size in shape[first:]):
        raise Decline("the axes are not the last ones, or their sizes are open")
    return list(shape[first:])


def norm_factor(scale: Array, variance: Array, attrs: Mapping[str, Any]) -> Array:
    _require_fitting(known(scale).size, variance)
    with np.errstate(all="ignore"):
        return _finite(scale / np.sqrt(_wide(variance) + attrs["epsilon"]), np.float64)


def factor(operator: str, constant: Array) -> Array:
    """By how much a Mul or an Add of this constant scales its operand."""
    return known(constant) if operator == "Mul" else np.ones(1)


def scaled_filters(weight: Array, operator: str, factors: Array) -> Array:
    """Output channels are a Conv weight's first axis, and a ConvTranspose weight's second."""
    channel_axis = 0 if operator == "Conv" else 1
    if known(weight).ndim < 3 or not weight.size:
        raise Decline("the weight has no filters")
    _require_fitting(weight.shape[channel_axis], factors)
    axes = weight.ndim - channel_axis - 1
    with np.errstate(all="ignore"):
        scaled = weight * factors.astype(weight.dtype).reshape(-1, *[1] * axes)
    return _finite(scaled.reshape(weight.shape), weight.dtype)


def affine(dtype: str, bias: Sequence[Array], factors: Array, shift: Array, mean: Array) -> Array:
    """A Conv's bias after a normalization. `bias` is empty if it had none."""
    _require_fitting(known(factors).size, shift, mean, *bias)
    with np.errstate(all="ignore"):
        return _finite((sum(map(_wide, bias)) - _wide(mean)) * factors + _wide(shift), dtype)


def stepped(operator: str, bias: Array | list[Array], constant: Array, channels: int) -> Array:
    """A bias after a Mul or an Add of the constant. As a list, it may be absent."""
    bias = bias if isinstance(bias, list) else [bias]
    _require_fitting(channels, constant, *bias)
    old, step = sum(map(_wide, bias), np.zeros(channels)), constant.ravel()
    with np.errstate(all="ignore"):
        return _finite(old * step if operator == "Mul" else old + step, [*bias, step][0].dtype)


def joined_pads(own: Sequence[int], pads: Sequence[int]) -> list[int]:
    """A Conv's pads with those of a Pad, which lists the batch and channel axes too."""
    if len(known(pads)) != len(known(own)) + 4:
        raise Decline("the Pad does not list every axis")
    before, after = np.array(pads).reshape(2, -1)
    if min(pads) < 0 or before[:2].any() or after[:2].any():
        raise Decline("a Conv cannot pad so")
    return [int(a + b) for a, b in zip(own, [*before[2:], *after[2:]], strict=True)]


def _require_fitting(channels: Any, *arrays: Array | None) -> None:
    """Each array must be known, and have one number for each channel or one for all."""
    if not isinstance(channels, int):
        raise Decline("the number of channels is open")
    if any(known(array).size not in (1, channels) for array in arrays):
        raise Decline("a constant does not fit the channels")


def _wide(array: Array) -> Array:
    return array.astype(np.float64)


def _finite(array: Array, dtype: Any) -> Array:
    if not np.isfinite(result := array.astype(dtype, copy=False)).all():
        raise Decline("the new weights would not be finite")
    return result


FUNCTIONS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        *(known, ones, reduced, norm_factor, factor),
        *(scaled_filters, affine, stepped, joined_pads),
    )
}
FUNCTIONS |= {function.__name__: function for function in SHAPE_FUNCTIONS}
