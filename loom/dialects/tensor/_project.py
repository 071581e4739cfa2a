"""The geometry of projections, in closed form: nothing here visits index points."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from loom.dialects.tensor._extensions import Box
from loom.dialects.tensor._polysig import Projection


def project(projection: Projection, index: Box, shape: Sequence[int]) -> Box:
    """The least box around all that the index touches in a tensor of this shape."""
    start, end = [], []
    for row, offset, block in zip(
        projection.matrix, projection.offset, _block(projection, shape), strict=True
    ):
        low, high = offset, offset + block
        # Each dimension has its own extreme, so a row of mixed signs needs more than two corners.
        for step, first, stop in zip(row, index.start, index.end, strict=True):
            if step and first == stop:
                low = high = 0
                break
            low += min(step * first, step * (stop - 1))
            high += max(step * first, step * (stop - 1))
        start.append(low)
        end.append(high)
    return Box(start=start, end=end)


def extent(projection: Projection, dimension: int, shape: Sequence[int]) -> int | None:
    """How many points from 0 fit into the tensor, if this dimension alone moves some axis."""
    for row, offset, block, size in zip(
        projection.matrix, projection.offset, _block(projection, shape), shape, strict=True
    ):
        if (step := row[dimension]) and sum(map(bool, row)) == 1:
            room = size - offset - block if step > 0 else offset
            return max(0, room // abs(step) + 1)
    return None


def tiles(projection: Projection, index: Box, shape: Sequence[int]) -> bool:
    """Whether blocks that lie within the tensor cover it once, reductions apart."""
    block = _block(projection, shape)
    moves = [
        (count, axes)
        for dimension, count in enumerate(index.shape)
        if (axes := moved_axes(projection, dimension))
    ]
    if prod(block) * prod(count for count, _ in moves) != prod(shape):
        return False
    if 0 in shape:
        return True
    steps = [[(1, size)] if size > 1 else [] for size in block]
    for count, axes in moves:
        if count > 1:
            if len(axes) > 1:  # blocks along a diagonal never reach every corner
                return False
            steps[axes[0][0]].append((abs(axes[0][1]), count))
    return all(map(_is_mixed_radix, steps))


def moved_axes(projection: Projection, dimension: int) -> list[tuple[int, int]]:
    """Each axis that an index dimension moves along, with its step."""
    return [(axis, row[dimension]) for axis, row in enumerate(projection.matrix) if row[dimension]]


def _is_mixed_radix(steps: list[tuple[int, int]]) -> bool:
    """Whether each step is as long as all that the shorter ones fill."""
    filled = 1
    for step, count in sorted(steps):
        if step != filled:
            return False
        filled *= count
    return True


def _block(projection: Projection, shape: Sequence[int]) -> list[int]:
    pairs = zip(projection.shape, shape, strict=True)
    return [size if isinstance(block, str) else block for block, size in pairs]
