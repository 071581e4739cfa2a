"""Orderings that make a symmetric pattern find each set of vertices once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from loom.compile.resolve_pattern import Pair, Query

_SEARCH_STEPS = 200_000


@dataclass(frozen=True)
class Symmetry:
    ordered: tuple[Pair, ...]
    may_repeat: bool
    """Whether two matches that obey the orderings could still bind the same vertices."""


@lru_cache(maxsize=256)
def break_symmetry(query: Query, domains: tuple[frozenset[int], ...]) -> Symmetry:
    """Order each node before those that it can swap with while all earlier nodes stay put.

    That keeps exactly the smallest of a match's permutations. A swap that keeps the edges but not
    the attributes cannot be ordered away; it leaves `may_repeat` true.
    """
    count = len(query.names)

    def types_meet(first: int, second: int) -> bool:
        return not domains[first].isdisjoint(domains[second])

    if not any(types_meet(i, j) for j in range(count) for i in range(j)):
        return Symmetry((), may_repeat=False)
    pinned = {field.node for field in query.fields} | query.shared
    pinned.update(node for other in query.unless for node in other.outer)
    labels = [node if node in pinned else frozenset(query.tests[node]) for node in range(count)]
    links: dict[Pair, Hashable] = {(e.source, e.target): frozenset(e.tests) for e in query.edges}
    for path in query.paths:
        ends = (path.source, path.target)
        links[ends] = (links.get(ends), frozenset(path.tests), frozenset(path.via))
    exact = _Search(labels, links)
    loose = _Search([0] * count, {(e.source, e.target): 0 for e in query.edges}, types_meet)
    ordered = []
    may_repeat = not query.induced or bool(query.paths)
    for node in range(count):
        for other in range(node + 1, count):
            if exact.can_move(node, other):
                ordered.append((node, other))
            elif not may_repeat:
                may_repeat = loose.can_move(node, other) is not False
    return Symmetry(tuple(ordered), may_repeat)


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

    def can_move(self, node: int, image: int) -> bool | None:
        """Whether one takes `node` to `image` and fixes all earlier nodes; None if unsure."""
        if self._colours[node] != self._colours[image] or not self._allowed(node, image):
            return False
        if self._around[node] == self._around[image]:
            return True
        mapping = {fixed: fixed for fixed in range(node)}
        if not self._fits(node, image, mapping):
            return False
        mapping[node] = image
        found = self._extend(mapping, self._neighbours_first(list(mapping)))
        return found or (False if self._steps > 0 else None)

    def _extend(self, mapping: dict[int, int], order: list[int]) -> bool:
        if len(mapping) == len(order):
            return True
        node, used = order[len(mapping)], set(mapping.values())
        placed = next((other for other in self._around[node] if other in mapping), None)
        for image in range(len(order)) if placed is None else self._around[mapping[placed]]:
            self._steps -= 1
            if self._steps <= 0:
                return False
            if image not in used and self._fits(node, image, mapping):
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
