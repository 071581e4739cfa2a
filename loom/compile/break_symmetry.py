"""Orderings that make a symmetric pattern find each set of vertices once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import combinations, starmap
from typing import TypeAlias

from loom.compile.resolve_pattern import Pair, Query

_SEARCH_STEPS = 200_000


Move: TypeAlias = dict[int, int]
"""An automorphism of a pattern, by the image of each node that it moves."""
Moves: TypeAlias = Mapping[int, Mapping[int, Move]]
"""By node and image, both ascending: a move that leaves all earlier nodes where they are."""


@dataclass(frozen=True)
class Symmetry:
    moves: Moves = field(default_factory=dict)
    may_repeat: bool = False
    """Whether two matches that obey the orderings could still bind the same vertices."""

    @property
    def ordered(self) -> tuple[Pair, ...]:
        return tuple((node, image) for node, own in self.moves.items() for image in own)


@lru_cache(maxsize=256)
def break_symmetry(query: Query, domains: tuple[frozenset[int], ...]) -> Symmetry:
    """Order each node before those that it can swap with while all earlier nodes stay put.

    That keeps exactly the smallest of a match's permutations. A swap that keeps the edges but not
    the attributes cannot be ordered away; it leaves `may_repeat` true.
    """
    count = len(query.names)

    def types_meet(first: int, second: int) -> bool:
        return not domains[first].isdisjoint(domains[second])

    pairs = list(combinations(range(count), 2))
    if not any(starmap(types_meet, pairs)):
        return Symmetry()
    moves, _ = find_moves(query)
    loose = _Search([0] * count, {(e.source, e.target): 0 for e in query.edges}, types_meet)
    unordered = ((node, other) for node, other in pairs if other not in moves.get(node, ()))
    may_repeat = not query.induced or bool(query.paths)
    return Symmetry(
        moves, may_repeat or any(starmap(loose.move, unordered)) or not loose.is_thorough
    )


@lru_cache(maxsize=256)
def find_moves(query: Query) -> tuple[Moves, bool]:
    """The pattern's symmetries, and whether the search is sure to have found them all."""
    nodes = range(len(query.names))
    pinned = {field.node for field in query.fields} | query.shared
    pinned.update(node for other in query.unless for node in other.outer)
    roles = query.roles or [0] * len(nodes)
    labels = [n if n in pinned else (frozenset(query.tests[n]), roles[n]) for n in nodes]
    links: dict[Pair, Hashable] = {(e.source, e.target): frozenset(e.tests) for e in query.edges}
    for path in query.paths:
        ends = (path.source, path.target)
        links[ends] = (links.get(ends), frozenset(path.tests), frozenset(path.via))
    search = _Search(labels, links)
    moves: dict[int, dict[int, Move]] = {}
    leading_to: dict[int, dict[int, Move]] = {}
    for node, image in combinations(nodes, 2):
        move = _derived(leading_to.get(node, {}), node, image) or search.move(node, image)
        if move:
            leading_to[image] = moves.setdefault(node, {})
            moves[node][image] = move
    return moves, search.is_thorough


def _derived(earlier: Mapping[int, Move], node: int, image: int) -> Move | None:
    """Try to build the move from `node` to `image` out of known ones, to save a search.

    `earlier` has the moves of an earlier node. If that node can swap with both of these, combining
    the two swaps usually gives the move.
    """
    if image not in earlier:
        return None
    rename = earlier[node]
    move = {rename.get(a, a): rename.get(b, b) for a, b in earlier[image].items()}
    return move if move.get(node) == image and min(move) == node else None


class _Search:
    """Looks for automorphisms of a labelled pattern, within a budget of steps."""

    def __init__(
        self,
        labels: Sequence[Hashable],
        edges: dict[Pair, Hashable],
        allowed: Callable[[int, int], bool] = lambda node, image: True,
    ) -> None:
        self._allowed = allowed
        self._steps = _SEARCH_STEPS
        self._around: list[dict[int, Hashable]] = [{} for _ in labels]
        labels = [(label, edges.get((node, node))) for node, label in enumerate(labels)]
        for source, target in (pair for pair in edges if pair[0] != pair[1]):
            forth, back = edges[source, target], edges.get((target, source))
            self._around[source][target] = (forth, back)
            self._around[target][source] = (back, forth)
        self._colours = self._refine(labels)

    @property
    def is_thorough(self) -> bool:
        return self._steps > 0

    def move(self, node: int, image: int) -> Move | None:
        """One that takes `node` to `image`, and fixes all earlier nodes."""
        if self._colours[node] != self._colours[image] or not self._allowed(node, image):
            return None
        if self._around[node] == self._around[image]:
            return {node: image, image: node}
        mapping = {fixed: fixed for fixed in range(node)}
        if not self._fits(node, image, mapping):
            return None
        mapping[node] = image
        found = self._extend(mapping, self._neighbours_first(list(mapping)))
        return {a: b for a, b in mapping.items() if a != b} if found else None

    def _extend(self, mapping: dict[int, int], order: list[int]) -> bool:
        if len(mapping) == len(order):
            return True
        node, used = order[len(mapping)], set(mapping.values())
        placed = next((other for other in self._around[node] if other in mapping), None)
        images = range(len(order)) if placed is None else self._around[mapping[placed]]
        # Try mapping the node to itself first, so that the move changes few nodes.
        for image in dict.fromkeys(own for own in (node, *images) if own not in used):
            self._steps -= 1
            if self._steps <= 0:
                return False
            if self._fits(node, image, mapping):
                mapping[node] = image
                if self._extend(mapping, order):
                    return True
                del mapping[node]
        return False

    def _fits(self, node: int, image: int, mapping: dict[int, int]) -> bool:
        return (
            self._colours[node] == self._colours[image]
            and self._allowed(node, image)
            and all(
                self._around[image].get(mapping[other]) == label
                for other, label in self._around[node].items()
                if other in mapping
            )
        )

    def _neighbours_first(self, order: list[int]) -> list[int]:
        seen = set(order)
        for position in range(len(self._around)):
            if position == len(order):
                order.append(min(set(range(len(self._around))) - seen))
                seen.add(order[-1])
            fresh = [other for other in self._around[order[position]] if other not in seen]
            order += fresh
            seen.update(fresh)
        return order

    def _refine(self, labels: Sequence[Hashable]) -> list[int]:
        """Colours that only nodes with alike surroundings share."""
        colours = _numbered(labels)
        while True:
            finer = _numbered(
                [
                    (colour, frozenset(Counter((colours[n], e) for n, e in around.items()).items()))
                    for colour, around in zip(colours, self._around, strict=True)
                ]
            )
            if finer == colours:
                return colours
            colours = finer


def _numbered(labels: Sequence[Hashable]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(label, len(numbers)) for label in labels]
