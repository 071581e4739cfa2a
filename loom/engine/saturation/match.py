"""Matching in an e-graph. It is the terms' own, but an operand is any member of a class."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from loom.compile.resolve_pattern import Test
from loom.compile.resolve_term import Branch
from loom.compile.split_trees import Lookup, Tree
from loom.engine.bindings import Bindings, Values
from loom.engine.read_values import ValueReader
from loom.engine.saturation.egraph import EGraph
from loom.engine.terms.forest import Columns, Forest, Swap
from loom.graph.bulk import (
    NONE,
    Flags,
    Integers,
    among,
    distinct,
    finder,
    positions_in,
    ranges,
    repeated,
    run_starts,
    sort_order,
)
from loom.graph.column import Column
from loom.graph.region import Region
from loom.language.expression import Read
from loom.sql.neighbourhood import passing_types
from loom.thresholds import MATCHES_PER_BATCH

_IS_FRESH = -1
"""In place of a node, the column that says whether a row has an operator with a later stamp."""


class ClassReader(ValueReader):
    """An inferred property is read from the value's class."""

    def __init__(self, egraph: EGraph) -> None:
        super().__init__(egraph.scratch)
        self._egraph = egraph

    def _of_values(self, read: Read, values: Values) -> Column:
        if read.kind != "value" or not read.key or read.key[0] not in self._egraph.facts:
            return super()._of_values(read, values)
        facts = self._egraph.facts[read.key[0]]
        return facts.column(self._egraph.class_of(values)).get(read.key[1:])


class Snapshot:
    """The e-graph as a round finds it. Operators that the round adds are not in it.

    Most operators of a large e-graph are dead. So here an operator is known by its place among
    `alive`, and a class by its place among `leaders`.
    """

    def __init__(self, egraph: EGraph, is_fixed: Flags) -> None:
        self.egraph = egraph
        (self.alive,) = egraph.is_alive.nonzero()
        self.is_fixed = among(self.alive, is_fixed.nonzero()[0])
        counts = egraph.output_counts(self.alive)
        owners = np.arange(len(self.alive)).repeat(counts)
        firsts = counts.cumsum() - counts
        classes = egraph.classes.take(egraph.values_of(self.alive))
        self.leaders = distinct(classes)
        number_of = finder(self.leaders, 3 * len(classes))
        classes = number_of(classes)
        self._firsts, self._classes = np.append(firsts, NONE), np.append(classes, NONE)

        # A plain name stands for its class's first constant, or else for its first value.
        operands = egraph.operands(self.alive)
        is_constant = ~among(self.alive, distinct(operands.operators)) & ~self.is_fixed
        order = sort_order(classes, ~is_constant.take(owners) * 1)
        self.member_classes, owners = classes.take(order), owners.take(order)
        self.members = Values(owners, order - firsts.take(owners))
        places, outputs = self.members.take(run_starts(self.member_classes).nonzero()[0])
        self.spokesmen = Values(self.alive.take(places), outputs)

        store = egraph.scratch.store
        self.allowed = cache(partial(passing_types, store))
        self._readers = positions_in(self.alive, operands.operators)
        self._read = number_of(operands.classes)
        sources, outputs = self.spokesmen.take(self._read)
        columns = [operands.operators, operands.slots, sources, outputs]
        self.region = Region(store, self.alive, columns, self.alive)
        self.fitting = cache(self._fitting)

    def class_of(self, values: Values) -> Integers:
        numbers: Integers = self._firsts.take(values.vertices) + values.outputs
        return self._classes.take(numbers)

    def readers_of(self, is_flagged: Flags) -> Flags:
        """The operators that have an operand whose class has a flagged member."""
        has_one = np.zeros(len(self.leaders), bool)
        has_one[self.member_classes.compress(is_flagged.take(self.members.vertices))] = True
        is_reader = np.zeros(len(self.alive), bool)
        is_reader[self._readers.compress(has_one.take(self._read))] = True
        return is_reader

    def _fitting(
        self, tests: tuple[Test, ...], output: int | None, *, with_fixed: bool
    ) -> tuple[Integers, Values]:
        """The members that pass, by class, with their classes."""
        operators, outputs = self.members
        fits = self.allowed(tests).take(self.region.types.take(operators))
        if output is not None:
            fits &= outputs == output
        if not with_fixed:
            fits &= ~self.is_fixed.take(operators)
        (rows,) = fits.nonzero()
        return self.member_classes.take(rows), self.members.take(rows)


class _Members(NamedTuple):
    """For each class a run of `values`. Its fresh ones come first."""

    starts: Integers
    sizes: Integers
    fresh_sizes: Integers
    values: Values


