"""The first rows of a result that is too large to compute, found by splitting it into ranges."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from loom.graph.bulk import Integers

HIGHEST = 2**62
_FEWEST_ROWS, _MOST_ROWS = 256, 1 << 20
_FIRST_SHARE = 32


class Range(NamedTuple):
    """The rows that start with `prefix`, and go on with a value from `low` to `high`."""

    prefix: tuple[int, ...] = ()
    low: int = 0
    high: int = HIGHEST

    def bounds(self, width: int) -> list[tuple[int, int]]:
        """The lowest and highest value of each column."""
        known = [*((value, value) for value in self.prefix), (self.low, self.high)]
        return known + [(0, HIGHEST)] * (width - len(known))


def small_ranges(
    some_rows: Callable[[Range, int], list[Integers]], wanted: int
) -> Iterator[tuple[Range, list[Integers]]]:
    """Ranges that cover all rows, in ascending order, each with its own rows in any order.

    `some_rows` gives so many rows of a range, or all if it has fewer. It need not sort, and so it
    stops early. A range that has too many is split where those rows show that enough come before.
    """
    waiting, seen = [Range()], 0
    while waiting:
        part = waiting.pop()
        # The caller may be dropping rows, and then it takes ever more at a time.
        enough = max(wanted, min(seen, _MOST_ROWS))
        most = min(2 * enough + _FEWEST_ROWS, HIGHEST)
        columns = some_rows(part, most)
        if (count := len(columns[0])) < most:
            seen += count
            yield from [(part, columns)] * bool(count)
            continue
        prefix, low, high = part if part.low < part.high else Range((*part.prefix, part.low))
        last = int(np.partition(columns[len(prefix)], enough)[enough])
        cuts = [
            low,
            low + (last - low) // _FIRST_SHARE,
            (low + last) // 2,
            last,
            last + 1,
            high + 1,
        ]
        waiting += [Range(prefix, a, b - 1) for a, b in pairwise(cuts) if a < b][::-1]
