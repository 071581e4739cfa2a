"""Slice and concat, which move elements and have no polyhedral signature."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from loom.dialects.tensor._core import ProgramError, TensorType
from loom.dialects.tensor._extensions import CONCAT, POLYSIG, SLICE, Box
from loom.dialects.tensor._reader import Operation, Reader, location_of
from loom.ir import ScopedName

SOURCES, RESULT = "inputs", "result"


class Slice(NamedTuple):
    source: int
    box: Box
    result: int


class Join(NamedTuple):
    pieces: list[int]
    axis: int
    result: int


def slice_type(source: TensorType, box: Box, location: str) -> TensorType:
    if len(box.start) != len(source.shape) or any(
        low < 0 or high > size
        for low, high, size in zip(box.start, box.end, source.shape, strict=True)
    ):
        raise ProgramError(location, f"{SLICE}: the box {box} is out of bounds for {source}")
    return TensorType(box.shape, source.dtype)


def concat_type(pieces: Sequence[TensorType], axis: int, location: str) -> TensorType:
    if not pieces or any(axis >= len(piece.shape) for piece in pieces):
        raise ProgramError(location, f"{CONCAT}: needs tensors that have an axis {axis}")
    if len({resized(piece, axis, 0) for piece in pieces}) > 1:
        raise ProgramError(location, f"{CONCAT}: the tensors may differ only along axis {axis}")
    return resized(pieces[0], axis, sum(piece.shape[axis] for piece in pieces))


def resized(tensor: TensorType, axis: int, size: int) -> TensorType:
    return TensorType((*tensor.shape[:axis], size, *tensor.shape[axis + 1 :]), tensor.dtype)


def read_form(reader: Reader, operation: Operation) -> Slice | Join | None:
    """The operation as a checked slice or concat, or None if it is neither."""
    name, location = operation.name, location_of(operation)
    for other in (SLICE, CONCAT):
        if (str(other) in operation.ext) != (name == other):
            reason = "every operation of this signature needs the extension, and no other has it"
            raise ProgramError(location, f"{other}: {reason}")
    if name not in (SLICE, CONCAT):
        return None
    if operation.is_external or reader.extension(operation, POLYSIG):
        raise ProgramError(location, f"{name}: cannot be external, or have a {POLYSIG}")
    sources, results = operation.inputs.get(SOURCES, []), operation.results.get(RESULT, [])
    counts = [len(operation.inputs), len(operation.results), len(results)]
    if not sources or counts != [1, 1, 1] or (name == SLICE and len(sources) > 1):
        several = "a tensor" if name == SLICE else "tensors"
        raise ProgramError(location, f"{name}: takes {several} in {SOURCES!r} to one in {RESULT!r}")
    value, types = reader.extension(operation, name), [reader.type_of(t) for t in sources]
    form: Slice | Join
    if name == SLICE:
        form, wanted = Slice(sources[0], value, results[0]), slice_type(types[0], value, location)
    else:
        form = Join(sources, value.axis, results[0])
        wanted = concat_type(types, value.axis, location)
    if (declared := reader.type_of(form.result)) != wanted:
        raise ProgramError(location, f"{name}: gives {wanted}, but the result is {declared}")
    return form


def find_signature(reader: Reader, name: ScopedName) -> int | None:
    select = "s {signature, name: $name, is_external: False}"
    found = reader.match(select, params={"name": str(name)}, max_n=1)
    return found[0][0] if found else None
