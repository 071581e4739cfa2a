"""`Column`: a value for each of many vertices or edges, which becomes Python only when asked to."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.graph.bulk import NO_IDS, NONE, Flags, Integers, picked
from loom.thresholds import FEW_VALUES
from loom.values import ABSENT, canonical, lookup, same_value

ROW_BITS = 40

Positions: TypeAlias = Integers | slice

_ROW = (1 << ROW_BITS) - 1


class ColumnPart(ABC):
    """A run of values that never changes. Subclasses speed up what their form allows."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def values(self, rows: Integers) -> list[Any]:
        """Python values, which may be shared and must not be written to."""

    def distinct(self, rows: Integers) -> tuple[list[Any], Integers]:
        """Values, with few repeats if that is cheap, and the position of each row's among them."""
        if len(self) < len(rows):
            return self.values(np.arange(len(self))), rows
        return self.values(rows), np.arange(len(rows))

    def get(self, rows: Integers, step: str | int) -> Column:
        values, choice = self.distinct(rows)
        if isinstance(step, str):
            found = [v.get(step, ABSENT) if isinstance(v, dict) else ABSENT for v in values]
        else:
            found = [lookup(value, (step,)) for value in values]
        return Column.of(found).take(choice)

    def set(self, rows: Integers, key: str, values: Column) -> Column:
        return Column((self,), rows).map(lambda props, value: {**props, key: value}, values)

    def present(self, rows: Integers) -> Flags | bool:
        return True

    def strings(self, rows: Integers) -> pa.Array | None:
        """The values, if they are strings that need no converting."""
        return None

    def texts(self, rows: Integers) -> pa.Array:
        values, choice = self.distinct(rows)
        common = {value for value in values if type(value) is str or type(value) is int}
        known = {value: canonical(value) for value in common}
        texts = [known[v] if type(v) is str or type(v) is int else canonical(v) for v in values]
        return pa.array(texts, pa.large_string()).take(choice)


class Objects(ColumnPart):
    """Python values, among which `ABSENT` may be."""

    def __init__(self, items: Sequence[Any]) -> None:
        self.items = items

    def __len__(self) -> int:
        return len(self.items)

    def values(self, rows: Integers) -> list[Any]:
        return list(map(self.items.__getitem__, rows.tolist()))

    def present(self, rows: Integers) -> Flags:
        values, choice = self.distinct(rows)
        return np.array([value is not ABSENT for value in values], bool)[choice]


