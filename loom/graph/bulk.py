"""Helpers for working on many vertices at once."""

from __future__ import annotations

import gc
import os
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

Integers: TypeAlias = npt.NDArray[np.int64]

_WORD = 63
_WORTH_A_THREAD = 200_000


@contextmanager
def collector_paused() -> Iterator[None]:
    """Hold off the cycle collector, which would rescan a large graph as its lists are made."""
    was_enabled = gc.isenabled()
    try:
        if was_enabled:  # or else another thread's pause may have ended since, and ours never would
            gc.disable()
        yield
    finally:
        if was_enabled:
            gc.enable()


def edge_array(edges: Collection[tuple[int, int]]) -> Integers:
    """The edges as rows of source and target."""
    return np.fromiter(chain.from_iterable(edges), np.int64, 2 * len(edges)).reshape(-1, 2)


def positions_in(ids: Integers, wanted: Integers) -> Integers:
    """Where each wanted ID stands in the ascending `ids`, which has them all."""
    if not len(wanted) or ids[-1] == len(ids) - 1:
        return wanted
    if ids[-1] > 4 * (len(ids) + len(wanted)):
        return np.searchsorted(ids, wanted).astype(np.int64, copy=False)
    table = np.empty(ids[-1] + 1, np.int64)
    table[ids] = np.arange(len(ids))
    return table[wanted]


def sorted_rows(columns: Sequence[npt.NDArray[np.integer[Any]]]) -> list[Integers]:
    """Rows of IDs in lexicographic order.

    Columns are packed into words, since NumPy sorts those with vector instructions. That is several
    times as quick as DuckDB's general sort.
    """
    if len(columns[0]) < 2:
        return [column.astype(np.int64) for column in columns]
    widths = [int(column.max()).bit_length() for column in columns]
    if sum(widths) > _WORD:
        order = _order(columns, widths)
        return [column.take(order).astype(np.int64, copy=False) for column in columns]
    key = columns[0].astype(np.int64)
    for column, bits in zip(columns[1:], widths[1:], strict=True):
        key <<= bits
        key |= column
    _sort(key)
    unpacked = []
    for bits in reversed(widths[1:]):
        unpacked.append(key & ((1 << bits) - 1))
        key >>= bits
    return [key, *reversed(unpacked)]


def _order(columns: Sequence[npt.NDArray[np.integer[Any]]], widths: list[int]) -> Integers:
    """Each round sorts words of a row's rank so far, its next columns, and its position."""
    order = positions = np.arange(len(columns[0]))
    position_bits = len(order).bit_length()
    if 2 * position_bits + max(widths) > _WORD:
        return np.lexsort(columns[::-1])
    key, is_new = np.zeros(len(order), np.int64), np.zeros(len(order) - 1, bool)
    room = _WORD - position_bits
    for number, (column, bits) in enumerate(zip(columns, widths, strict=True)):
        values = column if order is positions else column.take(order)
        if ((values[1:] != values[:-1]) > is_new).any():  # or else it decides no tie
            key <<= bits
            key |= values
            room -= bits
        if number + 1 < len(columns) and widths[number + 1] <= room:
            continue
        key <<= position_bits
        key |= positions
        _sort(key)
        order = order.take(key & ((1 << position_bits) - 1))
        key >>= position_bits
        if (is_new := key[1:] != key[:-1]).all():
            break
        key[0] = 0
        np.cumsum(is_new, out=key[1:])
        room = _WORD - position_bits - int(key[-1]).bit_length()
    return order


def _sort(words: Integers, threads: int = os.cpu_count() or 1) -> None:
    if threads < 2 or len(words) < _WORTH_A_THREAD:
        words.sort()
        return
    words.partition(middle := len(words) // 2)
    with ThreadPoolExecutor(1) as pool:
        lower = pool.submit(_sort, words[:middle], threads // 2)
        _sort(words[middle:], threads // 2)
        lower.result()
