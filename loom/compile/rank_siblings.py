"""Finds the many interchangeable nodes that take their vertices from one list, in ascending order.

The k-th of them needs k vertices of that list before its own, and room for the others after it.
Without that test, a star of n leaves would try all 2^n ascending choices.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import combinations

from loom.compile.break_symmetry import Symmetry
from loom.compile.resolve_pattern import Link, Query, Test
from loom.thresholds import WORTH_RANKING


def rank_siblings(
    query: Query, symmetry: Symmetry
) -> Iterator[tuple[tuple[int, ...], int | None, Query]]:
    """The nodes of each such set, the hub that they share if any, and the query for their list.

    That query's first node stands for a sibling, and its second for the hub.
    """
    taken: set[int] = set()
    for first, moves in symmetry.moves.items():
        if first in taken or len(moves) + 1 < WORTH_RANKING:
            continue
        ends = [(edge.source, edge.target) for edge in query.edges if edge.source != edge.target]
        near = [source + target - first for source, target in ends if first in (source, target)]
        staying = Counter(node for node in near for move in moves.values() if node not in move)
        hub = max(staying, key=staying.__getitem__, default=None)
        nodes = (first, *(image for image, move in moves.items() if hub not in move))
        in_order = all(b in symmetry.moves.get(a, ()) for a, b in combinations(nodes, 2))
        if in_order and len(nodes) >= WORTH_RANKING:
            taken.update(nodes)
            further = [node for node in near if node != hub][:1]
            yield nodes, hub, _part(query, [first, *([] if hub is None else [hub]), *further])


def _part(query: Query, nodes: list[int]) -> Query:
    """What the pattern demands of these nodes, whatever the others are."""

    def own(tests: tuple[Test, ...]) -> tuple[Test, ...]:
        return tuple(test for test in tests if not test.fields)

    return Query(
        tuple(query.names[node] for node in nodes),
        tuple(own(query.tests[node]) for node in nodes),
        tuple(
            Link(nodes.index(edge.source), nodes.index(edge.target), own(edge.tests))
            for edge in query.edges
            if edge.source in nodes and edge.target in nodes
        ),
        induced=False,
        shared=frozenset(i for i, node in enumerate(nodes) if node in query.shared),
    )
