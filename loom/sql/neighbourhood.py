"""The vertices that a match can bind if it binds one that has changed."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from loom.compile.plan import Plan
from loom.compile.resolve_pattern import Link, Path, Query, Test
from loom.graph.bulk import NO_IDS, Flags, Integers, distinct
from loom.graph.delta import Store
from loom.graph.memory import MemoryStore

_EDGES_PER_LEVEL = 100
"""One more level of a walk takes as long as reading so many edges does."""


class Seeds(NamedTuple):
    """Ascending IDs. Some no longer exist."""

    vertices: Integers
    """Those whose properties or inputs changed: so the target of each edge that came or went."""
    tails: Integers
    """Those whose outputs changed, which matters only where a pattern counts them."""
    written: Integers | None = None
    """If it is known, those of `vertices` whose properties changed."""


class Branch(NamedTuple):
    """An edge or a path of a tree that spans a pattern."""

    node: int
    parent: int
    is_input: bool
    link: Link


class _TooFar(Exception):
    """Reading the whole graph is needed, or about as quick."""


def neighbourhood(store: MemoryStore, plan: Plan, seeds: Seeds) -> Integers | None:
    """The slots of the matches that bind a seed, and of all that decides on those. None for all.

    Seeds are carried along a tree of the pattern's edges to its root, and from there to every node.
    """
    query, walker = plan.query, _Walker(store)
    allowed = list(map(walker.flags, plan.domains))
    changed, found = store.slots(seeds.vertices), []
    for node, tests in enumerate(query.tests):
        counts = any(test.subject in ("out", "uses") for test in tests)
        own = distinct(changed, store.slots(seeds.tails)) if counts else changed
        found.append(walker.fitting(own, allowed[node]))
    _, tree = spanning_tree(query)
    try:
        if len(tree) + 1 < len(query.names):
            # A change in one part of the pattern pairs with every match of the others.
            return None if any(map(len, found)) else NO_IDS
        walker.inwards(tree, found, allowed)
        walker.passed.clear()
        walker.outwards(query, tree, found, allowed)
        if not all(map(len, found)):
            return NO_IDS
        for exclusion, other in zip(query.unless, plan.unless, strict=True):
            if other.tree is not None:
                own_nodes = [found[node] for node in exclusion.outer]
                own_nodes += [NO_IDS] * (len(other.domains) - len(own_nodes))
                forest = _forest(other.query, range(len(exclusion.outer)))
                own_types = list(map(walker.flags, other.domains))
                walker.outwards(other.query, forest, own_nodes, own_types)
                walker.passed += own_nodes
    except _TooFar:
        return None
    return distinct(*found, *walker.passed)


def affected(store: MemoryStore, query: Query, nodes: Sequence[int], seeds: Seeds) -> Seeds | None:
    """With the vertices at these nodes of every match that the changes may have made or ended.

    None if those may be anywhere. Such a match has a change nearest to one of the nodes. What lies
    between the two is unchanged, and so fits the pattern still.
    """
    walker, changed = _Walker(store), store.slots(distinct(seeds.vertices, seeds.tails))
    changed = changed.compress(store.types[changed] >= 0)
    found = [changed] * len(query.names)
    try:
        allowed = [passing_types(store, tests) for tests in query.tests]
        for path in query.paths:
            before = walker.step(changed, path, allowed[path.source], to_inputs=True)
            found[path.source] = distinct(found[path.source], before)
            if path.source not in nodes:
                after = walker.step(changed, path, allowed[path.target], to_inputs=False)
                found[path.target] = distinct(found[path.target], after)
        walker.inwards(_forest(query, nodes), found, allowed)
    except _TooFar:
        return None
    reached = store.ids(distinct(*(found[node] for node in nodes)))
    return Seeds(distinct(seeds.vertices, reached), seeds.tails)


def reached_from(
    store: MemoryStore, starts: Integers, *, forward: bool, backward: bool
) -> Integers | None:
    """The IDs that exist, and all that edges lead to. None if that is much of the graph."""
    slots = store.slots(starts)
    try:
        found = _Walker(store).closure(
            slots[store.types[slots] >= 0], [False] * forward + [True] * backward
        )
    except _TooFar:
        return None
    return store.ids(distinct(NO_IDS, *found))


def passing_types(store: Store, tests: Sequence[Test]) -> Flags:
    """For each type code, whether it passes those of the tests that are on types."""
    codes = store.codes.by_text
    allowed = np.append(np.ones(len(codes) + 1, bool), False)
    for test in (test for test in tests if test.is_on_type):
        is_named = np.zeros(len(allowed), bool)
        is_named[[codes[str(text)] for text in test.operands if text in codes]] = True
        allowed &= is_named == (test.operator == ":")
    return allowed


class _Walker:
    """Follows a pattern's links from slots, for as long as that is quicker than reading all."""

    def __init__(self, store: MemoryStore) -> None:
        self._store, self._budget = store, 1000 + store.edge_count // 2
        self.passed: list[Integers] = []
        """The slots that paths have led through."""

    def flags(self, codes: Collection[int]) -> Flags:
        allowed = np.zeros(len(self._store.codes.by_text) + 2, bool)
        allowed[list(codes)] = True
        return allowed

    def fitting(self, slots: Integers, allowed: Flags) -> Integers:
        return slots.compress(allowed[self._store.types[slots]])

    def inwards(self, tree: Sequence[Branch], found: list[Integers], allowed: list[Flags]) -> None:
        for node, parent, is_input, link in reversed(tree):
            if len(found[node]):
                above = self.step(found[node], link, allowed[parent], to_inputs=not is_input)
                found[parent] = distinct(found[parent], above)

    def outwards(
        self, query: Query, tree: Sequence[Branch], found: list[Integers], allowed: list[Flags]
    ) -> None:
        for node, parent, is_input, link in tree:
            if len(found[parent]):
                below = self.step(found[parent], link, allowed[node], to_inputs=is_input)
                found[node] = distinct(below)
            else:
                found[node] = NO_IDS
        for path in set(query.paths).difference(branch.link for branch in tree):
            self.step(found[path.target], path, allowed[path.source], to_inputs=True)

    def step(self, slots: Integers, link: Link, allowed: Flags, *, to_inputs: bool) -> Integers:
        """The slots of the allowed types at the link's other end."""
        reached = self._neighbours(slots, to_inputs)
        if isinstance(link, Path):
            inner = distinct(
                NO_IDS, *self.closure(reached, [to_inputs], passing_types(self._store, link.via))
            )
            self.passed.append(inner)
            reached = np.append(reached, self._neighbours(inner, to_inputs))
        return self.fitting(reached, allowed)

    def closure(
        self, slots: Integers, to_inputs: Sequence[bool], via: Flags | None = None
    ) -> list[Integers]:
        """The slots, and those that they reach in these directions; all of the types `via`."""
        seen, levels = np.zeros(len(self._store.types), bool), []
        while len(slots := distinct(slots if via is None else self.fitting(slots, via))):
            seen[slots], self._budget = True, self._budget - _EDGES_PER_LEVEL
            levels.append(slots)
            slots = np.concatenate([self._neighbours(slots, side) for side in to_inputs])
            slots = slots[~seen[slots]]
        return levels

    def _neighbours(self, slots: Integers, to_inputs: bool) -> Integers:
        side = self._store.ins if to_inputs else self._store.outs
        self._budget -= int(side.sizes[slots].sum())
        if self._budget < 0:
            raise _TooFar
        return side.pool[side.positions(slots)]


