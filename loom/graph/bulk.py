"""Helpers for working on many vertices at once."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from loom.threads import beside
from loom.thresholds import DENSE_IDS, SORTED_IN_THREADS, WORTH_A_TABLE

Integers: TypeAlias = npt.NDArray[np.int64]
Flags: TypeAlias = npt.NDArray[np.bool_]

NONE = -1
"""In place of a vertex, a row or a rank."""
NO_IDS: Integers = np.empty(0, np.int64)

_WORD = 63


@contextmanager
def collector_paused() -> Iterator[None]:
    """Hold off the cycle collector, which would rescan a large graph as its lists are made."""
    was_enabled = gc.isenabled()
    try:
        # If another thread has paused it, leave it alone. That pause may end at any moment, and
        # disabling the collector after that would leave it off for good.
        if was_enabled:
            gc.disable()
        yield
    finally:
        if was_enabled:
            gc.enable()


def edge_array(edges: Collection[tuple[int, int]]) -> Integers:
    """The edges as rows of source and target."""
    return np.fromiter(chain.from_iterable(edges), np.int64, 2 * len(edges)).reshape(-1, 2)


def integers(values: Collection[int]) -> Integers:
    return np.fromiter(values, np.int64, len(values))


def distinct(*columns: Integers) -> Integers:
    """The values of all the columns, ascending. Quicker than `np.unique`, which hashes."""
    values = np.concatenate(columns, dtype=np.int64)
    if len(values) > WORTH_A_TABLE:
        if (values[1:] > values[:-1]).all():
            return values
        last = int(values.view(np.uint64).max())
        if last < DENSE_IDS * len(values):
            is_there = np.zeros(last + 1, bool)
            is_there[values] = True
            return is_there.nonzero()[0]
        if last < 2**31:
            values = values.astype(np.int32)  # which halves the time of the sort
    values.sort()
    return values.compress(run_starts(values)).astype(np.int64, copy=False)


def run_starts(*columns: Integers) -> Flags:
    """Whether each row differs from the one before."""
    differs = np.empty(len(columns[0]), bool)
    differs[:1] = True
    np.not_equal(columns[0][1:], columns[0][:-1], out=differs[1:])
    for column in columns[1:]:
        differs[1:] |= column[1:] != column[:-1]
    return differs


def ranges(starts: Integers, sizes: Integers) -> Integers:
    """`range(start, start + size)` for each pair, end to end."""
    return _runs(starts, sizes, rises=True)


def repeated(values: Integers, sizes: Integers) -> Integers:
    """Like `np.repeat`, which is several times slower on many short runs."""
    return values.repeat(sizes) if len(sizes) < WORTH_A_TABLE else _runs(values, sizes)


def _runs(firsts: Integers, sizes: Integers, *, rises: bool = False) -> Integers:
    """Runs that are level or rise by one, end to end, as the running sum of their differences."""
    if not len(sizes):
        return np.empty(0, np.int64)
    stops = sizes.cumsum()
    jumps = firsts[1:] - firsts[:-1]
    if rises:
        jumps -= sizes[:-1]
    differences = np.full(stops[-1] + 1, int(rises))
    differences[0] = firsts[0]
    np.add.at(differences, stops[:-1], jumps)  # empty runs share a position
    return differences.cumsum(out=differences)[:-1]


def picked(rows: Integers | Flags | slice) -> Integers | slice:
    """Flags as positions, since NumPy's indexing by flags is several times slower."""
    if isinstance(rows, slice) or rows.dtype != bool:
        return rows  # type: ignore[return-value]
    return rows.nonzero()[0]


def positions_in(ids: Integers, wanted: Integers) -> Integers:
    """Where each wanted ID stands in the ascending `ids`, or NONE."""
    return finder(ids, len(wanted))(wanted)


