"""The types and operands of part of a graph as dense columns, so that an operand is a lookup."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from loom.errors import QueryError
from loom.graph.bulk import (
    NONE,
    Flags,
    Integers,
    among,
    distinct,
    finder,
    positions_in,
    ranges,
)
from loom.graph.delta import Store
from loom.graph.operands import MOST_SLOTS, uses_into

_MOST_GAPS = 1 << 24


class Nesting:
    """Which types are looked into, as operands of which others, and to what depth.

    Each pair has a bit. If there are so many that two share one, more is read than need be.
    """

    def __init__(self, type_count: int, pairs: Sequence[tuple[Flags, Flags]], depth: int) -> None:
        """Each pair flags some types of readers, and the types that matter under those."""
        self.depth = depth
        self._as_reader = np.zeros(type_count, np.uint32)
        self._as_operand = np.zeros(type_count, np.uint32)
        for number, (readers, operands) in enumerate(pairs):
            self._as_reader[readers] |= 1 << number % 32
            self._as_operand[operands] |= 1 << number % 32

    def is_inner(self, types: Integers) -> Flags:
        return self._as_operand.take(types).astype(bool)

    def holds(self, reader_types: Integers, operand_types: Integers) -> Flags:
        pairs = self._as_reader.take(reader_types) & self._as_operand.take(operand_types)
        return pairs.astype(bool)


class Region:
    """Some roots, and what lies under them. A vertex is known by its place among `ids`.

    Each column has one more entry, so that the place NONE reads as no vertex.
    """

    def __init__(
        self, store: Store, roots: Integers, operands: Sequence[Integers], ids: Integers
    ) -> None:
        """`operands` are columns of targets, slots, sources and outputs, all among the `ids`."""
        targets, slots, sources, outputs = operands
        self.ids = np.append(ids, NONE)
        self.types = np.append(store.types_of(ids), NONE)
        place_of = finder(ids, len(roots) + 2 * len(sources))
        self.roots = place_of(roots)
        self._targets = place_of(targets)
        self._slots = slots
        self._columns: dict[int, Integers] = {}
        self._sources = place_of(sources)
        self._outputs = outputs if outputs.any() else None
        self.counts = np.bincount(self._targets, minlength=len(self.ids))
        """How many operands each vertex has."""

        # Nearly all lookups are of the first two slots.
        is_early = slice(None) if slots.max(initial=0) < 2 else (slots < 2).nonzero()[0]
        self._pairs = np.full(2 * len(self.ids), NONE)
        self._pairs[2 * self._targets[is_early] + slots[is_early]] = self._sources[is_early]

    @staticmethod
    def under(
        store: Store, edge_type: str | None, roots: Integers, nesting: Nesting | None = None
    ) -> Region:
        """Without `nesting`, only the roots' operands are read."""
        operands = _operands(store, edge_type, roots, nesting)
        return Region(store, roots, operands, distinct(roots, operands[2]))

    def sources(self, places: Integers, slots: Integers | int) -> Integers:
        """The place of each one's operand in that slot, or NONE."""
        if np.min(slots, initial=0) >= 0 and np.max(slots, initial=0) < 2:
            return self._pairs.take(2 * places + slots)
        if isinstance(slots, int):
            return self._column(slots).take(places)
        rows = self._rows(places, slots)
        return np.where(rows == NONE, NONE, self._sources[rows]) if len(self._sources) else rows

    def pairs(self, places: Integers) -> Integers:
        """The first two operands of each, end to end."""
        return self._pairs.reshape(-1, 2).take(places, axis=0).ravel()

    def outputs(self, places: Integers, slots: Integers | int) -> Integers:
        """Which output of its source each of these operands is."""
        if self._outputs is None:
            return np.zeros(len(places), np.int64)
        rows = self._rows(places, slots)
        return np.where(rows == NONE, 0, self._outputs[rows])

    @cached_property
    def widths(self) -> Integers:
        """How many slots each vertex has, up to its last operand."""
        widths = np.zeros(len(self.ids), np.int64)
        np.maximum.at(widths, self._targets, self._slots + 1)
        return widths

    def listed_slots(self, places: Integers, before: int, after: int) -> tuple[Integers, Integers]:
        """How many slots each has but for so many first and last, and those slots end to end."""
        sizes = (self.widths[places] - before - after).clip(0)
        if sizes.sum() > self.counts[places].sum() + _MOST_GAPS:
            widest = places[sizes.argmax()]
            raise QueryError(
                f"vertex {self.ids[widest]} has an edge whose index is "
                f"{self.widths[widest] - 1:,}; terms take `index` for the operand's slot, "
                "so rename it if it means something else"
            )
        return sizes, ranges(np.full(len(places), before), sizes)

    def _column(self, slot: int) -> Integers:
        if slot not in self._columns:
            (rows,) = (self._slots == slot).nonzero()
            self._columns[slot] = np.full(len(self.ids), NONE)
            self._columns[slot][self._targets[rows]] = self._sources[rows]
        return self._columns[slot]

    def _rows(self, places: Integers, slots: Integers | int) -> Integers:
        keys, rows = self._index
        found = positions_in(keys, places * MOST_SLOTS + slots)
        return np.where((slots >= 0) & (slots < MOST_SLOTS), rows[found], NONE)

    @cached_property
    def _index(self) -> tuple[Integers, Integers]:
        keys = self._targets * MOST_SLOTS + self._slots
        order = keys.argsort(kind="stable")  # which is quick, as long runs are in order already
        return keys[order], np.append(order, NONE)


def _operands(
    store: Store, edge_type: str | None, roots: Integers, nesting: Nesting | None
) -> list[Integers]:
    """Columns of targets, slots, sources and outputs."""

    def operands_of(vertices: Integers) -> list[Integers]:
        uses = uses_into(store, vertices, edge_type)
        columns = [uses.targets, uses.slots, uses.sources, uses.outputs]
        return (
            columns if edge_type is None else [own.compress(uses.slots != NONE) for own in columns]
        )

    parts = [operands_of(roots)]
    known = roots
    while nesting and len(parts) <= nesting.depth:
        targets, _, sources, _ = parts[-1]
        (unread,) = (~among(sources, known)).nonzero()
        ends = np.concatenate([targets.take(unread), sources.take(unread)])
        is_wanted = nesting.holds(*np.split(store.types_of(ends), 2))
        newest = distinct(sources.take(unread.compress(is_wanted)))
        if not len(newest):
            break
        parts.append(operands_of(newest))
        known = distinct(known, newest)
    if len(parts) == 1:
        return parts[0]
    return [np.concatenate(columns) for columns in zip(*parts, strict=True)]
