"""Matches the trees of many terms on one reading of the graph, a block of roots at a time."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import TypeVar

import numpy as np

from loom.compile.resolve_pattern import Test
from loom.compile.resolve_term import Branch
from loom.engine.bindings import Bindings
from loom.engine.terms.forest import Forest
from loom.graph.bulk import Flags, Integers, distinct, positions_in, repeated
from loom.graph.host import Host
from loom.graph.region import Nesting, Region
from loom.sql.neighbourhood import Seeds, passing_types
from loom.threads import beside
from loom.thresholds import FEWEST_ROOTS, MOST_ROOTS
from loom.values import operand_type

T = TypeVar("T")


def match_branches(
    host: Host, branches: Iterable[Branch], seeds: Seeds | None
) -> dict[Branch, Bindings]:
    """The matches of those that have any. With `seeds`, one that binds none may be left out."""
    roots = Roots(host, branches)
    if not roots.branches:
        return {}
    vertices = roots.near(seeds)
    # A stored graph has one connection, and DuckDB uses the other cores itself.
    threads = 1 if host.tables else min(os.cpu_count() or 1, len(vertices) // FEWEST_ROOTS)
    threads = max(threads, 1)
    blocks_each = 1 + len(vertices) // (threads * MOST_ROOTS)
    blocks = np.array_split(vertices, threads * blocks_each)
    found: defaultdict[Branch, list[Bindings]] = defaultdict(list)
    for matches in _in_threads(roots.matches, blocks, threads):
        for branch, own in matches.items():
            found[branch].append(own)
    return {branch: Bindings.concat(parts) for branch, parts in found.items()}


def _in_threads(work: Callable[[Integers], T], blocks: Sequence[Integers], threads: int) -> list[T]:
    if threads < 2:
        return list(map(work, blocks))
    half = len(blocks) // 2
    with beside(partial(_in_threads, work, blocks[:half], threads // 2)) as first_half:
        second_half = _in_threads(work, blocks[half:], threads - threads // 2)
        return first_half() + second_half


class Roots:
    """Where some branches may have their roots, and what must be read under those."""

    def __init__(self, host: Host, branches: Iterable[Branch]) -> None:
        self._store = host.store
        self._edge_type = operand_type(host.graph.pmap)
        self._allowed = cache(partial(passing_types, self._store))
        known_types = self._store.codes.by_text.keys()
        self.branches = [branch for branch in branches if branch.may_match(known_types)]
        trees = [branch.tree for branch in self.branches]
        self._root_types = self._any_of({tree.tests[tree.root] for tree in trees})
        self._nesting = self._nesting_of_branches()

    def near(self, seeds: Seeds | None) -> Integers:
        """The vertices that may be the root of a match which has one of the seeds, or of any."""
        store = self._store
        if seeds is None:
            return store.vertices_of(self._root_types)
        changed = self._changed(seeds)
        types = store.types_of(changed)
        found = [changed.compress(self._root_types.take(types))]
        # A change of a vertex's edges matters only to the readers that look into it.
        for _ in range(self._nesting.depth):
            (inner,) = self._nesting.is_inner(types).nonzero()
            if not len(inner):
                break
            ports = store.outputs(changed.take(inner))
            reader_types = store.types_of(ports.neighbours)
            looks = self._nesting.holds(reader_types, repeated(types.take(inner), ports.sizes))
            readers, reader_types = ports.neighbours.compress(looks), reader_types.compress(looks)
            changed = distinct(readers)
            types = np.empty(len(changed), np.int64)
            types[positions_in(changed, readers)] = reader_types
            found.append(changed.compress(self._root_types.take(types)))
        return distinct(*found)

    def _changed(self, seeds: Seeds) -> Integers:
        """The vertices whose own values, operands' values, or counted edges have changed."""
        store = self._store
        written = seeds.vertices if seeds.written is None else seeds.written
        changed = [seeds.vertices, store.outputs(written).neighbours]
        counted = {own.tree.tests[node] for own in self.branches for node in own.counted}
        if counted:
            is_counted = self._any_of(counted).take(store.types_of(seeds.tails))
            changed.append(seeds.tails.compress(is_counted))
        return distinct(*changed)

    def forest(self, roots: Integers) -> Forest:
        return Forest(
            Region.under(self._store, self._edge_type, roots, self._nesting), self._allowed
        )

    def matches(self, roots: Integers) -> dict[Branch, Bindings]:
        if not len(roots):
            return {}
        forest = self.forest(roots)
        codes = forest.types()
        types = {text for text, code in self._store.codes.by_text.items() if code in codes}
        possible = (branch for branch in self.branches if branch.may_match(types))
        return {branch: found for branch in possible if (found := forest.matches(branch))}

    def _nesting_of_branches(self) -> Nesting:
        readers: defaultdict[tuple[Test, ...], set[tuple[Test, ...]]] = defaultdict(set)
        for branch in self.branches:
            for reader, operand in branch.nested:
                readers[operand].add(reader)
        pairs = [(self._any_of(own), self._allowed(operand)) for operand, own in readers.items()]
        depth = max((branch.depth for branch in self.branches), default=0)
        return Nesting(len(self._root_types), pairs, depth)

    def _any_of(self, choices: Iterable[tuple[Test, ...]]) -> Flags:
        allowed = np.zeros(len(self._store.codes.by_text) + 2, bool)
        for tests in choices:
            allowed |= self._allowed(tests)
        return allowed
