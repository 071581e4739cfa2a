"""Chooses a value for each class, so that what the graph needs is cheap and has no cycle.

The best choice is NP-hard to find, as a shared value counts once. So classes are first settled from
the leaves up, where each reader of a class bears its share of the cost. That is exact for a tree.
A small e-graph is also settled by the set of operators that each class needs.
Single choices are then changed for as long as the true cost falls.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from heapq import heapify, heappop, heappush
from operator import or_
from typing import NamedTuple

import numpy as np

from loom.engine.bindings import Values
from loom.engine.saturation.load import Loaded
from loom.graph.bulk import NONE, Integers, among, collector_paused, distinct, grouped, integers
from loom.graph.reach import Floats
from loom.thresholds import WORTH_A_SECOND_START, WORTH_EXACT_NEEDS

_MOST_SWEEPS = 4
_FEW_CHANGES = 0.01
"""A sweep that changes no greater share of the choices is the last."""
_NOISE = 1e-9
"""Sums of floats that differ by a smaller share are taken for equal."""


class Choice(NamedTuple):
    values: Integers
    """For each class that is needed its value, and NONE for the others."""
    operators: Integers
    """Those that are needed."""
    cost: float


class _Problem:
    """The e-graph as lists, which Python reads quickest.

    Most operators of a large e-graph are dead. So the living, their classes and their values are
    numbered anew, in the same order.
    """

    def __init__(self, loaded: Loaded, costs: Floats) -> None:
        egraph = self._egraph = loaded.egraph
        (self._alive,) = egraph.is_alive.nonzero()
        place_of = egraph.is_alive.cumsum() - 1
        is_class = egraph.classes == np.arange(egraph.value_count)
        (self._leaders,) = is_class.nonzero()
        number_of = is_class.cumsum() - 1
        count = self.class_count = len(self._leaders)

        self.original_count = int(self._alive.searchsorted(len(loaded.ids)))
        self.costs: list[float] = costs[self._alive].tolist()
        (fixed,) = loaded.is_fixed.nonzero()
        self.fixed: list[int] = place_of[fixed].tolist()
        self.needed: list[int] = distinct(number_of[egraph.class_of(loaded.needed)]).tolist()

        # A class that has a fixed operator's value needs no other.
        fixed_values = egraph.values_of(fixed)
        values = egraph.values_of(self._alive)
        is_taken = among(egraph.classes[values], distinct(egraph.classes[fixed_values]))
        # Nor can a class be computed from itself.
        operators, _, read = egraph.operands(self._alive)
        loops = distinct(operators[egraph.class_of(Values.of(operators)) == read])
        is_loop = among(values, egraph.values_of(loops[egraph.output_counts(loops) == 1]))
        self._values = values[~(is_taken | is_loop) | among(values, fixed_values)]
        owners = place_of[egraph.owners[self._values]]
        classes = number_of[egraph.classes[self._values]]
        self.owners: list[int] = owners.tolist()
        self.classes: list[int] = classes.tolist()
        self.members = grouped(count, classes, np.arange(len(classes)))
        sizes = np.bincount(owners, minlength=len(self._alive))
        self.first_values: list[int] = np.append(0, sizes.cumsum()).tolist()
        """An operator's values end where those of the next begin."""

        is_contested = np.bincount(classes, minlength=count) > 1
        self.contested: list[int] = is_contested.nonzero()[0].tolist()
        rivals = distinct(owners[is_contested[classes]])
        self.has_rival: list[bool] = among(np.arange(len(self._alive)), rivals).tolist()

        pairs = distinct(place_of[operators] * count + number_of[read])
        operators, classes = np.divmod(pairs, max(count, 1))
        self.operands = grouped(len(self._alive), operators, classes)
        self.readers = grouped(count, classes, operators)
        first_readers = np.bincount(classes[operators < self.original_count], minlength=count)
        self.shares: list[float] = (1 / first_readers.clip(1)).tolist()

    def in_egraph(self, choice: Choice) -> Choice:
        """The same, by the e-graph's numbers."""
        values = np.full(self._egraph.value_count, NONE)
        values[self._leaders] = np.append(self._values, NONE)[choice.values]
        return Choice(values, self._alive[choice.operators], choice.cost)