@lru_cache(maxsize=512)
def spanning_tree(query: Query) -> tuple[int, list[Branch]]:
    """The one with the fewest steps from a node to its consumers, of which a hub has many."""
    sources = {link.source for link in (*query.edges, *query.paths)}
    roots = [node for node in range(len(query.names)) if node not in sources] or [0]
    trees = [(root, list(_branches(query, [root]))) for root in roots[:8]]
    return min(trees, key=lambda tree: sum(not branch.is_input for branch in tree[1]))


def _forest(query: Query, roots: Sequence[int]) -> list[Branch]:
    """Branches that lead from the roots to every other node. Raises `_TooFar` if one is missed."""
    forest = list(_branches(query, roots))
    if len(forest) + len(set(roots)) < len(query.names):
        raise _TooFar
    return forest


def _branches(query: Query, roots: Sequence[int]) -> Iterator[Branch]:
    seen, waiting = set(roots), deque[Branch]()

    def leave(node: int) -> None:
        edges, paths = query.edges, query.paths
        waiting.extendleft(Branch(e.source, node, True, e) for e in edges if e.target == node)
        waiting.extend(Branch(e.target, node, False, e) for e in edges if e.source == node)
        waiting.extend(Branch(p.source, node, True, p) for p in paths if p.target == node)
        waiting.extend(Branch(p.target, node, False, p) for p in paths if p.source == node)

    for root in roots:
        leave(root)
    while waiting:
        if (branch := waiting.popleft()).node not in seen:
            seen.add(branch.node)
            yield branch
            leave(branch.node)
