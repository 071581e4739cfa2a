"""The matches of many left sides, in batches. Their conditions share statements."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from loom.compile.resolve_term import Variant
from loom.engine.bindings import Bindings
from loom.engine.evaluate import Evaluator
from loom.engine.saturation.match import ClassForest
from loom.engine.terms.join_parts import Effort
from loom.engine.terms.search import TermSearch


class Hunt:
    """One left side's search in one round. It gives up after `most` matches."""

    def __init__(self, search: TermSearch, forest: ClassForest, most: float) -> None:
        self.search, self._forest, self._most = search, forest, most
        self.is_cut_short = False

    def candidates(self, evaluator: Evaluator) -> Iterator[tuple[Variant, Bindings]]:
        for variant in self.search.variants:
            if len(variant.branches) == 1:
                batches = self._limited(self._forest.batches(variant.branches[0]))
                yield from ((variant, found) for found in batches)
            elif found := self._of_several_roots(variant, evaluator):
                yield variant, found

    def _limited(self, batches: Iterator[Bindings]) -> Iterator[Bindings]:
        for found in batches:
            if len(found) > self._most:
                self.is_cut_short = True
                found = found.take(slice(int(self._most)))
            self._most -= len(found)
            if found:
                yield found
            if self.is_cut_short:
                return

    def _of_several_roots(self, variant: Variant, evaluator: Evaluator) -> Bindings | None:
        effort = Effort(1 + int(min(self._most, 2**40)))
        parts = [list(self._limited(self._forest.batches(own))) for own in variant.branches]
        if not all(parts):
            return None
        wholes = list(map(Bindings.concat, parts))
        effort.pairs_per_row = 1 + effort.pairs_per_row // sum(map(len, wholes))
        conditions = self.search.body.conditions_of(variant)
        found = self.search.combined(evaluator, variant, wholes, conditions, effort)
        self.is_cut_short |= effort.is_partial
        return found


def find_matches(
    hunts: Sequence[Hunt], evaluator: Evaluator
) -> Iterator[list[tuple[int, Bindings]]]:
    """Each turn gives a batch for every hunt that has one left, beside the hunt's number."""
    open_hunts = {number: hunt.candidates(evaluator) for number, hunt in enumerate(hunts)}
    while True:
        batches = {n: batch for n, own in open_hunts.items() if (batch := next(own, None))}
        if not batches:
            return
        open_hunts = {number: open_hunts[number] for number in batches}
        jobs = [
            (hunts[number].search.body.conditions_of(variant), found)
            for number, (variant, found) in batches.items()
        ]
        passed = zip(batches, evaluator.passing_each(jobs), strict=True)
        yield [(number, found) for number, found in passed if found]
