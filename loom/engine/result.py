"""What a pass gives back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar, cast, overload

from loom.graph.bulk import Flags, Integers, collector_paused
from loom.graph.column import Column

T = TypeVar("T")
M = TypeVar("M", bound="Matches")
CONFLICT = "it conflicts with another match"

_BATCH_ROWS = 16384


class Matches:
    """A column of vertices for each node. A match's number is its row."""

    def __init__(self, columns: Sequence[Integers] = ()) -> None:
        self.columns = columns
        self.computed: Mapping[Any, Column] = {}
        """By expression, the values that the right side takes."""

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def take(self, rows: Integers | Flags | slice) -> Matches:
        return self._with_computed(Matches([column[rows] for column in self.columns]), rows)

    def dicts(self, names: Sequence[str]) -> list[dict[str, Any]]:
        with collector_paused():
            rows = zip(*(column.tolist() for column in self.columns), strict=True)
            return [dict(zip(names, row)) for row in rows]  # noqa: B905 - a third quicker

    def _with_computed(self, taken: M, rows: Integers | Flags | slice) -> M:
        taken.computed = {key: values.take(rows) for key, values in self.computed.items()}
        return taken


class Skipped(NamedTuple):
    """A match that was not rewritten, and why."""

    match: dict[str, int]
    reason: str


class RunResult(dict[str, Any]):
    """A dict of `matches`, `pattern` and `modified`, with the attribute `skipped`."""

    skipped: Sequence[Skipped] = ()


class LazyList(Sequence[T]):
    """Reads runs of items as they are asked for, and compares and prints as a list."""

    def __init__(self, length: int, read: Callable[[int, int], list[T]]) -> None:
        self._length, self._read = length, read
        self._start = 0
        self._batch: list[T] = []

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        position = range(self._length)[index]
        if isinstance(position, range):
            return [self[each] for each in position]
        if not self._start <= position < self._start + len(self._batch):
            start = position - position % _BATCH_ROWS
            self._start, self._batch = start, self._read(start, start + _BATCH_ROWS)
        return self._batch[position - self._start]

    def __iter__(self) -> Iterator[T]:
        for start in range(0, self._length, _BATCH_ROWS):
            yield from self._read(start, start + _BATCH_ROWS)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list | LazyList):
            return NotImplemented
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=True))

    def __repr__(self) -> str:
        return repr(list(self))


@dataclass
class Outcome:
    """What a pass did: the matches that it applied, and those that it left, by reason."""

    names: Sequence[str]
    applied: Matches = field(default_factory=Matches)
    left_out: list[tuple[str, Matches]] = field(default_factory=list)
    modified: bool = False
    postponed: list[Matches] = field(default_factory=list)
    """Those that would change nothing now, but may later."""
    is_partial: bool = False
    """Whether there may be matches that the pass did not look at."""
    unsettled: Sequence[Integers] = ()
    """A vertex of each match that a relation was asked about, if a change anywhere may matter."""
    made_each: int = 0
    """How many vertices each applied match has made."""
    bytes_made: int = 0
    """About how large the values are that the pass computed."""

    def without(self, matches: M, leaving: Flags, reason: str) -> M:
        """The matches that remain once these are left out."""
        if not leaving.any():
            return matches
        self.left_out.append((reason, matches.take(leaving)))
        return cast(M, matches.take(~leaving))

    def unfinished(self, repeats: bool) -> list[Integers]:
        """A vertex of each match that a later pass may act on, even if none of its own changes."""
        groups = [hits for _, hits in self.left_out] + self.postponed
        if repeats:
            groups.append(self.applied)
        return [*self.unsettled, *(matches.columns[0] for matches in groups if matches)]

    def reasons(self) -> Counter[str]:
        """Why matches were left, apart from those that only wait for the next pass."""
        counts = Counter[str]()
        for reason, matches in self.left_out:
            counts[reason] += len(matches)
        del counts[CONFLICT]
        return counts

    def skipped(self, *, lazily: bool) -> Sequence[Skipped]:
        parts = [
            (reason, listed(self.names, hits, lazily=lazily)) for reason, hits in self.left_out
        ]

        def read(start: int, stop: int) -> list[Skipped]:
            found: list[Skipped] = []
            for reason, matches in parts:
                found += (Skipped(match, reason) for match in matches[max(start, 0) : max(stop, 0)])
                start, stop = start - len(matches), stop - len(matches)
            return found

        length = sum(len(matches) for _, matches in parts)
        return LazyList(length, read) if lazily else read(0, length)


def listed(names: Sequence[str], hits: Matches, *, lazily: bool) -> Sequence[dict[str, int]]:
    if not lazily:
        return hits.dicts(names)
    return LazyList(len(hits), lambda start, stop: hits.take(slice(start, stop)).dicts(names))