def finder(ids: Integers, count: int) -> Callable[[Integers], Integers]:
    """`positions_in` for about so many wanted IDs, over any number of calls."""
    if not len(ids):
        return lambda wanted: np.full(len(wanted), NONE)
    if count > WORTH_A_TABLE and ids[0] >= 0 and ids[-1] - ids[0] < 32 * count:
        # It has an entry for all IDs before the first, and one for all after the last.
        before = int(ids[0]) - 1
        table = np.full(ids[-1] - before + 2, NONE, np.int32 if len(ids) < 2**31 else np.int64)
        table[ids - before] = np.arange(len(ids), dtype=table.dtype)
        return lambda wanted: table.take(wanted - before, mode="clip").astype(np.int64, copy=False)

    def search(wanted: Integers) -> Integers:
        at = ids.searchsorted(wanted)
        at[ids.take(at, mode="clip") != wanted] = NONE
        return at

    return search


def places_of(ids: Integers, wanted: Integers) -> Integers:
    """Like `positions_in`, for IDs that differ. Without gaps, they need no search."""
    if not len(ids) or not len(wanted) or ids[-1] - ids[0] >= len(ids):
        return positions_in(ids, wanted)
    places = wanted - ids[0] if ids[0] else wanted
    if places.view(np.uint64).max() < len(ids):
        return places
    return np.where(places.view(np.uint64) < len(ids), places, NONE)


def among(wanted: Integers, ids: Integers) -> Flags:
    """Whether each wanted ID is one of the ascending `ids`."""
    is_many = len(wanted) > WORTH_A_TABLE and len(ids) > 0
    if is_many and ids[0] >= 0 and ids[-1] - ids[0] < 128 * len(wanted):
        before = int(ids[0]) - 1
        table: Flags = np.zeros(ids[-1] - before + 2, bool)
        table[ids - before] = True
        return table.take(wanted - before, mode="clip")
    return positions_in(ids, wanted) >= 0


def joined(ids: Integers, wanted: Integers) -> tuple[Integers, Integers]:
    """The pairs of positions at which `wanted` and the ascending `ids` are equal."""
    starts = ids.searchsorted(wanted)
    sizes = ids.searchsorted(wanted, "right") - starts
    return repeated(np.arange(len(wanted)), sizes), ranges(starts, sizes)


def sort_order(*columns: Integers) -> Integers:
    """The stable order of rows, by the first column and then by the next. None is negative."""
    if len(columns[0]) < WORTH_A_TABLE:
        return np.lexsort(columns[::-1])
    if len(columns) == 1 and (columns[0][1:] >= columns[0][:-1]).all():
        return np.arange(len(columns[0]))
    return _order(columns, [int(column.max()).bit_length() for column in columns])


def grouped(count: int, owners: Integers, items: Integers) -> list[list[int]]:
    """For each owner below `count`, its items in their order."""
    flat = items[sort_order(owners)].tolist()
    stops = np.bincount(owners, minlength=count).cumsum().tolist()
    return list(map(flat.__getitem__, map(slice, [0, *stops], stops)))


def row_ranks(*columns: Integers) -> Integers:
    """For each row, how many distinct ones sort before it. No value is negative."""
    order = sort_order(*columns)
    ranks = np.empty(len(order), np.int64)
    ranks[order] = run_starts(*(column[order] for column in columns)).cumsum() - 1
    return ranks


def first_of_each_set(columns: Sequence[Integers], within: Sequence[Integers] = ()) -> Integers:
    """The rows whose vertices no earlier row has in another order, and with the same `within`."""
    ranks = row_ranks(*within, *np.sort(np.array(columns), axis=0))
    firsts = np.empty(int(ranks.max(initial=NONE)) + 1, np.int64)
    firsts[ranks[::-1]] = np.arange(len(ranks))[::-1]
    return np.sort(firsts)


def with_room(array: npt.NDArray[Any], size: int, fill: int) -> npt.NDArray[Any]:
    """The array, or a copy of it that has more than `size` entries and some to grow into."""
    if size < len(array):
        return array
    shape = size + size // 4 + 16
    grown = np.zeros(shape, array.dtype)
    grown[: len(array)] = array
    if fill:
        grown[len(array) :] = fill
    return grown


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
        # Skip a column that breaks no tie among the rows as they are sorted so far.
        if ((values[1:] != values[:-1]) > is_new).any():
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
    if threads < 2 or len(words) < SORTED_IN_THREADS:
        words.sort()
        return
    words.partition(middle := len(words) // 2)
    with beside(lambda: _sort(words[:middle], threads // 2)) as finish_lower_half:
        _sort(words[middle:], threads // 2)
        finish_lower_half()
