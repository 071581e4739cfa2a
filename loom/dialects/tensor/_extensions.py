"""The built-in extensions and their names."""

from __future__ import annotations

from typing import Self

from pydantic import BaseModel, NonNegativeInt, RootModel, model_validator

from loom.dialects.tensor._core import Name
from loom.dialects.tensor._polysig import PolySig
from loom.ir import ExtensionRegistry, ScopedName

_SCOPE = "tapestry.io"

POLYSIG = ScopedName(_SCOPE, "polysig")
INDEX = ScopedName(_SCOPE, "index")
SHARD_OF = ScopedName(_SCOPE, "shard-of")
DEVICE = ScopedName(_SCOPE, "device")
# These two name a signature, and also the extension that each of its operations has.
SLICE = ScopedName(_SCOPE, "slice")
CONCAT = ScopedName(_SCOPE, "concat")


class Box(BaseModel):
    """The points from `start` up to, but without, `end`."""

    start: list[int]
    end: list[int]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.start) != len(self.end):
            raise ValueError("start and end need the same length")
        if any(low > high for low, high in zip(self.start, self.end, strict=True)):
            raise ValueError("end lies before start")
        return self

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(high - low for low, high in zip(self.start, self.end, strict=True))

    def with_range(self, axis: int, low: int, high: int) -> Box:
        start, end = list(self.start), list(self.end)
        start[axis], end[axis] = low, high
        return Box(start=start, end=end)

    def __str__(self) -> str:
        return f"[{', '.join(f'{a}:{b}' for a, b in zip(self.start, self.end, strict=True))}]"


class Concat(BaseModel):
    axis: NonNegativeInt


class Device(RootModel[Name]):
    """The machine that runs an operation."""


BUILT_IN = ExtensionRegistry(
    {POLYSIG: PolySig, INDEX: Box, SHARD_OF: Box, DEVICE: Device, SLICE: Box, CONCAT: Concat}
)
