"""The polyhedral signature of a block operation, and its shorthand."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel, ConfigDict, NonNegativeInt, model_validator

from loom.dialects.tensor._core import Name
from loom.errors import ArgumentError

_AXIS = re.compile(r"\w+|\[\w+\]")


class Projection(BaseModel):
    """Index point `i` touches the box of this `shape` that starts at `matrix @ i + offset`.

    A name in `shape` stands for a whole axis, and axes with one name have one size.
    """

    model_config = ConfigDict(extra="forbid")

    matrix: list[list[int]]
    shape: list[NonNegativeInt | Name]
    offset: list[int] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.offset = self.offset or [0] * len(self.shape)
        if not len(self.matrix) == len(self.offset) == len(self.shape):
            raise ValueError("matrix, offset and shape need one item for each axis of the tensor")
        for row, offset, size in zip(self.matrix, self.offset, self.shape, strict=True):
            if isinstance(size, str) and (offset or any(row)):
                raise ValueError(f"the whole axis {size!r} needs a row of zeros and no offset")
        return self


class PolySig(BaseModel):
    """The names of the index dimensions, and a projection for each input and each result.

    With `exact`, an input has no elements beyond the box that the index projects to.
    """

    model_config = ConfigDict(extra="forbid")

    index: list[Name]
    inputs: dict[str, list[Projection]]
    results: dict[str, list[Projection]]
    exact: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(set(self.index)) != len(self.index):
            raise ValueError("the index dimensions need different names")
        for name, projections in [*self.inputs.items(), *self.results.items()]:
            if any(len(row) != len(self.index) for p in projections for row in p.matrix):
                raise ValueError(f"each row for {name!r} needs {len(self.index)} coefficients")
        return self

    @classmethod
    def parse(cls, text: str, *, inputs: Sequence[str], results: Sequence[str]) -> Self:
        """Read `"batch in, in out -> batch out"`, given the operand that each term belongs to.

        The results' axes are the index. The other axes, and those in brackets, are taken whole.
        """
        if not isinstance(text, str) or text.count("->") != 1:
            raise ArgumentError(f"{text!r} needs one '->', as in 'i j, j -> i'")
        left, right = text.split("->")
        read, written = _terms(left, inputs), _terms(right, results)
        whole = {axis[1:-1] for _, term in read + written for axis in term if axis[0] == "["}
        axes = dict.fromkeys(axis.strip("[]") for _, term in written for axis in term)
        index = [axis for axis in axes if axis not in whole]
        return cls(
            index=index,
            inputs=_projections(read, index),
            results=_projections(written, index),
            exact=True,
        )


def _terms(side: str, names: Sequence[str]) -> list[tuple[str, list[str]]]:
    names = [names] if isinstance(names, str) else names
    terms = [term.split() for term in side.split(",")] if names or side.strip() else []
    if len(terms) != len(names):
        raise ArgumentError(f"{side.strip()!r} needs one term for each of {list(names)}")
    if bad := [axis for term in terms for axis in term if not _AXIS.fullmatch(axis)]:
        raise ArgumentError(f"{bad[0]!r} is not an axis, such as batch or [width]")
    return list(zip(names, terms, strict=True))


def _projections(
    terms: list[tuple[str, list[str]]], index: list[str]
) -> dict[str, list[Projection]]:
    by_name: dict[str, list[Projection]] = {}
    for name, term in terms:
        axes = [axis.strip("[]") for axis in term]
        projection = Projection(
            matrix=[[int(axis == dimension) for dimension in index] for axis in axes],
            shape=[1 if axis in index else axis for axis in axes],
        )
        by_name.setdefault(name, []).append(projection)
    return by_name
