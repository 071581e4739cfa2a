"""The properties of a memory store's vertices, or of its edges, by slot."""

from __future__ import annotations

from collections import defaultdict
from itertools import repeat

import numpy as np
import pyarrow as pa

from loom.graph.arrow_parts import Records, from_table
from loom.graph.bulk import NO_IDS, NONE, Integers, with_room
from loom.graph.column import ROW_BITS, Column, ColumnPart, Objects
from loom.thresholds import FEW_VALUES, SPARE_PARTS
from loom.values import NO_PROPS, Props

_OWN = -2
"""The code of a slot that has a dict of its own."""


class Properties:
    """A slot has a `Column`'s code, or else a dict of its own, or else no properties."""

    def __init__(self) -> None:
        self._codes = NO_IDS
        self._parts: dict[ColumnPart, int] = {}
        self._dicts: dict[int, Props] = {}
        self._most_parts = SPARE_PARTS

    def __bool__(self) -> bool:
        """Whether there are any slots."""
        return bool(len(self._codes))

    def make_room(self, slots: int) -> None:
        self._codes = with_room(self._codes, slots, NONE)

    def take(self, slots: Integers) -> Column:
        codes = self._codes[slots]
        (own,) = (codes < 0).nonzero()
        if not len(own):
            return Column(tuple(self._parts), codes)
        dicts = list(map(self._dicts.get, slots[own].tolist(), repeat(NO_PROPS)))
        codes[own] = np.arange(len(own)) + (len(self._parts) << ROW_BITS)
        return Column((*self._parts, Objects(dicts)), codes)

    def put(self, slots: Integers, props: Column) -> None:
        self.clear(slots)
        for part, positions, rows in props.groups():
            # Dicts are held one by one unless they repeat, so that each is freed with its element.
            is_compact = not isinstance(part, Objects) or 2 * len(part) <= len(rows)
            if part in self._parts or (len(rows) > FEW_VALUES and is_compact):
                number = self._parts.setdefault(part, len(self._parts))
                self._codes[slots[positions]] = rows + (number << ROW_BITS)
            else:
                self._codes[slots[positions]] = _OWN
                self._dicts.update(zip(slots[positions].tolist(), part.values(rows), strict=True))
        if len(self._parts) > self._most_parts:
            self._merge_parts()

    def clear(self, slots: Integers) -> None:
        if self._dicts:
            for slot in slots[self._codes[slots] == _OWN].tolist():
                self._dicts.pop(slot, None)
        self._codes[slots] = NONE

    def _merge_parts(self) -> None:
        """Drop the rows that nothing uses, and join small parts that have the same columns."""
        whole = Column(tuple(self._parts), self._codes.clip(NONE))
        merged = Properties()
        merged._codes, merged._dicts = self._codes.clip(max=NONE), dict(self._dicts)
        merged._most_parts += len(self._parts)
        slots = np.arange(len(whole))
        alike: defaultdict[pa.Schema, list[tuple[Integers, pa.RecordBatch]]] = defaultdict(list)
        for part, positions, rows in whole.groups():
            if isinstance(part, Records) and 2 * len(rows) < len(whole):
                alike[part.batch.schema].append((slots[positions], part.batch.take(rows)))
            else:
                merged.put(slots[positions], Column((part,), rows))
        for pieces in alike.values():
            table = pa.Table.from_batches([batch for _, batch in pieces])
            merged.put(np.concatenate([at for at, _ in pieces]), from_table(table, len(table)))
        merged._most_parts = 2 * len(merged._parts) + SPARE_PARTS
        vars(self).update(vars(merged))
