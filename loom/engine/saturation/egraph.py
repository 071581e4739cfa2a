"""`EGraph`: operators over classes of equal values.

An operator has a label, a class for each operand, and one or more values as its outputs. A class is
known by the first value that was in it. Operators are also the vertices of the graph `scratch`,
which has their properties for expressions and dialects to read.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from loom.engine.bindings import Values
from loom.engine.saturation.facts import Facts
from loom.engine.saturation.labels import Labels
from loom.engine.saturation.row_table import Rows, RowTable
from loom.graph.bulk import (
    NO_IDS,
    NONE,
    Flags,
    Integers,
    distinct,
    positions_in,
    ranges,
    repeated,
    with_room,
)
from loom.graph.host import Host
from loom.graph.reach import Floats, least_linked

HEAD = 2
"""A row starts with the label and the number of outputs. The operands' classes follow."""
_ENTRIES_PER_OPERATOR = 2


class Operands(NamedTuple):
    operators: Integers
    slots: Integers
    classes: Integers


class _Reads(NamedTuple):
    """The operands of the first `size` operators. Those that have long been dead are left out."""

    size: int
    operators: Integers
    cells: Integers


class EGraph:
    def __init__(self, scratch: Host, inferred: Sequence[str]) -> None:
        self.scratch = scratch
        self.labels = Labels(inferred)
        self.facts = {key: Facts(key) for key in inferred}
        self.round = 0
        self.size = 0
        """How many operators there have been."""
        self.value_count = 0
        self._tables: dict[int, RowTable] = {}
        self._cells: Rows = np.empty(0, np.int32)
        self._starts = np.zeros(1, np.int64)
        self._firsts = np.zeros(1, np.int64)
        self._classes = np.full(1, NONE)
        self._owners = np.full(1, NONE)
        self._is_alive: Flags = np.zeros(1, bool)
        self._stamps = np.zeros(1, np.int64)
        self._deaths: list[tuple[Integers, Integers]] = []
        self._equal: list[tuple[Integers, Integers]] = []
        self._unfiled: list[Integers] = []
        self._reads = _Reads(0, NO_IDS, NO_IDS)

    @property
    def is_alive(self) -> Flags:
        """An operator is dead once an earlier one has proved to be the same."""
        return self._is_alive[: self.size]

    @property
    def stamps(self) -> Integers:
        """For each operator, the last round in which it may have gained a match."""
        return self._stamps[: self.size]

    @property
    def classes(self) -> Integers:
        """For each value."""
        return self._classes[: self.value_count]

    @property
    def owners(self) -> Integers:
        """For each value, its operator."""
        return self._owners[: self.value_count]

    def output_counts(self, operators: Integers) -> Integers:
        return self._firsts[operators + 1] - self._firsts[operators]

    def values_of(self, operators: Integers) -> Integers:
        return ranges(self._firsts[operators], self.output_counts(operators))

    def outputs_of(self, values: Integers, owners: Integers) -> Integers:
        return values - self._firsts[owners]

    def class_of(self, values: Values) -> Integers:
        """NONE for an absent operand, and for an output that the operator does not have."""
        operators, outputs = values
        is_one_each = self.value_count == self.size
        numbers = (operators if is_one_each else self._firsts.take(operators)) + outputs
        if operators.min(initial=0) == NONE or outputs.any():
            numbers[(operators == NONE) | (outputs >= self.output_counts(operators))] = NONE
        return self._classes.take(numbers)

    def operands(self, operators: Integers) -> Operands:
        widths = self._starts[operators + 1] - self._starts[operators] - HEAD
        slots = ranges(np.zeros_like(widths), widths)
        owners = repeated(operators, widths)
        classes = self._cells[self._starts[owners] + HEAD + slots].astype(np.int64)
        is_there = classes != NONE
        return Operands(owners[is_there], slots[is_there], classes[is_there])

    def as_of_survivors(self, amounts: Floats) -> Floats:
        """For each dead operator, the amount of the one that it proved to be."""
        amounts = amounts.copy()
        for dead, keepers in reversed(self._deaths):
            amounts[dead] = amounts[keepers]
        return amounts

    def append(self, cells: Rows, widths: Integers) -> Integers:
        """Add rows that lie end to end, each value in a class of its own. Gives the operators."""
        first, stop = self.size, self.size + len(widths)
        end = self._starts[first]
        self._cells = with_room(self._cells, end + len(cells), 0)
        self._cells[end : end + len(cells)] = cells
        self._starts, self._firsts = (
            with_room(a, stop + 1, 0) for a in (self._starts, self._firsts)
        )
        self._is_alive, self._stamps = (
            with_room(a, stop, 0) for a in (self._is_alive, self._stamps)
        )
        self._starts[first + 1 : stop + 1] = end + widths.cumsum()
        outputs = self._cells[self._starts[first:stop] + 1]
        self._firsts[first + 1 : stop + 1] = self.value_count + outputs.cumsum()
        self._is_alive[first:stop], self._stamps[first:stop] = True, self.round

        values = np.arange(self.value_count, self._firsts[stop])
        self.size, self.value_count = stop, self.value_count + len(values)
        self._classes = with_room(self._classes, self.value_count, NONE)
        self._classes[values] = values
        operators = np.arange(first, stop)
        self._owners = with_room(self._owners, self.value_count, 0)
        self._owners[values] = operators.repeat(outputs)
        return operators

    def find_or_add(self, rows: Rows, homes: Integers | None) -> tuple[Integers, Integers]:
        """The operator for each row, and for each new operator a row that it was made for.

        A new operator's first value joins the class that `homes` gives for its row.
        """
        table = self._table(rows.shape[1])
        known = table.count
        entries, firsts = table.entries(rows)
        new = self.append(rows[firsts].ravel(), np.full(len(firsts), rows.shape[1]))
        table.owners[known : table.count] = new
        if homes is not None:
            self._classes[self._firsts[new]] = homes[firsts]
        return table.owners.take(entries), firsts

    def relabel(self, operators: Integers, labels: Integers) -> None:
        """The next `rebuild` looks for operators that these now equal."""
        self._cells[self._starts[operators]] = labels
        self._unfiled.append(operators)

    def unite(self, first: Integers, second: Integers) -> None:
        """It takes effect in the next `rebuild`."""
        self._equal.append((first, second))

    def learn(self, key: str, classes: Integers, numbers: Integers) -> bool:
        """Whether any of these inferred values is news."""
        informed = self.facts[key].learn(classes, numbers)
        self.touch(informed)
        return len(informed) > 0

    def touch(self, classes: Integers) -> None:
        """Conditions may now read something else of these classes."""
        if len(classes):
            is_touched = self._flags(classes)
            self._stamps[self.owners[is_touched.take(self.classes)]] = self.round
            self._stamps[self._readers(is_touched)[0]] = self.round

    def rebuild(self) -> None:
        """Merge the classes that are equal, and then the operators that this makes equal."""
        # Each turn leaves fewer classes, or is the last.
        while self._equal or self._unfiled:
            self._merge_classes()
            operators = distinct(NO_IDS, *self._unfiled)
            self._unfiled.clear()
            for own, rows in self._rows_by_width(operators[self._is_alive[operators]]):
                self._file(own, rows)

        # The tables keep the rows that operators had before, which slow each lookup.
        entries = sum(table.count for table in self._tables.values())
        if entries > _ENTRIES_PER_OPERATOR * np.count_nonzero(self.is_alive):
            self._tables.clear()
            for own, rows in self._rows_by_width(self.is_alive.nonzero()[0]):
                self._file(own, rows)

    def _merge_classes(self) -> None:
        first, second = map(np.concatenate, zip((NO_IDS, NO_IDS), *self._equal, strict=True))
        self._equal.clear()
        (differ,) = (first != second).nonzero()
        if not len(differ):
            return
        first, second = first[differ], second[differ]
        merged = distinct(first, second)
        ends = positions_in(merged, first), positions_in(merged, second)
        leaders = merged[least_linked(len(merged), *ends)]
        gone, leaders = merged[leaders != merged], leaders[leaders != merged]

        is_gone = self._flags(gone)
        (values,) = is_gone.take(self.classes).nonzero()
        self._stamps[self._owners[values]] = self.round
        # A class is its own first value's, so that is where its leader is looked up.
        self._classes[gone] = leaders
        self._classes[values] = self._classes.take(self._classes[values])

        readers, cells = self._readers(is_gone)
        self._cells[cells] = self._classes[self._cells[cells]]
        self._stamps[readers] = self.round
        self._unfiled.append(readers)
        for key, facts in self.facts.items():
            self.learn(key, leaders, facts.numbers_of(gone))

    def _flags(self, classes: Integers) -> Flags:
        """The last entry is for NONE."""
        flags = np.zeros(self.value_count + 1, bool)
        flags[classes] = True
        return flags

    def _readers(self, is_read: Flags) -> tuple[Integers, Integers]:
        """The operators that have a flagged class as an operand, and the cells that say so."""
        listed, readers, cells = self._reads
        if listed < self.size:
            new = self.operands(listed + self._is_alive[listed : self.size].nonzero()[0])
            stays = self._is_alive.take(readers)
            readers = np.append(readers[stays], new.operators)
            cells = np.append(cells[stays], self._starts[new.operators] + HEAD + new.slots)
            self._reads = _Reads(self.size, readers, cells)
        (hits,) = is_read.take(self._cells.take(cells)).nonzero()
        return readers[hits], cells[hits]

    def _rows_by_width(self, operators: Integers) -> Iterator[tuple[Integers, Rows]]:
        widths = self._starts[operators + 1] - self._starts[operators]
        for width in distinct(widths).tolist():
            own = operators[widths == width]
            yield own, self._cells[self._starts[own][:, None] + np.arange(width)]

    def _file(self, operators: Integers, rows: Rows) -> None:
        """Of those with one row, the earliest stays. So the graph's own vertices do."""
        table = self._table(rows.shape[1])
        known = table.count
        entries, firsts = table.entries(rows)
        table.owners[known : table.count] = operators[firsts]
        rivals = np.append(operators, table.owners[entries])
        np.minimum.at(table.owners, entries, operators)
        keepers = np.tile(table.owners[entries], 2)
        is_repeat = rivals != keepers
        if is_repeat.any():
            rivals, keepers = rivals[is_repeat], keepers[is_repeat]
            self._is_alive[rivals] = False
            self._deaths.append((rivals, keepers))
            self.unite(
                self._classes[self.values_of(rivals)], self._classes[self.values_of(keepers)]
            )

    def _table(self, width: int) -> RowTable:
        if width not in self._tables:
            self._tables[width] = RowTable(width)
        return self._tables[width]
