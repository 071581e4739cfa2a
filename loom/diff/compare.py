"""The difference between two structures, in groups of edits that touch one another."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import chain

from loom.diff.pair_exactly import pair_exactly
from loom.diff.pair_nearly import pair_nearly
from loom.diff.sides import Sides
from loom.diff.structure import Structure, Use
from loom.graph.bulk import collector_paused
from loom.graph.walk import reached_from


@dataclass
class Difference:
    """Vertices are numbered as in the new structure. Those that were removed come after them."""

    old: Structure
    new: Structure
    numbers: list[int]
    """The number of each old vertex."""
    origins: dict[int, int]
    """The old vertex of each number that has one."""
    relabelled: set[int]
    """The vertices whose content changed."""
    lost: dict[int, list[Use]]
    """By target, the uses that only the old structure has."""
    gained: dict[int, list[Use]]

    def is_added(self, vertex: int) -> bool:
        return vertex not in self.origins

    def is_removed(self, vertex: int) -> bool:
        return vertex >= len(self.new.ids)

    def caption(self, vertex: int) -> str:
        if self.is_removed(vertex):
            return self.old.caption(self.origins[vertex])
        return self.new.caption(vertex)

    def changes(self) -> list[list[int]]:
        """The vertices that came, went or differ, in groups that lost and gained uses join."""
        everything = range(len(self.new.ids)), self.numbers
        touched = {v for v in chain(*everything) if self.is_added(v) or self.is_removed(v)}
        touched.update(self.relabelled, self.lost, self.gained)
        joined = defaultdict[int, list[int]](list)
        for source, target, _ in chain(*self.lost.values(), *self.gained.values()):
            if self.is_added(source) or self.is_removed(source):
                joined[source].append(target)
                joined[target].append(source)
        groups, seen = [], set[int]()
        for start in (vertex for vertex in sorted(touched, key=self._order) if vertex not in seen):
            seen |= (group := reached_from(start, joined.__getitem__))
            groups.append(sorted(group, key=self._order))
        return groups

    def _order(self, vertex: int) -> tuple[int, int]:
        """What was removed, what was added, and what changed, each in its graph's order."""
        return 0 if self.is_removed(vertex) else 1 if self.is_added(vertex) else 2, vertex


def compare(old: Structure, new: Structure) -> Difference:
    with collector_paused():
        sides = Sides(old, new)
        pairs = pair_exactly(sides)
        if pairs is None:
            pairs = pair_nearly(sides)
    spare = iter(range(len(new.ids), sides.count))
    numbers = [pairs[v] - sides.split if v in pairs else next(spare) for v in range(sides.split)]
    relabelled = {numbers[v] for v in pairs if sides.labels[v] != sides.labels[pairs[v]]}
    old_uses = [Use(numbers[source], numbers[target], own) for source, target, own in old.uses]
    before = old_uses, sides.use_labels[: len(old_uses)]
    after = new.uses, sides.use_labels[len(old_uses) :]
    origins = {number: vertex for vertex, number in enumerate(numbers)}
    lost, gained = _surplus(before, after), _surplus(after, before)
    return Difference(old, new, numbers, origins, relabelled, lost, gained)


def _surplus(
    ours: tuple[list[Use], list[int]], theirs: tuple[list[Use], list[int]]
) -> dict[int, list[Use]]:
    """By target, our uses that are not among theirs. Each side has uses and their labels."""
    left = Counter((use.source, use.target, label) for use, label in zip(*theirs, strict=True))
    surplus: dict[int, list[Use]] = {}
    for use, label in zip(*ours, strict=True):
        if left[key := (use.source, use.target, label)]:
            left[key] -= 1
        else:
            surplus.setdefault(use.target, []).append(use)
    return surplus