def extract(loaded: Loaded, costs: Floats) -> Choice | None:
    """None if nothing is cheaper than the graph as it is."""
    with collector_paused():
        problem = _Problem(loaded, costs)
        best, before = None, float(costs[: len(loaded.ids)].sum())
        is_small = len(problem.costs) <= WORTH_A_SECOND_START
        starts: list[tuple[type[_Shares | _Needs], bool]] = [(_Shares, False), (_Shares, True)]
        if len(problem.costs) <= WORTH_EXACT_NEEDS:
            starts.insert(1, (_Needs, False))
        for estimate, keeps_graph in starts:
            choice = _Search(problem, estimate(problem), keeps_graph=keeps_graph).improved()
            if choice and (best is None or choice.cost <= best.cost):
                best = choice
            if best and best.cost <= before * (1 + _NOISE) and not is_small:
                break
        return problem.in_egraph(best) if best and best.cost < before * (1 - _NOISE) else None


class _Shares:
    """Estimates in linear time: each reader of a class in the graph bears a share of its cost."""

    def __init__(self, problem: _Problem) -> None:
        self._problem = problem
        self._borne = [0.0] * problem.class_count

    def total(self, operator: int) -> float:
        total = self._problem.costs[operator]
        for own in self._problem.operands[operator]:
            total += self._borne[own]
        return total

    def settle(self, own: int, operator: int, total: float) -> None:
        problem = self._problem
        outputs = problem.first_values[operator + 1] - problem.first_values[operator]
        self._borne[own] = total * problem.shares[own] / outputs