class Column:
    """Each code names a part and a row of it, or is NONE where the value is absent.

    So taking, joining and replacing rows moves integers, whatever the values are.
    """

    __slots__ = ("codes", "parts")

    def __init__(self, parts: Sequence[ColumnPart], codes: Integers) -> None:
        self.parts, self.codes = parts, codes

    @staticmethod
    def of(values: Sequence[Any]) -> Column:
        return Column((Objects(values),), np.arange(len(values)))

    @staticmethod
    def repeated(value: Any, count: int) -> Column:
        return Column((Objects([value]),), np.zeros(count, np.int64))

    @staticmethod
    def assembled(count: int, pieces: Iterable[tuple[Positions, Column]]) -> Column:
        """Each piece at its positions, later ones over earlier ones; absent elsewhere."""
        codes = np.full(count, NONE)
        numbers: dict[ColumnPart, int] = {}
        for positions, piece in pieces:
            moves = [numbers.setdefault(p, len(numbers)) - n for n, p in enumerate(piece.parts)]
            codes[positions] = piece.codes
            if any(moves):
                codes[positions] += (np.array([*moves, 0]) << ROW_BITS)[piece.codes >> ROW_BITS]
        return Column(tuple(numbers), codes)

    @staticmethod
    def concat(columns: Sequence[Column]) -> Column:
        pieces, count = [], 0
        for column in filter(len, columns):
            pieces.append((slice(count, count := count + len(column)), column))
        return pieces[0][1] if len(pieces) == 1 else Column.assembled(count, pieces)

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Positions | Flags) -> Column:
        return Column(self.parts, self.codes[picked(rows)])

    def replaced(self, rows: Integers, values: Column) -> Column:
        if not len(rows):
            return self
        return Column.assembled(len(self), [(slice(None), self), (rows, values)])

    def rows_in(self, is_wanted: Callable[[ColumnPart], bool]) -> Integers:
        """The positions whose values lie in a part that is wanted."""
        flags = np.array([*map(is_wanted, self.parts), False])
        return flags.take(self.codes >> ROW_BITS).nonzero()[0] if flags.any() else NO_IDS

    def groups(self) -> Iterator[tuple[ColumnPart, Positions, Integers]]:
        """Each part in use, with the positions that use it and their rows in it."""
        if not len(self):
            return
        first = int(self.codes.min()) >> ROW_BITS
        if len(self) == 1 or first == int(self.codes.max()) >> ROW_BITS:
            if first != NONE:
                yield self.parts[first], slice(None), self.codes & _ROW
            return
        numbers = self.codes >> ROW_BITS
        # Most rows tend to use one part. Only the others are sorted by theirs.
        sample = numbers[:: 1 + len(numbers) // FEW_VALUES]
        commonest = int(np.bincount(sample + 1).argmax()) - 1
        is_common = numbers == commonest
        if commonest != NONE:
            (positions,) = is_common.nonzero()
            yield self.parts[commonest], positions, self.codes.take(positions) & _ROW
        (others,) = (~is_common).nonzero()
        keys = numbers[others]
        counts = np.bincount(keys + 1)
        others = others[
            (keys.astype(np.int16) if len(counts) < 2**15 else keys).argsort(kind="stable")
        ]
        rows = self.codes[others] & _ROW
        start = 0
        for number, count in enumerate(counts.tolist(), NONE):
            if count:
                if number != NONE:
                    yield (
                        self.parts[number],
                        others[start : start + count],
                        rows[start : start + count],
                    )
                start += count

    def distinct(self) -> tuple[list[Any], Integers]:
        """Like `ColumnPart.distinct`. The first value is `ABSENT`."""
        values, choice = [ABSENT], np.zeros(len(self), np.int64)
        for part, positions, rows in self.groups():
            more, chosen = part.distinct(rows)
            choice[positions] = chosen + len(values)
            values += more
        return values, choice

    def to_list(self) -> list[Any]:
        if len(self.parts) == 1 and type(part := self.parts[0]) is Objects:
            return [ABSENT if row == NONE else part.items[row] for row in self.codes.tolist()]
        values, choice = self.distinct()
        return list(map(values.__getitem__, choice.tolist()))

    def present(self) -> Flags:
        flags = np.zeros(len(self), bool)
        for part, positions, rows in self.groups():
            flags[positions] = part.present(rows)
        return flags

    def get(self, key: Sequence[str | int]) -> Column:
        """What each value has at a nested key."""
        if not key:
            return self
        return self._by_part(lambda part, _, rows: part.get(rows, key[0])).get(key[1:])

    def set(self, key: str, values: Column) -> Column:
        """These dicts, each with its value under `key`."""
        return self._by_part(lambda part, at, rows: part.set(rows, key, values.take(at)))

    def map(self, function: Callable[[Any, Any], Any], other: Column) -> Column:
        """The function of each pair of values. Pairs that repeat share one call."""
        (firsts, left), (seconds, right) = self.distinct(), other.distinct()
        pairs, choice = left * len(seconds) + right, None
        if len(pairs) > FEW_VALUES:
            pairs, choice = np.unique(pairs, return_inverse=True)
        known: dict[tuple[int, int], Any] = {}
        results = []
        for pair in pairs.tolist():
            first, second = firsts[pair // len(seconds)], seconds[pair % len(seconds)]
            if (key := (id(first), id(second))) not in known:
                known[key] = function(first, second)
            results.append(known[key])
        return Column.of(results) if choice is None else Column.of(results).take(choice)

    def texts(self) -> pa.Array:
        """Each value's canonical JSON; null if it is absent, or JSON cannot hold it."""
        pieces = [(positions, part.texts(rows)) for part, positions, rows in self.groups()]
        return scattered(len(self), pieces, pa.large_string())

    def equals(self, other: Column) -> Flags:
        """`same_value` for each pair."""
        same, unsure = np.zeros(len(self), bool), np.arange(len(self))
        if len(self) > FEW_VALUES:
            sides = self._strings(), other._strings()
            known = pc.equal(
                *((self.texts(), other.texts()) if any(s is None for s in sides) else sides)
            )
            same = known.fill_null(False).to_numpy(zero_copy_only=False, writable=True)
            is_unknown = known.is_null().to_numpy(zero_copy_only=False)
            unsure = unsure[is_unknown & (self.present() == other.present())]
        pairs = self.take(unsure).to_list(), other.take(unsure).to_list()
        same[unsure] = list(map(same_value, *pairs))
        return same

    def _strings(self) -> pa.Array | None:
        """The values, if Arrow holds them all as strings."""
        part, positions, rows = next(self.groups(), (None, None, self.codes))
        return part.strings(rows) if part and isinstance(positions, slice) else None

    def _by_part(self, step: Callable[[ColumnPart, Positions, Integers], Column]) -> Column:
        pieces = [(at, step(part, at, rows)) for part, at, rows in self.groups()]
        if len(pieces) == 1 and isinstance(pieces[0][0], slice):
            return pieces[0][1]
        return Column.assembled(len(self), pieces)


NO_VALUES = Column((), NO_IDS)


def scattered(
    count: int, pieces: Sequence[tuple[Positions, pa.Array]], kind: pa.DataType
) -> pa.Array:
    """An array with each piece at its positions, and null elsewhere."""
    if len(pieces) == 1 and isinstance(pieces[0][0], slice):
        return pieces[0][1]
    sources, start = np.zeros(count, np.int64), 1
    for positions, piece in pieces:
        sources[positions] = np.arange(start, start := start + len(piece))
    return pa.concat_arrays([pa.nulls(1, kind), *(piece for _, piece in pieces)]).take(sources)
