"""The vertices that a match can bind if it binds one that has changed."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from loom.compile.plan import Plan
from loom.compile.resolve_pattern import Query
from loom.graph.bulk import NO_IDS, Integers, distinct
from loom.graph.memory import MemoryStore


class Seeds(NamedTuple):
    """Ascending IDs. Some no longer exist."""

    vertices: Integers
    """Those whose properties or inputs changed: so the target of each edge that came or went."""
    tails: Integers
    """Those whose outputs changed, which matters only where a pattern counts them."""


class _Branch(NamedTuple):
    node: int
    parent: int
    is_input: bool


def neighbourhood(store: MemoryStore, plan: Plan, seeds: Seeds) -> Integers | None:
    """Their slots; None if reading the whole graph is needed, or about as quick.

    Seeds are carried along a tree of the pattern's edges to its root, and from there to every node.
    """
    query = plan.query
    root, tree = spanning_tree(query)
    if len(tree) + 1 < len(query.names):
        return None
    budget = 1000 + store.edge_count // 2
    allowed = np.zeros((len(query.names), len(store.codes.by_text) + 2), bool)
    for node, domain in enumerate(plan.domains):
        allowed[node, list(domain)] = True

    def fitting(node: int, slots: Integers) -> Integers:
        return slots.compress(allowed[node][store.types[slots]])

    def step(slots: Integers, node: int, *, to_inputs: bool) -> Integers:
        nonlocal budget
        side = store.ins if to_inputs else store.outs
        budget -= int(side.sizes[slots].sum())
        return fitting(node, side.pool[side.positions(slots)]) if budget >= 0 else NO_IDS

    changed, found = store.slots(seeds.vertices), []
    for node, tests in enumerate(query.tests):
        counts = any(test.subject in ("out", "uses") for test in tests)
        found.append(
            fitting(node, distinct(changed, store.slots(seeds.tails)) if counts else changed)
        )
    for node, parent, is_input in reversed(tree):
        if len(found[node]):
            above = step(found[node], parent, to_inputs=not is_input)
            found[parent] = distinct(found[parent], above)
    for node, parent, is_input in tree if len(found[root]) else ():
        found[node] = distinct(step(found[parent], node, to_inputs=is_input))
    if budget < 0:
        return None
    return distinct(*found) if all(map(len, found)) else NO_IDS


@lru_cache(maxsize=512)
def spanning_tree(query: Query) -> tuple[int, list[_Branch]]:
    """The one with the fewest steps from a node to its consumers, of which a hub has many."""
    sources = {edge.source for edge in query.edges}
    roots = [node for node in range(len(query.names)) if node not in sources] or [0]
    trees = [(root, list(_branches(query, root))) for root in roots[:8]]
    return min(trees, key=lambda tree: sum(not branch.is_input for branch in tree[1]))


def _branches(query: Query, root: int) -> Iterator[_Branch]:
    seen, waiting = set(), deque([_Branch(root, root, True)])
    while waiting:
        if (branch := waiting.popleft()).node in seen:
            continue
        seen.add(node := branch.node)
        if node != root:
            yield branch
        waiting.extendleft(_Branch(e.source, node, True) for e in query.edges if e.target == node)
        waiting.extend(_Branch(e.target, node, False) for e in query.edges if e.source == node)
