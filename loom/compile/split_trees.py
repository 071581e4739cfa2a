"""A query of operands as one tree for each root, in which every step is a lookup by ID."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from loom.compile.resolve_pattern import Operand, Query, Test


class Lookup(NamedTuple):
    """One operand of a node that is bound already."""

    link: Operand
    carrier: int | None
    """The column for the operand's output, if any output will do."""
    swap: int | None
    """If the operand may be either of two, the number of that choice."""
    is_first: bool
    """Whether it is written first of those two."""


@dataclass(frozen=True, eq=False)
class Tree:
    """A node that is met twice must be the same vertex both times."""

    root: int
    lookups: tuple[Lookup, ...]
    tests: dict[int, tuple[Test, ...]]
    """For each of its nodes, the tests on the type."""
    depths: dict[int, int]
    """How many lookups lead to each node."""

    @cached_property
    def operators(self) -> frozenset[int]:
        """The nodes whose operands are looked up."""
        return frozenset(lookup.link.target for lookup in self.lookups)

    @cached_property
    def needed_types(self) -> list[tuple[object, ...]]:
        """The graph must have one type of each of these groups."""
        tests = (test for own in self.tests.values() for test in own)
        return [test.operands for test in tests if test.operator == ":"]


def split_tree(query: Query, root: int) -> Tree:
    """Operands with a type come first, since those leave fewest rows."""
    carriers = {
        link: column
        for column, links in enumerate(query.carriers, len(query.names))
        for link in links
    }
    swaps = {link: number for number, pair in enumerate(query.swaps) for link in pair}
    operands: defaultdict[int, list[Lookup]] = defaultdict(list)
    for number, link in enumerate(query.edges):
        assert isinstance(link, Operand)
        swap = swaps.get(number)
        is_first = swap is not None and query.swaps[swap][0] == number
        operands[link.target].append(Lookup(link, carriers.get(number), swap, is_first))

    lookups: list[Lookup] = []
    depths = {root: 0}
    waiting = list(operands[root])
    while waiting:
        lookup = min(waiting, key=lambda lookup: not query.tests[lookup.link.source])
        waiting.remove(lookup)
        lookups.append(lookup)
        source = lookup.link.source
        if source not in depths:
            depths[source] = depths[lookup.link.target] + 1
            waiting += operands[source]
    return Tree(root, tuple(lookups), {node: query.tests[node] for node in depths}, depths)
