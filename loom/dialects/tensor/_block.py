"""A block operation: its polyhedral signature, fitted to its tensors and checked."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from loom.dialects.tensor._core import Operands, ProgramError, slots
from loom.dialects.tensor._extensions import INDEX, POLYSIG, SHARD_OF, Box
from loom.dialects.tensor._polysig import PolySig, Projection
from loom.dialects.tensor._project import extent, project, tiles
from loom.dialects.tensor._reader import Operation, Reader, location_of
from loom.ir import ScopedName


class Operand(NamedTuple):
    role: str
    name: str
    position: int
    tensor: int
    shape: tuple[int, ...]
    projection: Projection

    def __str__(self) -> str:
        return f"{self.role} {self.name}[{self.position}]"


class Block:
    """Raises `ProgramError` unless the projections fit the operation's tensors."""

    def __init__(self, reader: Reader, operation: Operation, polysig: PolySig) -> None:
        self.operation, self.dimensions = operation, polysig.index
        self.inputs = list(self._pair(reader, "input", operation.inputs, polysig.inputs))
        self.results = list(self._pair(reader, "result", operation.results, polysig.results))
        self._check_named_sizes()
        self.index: Box = reader.extension(operation, INDEX) or self._infer_index()
        self.whole: Box = reader.extension(operation, SHARD_OF) or self.index
        """The index of the operation that this one was first cut from."""
        for name, box in ((INDEX, self.index), (SHARD_OF, self.whole)):
            if len(box.start) != len(self.dimensions):
                raise self._fault(f"needs a range for each of {self.dimensions}", name)
        for operand in self.inputs:
            self._check_bounds(operand, polysig.exact)
        for operand in self.results:
            self._check_bounds(operand, exact=False)
            if not tiles(operand.projection, self.index, operand.shape):
                raise self._fault(f"the blocks of {operand} leave gaps or overlap")

    def _pair(
        self, reader: Reader, role: str, tensors: Operands, projections: dict[str, list[Projection]]
    ) -> Iterator[Operand]:
        given = {name: len(items) for name, items in tensors.items()}
        wanted = {name: len(items) for name, items in projections.items() if items}
        if given != wanted:
            raise self._fault(f"projects the {role}s {wanted}, but the operation has {given}")
        for name, position, tensor in slots(tensors):
            shape, projection = reader.type_of(tensor).shape, projections[name][position]
            operand = Operand(role, name, position, tensor, shape, projection)
            if len(shape) != len(projection.shape):
                raise self._fault(f"{operand} has rank {len(shape)}, not {len(projection.shape)}")
            yield operand

    def _check_named_sizes(self) -> None:
        sizes: dict[str, int] = {}
        for operand in self.inputs + self.results:
            for name, size in zip(operand.projection.shape, operand.shape, strict=True):
                if isinstance(name, str) and sizes.setdefault(name, size) != size:
                    raise self._fault(f"{name!r} is {size} in {operand}, {sizes[name]} elsewhere")

    def _infer_index(self) -> Box:
        end = []
        for dimension, name in enumerate(self.dimensions):
            counts = (extent(o.projection, dimension, o.shape) for o in self.results + self.inputs)
            count = next((count for count in counts if count is not None), None)
            if count is None:
                raise self._fault(f"no tensor shows the range of {name!r}; give it as {INDEX}")
            end.append(count)
        return Box(start=[0] * len(end), end=end)

    def _check_bounds(self, operand: Operand, exact: bool) -> None:
        box = project(operand.projection, self.index, operand.shape)
        if self.whole is not self.index:
            # A shard's tensors were cut so that its box starts where the whole one did.
            start = project(operand.projection, self.whole, operand.shape).start
            box = Box(start=start, end=[a + n for a, n in zip(start, box.shape, strict=True)])
        ranges = zip(box.start, box.end, operand.shape, strict=True)
        if any(low < 0 or high > size for low, high, size in ranges):
            raise self._fault(f"the box {box} of {operand} is out of bounds for {operand.shape}")
        if exact and box.shape != operand.shape:
            raise self._fault(f"{operand} has the shape {operand.shape}, not {box.shape}")

    def _fault(self, reason: str, name: ScopedName = POLYSIG) -> ProgramError:
        return ProgramError(location_of(self.operation), f"{name}: {reason}")