class _Needs:
    """Counts once each operator that a class needs, in quadratic time and space.

    Shares know nothing of a new class's readers, so they count twice what a new form shares.
    """

    def __init__(self, problem: _Problem) -> None:
        self._problem = problem
        self._totals = [0.0] * problem.class_count
        self._needs = [0] * problem.class_count
        """For each class, a bit for each of those operators."""
        self._costs = np.array(problem.costs)

    def total(self, operator: int) -> float:
        operands = self._problem.operands[operator]
        if not operands:
            return self._problem.costs[operator]
        dearest = max(operands, key=self._totals.__getitem__)
        total = self._problem.costs[operator] + self._totals[dearest]
        if others := self._under(operator) & ~self._needs[dearest]:
            packed = np.frombuffer(others.to_bytes(len(self._costs) // 8 + 1, "little"), np.uint8)
            is_other = np.unpackbits(packed, count=len(self._costs), bitorder="little")
            total += float(self._costs[is_other.view(bool)].sum())
        return total

    def settle(self, own: int, operator: int, total: float) -> None:
        self._totals[own] = total
        self._needs[own] = self._under(operator) | 1 << operator

    def _under(self, operator: int) -> int:
        return reduce(or_, map(self._needs.__getitem__, self._problem.operands[operator]), 0)


class _Search:
    def __init__(self, problem: _Problem, estimate: _Shares | _Needs, *, keeps_graph: bool) -> None:
        """With `keeps_graph`, it starts from the graph's own operators wherever there are any."""
        self._problem = problem
        self._chosen = [NONE] * problem.class_count
        self._ranks = [0] * problem.class_count
        """No class has a lower rank than one that its value reads."""
        self._class_uses = [0] * problem.class_count
        self._operator_uses = [0] * len(problem.costs)
        self._settle(estimate, keeps_graph)

    def improved(self) -> Choice | None:
        """None if the rules have made a fixed operator need itself."""
        problem, chosen, uses = self._problem, self._chosen, self._class_uses
        read = [own for operator in problem.fixed for own in problem.operands[operator]]
        if any(chosen[own] == NONE for own in (*problem.needed, *read)):
            return None
        self._count([*problem.fixed], [*problem.needed], 1)
        contested = sorted(problem.contested, key=self._ranks.__getitem__)
        for _ in range(_MOST_SWEEPS):
            changes = [self._improve(own) for own in contested if uses[own]]
            if sum(changes) <= _FEW_CHANGES * len(changes):
                break
        (operators,) = integers(self._operator_uses).nonzero()
        values = np.where(integers(uses) > 0, integers(chosen), NONE)
        return Choice(values, operators, sum(map(problem.costs.__getitem__, operators.tolist())))

    def _settle(self, estimate: _Shares | _Needs, keeps_graph: bool) -> None:
        """Dijkstra's algorithm, for operators that wait for all their operands."""
        problem, chosen, ranks = self._problem, self._chosen, self._ranks
        firsts, classes, readers = problem.first_values, problem.classes, problem.readers
        costs, has_rival = problem.costs, problem.has_rival
        waits = list(map(len, problem.operands))
        # Of equally cheap operators the earliest comes first, so the graph's own stay.
        first_new = problem.original_count if keeps_graph else len(costs)
        leaves = [own for own, count in enumerate(waits) if not count]
        ready = [(own >= first_new, costs[own], own) for own in leaves if has_rival[own]]
        heapify(ready)
        # An operator without a rival need not wait its turn.
        certain = [own for own in leaves if not has_rival[own]]
        best_offers = [(True, math.inf, len(costs))] * problem.class_count
        rank = 0
        while certain or ready:
            if certain:
                operator = certain.pop()
                total = estimate.total(operator)
            else:
                _, total, operator = heappop(ready)
            for value in range(firsts[operator], firsts[operator + 1]):
                if chosen[own := classes[value]] != NONE:
                    continue
                chosen[own], ranks[own] = value, (rank := rank + 1)
                estimate.settle(own, operator, total)
                for reader in readers[own]:
                    waits[reader] -= 1
                    if waits[reader]:
                        continue
                    if not has_rival[reader]:
                        certain.append(reader)
                        continue
                    for other in classes[firsts[reader] : firsts[reader + 1]]:
                        if chosen[other] != NONE:
                            continue
                        offer = reader >= first_new, estimate.total(reader), reader
                        if offer < best_offers[other]:
                            best_offers[other] = offer
                            heappush(ready, offer)

    def _improve(self, own: int) -> bool:
        problem, chosen, is_changed = self._problem, self._chosen, False
        for value in problem.members[own]:
            old, new = problem.owners[chosen[own]], problem.owners[value]
            operands = problem.operands[new]
            if value == chosen[own] or own in operands or NONE in map(chosen.__getitem__, operands):
                continue
            added, added_new = self._count([new], [], 1)
            saved, saved_new = self._count([old], [], -1)
            is_no_dearer = added <= saved * (1 + _NOISE)
            is_better = added < saved * (1 - _NOISE) or (is_no_dearer and added_new < saved_new)
            if is_better and self._goes_above(own, operands):
                chosen[own], is_changed = value, True
            else:
                self._count([old], [], 1)
                self._count([new], [], -1)
        return is_changed

    def _count(self, operators: list[int], classes: list[int], step: int) -> tuple[float, int]:
        """Add a use of each, or take one away. Gives the cost of the operators that come or go,
        and how many of those are not the graph's own.
        """
        problem, class_uses, operator_uses = self._problem, self._class_uses, self._operator_uses
        turning = max(step, 0)
        cost, new_ones = 0.0, 0
        while operators or classes:
            if classes:
                class_uses[own := classes.pop()] += step
                if class_uses[own] == turning:
                    operators.append(problem.owners[self._chosen[own]])
                continue
            operator_uses[operator := operators.pop()] += step
            if operator_uses[operator] == turning:
                cost += problem.costs[operator]
                new_ones += operator >= problem.original_count
                classes += problem.operands[operator]
        return cost, new_ones

    def _goes_above(self, own: int, operands: Sequence[int]) -> bool:
        """Rank the class above these, unless one of them needs it."""
        problem, ranks = self._problem, self._ranks
        seen = {other for other in operands if ranks[other] >= ranks[own]}
        waiting = list(seen)
        while waiting:
            if (other := waiting.pop()) == own:
                return False
            below = problem.operands[problem.owners[self._chosen[other]]]
            waiting += (new := {o for o in below if ranks[o] >= ranks[own]} - seen)
            seen |= new
        for other in seen:
            ranks[other] = ranks[own]
        return True
