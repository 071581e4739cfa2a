"""The other ways to bind a symmetric match's vertices, for a filter that refuses the first.

SQL finds each set of vertices in its smallest arrangement. The others are made here, in ascending
order, and only until one passes.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from loom.compile.break_symmetry import Moves
from loom.graph.bulk import Integers, run_starts, sorted_rows

Row = tuple[int, ...]

_BATCH_ROWS = 1 << 16
_BATCH_FOR_PYTHON = 64


class Arrangements:
    """Lists the ways to permute a symmetric match.

    Permutations that agree on the nodes in `read` look the same to the filter, so only the first of
    them is listed.
    """

    def __init__(self, moves: Moves, read: Collection[int], width: int) -> None:
        self._moves, self._width = moves, width
        self._choices = [
            1 if all(move.keys().isdisjoint(read) for move in own.values()) else 1 + len(own)
            for own in moves.values()
        ]
        self.count = math.prod(self._choices)

    def first_passing(
        self, columns: Sequence[Integers], passing: Callable[[Sequence[Integers]], Integers]
    ) -> list[Integers]:
        """Each match's first arrangement that passes, sorted. `passing` gives rows' positions."""
        waiting, done = np.stack(columns, axis=1), 0
        found = [waiting[:0]]
        while len(waiting) and done < self.count:
            each = min(self.count - done, 1 + 16 * done, max(1, _BATCH_ROWS // len(waiting)))
            rows = self._arranged(waiting, done, each) if done else waiting
            if len(passed := passing(list(rows.T))):
                passed = passed[run_starts(passed // each)]
                found.append(rows[passed])
                waiting = np.delete(waiting, passed // each, axis=0)
            done += each
        return sorted_rows(list(np.concatenate(found).T))

    def in_order(self, firsts: Iterable[Row], is_settled: Callable[[Row], bool]) -> Iterator[Row]:
        """These sorted rows, merged with the further arrangements of each until it is settled."""
        waiting: list[tuple[Row, Iterator[Row]]] = []

        def offer(row: Row, later: Iterator[Row]) -> Iterator[Row]:
            yield row
            if not is_settled(row) and (following := next(later, None)):
                heapq.heappush(waiting, (following, later))

        for first in firsts:
            while waiting and waiting[0][0] < first:
                yield from offer(*heapq.heappop(waiting))
            yield from offer(first, self._after(first))
        while waiting:
            yield from offer(*heapq.heappop(waiting))

    def _after(self, first: Row) -> Iterator[Row]:
        for done in range(1, self.count, _BATCH_FOR_PYTHON):
            rows = self._arranged(
                np.array([first]), done, min(_BATCH_FOR_PYTHON, self.count - done)
            )
            yield from map(tuple, rows.tolist())

    def _arranged(self, firsts: Integers, start: int, count: int) -> Integers:
        """So many arrangements of each row. An arrangement's number has a digit for each node."""
        rows, numbers = firsts.repeat(count, 0), np.tile(np.arange(count) + start, len(firsts))
        digits = []
        for choices in reversed(self._choices):
            numbers, digit = np.divmod(numbers, choices)
            digits.append(digit)
        for (images, permutations), digit in zip(self._tables, reversed(digits), strict=True):
            chosen = rows[:, images].argsort(axis=1)[np.arange(len(rows)), digit]
            rows = np.take_along_axis(rows, permutations[chosen], axis=1)
        return rows

    @cached_property
    def _tables(self) -> list[tuple[list[int], Integers]]:
        """For each node, those whose vertices it can take, and the permutation that does each."""
        tables = []
        for node, own in self._moves.items():
            permutations = np.tile(np.arange(self._width), (1 + len(own), 1))
            for permutation, move in zip(permutations[1:], own.values(), strict=True):
                permutation[list(move)] = list(move.values())
            tables.append(([node, *own], permutations))
        return tables
