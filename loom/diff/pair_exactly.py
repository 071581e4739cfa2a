"""Pairs the vertices of two graphs that are the same, by colour refinement.

Vertices share a cell until their labels or their neighbours' cells tell them apart. Where a cell
still has several from each side, two of them are paired on trial, and refinement goes on.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from loom.diff.sides import Sides

_SPARE_WORK = 2_000_000
_WORK_FOR_EACH_ELEMENT = 50
"""Trials that fail may take exponential time, so the search stops after this much work."""


def pair_exactly(sides: Sides) -> dict[int, int] | None:
    """The new vertex for each old one. None if the graphs differ, or the search gives up."""
    cells, by_label = _Cells(sides), defaultdict[int, list[int]](list)
    for vertex, label in enumerate(sides.labels):
        by_label[label].append(vertex)
    if not cells.refine(by_label.values()):
        return None
    trials: list[tuple[int, int, Iterator[int]]] = []
    vertex = 0
    while vertex < sides.split:
        if len(cells.new[cells.of[vertex]]) > 1:
            trials.append((vertex, len(cells.parents), cells.candidates(vertex)))
            while True:
                if not trials or cells.work_left < 0:
                    return None
                vertex, cell_count, candidates = trials[-1]
                cells.undo(cell_count)
                if (other := next(candidates, None)) is None:
                    trials.pop()
                elif cells.refine([[vertex, other]]):
                    break
        vertex += 1
    return {vertex: min(cells.new[cells.of[vertex]]) for vertex in range(sides.split)}


class _Cells:
    """A partition of both graphs' vertices. Each cell has as many old vertices as new ones."""

    def __init__(self, sides: Sides) -> None:
        self._links, self._split = sides.links, sides.split
        self.of = [0] * sides.count
        self.old = [dict.fromkeys(range(sides.split))]
        self.new = [dict.fromkeys(range(sides.split, sides.count))]
        self.parents = [0]
        """The cell from which each was split."""
        self.work_left = _SPARE_WORK + _WORK_FOR_EACH_ELEMENT * (sides.count + len(sides.sources))

    def candidates(self, vertex: int) -> Iterator[int]:
        """The first nearly always serves, so the others are listed only if it does not."""
        members = self.new[self.of[vertex]]
        # Peek with `popitem`. Iterating would scan the dict's deleted entries each time.
        first, _ = members.popitem()
        members[first] = None
        yield first
        self.work_left -= len(members)
        yield from [other for other in members if other != first]

    def refine(self, groups: Iterable[list[int]]) -> bool:
        """Give each group a cell, and split others to suit. False if the sides then differ."""
        waiting: dict[int, None] = {}
        for group in groups:
            if not self._is_balanced(group):
                return False
            waiting[self._split_off(group)] = None
        while waiting:
            for cell, parts in self._told_apart_by(waiting.popitem()[0]).items():
                if not all(map(self._is_balanced, parts)):
                    return False
                is_covered = sum(map(len, parts)) == 2 * len(self.old[cell])
                pieces = [cell, *map(self._split_off, islice(parts, is_covered, None))]
                # Hopcroft's rule: the largest piece tells nothing that the others do not.
                if cell not in waiting:
                    pieces.remove(max(pieces, key=lambda piece: len(self.old[piece])))
                waiting.update(dict.fromkeys(pieces))
        return True

    def undo(self, cell_count: int) -> None:
        while len(self.parents) > cell_count:
            parent = self.parents.pop()
            for side in (self.old, self.new):
                side[parent].update(members := side.pop())
                for vertex in members:
                    self.of[vertex] = parent

    def _told_apart_by(self, cell: int) -> dict[int, list[list[int]]]:
        """The cell's neighbours, by their own cell, in groups that have the same links to it."""
        codes = defaultdict[int, list[int]](list)
        for vertex in (*self.old[cell], *self.new[cell]):
            self.work_left -= 1 + len(self._links[vertex])
            for code, other in self._links[vertex]:
                codes[other].append(code)
        groups = defaultdict[tuple[int, ...], list[int]](list)
        for vertex, own in codes.items():
            groups[self.of[vertex], *sorted(own)].append(vertex)
        by_cell = defaultdict[int, list[list[int]]](list)
        for key, group in groups.items():
            by_cell[key[0]].append(group)
        return by_cell

    def _is_balanced(self, group: list[int]) -> bool:
        return 2 * sum(map(self._split.__gt__, group)) == len(group)

    def _split_off(self, group: list[int]) -> int:
        parent, cell = self.of[group[0]], len(self.parents)
        self.parents.append(parent)
        self.old.append({})
        self.new.append({})
        for vertex in group:
            side = self.old if vertex < self._split else self.new
            side[cell][vertex] = side[parent].pop(vertex)
            self.of[vertex] = cell
        return cell
