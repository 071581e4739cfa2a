"""A hash table of rows of integers, which finds or adds many at once.

Arrow and DuckDB would hash all the known rows again for each batch. This table is kept.
"""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
import numpy.typing as npt

from loom.graph.bulk import NONE, Flags, Integers

Rows: TypeAlias = npt.NDArray[np.int32]

_MIX = np.uint64(0x9E3779B97F4A7C15)
_SLOTS_PER_ROW = 4


class RowTable:
    """Each row has an entry, numbered in order of arrival. Its `owners` are the caller's to set."""

    def __init__(self, width: int) -> None:
        self.count = 0
        self._rows: Rows = np.empty((0, width), np.int32)
        self.owners: Integers = np.empty(0, np.int64)
        self._slots = np.empty(0, np.int32)
        self._factors = np.random.default_rng(0).integers(0, 2**64, width, np.uint64) | np.uint64(1)

    def entries(self, rows: Rows) -> tuple[Integers, Integers]:
        """The entry of each row; and for each new entry, in order, a row that it was made for."""
        self._reserve(self.count + len(rows))
        entries = np.empty(len(rows), np.int64)
        firsts = [np.empty(0, np.int64)]
        waiting, places = np.arange(len(rows)), self._places(rows)
        # Each turn settles the rows whose place is theirs or free, and moves the others on by one.
        while len(waiting):
            found = self._slots.take(places)
            (free,) = (found == NONE).nonzero()
            if len(free):
                self._slots[places[free[::-1]]] = free[::-1]
                winners = free[self._slots[places[free]] == free]
                new = np.arange(self.count, self.count + len(winners))
                self._rows[new], self._slots[places[winners]] = rows[winners], new
                self.count += len(winners)
                firsts.append(waiting[winners])
                found[free] = self._slots[places[free]]
            entries[waiting] = found
            (others,) = _differ(self._rows.take(found, axis=0), rows).nonzero()
            waiting, rows = waiting[others], rows.take(others, axis=0)
            places = (places[others] + 1) & (len(self._slots) - 1)
        return entries, np.concatenate(firsts)

    def _places(self, rows: Rows) -> Integers:
        mixed = rows.view(np.uint32) @ self._factors
        mixed ^= mixed >> np.uint64(29)
        mixed *= _MIX
        places: Integers = (mixed >> np.uint64(65 - len(self._slots).bit_length())).view(np.int64)
        return places

    def _reserve(self, count: int) -> None:
        if count <= len(self._rows):
            return
        size = 1 << count.bit_length()
        rows, owners = self._rows[: self.count], self.owners[: self.count]
        self._rows = np.empty((size, rows.shape[1]), np.int32)
        self._slots = np.full(_SLOTS_PER_ROW * size, NONE, np.int32)
        self.owners = np.empty(size, np.int64)
        self._rows[: self.count], self.owners[: self.count] = rows, owners
        waiting, places = np.arange(self.count, dtype=np.int32), self._places(rows)
        # No two are equal. So each turn gives every free place to one of those that want it.
        while len(waiting):
            (free,) = (self._slots.take(places) == NONE).nonzero()
            self._slots[places[free]] = waiting[free]
            (others,) = (self._slots.take(places) != waiting).nonzero()
            waiting, places = waiting[others], (places[others] + 1) & (len(self._slots) - 1)


def _differ(first: Rows, second: Rows) -> Flags:
    """A row's flags are read as one item, since NumPy is slow to reduce along a short axis."""
    width = first.shape[1]
    flags = np.not_equal(first, second, order="C")
    is_integer = width in (2, 4, 8)
    items = flags.view(f"u{width}" if is_integer else f"S{width}").ravel()
    differ: Flags = items != (0 if is_integer else b"")
    return differ
