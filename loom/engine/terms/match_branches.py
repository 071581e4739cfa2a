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
from loom.graph.bulk import Flags, Integers, distinct
from loom.graph.host import Host
from loom.graph.region import Region
from loom.sql.neighbourhood import Seeds, Walker, passing_types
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
    blocks = np.array_split(vertices, max(threads, 1 + len(vertices) // MOST_ROOTS))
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
        self._root_types, *self._levels = self._types_by_level()

    def near(self, seeds: Seeds | None) -> Integers:
        """The vertices that may be the root of a match which has one of the seeds, or of any."""
        store = self._store
        if seeds is None:
            return store.vertices_of(self._root_types)
        walker = Walker(store, bounded=False)
        written = seeds.vertices if seeds.written is None else seeds.written
        counted = {tests for branch in self.branches for tests in branch.counted}
        if counted:
            written = distinct(written, walker.typed(seeds.tails).fitting(self._any_of(counted)))
        # A vertex's own values matter to an operator that reads it, but its operands do not.
        found = distinct(seeds.vertices, written, store.outputs(written).neighbours)
        is_inner = np.any(self._levels, axis=0)
        reached = walker.closure(found, [False], is_inner, steps=len(self._levels))
        return walker.typed(reached).fitting(self._root_types)

    def forest(self, roots: Integers) -> Forest:
        return Forest(Region(self._store, self._edge_type, roots, self._levels), self._allowed)

    def matches(self, roots: Integers) -> dict[Branch, Bindings]:
        if not len(roots):
            return {}
        forest = self.forest(roots)
        codes = forest.types()
        types = {text for text, code in self._store.codes.by_text.items() if code in codes}
        possible = (branch for branch in self.branches if branch.may_match(types))
        return {branch: found for branch in possible if (found := forest.matches(branch))}

    def _types_by_level(self) -> list[Flags]:
        """The types of the roots, then of the operators one step under them, and so on."""
        levels: list[set[tuple[Test, ...]]] = [set()]
        for branch in self.branches:
            for depth, tests in branch.levels:
                levels += [set() for _ in range(depth + 1 - len(levels))]
                levels[depth].add(tests)
        return list(map(self._any_of, levels))

    def _any_of(self, choices: Iterable[tuple[Test, ...]]) -> Flags:
        allowed = np.zeros(len(self._store.codes.by_text) + 2, bool)
        for tests in choices:
            allowed |= self._allowed(tests)
        return allowed
