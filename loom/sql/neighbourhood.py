"""Narrows a search, by a walk along a pattern's links from a few vertices of any store.

The walk starts at what has changed, or at the pattern's rarest type. It only rules vertices out,
as a semi-join does. The matches are then found among the rest.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from loom.compile.resolve_pattern import Link, Path, Query, Test
from loom.graph.bulk import NO_IDS, Flags, Integers, among, distinct, run_starts
from loom.graph.delta import Ports, Reader
from loom.thresholds import (
    EDGES_PER_READ,
    SPARE_EDGES,
    WALK_SHARE_IN_MEMORY,
    WALK_SHARE_STORED,
    WORTH_A_STORED_WALK,
    WORTH_A_WALK,
)

_SAMPLE = 8192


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


def around_seeds(store: Reader, query: Query, seeds: Seeds) -> Integers | None:
    """The vertices of the matches that bind a seed, and all that decide on those. None for all.

    Seeds are carried along a tree of the pattern's edges to its root, and from there to every node.
    """
    walker, allowed = Walker(store), _allowed(store, query)
    tree = _spanning_tree(query)
    try:
        changed = walker.typed(seeds.vertices)
        found = []
        for types, tests in zip(allowed, query.tests, strict=True):
            is_counted = any(test.subject in ("out", "uses") for test in tests)
            own = walker.typed(distinct(seeds.vertices, seeds.tails)) if is_counted else changed
            found.append(own.fitting(types))
        if len(tree) + 1 < len(query.names):
            # A change in one part of the pattern pairs with every match of the others.
            return None if any(map(len, found)) else NO_IDS
        walker.inwards(tree, found, allowed)
        return _spread(walker, query, tree, found)
    except _TooFar:
        return None


def around_rarest(store: Reader, query: Query) -> Integers | None:
    """The vertices of all matches, and all that decide on those. None for the whole graph."""
    if store.vertex_count < WORTH_A_WALK or query.has_paths or not any(query.tests):
        return None
    # The factor is a large prime, so that no period of the graph shows in the sample.
    sample = store.types_of(np.arange(_SAMPLE) * 2654435761 % store.next_id)
    allowed = _allowed(store, query)
    # A vertex has few inputs, while even a rare one may have a great many consumers.
    starts = {edge.target for edge in query.edges} or range(len(query.names))
    root = min(starts, key=lambda node: (np.count_nonzero(allowed[node][sample]), -node))
    return around_node(store, query, root, store.vertices_of(allowed[root]))


def around_node(store: Reader, query: Query, node: int, vertices: Integers) -> Integers | None:
    """Likewise, for the matches that bind the node to one of these vertices."""
    walker, found = Walker(store), [NO_IDS] * len(query.names)
    try:
        tree = _forest(query, [node])
        found[node] = walker.typed(vertices).fitting(passing_types(store, query.tests[node]))
        return _spread(walker, query, tree, found)
    except _TooFar:
        return None


def _spread(
    walker: Walker, query: Query, tree: Sequence[Branch], found: list[Integers]
) -> Integers:
    """From the vertices of the tree's root."""
    walker.passed.clear()
    walker.outwards(query, tree, found)
    if not all(map(len, found)):
        return NO_IDS
    for exclusion in query.unless:
        other, outer = exclusion.query, exclusion.outer
        own = [found[node] for node in outer] + [NO_IDS] * (len(other.names) - len(outer))
        walker.outwards(other, _forest(other, range(len(outer))), own)
        walker.passed += own
    return distinct(*found, *walker.passed)


def affected(store: Reader, query: Query, nodes: Sequence[int], seeds: Seeds) -> Seeds | None:
    """With the vertices at these nodes of every match that the changes may have made or ended.

    None if those may be anywhere. Such a match has a change nearest to one of the nodes. What lies
    between the two is unchanged, and so fits the pattern still.
    """
    walker, allowed = Walker(store), _allowed(store, query)
    try:
        changed = walker.typed(distinct(seeds.vertices, seeds.tails))
        existing = changed.fitting(passing_types(store, ()))
        found = [existing] * len(query.names)
        for path in query.paths:
            before = walker.step(existing, path, allowed[path.source], to_inputs=True)
            found[path.source] = distinct(found[path.source], before)
            if path.source not in nodes:
                after = walker.step(existing, path, allowed[path.target], to_inputs=False)
                found[path.target] = distinct(found[path.target], after)
        walker.inwards(_forest(query, nodes), found, allowed)
    except _TooFar:
        return None
    return Seeds(distinct(seeds.vertices, *(found[node] for node in nodes)), seeds.tails)


def reached_from(
    store: Reader, starts: Integers, *, forward: bool, backward: bool
) -> Integers | None:
    """The IDs that exist, and all that edges lead to. None if that is much of the graph."""
    walker, any_type = Walker(store), passing_types(store, ())
    try:
        reached = walker.closure(starts, [False] * forward + [True] * backward, any_type)
        return walker.typed(reached).fitting(any_type)
    except _TooFar:
        return None


