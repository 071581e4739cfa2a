"""Matches the trees of terms by looking up operands in a region of the graph."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from loom.compile.resolve_pattern import Operand, Test
from loom.compile.resolve_term import Branch
from loom.compile.split_trees import Lookup, Tree
from loom.engine.bindings import Bindings, Lists, Values
from loom.engine.terms.starred import list_numbers, operand_lists
from loom.graph.bulk import Flags, Integers
from loom.graph.region import Region

SWAP = "#swap"
"""Starts the name of a column that says which way round two commutative operands were taken."""


class Swap(NamedTuple):
    number: int


Columns = dict[int | Swap, Integers]
"""By node its vertex, by carrier its output, and by swap the slot of the first operand."""


class Forest:
    def __init__(self, region: Region, allowed: Callable[[tuple[Test, ...]], Flags]) -> None:
        """`allowed` gives a flag for each type that passes some tests."""
        self._region = region
        self._allowed = allowed
        self._root_types = region.types[region.roots]
        self._roots: dict[tuple[Test, ...], Integers] = {}
        self._of_roots: dict[object, tuple[Integers, Integers]] = {}

    def types(self) -> set[int]:
        """The codes that the region has."""
        return set(np.bincount(self._region.types[:-1]).nonzero()[0].tolist())

    def matches(self, branch: Branch, counts: list[int] | None = None) -> Bindings | None:
        """Sorted by root. `counts` is given the number of rows before and after each lookup."""
        tree = branch.tree
        columns: Columns = {tree.root: self._roots_of(tree.tests[tree.root])}
        for lookup in (*tree.lookups, None):
            count = len(columns[tree.root])
            if counts is not None:
                counts.append(count)
            if not count:
                return None
            if lookup is not None:
                columns = self._looked_up(columns, lookup, tree)
        return self._named(branch, columns) or None

    def _looked_up(self, columns: Columns, lookup: Lookup, tree: Tree) -> Columns:
        """The rows that have this operand. The first of two commutative ones doubles each row."""
        region, link = self._region, lookup.link
        doubles = lookup.swap is not None and Swap(lookup.swap) not in columns
        if lookup is tree.lookups[0]:
            sources, types = self._first_operands(columns, lookup, tree)
        else:
            sources = self._sources(columns, lookup, doubles)
            types = region.types.take(sources)
        if link.source in columns:
            earlier = columns[link.source]
            fits = sources == (earlier.repeat(2) if doubles else earlier)
        else:
            fits = self._allowed(tree.tests[link.source]).take(types)
        (kept,) = fits.nonzero()
        if doubles or len(kept) < len(fits):
            rows = kept >> 1 if doubles else kept
            columns = {key: column.take(rows) for key, column in columns.items()}
            sources = sources.take(kept)
        columns = columns | {link.source: sources}
        if doubles:
            assert lookup.swap is not None
            columns[Swap(lookup.swap)] = kept & 1 if lookup.is_first else ~kept & 1
        return self._as_required(columns, lookup)

    def _as_required(self, columns: Columns, lookup: Lookup) -> Columns:
        """The rows in which the operand has the right output, and the right number of others."""
        region, link = self._region, lookup.link
        targets = columns[link.target]
        outputs = region.outputs(targets, self._slots(columns, lookup))
        if link.output is not None:
            fits = outputs == link.output
        else:
            assert lookup.carrier is not None
            fits = outputs == columns.setdefault(lookup.carrier, outputs)
        if link.count is not None or link.before_last:
            fits &= self._has_room(targets, link)
        return columns if fits.all() else {key: own[fits] for key, own in columns.items()}

    def _has_room(self, targets: Integers, link: Operand) -> Flags:
        """Whether each has the right number of operands."""
        fits: Flags
        if link.count is not None:
            fits = self._region.counts.take(targets) == link.count
        else:
            fits = self._region.widths[targets] > (link.slot or 0) + link.before_last
        return fits

    def _first_operands(
        self, columns: Columns, lookup: Lookup, tree: Tree
    ) -> tuple[Integers, Integers]:
        """Many rules start at the same type of root, and so share these and their types."""
        key = tree.tests[tree.root], lookup.link.slot
        if key not in self._of_roots:
            sources = self._sources(columns, lookup, lookup.swap is not None)
            self._of_roots[key] = sources, self._region.types.take(sources)
        return self._of_roots[key]

    def _sources(self, columns: Columns, lookup: Lookup, doubles: bool) -> Integers:
        targets = columns[lookup.link.target]
        if doubles:
            return self._region.pairs(targets)
        return self._region.sources(targets, self._slots(columns, lookup))

    def _slots(self, columns: Columns, lookup: Lookup) -> Integers | int:
        slot = lookup.link.slot
        if lookup.swap is not None:
            first = columns[Swap(lookup.swap)]
            return first if lookup.is_first else 1 - first
        assert slot is not None
        return slot if slot >= 0 else self._region.widths[columns[lookup.link.target]] + slot

    def _named(self, branch: Branch, columns: Columns) -> Bindings:
        by_place = {}
        for place in dict.fromkeys(branch.values.values()):
            vertices = self._region.ids[columns[place.node]]
            if place.is_column:
                by_place[place] = Values(vertices, columns[place.output])
            else:
                by_place[place] = Values.of(vertices, place.output)
        values = {name: by_place[place] for name, place in branch.values.items()}
        for swap in sorted(key for key in columns if isinstance(key, Swap)):
            values[f"{SWAP} {branch.root} {swap.number}"] = Values.of(columns[swap])

        lists: dict[str, Lists] = {}
        agrees = np.ones(len(columns[branch.tree.root]), bool)
        for name, value, before, after in branch.starred:
            places = columns[branch.values[value].node]
            operands = operand_lists(self._region, places, before, after)
            if lists.setdefault(name, operands) is not operands:
                agrees &= np.equal(*np.split(list_numbers([lists[name], operands]), 2))
        found = Bindings(values, lists)
        return found if agrees.all() else found.take(agrees)

    def _roots_of(self, tests: tuple[Test, ...]) -> Integers:
        if tests not in self._roots:
            self._roots[tests] = self._region.roots.compress(
                self._allowed(tests).take(self._root_types)
            )
        return self._roots[tests]
