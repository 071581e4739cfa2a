"""Finds the commonest trees of operators, best first.

A tree has no more places than the smaller tree that it grows from. So the trees leave the queue in
order of frequency, and a rare one is never grown.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from loom.engine.mining.operators import Operators
from loom.engine.mining.tree import ROOT, Node, Port, Tree, next_ports, spell_tree
from loom.graph.bulk import NONE, Integers, sort_order
from loom.language.pattern import MAX_NODES
from loom.language.selection import MAX_FORMS
from loom.language.terms import MAX_OUTPUT
from loom.sql.database import Database


class Frequent(NamedTuple):
    size: int
    pattern: str
    graphs: int
    places: int


def frequent_patterns(
    db: Database, graphs: Iterable[str] | None, size: int, top: int, *, by_graphs: bool
) -> list[Frequent]:
    """The `top` commonest of each size from 2 to `size`, by places or by graphs."""
    with db._operands(graphs) as (batches, type_codes, models):
        operators = Operators(batches, type_codes, models)
    return _Search(operators, size, top, by_graphs).run()


class _Search:
    def __init__(self, operators: Operators, size: int, top: int, by_graphs: bool) -> None:
        self._operators, self._top, self._by_graphs = operators, top, by_graphs
        self._found: dict[int, dict[str, Frequent]] = {own: {} for own in range(2, size + 1)}
        self._queue: list[tuple[tuple[int, int], int, Tree, int, int]] = []
        self._roots: dict[int, Integers] = {}

    def run(self) -> list[Frequent]:
        everything = np.flatnonzero(self._operators.signature != NONE)
        for node, rows in self._nodes_for(ROOT, everything, np.zeros_like(everything)):
            self._roots[node.signature] = everything[rows]
            self._offer((node,), everything[rows])
        while self._queue and (wanted := self._wanted_sizes()):
            *_, tree, graphs, places = heapq.heappop(self._queue)
            if len(tree) > max(wanted):
                continue
            vertices = self._places(tree)
            same = self._same_values(tree, vertices)
            if len({same[node.port] for node in tree}) < len(tree):
                continue  # it has one operator twice, and so is a smaller tree
            if len(tree) in wanted:
                term = spell_tree(tree, self._operators.signatures, same)
                self._found[len(tree)][term] = Frequent(len(tree), term, graphs, places)
            if len(tree) < max(wanted):
                self._grow(tree, vertices)
        return [own for of_size in self._found.values() for own in of_size.values()]

    def _wanted_sizes(self) -> list[int]:
        return [size for size, found in self._found.items() if len(found) < self._top]

    def _grow(self, tree: Tree, vertices: list[Integers]) -> None:
        for port in next_ports(tree, self._operators.signatures):
            operands = self._operators.operands(vertices[port[0]], port[1])
            for node, rows in self._nodes_for(port, *operands):
                self._offer((*tree, node), vertices[0][rows])

    def _offer(self, tree: Tree, roots: Integers) -> None:
        """`roots` ascend. Of trees that are as common, larger ones go first, to end the search."""
        if self._is_within_limits(tree):
            graphs = 1 + int(np.count_nonzero(np.diff(self._operators.model[roots])))
            rank = (-graphs, -len(roots)) if self._by_graphs else (-len(roots), -graphs)
            heapq.heappush(self._queue, (rank, -len(tree), tree, graphs, len(roots)))

    def _is_within_limits(self, tree: Tree) -> bool:
        """Whether a rule may have it as its left side."""
        signatures = [self._operators.signatures[node.signature] for node in tree]
        return (
            sum(own.width for own in signatures) < MAX_NODES
            and 1 << sum(own.gaps.bit_count() for own in signatures) <= MAX_FORMS
            and tree[-1].output < MAX_OUTPUT
        )

    def _nodes_for(
        self, port: Port, vertices: Integers, outputs: Integers
    ) -> Iterator[tuple[Node, Integers]]:
        """Each node that matches some of these values, and their positions in ascending order."""
        signatures = self._operators.signature[vertices]
        order = sort_order(signatures + 1, outputs)
        ends = np.flatnonzero(np.diff(signatures[order]) | np.diff(outputs[order])) + 1
        groups = {
            (int(signatures[rows[0]]), int(outputs[rows[0]])): rows
            for rows in np.split(order, ends)
            if len(rows) and signatures[rows[0]] != NONE
        }
        for signature, output in groups:
            keys = ((own, output) for own in self._operators.matched_by[signature])
            rows = np.concatenate([groups[key] for key in keys if key in groups])
            yield Node(port, signature, output), np.sort(rows, kind="stable")

    def _places(self, tree: Tree) -> list[Integers]:
        """For each node, its vertex in each place."""
        vertices = [self._roots[tree[0].signature]]
        for (parent, slot), signature, output in tree[1:]:
            sources, outputs = self._operators.operands(vertices[parent], slot)
            fits = np.isin(
                self._operators.signature[sources], self._operators.matched_by[signature]
            )
            fits &= outputs == output
            vertices = [own[fits] for own in (*vertices, sources)]
        return vertices

    def _same_values(self, tree: Tree, vertices: list[Integers]) -> dict[Port, Port]:
        """For each port, the first that has the same value in every place."""
        values = {ROOT: (vertices[0], np.zeros_like(vertices[0]))}
        for position, node in enumerate(tree):
            for slot in self._operators.signatures[node.signature].slots:
                values[position, slot] = self._operators.operands(vertices[position], slot)
        same: dict[Port, Port] = {}
        by_first_place: defaultdict[int, list[Port]] = defaultdict(list)
        for port, value in values.items():
            (candidates := by_first_place[value[0][0]]).append(port)
            same[port] = next(o for o in candidates if all(map(np.array_equal, values[o], value)))
        return same