def _allowed(store: Reader, query: Query) -> list[Flags]:
    return [passing_types(store, tests) for tests in query.tests]


def passing_types(store: Reader, tests: Sequence[Test]) -> Flags:
    """For each type code, whether it passes those of the tests that are on types."""
    codes = store.codes.by_text
    allowed = np.append(np.ones(len(codes) + 1, bool), False)
    for test in (test for test in tests if test.is_on_type):
        is_named = np.zeros(len(allowed), bool)
        is_named[[codes[str(text)] for text in test.operands if text in codes]] = True
        allowed &= is_named == (test.operator == ":")
    return allowed


def _budget(store: Reader) -> float:
    """How many edges a walk may read."""
    if store.is_in_memory:
        return SPARE_EDGES + store.edge_count // WALK_SHARE_IN_MEMORY
    if store.edge_count < WORTH_A_STORED_WALK:
        return -math.inf
    return SPARE_EDGES + store.edge_count // WALK_SHARE_STORED


class Typed(NamedTuple):
    vertices: Integers
    types: Integers

    def fitting(self, allowed: Flags) -> Integers:
        return self.vertices.compress(allowed.take(self.types))


class Walker:
    """Follows edges from ascending IDs. It does so only while that beats reading all of them."""

    def __init__(self, store: Reader) -> None:
        self._store, self._budget = store, _budget(store)
        self.passed: list[Integers] = []
        """The vertices that paths have led through."""

    def typed(self, vertices: Integers) -> Typed:
        self._spend(len(vertices) // 4)
        return Typed(vertices, self._store.types_of(vertices))

    def inwards(self, tree: Sequence[Branch], found: list[Integers], allowed: list[Flags]) -> None:
        """Add to each parent's vertices those that its children's lead to."""
        for node, parent, is_input, link in reversed(tree):
            above = self.step(found[node], link, allowed[parent], to_inputs=not is_input)
            found[parent] = distinct(found[parent], above)

    def outwards(self, query: Query, tree: Sequence[Branch], found: list[Integers]) -> None:
        """Give each child the vertices that its parent's lead to. Drop those that lead nowhere."""
        allowed = _allowed(self._store, query)
        for node, parent, is_input, link in tree:
            if isinstance(link, Path):
                found[node] = self.step(found[parent], link, allowed[node], to_inputs=is_input)
                continue
            ports = self._ports(found[parent], is_input)
            (rows,) = allowed[node].take(self._store.types_of(ports.neighbours)).nonzero()
            parents = ports.owners.take(rows)
            found[parent] = parents.compress(run_starts(parents))
            found[node] = distinct(ports.neighbours.take(rows))
        for path in set(query.paths).difference(branch.link for branch in tree):
            self.step(found[path.target], path, allowed[path.source], to_inputs=True)

    def step(self, vertices: Integers, link: Link, allowed: Flags, *, to_inputs: bool) -> Integers:
        """The vertices of the allowed types at the link's other end."""
        reached = distinct(self._ports(vertices, to_inputs).neighbours)
        if isinstance(link, Path):
            reached = self.closure(reached, [to_inputs], passing_types(self._store, link.via))
            self.passed.append(reached)
        return self.typed(reached).fitting(allowed)

    def closure(self, starts: Integers, to_inputs: Sequence[bool], via: Flags) -> Integers:
        """The starts, and what edges lead to. Only the types `via` lead on."""
        seen = newest = starts
        while len(newest):
            inner = self.typed(newest).fitting(via)
            reached = distinct(NO_IDS, *(self._ports(inner, side).neighbours for side in to_inputs))
            newest = reached.compress(~among(reached, seen))
            seen = distinct(seen, newest)
            self._spend(len(seen) // 16)
        return seen

    def _ports(self, vertices: Integers, to_inputs: bool) -> Ports:
        if not len(vertices):
            return Ports()
        ports = self._store.sources(vertices) if to_inputs else self._store.outputs(vertices)
        self._spend(EDGES_PER_READ + len(ports.neighbours))
        return ports

    def _spend(self, edges: int) -> None:
        self._budget -= edges
        if self._budget < 0:
            raise _TooFar


@lru_cache(maxsize=512)
def _spanning_tree(query: Query) -> list[Branch]:
    """The one with the fewest steps from a node to its consumers, of which a hub has many."""
    sources = {link.source for link in (*query.edges, *query.paths)}
    roots = [node for node in range(len(query.names)) if node not in sources] or [0]
    trees = [list(_branches(query, [root])) for root in roots[:8]]
    return min(trees, key=lambda tree: sum(not branch.is_input for branch in tree))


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
