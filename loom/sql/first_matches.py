"""The first rows of a result that is too large to compute, found by splitting it into ranges."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from loom.graph.bulk import Integers
from loom.thresholds import RANGE_SPARE_ROWS

HIGHEST = 2**62
_MOST_ROWS = 1 << 20
_FIRST_SHARE = 32
_GROWTH = 16


class Range(NamedTuple):
    """The rows that start with `prefix`, and go on with a value from `low` to `high`."""

    prefix: tuple[int, ...] = ()
    low: int = 0
    high: int = HIGHEST

    def bounds(self, width: int) -> list[tuple[int, int]]:
        """The lowest and highest value of each column."""
        known = [*((value, value) for value in self.prefix), (self.low, self.high)]
        return known + [(0, HIGHEST)] * (width - len(known))

    def shares(self, id_count: int) -> tuple[float, ...]:
        """For the planner: about what part of all IDs each confined column has."""
        if self.prefix:  # the values that go with a prefix lie close together
            return (0.0,) * len(self.prefix) + (0.5,)
        sixteenths = (id_count // (self.high - self.low + 1)).bit_length() // 4
        return (0.5 / 16**sixteenths,)


class Cursor:
    """Goes through all rows in ascending order, by ranges that have few rows each."""

    def __init__(self, wanted: int) -> None:
        self.wanted, self.has_started = wanted, False
        self._waiting, self._seen = [Range()], 0

    @property
    def is_done(self) -> bool:
        return not self._waiting

    def start(self, ids: range, size: int) -> None:
        """The first range has so many of the lowest IDs, and later ones have ever more."""
        cuts = [0]
        while size < len(ids) // 4:
            cuts.append(ids[size])
            size *= _GROWTH
        self._waiting, self.has_started = _between((), [*cuts, HIGHEST + 1]), True

    def finish(self) -> None:
        self._waiting = []

    def advance(
        self, some_rows: Callable[[Range, int], list[Integers]]
    ) -> tuple[Range, list[Integers]]:
        """The next range, with its rows in any order.

        `some_rows` gives so many rows of a range, or all if it has fewer. It need not sort, and so
        it stops early. A range with too many is split where those show that enough come before.
        """
        # The caller may be dropping rows, and then it takes ever more at a time.
        enough = max(self.wanted, min(4 * self._seen, _MOST_ROWS))
        most = min(2 * enough + RANGE_SPARE_ROWS, HIGHEST)
        while True:  # the range at hand shrinks each time
            part = self._waiting.pop()
            columns = some_rows(part, most)
            if len(columns[0]) < most:
                self._seen += len(columns[0])
                return part, columns
            prefix, low, high = part if part.low < part.high else Range((*part.prefix, part.low))
            last = int(np.partition(columns[len(prefix)], enough)[enough])
            early = low + (last - low) // _FIRST_SHARE
            cuts = [low, early, (low + last) // 2, last, last + 1, high + 1]
            self._waiting += _between(prefix, cuts)


def _between(prefix: tuple[int, ...], cuts: list[int]) -> list[Range]:
    """The last range comes first."""
    return [Range(prefix, low, stop - 1) for low, stop in pairwise(cuts) if low < stop][::-1]
