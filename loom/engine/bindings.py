"""Matches by name: what each name stands for, as columns with a row for each match."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from loom.engine.result import Matches
from loom.graph.bulk import NO_IDS, NONE, Flags, Integers, picked, ranges, repeated


class Values(NamedTuple):
    """Vertices, each with one of its outputs. NONE is an absent operand."""

    vertices: Integers
    outputs: Integers

    @staticmethod
    def of(vertices: Integers, output: int = 0) -> Values:
        return Values(vertices, np.full(len(vertices), output))

    @staticmethod
    def concat(parts: Sequence[Values]) -> Values:
        return Values(*map(np.concatenate, zip((NO_IDS, NO_IDS), *parts, strict=True)))

    def take(self, rows: Integers | Flags | slice) -> Values:
        rows = picked(rows)
        return Values(self.vertices[rows], self.outputs[rows])


class Lists(NamedTuple):
    """For each match, a run of `items`."""

    starts: Integers
    sizes: Integers
    items: Values

    @staticmethod
    def packed(sizes: Integers, items: Values) -> Lists:
        return Lists(sizes.cumsum() - sizes, sizes, items)

    @staticmethod
    def of(columns: Sequence[Integers], count: int) -> Lists:
        """A list for each row of these columns."""
        items = np.stack(columns, axis=1).ravel() if columns else NO_IDS
        return Lists.packed(np.full(count, len(columns)), Values.of(items))

    @staticmethod
    def concat(parts: Sequence[Lists]) -> Lists:
        sizes = np.concatenate([part.sizes for part in parts])
        return Lists.packed(sizes, Values.concat([part.flat()[1] for part in parts]))

    def take(self, rows: Integers | Flags | slice) -> Lists:
        rows = picked(rows)
        return Lists(self.starts[rows], self.sizes[rows], self.items)

    def flat(self) -> tuple[Integers, Values]:
        """The match of each item, and the items."""
        matches = repeated(np.arange(len(self.sizes)), self.sizes)
        return matches, self.items.take(ranges(self.starts, self.sizes))


class Bindings(Matches):
    """A name that is in neither table is absent. The first value is never absent."""

    def __init__(self, values: Mapping[str, Values], lists: Mapping[str, Lists] = {}) -> None:
        super().__init__([value.vertices for value in values.values()])
        self.values, self.lists = dict(values), dict(lists)

    @staticmethod
    def of(names: Sequence[str], columns: Sequence[Integers]) -> Bindings:
        return Bindings(dict(zip(names, map(Values.of, columns), strict=True)))

    @staticmethod
    def concat(parts: Sequence[Bindings]) -> Bindings:
        """All have the same names."""
        if len(parts) == 1:
            return parts[0]
        joined: dict[tuple[int, ...], Values] = {}  # several names often stand for one value
        values = {}
        for name in parts[0].values:
            own = [part.values[name] for part in parts]
            if (key := tuple(map(id, own))) not in joined:
                joined[key] = Values.concat(own)
            values[name] = joined[key]
        lists = {name: Lists.concat([p.lists[name] for p in parts]) for name in parts[0].lists}
        return Bindings(values, lists)

    def value(self, name: str) -> Values:
        return self.values[name] if name in self.values else Values.of(np.full(len(self), NONE))

    def take(self, rows: Integers | Flags | slice) -> Bindings:
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            rows = slice(None) if rows.all() else rows.nonzero()[0]
        taken: dict[int, Values] = {}  # several names often stand for one value
        for value in self.values.values():
            if id(value) not in taken:
                taken[id(value)] = value.take(rows)
        values = {name: taken[id(value)] for name, value in self.values.items()}
        lists = {name: own.take(rows) for name, own in self.lists.items()}
        return self._with_computed(Bindings(values, lists), rows)

    def table(self, names: Sequence[str]) -> pa.Table:
        return pa.table({name: self._array(name) for name in names})

    def dicts(self, names: Sequence[str]) -> list[dict[str, Any]]:
        return list(self.table(names).to_pylist()) if len(self) else []

    def _array(self, name: str) -> pa.Array:
        lists = self.lists.get(name)
        vertices = (self.value(name) if lists is None else lists.flat()[1]).vertices
        array = pa.array(vertices, mask=vertices == NONE)
        if lists is None:
            return array
        return pa.LargeListArray.from_arrays(np.append(0, lists.sizes.cumsum()), array)
