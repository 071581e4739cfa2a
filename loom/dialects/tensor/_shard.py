"""Sharding: an operation becomes slices, a copy for each run of one dimension, and concats."""

from __future__ import annotations

from itertools import pairwise, product
from numbers import Integral
from typing import Any

from loom import edit
from loom.dialects.tensor._block import Block, Operand
from loom.dialects.tensor._core import Operands, TensorType, add_order
from loom.dialects.tensor._extensions import BUILT_IN, INDEX, POLYSIG, SHARD_OF, Box
from loom.dialects.tensor._forms import resized
from loom.dialects.tensor._project import moved_axes, project
from loom.dialects.tensor._reader import Operation, Reader
from loom.dialects.tensor._writer import Writer
from loom.engine import Rule
from loom.errors import ArgumentError, ArgumentTypeError, RewriteError, did_you_mean
from loom.ir import ScopedName


class Shard(Rule):
    """Cuts each operation that allows it, or each of one signature, along an index dimension.

    It leaves alone the shards along that dimension, and so reaches a fixed point.
    """

    def __init__(
        self, dimension: str, count: int, *, signature: str | ScopedName | None = None
    ) -> None:
        super().__init__(f"shard-{dimension}", f"Cut operations along {dimension} into {count}")
        _check_request(dimension, count)
        self._dimension, self._count = dimension, int(count)
        named = "" if signature is None else f', name: "{ScopedName.parse(signature)}"'
        self._select = f"o {{operation}} => s {{signature, is_external: False{named}}}"

    def apply(self, graph: Any) -> bool:
        reader, blocks = Reader(graph), []
        for vertex, signature in reader.match(self._select):
            # Most matches of a later round are slices and shards, whose operands need no reading.
            outline = reader.outline(vertex, signature)
            polysig = reader.extension(outline, POLYSIG)
            if polysig is None or self._dimension not in polysig.index:
                continue
            dimension = polysig.index.index(self._dimension)
            if _is_shard(reader, outline, dimension):
                continue
            block = Block(reader, reader.operation(vertex), polysig)
            if not _obstacle(block, dimension):
                blocks.append((block, dimension))
        return bool(_replace(reader, blocks, self._count))


def shard_operation(graph: Any, vertex: int, dimension: str, count: int) -> list[int]:
    """Cut one operation, or raise with the reason why it cannot be. Gives the shards."""
    _check_request(dimension, count)
    reader = Reader(graph)
    operation = reader.operation(vertex)
    refusal = f"cannot shard vertex {vertex} ({operation.name}) along {dimension!r}"
    if operation.is_external:
        raise RewriteError(f"{refusal}: it is external")
    if (polysig := reader.extension(operation, POLYSIG)) is None:
        raise RewriteError(f"{refusal}: it has no {POLYSIG}")
    if dimension not in polysig.index:
        advice = did_you_mean(dimension, polysig.index)
        raise RewriteError(f"{refusal}: the index of its {POLYSIG} is {polysig.index}{advice}")
    block, position = Block(reader, operation, polysig), polysig.index.index(dimension)
    if obstacle := _obstacle(block, position):
        raise RewriteError(f"{refusal}: by its {POLYSIG}, {obstacle}")
    return _replace(reader, [(block, position)], int(count)).get(vertex, [vertex])


def _check_request(dimension: str, count: int) -> None:
    if not isinstance(dimension, str):
        raise ArgumentTypeError(f"a dimension is given by its name, not as {dimension!r}")
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
        raise ArgumentError(f"the number of shards must be 1 or more, not {count!r}")


def _is_shard(reader: Reader, operation: Operation, dimension: int) -> bool:
    whole = reader.extension(operation, SHARD_OF)
    if whole is None:
        return False
    index = reader.extension(operation, INDEX)
    axis = slice(dimension, dimension + 1)  # a box of the wrong rank is for `Block` to report
    return index is None or bool(index.shape[axis] != whole.shape[axis])


def _obstacle(block: Block, dimension: int) -> str | None:
    """Why the runs' results could not be joined by a concat."""
    points = block.index.shape[dimension]
    for result in block.results:
        axes = moved_axes(result.projection, dimension)
        if not axes:
            return f"{result} ignores that dimension, as in a reduction"
        axis, step = axes[0]
        if points > 1 and (len(axes) > 1 or abs(step) * points != result.shape[axis]):
            return f"the runs would interleave in {result}"
    return None if block.results else "it has no result"


def _replace(reader: Reader, blocks: list[tuple[Block, int]], count: int) -> dict[int, list[int]]:
    """Cut each block along its dimension. Gives the shards of those that were large enough."""
    blocks = [(b, d) for b, d in blocks if min(count, b.index.shape[d]) > 1 and all(b.index.shape)]
    if not blocks:
        return {}
    with edit(reader.graph) as change:
        writer = Writer(reader)
        shards = {b.operation.id: _cut(writer, b, dimension, count) for b, dimension in blocks}
        ordered = {(first, old) for old in shards for first in reader.before(old)}
        ordered |= {(old, second) for old in shards for second in reader.after(old)}
        for pair in sorted(ordered):
            for first, second in product(*(shards.get(end, [end]) for end in pair)):
                add_order(reader.graph, first, second)
        change.remove_vertices(shards)
    return shards


def _cut(writer: Writer, block: Block, dimension: int, count: int) -> list[int]:
    operation, index, reader = block.operation, block.index, writer.reader
    count = min(count, index.shape[dimension])
    for result in block.results:
        reader.producer(result.tensor)  # raises if the tensor has several producers
    size, longer = divmod(index.shape[dimension], count)
    cuts = [index.start[dimension] + run * size + min(run, longer) for run in range(count + 1)]
    joins = [moved_axes(result.projection, dimension)[0] for result in block.results]
    pieces: list[list[int]] = [[] for _ in block.results]
    shards = []
    for low, high in pairwise(cuts):
        run = index.with_range(dimension, low, high)
        inputs: Operands = {}
        results: Operands = {}
        for operand in block.inputs:
            inputs.setdefault(operand.name, []).append(_part_read(writer, operand, index, run))
        for result, (axis, step), parts in zip(block.results, joins, pieces, strict=True):
            piece = resized(reader.type_of(result.tensor), axis, abs(step) * (high - low))
            parts.append(writer.tensor(piece))
            results.setdefault(result.name, []).append(parts[-1])
        # Normalizing copies, so that no two shards share a list or a dict.
        ext = BUILT_IN.normalize(operation.ext, f"vertex {operation.id}")
        ext |= {str(INDEX): run.model_dump(), str(SHARD_OF): block.whole.model_dump()}
        shards.append(writer.operation(operation.signature, inputs, results, ext))
    for result, (axis, step), parts in zip(block.results, joins, pieces, strict=True):
        writer.concat(parts if step > 0 else parts[::-1], axis, result.tensor, {})
    return shards


def _part_read(writer: Writer, operand: Operand, index: Box, run: Box) -> int:
    """The run's box, with the margins that the whole input had, since the kernel expects them."""
    whole, part = (project(operand.projection, box, operand.shape) for box in (index, run))
    if part == whole:
        return operand.tensor
    box = Box(
        start=[own - first for own, first in zip(part.start, whole.start, strict=True)],
        end=[
            n - last + own for n, last, own in zip(operand.shape, whole.end, part.end, strict=True)
        ],
    )
    sliced = writer.tensor(TensorType(box.shape, writer.reader.type_of(operand.tensor).dtype))
    writer.slice(operand.tensor, box, sliced, {})
    return sliced
