"""Misses in bulk. Only those that are shown are put into words."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

from loom.engine.bindings import Bindings
from loom.engine.why_not.probe import Kind
from loom.graph.bulk import Integers
from loom.language.selection import Condition


class Faults(NamedTuple):
    """Rows that fail in one way. Within a kind, a lower `distance` is nearer."""

    kind: Kind
    found: Bindings
    reasons: Callable[[Bindings], list[str]]
    """For any of the rows."""
    distance: Integers | int = 0


class Fitting(NamedTuple):
    """The places that have one variant's atoms, and the conditions that remain."""

    conditions: Sequence[Condition]
    found: Bindings
    complete: Callable[[Bindings], Bindings] = lambda found: found
    """Gives any of those rows the form in which the search has its matches."""


class Shapes(Protocol):
    """Finds the places that have a body's atoms, and those that lack one."""

    hints: list[str]

    def fitting(self) -> Iterator[Fitting]: ...

    def lacking(self, matches: Bindings, refused: Sequence[Faults]) -> list[Faults]: ...


def saying(reason: str) -> Callable[[Bindings], list[str]]:
    return lambda found: [reason] * len(found)