class ClassForest(Forest):
    def __init__(self, snapshot: Snapshot, since: int, *, with_fixed: bool = False) -> None:
        """A match is left out if no operator in it has a stamp from the round `since` on."""
        super().__init__(snapshot.region, snapshot.allowed)
        self._snapshot, self._with_fixed = snapshot, with_fixed
        self._is_fresh = snapshot.egraph.stamps.take(snapshot.alive) >= since
        self._members = cache(self._members_of)
        self._near_fresh = [self._is_fresh]

    def batches(self, branch: Branch) -> Iterator[Bindings]:
        tree = branch.tree
        roots = self._roots_of(tree.tests[tree.root])
        if not self._with_fixed:
            roots = roots[~self._snapshot.is_fixed[roots]]
        chosen = {own.link.source for own in tree.lookups if _is_chosen(own, branch)} - {tree.root}
        roots = roots.compress(self._above_fresh(len(chosen)).take(roots))
        for start in range(0, len(roots), MATCHES_PER_BATCH):
            own = roots[start : start + MATCHES_PER_BATCH]
            columns: Columns = {tree.root: own, _IS_FRESH: self._is_fresh[own]}  # type: ignore[dict-item]
            yield from self._extended(columns, 0, branch, chosen)

    def _above_fresh(self, levels: int) -> Flags:
        """The operators that are at most so many levels above a fresh one."""
        near = self._near_fresh
        while len(near) <= levels:
            near.append(near[-1] | self._snapshot.readers_of(near[-1]))
        return near[levels]

    def _extended(
        self, columns: Columns, step: int, branch: Branch, chosen: set[int]
    ) -> Iterator[Bindings]:
        tree = branch.tree
        if not len(columns[tree.root]):
            return
        if step == len(tree.lookups):
            yield self._named(branch, columns)
            return
        lookup = tree.lookups[step]
        if _is_chosen(lookup, branch):
            is_last = chosen - columns.keys() == {lookup.link.source}
            is_operator = lookup.link.source in tree.operators
            parts = self._chosen(columns, lookup, tree, is_last=is_last, is_operator=is_operator)
        else:
            parts = iter([self._looked_up(columns, lookup, tree)])
        for part in parts:
            yield from self._extended(part, step + 1, branch, chosen)

    def _first_operands(
        self, columns: Columns, lookup: Lookup, tree: Tree
    ) -> tuple[Integers, Integers]:
        """A batch has only some of the roots, so rules cannot share these."""
        sources = self._sources(columns, lookup, lookup.swap is not None)
        return sources, self._region.types.take(sources)

    def _chosen(
        self, columns: Columns, lookup: Lookup, tree: Tree, *, is_last: bool, is_operator: bool
    ) -> Iterator[Columns]:
        """Each row, once for each member of the operand's class that fits."""
        link = lookup.link
        if lookup.swap is not None and Swap(lookup.swap) not in columns:
            columns = {key: column.repeat(2) for key, column in columns.items()}
            columns[Swap(lookup.swap)] = np.arange(len(columns[tree.root])) & 1
        targets, slots = columns[link.target], self._slots(columns, lookup)
        operands = Values(
            self._region.sources(targets, slots), self._region.outputs(targets, slots)
        )
        classes = self._snapshot.class_of(operands)
        classes[~self._has_room(targets, link)] = NONE

        members = self._members(tree.tests[link.source], link.output, is_operator)
        sizes = members.sizes.take(classes)
        if is_last:
            sizes = np.where(columns[_IS_FRESH], sizes, members.fresh_sizes.take(classes))
        for rows in _batches_of(sizes):
            repeats = repeated(rows, sizes[rows])
            found = members.values.take(ranges(members.starts.take(classes[rows]), sizes[rows]))
            part = {key: column.take(repeats) for key, column in columns.items()}
            part[_IS_FRESH] |= self._is_fresh.take(found.vertices)
            fits = part.setdefault(link.source, found.vertices) == found.vertices
            if lookup.carrier is not None:
                fits &= part.setdefault(lookup.carrier, found.outputs) == found.outputs
            yield part if fits.all() else {key: column[fits] for key, column in part.items()}

    def _members_of(
        self, tests: tuple[Test, ...], output: int | None, is_operator: bool
    ) -> _Members:
        snapshot = self._snapshot
        with_fixed = self._with_fixed or not is_operator
        classes, values = snapshot.fitting(tests, output, with_fixed=with_fixed)
        is_fresh = self._is_fresh[values.vertices]
        count = len(snapshot.leaders) + 1  # the last is for NONE
        sizes, fresh_sizes = (
            np.bincount(own, minlength=count) for own in (classes, classes[is_fresh])
        )
        order = sort_order(classes, ~is_fresh * 1)
        return _Members(sizes.cumsum() - sizes, sizes, fresh_sizes, values.take(order))


def _is_chosen(lookup: Lookup, branch: Branch) -> bool:
    """Whether it matters which member of its class the operand is."""
    source = lookup.link.source
    is_matched = source in branch.inner or source == branch.tree.root
    return is_matched or bool(branch.tree.tests[source]) or lookup.link.output is not None


def _batches_of(sizes: Integers) -> list[Integers]:
    """The rows whose size is not 0, in groups whose sizes add up to about one batch."""
    (rows,) = sizes.nonzero()
    (starts,) = run_starts(sizes[rows].cumsum() // MATCHES_PER_BATCH).nonzero()
    return np.split(rows, starts[1:]) if len(rows) else []
