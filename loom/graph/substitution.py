"""The part of an edit that replaces values, and which vertices it leaves without a use."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from loom.graph.bulk import (
    NO_IDS,
    NONE,
    Flags,
    Integers,
    distinct,
    joined,
    picked,
    positions_in,
    sort_order,
)
from loom.graph.column import Column


class Uses(NamedTuple):
    """A row for each use, by target and then in port order."""

    sources: Integers
    targets: Integers
    outputs: Integers
    slots: Integers
    """NONE for a use that is no operand."""
    props: Column

    def take(self, rows: Integers | Flags | slice) -> Uses:
        rows = picked(rows)
        ends = self.sources[rows], self.targets[rows]
        return Uses(*ends, self.outputs[rows], self.slots[rows], self.props.take(rows))

    def followed_by(self, more: Uses) -> Uses:
        sources, targets, outputs, slots = map(np.append, self[:4], more[:4])
        return Uses(sources, targets, outputs, slots, Column.concat([self.props, more.props]))


class ValueIndex:
    """Vertices, each with one of its outputs, in ascending order."""

    def __init__(self, vertices: Integers, outputs: Integers) -> None:
        self.roots = distinct(vertices)
        self._width = int(outputs.max(initial=0)) + 2
        keys = self._keys_of(vertices, outputs)
        self.order = sort_order(keys)
        """Where each row was among those given."""
        self._keys = keys[self.order]
        self.vertices: Integers = vertices[self.order]
        self.outputs: Integers = outputs[self.order]

    def find(self, vertices: Integers, outputs: Integers) -> Integers:
        """The row of each value, or NONE."""
        return positions_in(self._keys, self._keys_of(vertices, outputs))

    def _keys_of(self, vertices: Integers, outputs: Integers) -> Integers:
        places = positions_in(self.roots, vertices)
        keys: Integers = places * self._width + outputs.clip(max=self._width - 1)
        return keys


class Substitution(NamedTuple):
    """Each use of an old value becomes a use of the new one in its row, and keeps its slot.

    A new edge is last among its source's outputs.
    """

    old: ValueIndex
    new_vertices: Integers
    new_outputs: Integers
    operands: Uses
    """All the inputs of the edit's new vertices. No row applies to them."""
    operand_type: str | None
    operators: Integers
    """Uses that are new or have another source take the source keys from these vertices' inputs."""
    released: Integers
    """The vertices that go if nothing uses them any more, ascending."""


class Readers(NamedTuple):
    """The uses of a substitution's old and released vertices, as they are before it.

    There may be other uses too. A target may be given as NONE, unless it is released or is the new
    vertex of its row. Rows that are then alike may be given once.
    """

    sources: Integers = NO_IDS
    targets: Integers = NO_IDS
    rows: Integers = NO_IDS
    """The row of the substitution that applies to each, or NONE."""


def substituted(values: Integers, rows: Integers, new: Integers) -> Integers:
    """The values, with the `new` one in place of each whose row is not NONE."""
    (changed,) = (rows != NONE).nonzero()
    values = values.copy()
    values[changed] = new[rows[changed]]
    return values


def left_unused(change: Substitution, readers: Readers) -> Integers:
    """The released vertices that nothing uses afterwards, but for others of them."""
    waiting, operands = change.released, change.operands
    sources = substituted(readers.sources, readers.rows, change.new_vertices)
    sources = positions_in(waiting, np.concatenate([sources, operands.sources]))
    targets = positions_in(waiting, np.concatenate([readers.targets, operands.targets]))
    users = np.bincount(sources.compress(sources != NONE), minlength=len(waiting))
    (inner,) = ((sources != NONE) & (targets != NONE)).nonzero()
    inner = inner[sort_order(targets[inner])]
    sources, targets, (newest,) = sources[inner], targets[inner], (users == 0).nonzero()
    while len(newest):
        freed = sources[joined(targets, newest)[1]]
        np.subtract.at(users, freed, 1)
        newest = distinct(freed[users[freed] == 0])
    return waiting.compress(users == 0)
