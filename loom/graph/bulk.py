"""Helpers for working on many vertices at once."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
import numpy.typing as npt

Integers: TypeAlias = npt.NDArray[np.int64]


@contextmanager
def collector_paused() -> Iterator[None]:
    """Hold off the cycle collector, which would rescan a large graph as its lists are made."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def positions_in(ids: Integers, wanted: Integers) -> Integers:
    """Where each wanted ID stands in the ascending `ids`, which has them all."""
    if not len(wanted) or ids[-1] == len(ids) - 1:
        return wanted
    if ids[-1] > 4 * (len(ids) + len(wanted)):
        return np.searchsorted(ids, wanted).astype(np.int64, copy=False)
    table = np.empty(ids[-1] + 1, np.int64)
    table[ids] = np.arange(len(ids))
    return table[wanted]


def sorted_rows(columns: list[Integers]) -> list[Integers]:
    """Rows of IDs in lexicographic order.

    Leading columns are packed into one word, which mostly decides the order alone. That is several
    times as quick as DuckDB's general sort.
    """
    if len(columns[0]) < 2:
        return columns
    key = np.zeros(len(columns[0]), np.int64)
    widths: list[int] = []
    for column in columns:
        bits = int(column.max()).bit_length()
        if sum(widths) + bits > 63:
            break
        key <<= bits
        key |= column
        widths.append(bits)
    if len(widths) == len(columns):
        key.sort()
        return [(key >> sum(widths[i + 1 :])) & ((1 << bits) - 1) for i, bits in enumerate(widths)]
    # Rows tend to come in ascending runs, which a merge sort makes use of.
    in_runs = np.count_nonzero(key[1:] < key[:-1]) < len(key) // 64
    order = np.argsort(key, kind="stable" if in_runs else None)
    if not np.diff(key[order]).all():
        order = np.lexsort([*reversed(columns[len(widths) :]), key])
    return [column[order] for column in columns]
