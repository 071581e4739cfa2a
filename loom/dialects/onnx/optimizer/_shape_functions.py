"""What the rules of shapes.loom call on shapes and axes. None means that a rule does not apply."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from loom.dialects.onnx._call import is_static, whole
from loom.dialects.onnx._sizes import Size, is_positive
from loom.errors import Decline

Sizes: TypeAlias = Sequence[Size]
Options: TypeAlias = Sequence[Sequence[Any] | None]
"""The `items` of a Slice's starts, ends, axes and steps, as far as it has them."""


def constant_shape(
    old: Sizes | None, new: Sizes | None, written: Sizes | None = None
) -> list[int] | None:
    """What to give a Reshape from `old` to `new`: 0 copies a size, and -1 takes what is left.

    -1 fails beside a size of 0. So only a size that stood beside a -1 as `written` may do so again.
    """
    if new is None:
        return None
    sizes = []
    for axis, size in enumerate(new):
        if isinstance(size, int) and size > 0:
            sizes.append(size)
        else:
            sizes.append(0 if size is not None and size in (old or [])[axis : axis + 1] else -1)
    if -1 not in sizes:
        return sizes
    copied = [axis for axis, size in enumerate(sizes) if size == 0]
    is_safe = all(written and -1 in written and written[axis] != -1 for axis in copied)
    return sizes if is_safe and sizes.count(-1) == 1 else None


def moves_nothing(operator: str, options: Sequence[Any], attrs: Mapping[str, Any]) -> bool:
    """For a node that keeps its operand's shape. A Slice can still reverse, and a Pad shift."""
    if operator == "Slice":
        return len(options) < 4 or min(_numbers(options[3]), default=1) > 0
    return operator != "Pad" or not any(_numbers(options[0] if options else attrs.get("pads")))


def joined_axes(inner: Sequence[int], outer: Sequence[int], rank: int) -> list[int]:
    """The axes that two Unsqueezes insert, in a result of this rank."""
    added = {axis % rank for axis in _numbers(outer)}
    others = [axis for axis in range(rank) if axis not in added]
    if not all(-len(others) <= axis < len(others) for axis in _numbers(inner)):
        raise Decline("an axis is out of range")
    return sorted(added | {others[axis] for axis in inner})


def joined_slices(inner: Options, outer: Options, rank: int) -> list[list[int]] | None:
    """The starts, ends, axes and steps of two Slices together, if they cut different axes."""
    first, second = _ranges(inner, rank), _ranges(outer, rank)
    if not first[2] or set(first[2]) & set(second[2]):
        return None
    return [a + b for a, b in zip(first, second, strict=True)]


def split_sizes(shape: Sizes | None, *slices: Options) -> list[int] | None:
    """The sizes of a Split into these Slices, in this order."""
    if shape is None:
        return None
    ranges = [_ranges(options, len(shape)) for options in slices]
    if any(len(axes) != 1 for _, _, axes, _ in ranges):
        return None
    (axis,), sizes = ranges[0][2], list[int]()
    if not isinstance(length := shape[axis], int):
        return None
    for (start,), (end,), axes, steps in ranges:
        part = range(length)[start:end]
        if axes != [axis] or steps != [1] or not part or part.start != sum(sizes):
            return None
        sizes.append(len(part))
    return sizes if sum(sizes) == length else None


def never_empty(shape: Sizes | None) -> bool:
    return shape is not None and all(map(is_positive, shape))


def _numbers(items: Sizes | None) -> list[int]:
    if items is None or not is_static(items):
        raise Decline("an operand is not constant")
    return whole(items)


def _ranges(options: Options, rank: int) -> list[list[int]]:
    if len(options) < 2 or not rank:
        raise Decline("the Slice has no bounds among its operands, or no axis")
    starts, ends, *rest = map(_numbers, options)
    axes = [axis % rank for axis in rest[0]] if rest else list(range(len(starts)))
    steps = rest[1] if len(rest) > 1 else [1] * len(starts)
    if not len(starts) == len(ends) == len(axes) == len(steps):
        raise Decline("the Slice's operands differ in length")
    return [starts, ends, axes, steps]


SHAPE_FUNCTIONS: tuple[Callable[..., Any], ...] = (
    constant_shape,
    moves_nothing,
    joined_axes,
    joined_slices,
    split_sizes,
    never_empty,
)
