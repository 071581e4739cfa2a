"""One pass of a term rule."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from loom.engine.apply_delta import apply_with_initializers, finalize_all, remove
from loom.engine.bindings import Bindings
from loom.engine.choose_matches import contested, losers
from loom.engine.evaluate import Evaluator
from loom.engine.result import CONFLICT, Outcome
from loom.engine.rewrite_pass import RewritePass, tell_dialect
from loom.engine.snapshots import EditRecorder
from loom.engine.terms.cycles import cyclic_groups, foreign_names
from loom.engine.terms.delta import TermDelta
from loom.engine.terms.search import COUNTED, OPERATORS, Survey, TermSearch
from loom.engine.unsafe_matches import CLOSES_CYCLE
from loom.graph.bulk import NO_IDS, NONE, Flags, Integers, among, distinct
from loom.graph.host import Host
from loom.language.replacement import Replacement
from loom.sql.neighbourhood import Seeds

_EFFORT_STEP = 8


class TermPass(RewritePass):
    search: TermSearch

    def __init__(
        self,
        search: TermSearch,
        right: Replacement,
        finalize: Callable[..., Any] | None,
        overlap: str,
    ) -> None:
        self.search, self.right, self.roots = search, right, search.pattern.roots
        super().__init__([*search.names, *right.names], right.expressions, finalize, overlap, True)
        self.repeats = True
        self.is_local = not (search.filters_in_python or search.max_n or self._asks_relations)
        variants = search.variants if len(self.roots) > 1 else ()
        self._foreign = set().union(*(foreign_names(v, self.roots, right) for v in variants))

    def _apply(self, host: Host, seeds: Seeds | None, step: EditRecorder | None) -> Outcome:
        effort = 1 if self.overlap == "skip" and not self.search.max_n else 0
        while True:
            survey, outcome = Survey(effort), Outcome(self.search.names)
            found = self.search.matches(host, seeds, survey)
            outcome.is_partial = survey.is_partial
            if found and (change := self._choose(self.search.evaluator(host), found, outcome)):
                self._write(change, step)
                outcome.applied, outcome.modified = change.found, True
            if outcome.modified or not survey.is_partial:
                return outcome
            effort *= _EFFORT_STEP

    def _choose(self, evaluator: Evaluator, found: Bindings, outcome: Outcome) -> TermDelta | None:
        """A match that proves unfit must not keep out those that it conflicts with."""
        host, found = evaluator.host, self._effective(evaluator.host, found, outcome)
        while found:
            lost = self._losers(found)
            chosen = found.take(~lost) if lost.any() else found.take(slice(None))
            if self.values and not found.computed:
                # Values can be costly, so compute them only for the chosen matches. If one of those
                # fails, compute them for all, and choose again.
                count = len(chosen)
                chosen = self._with_values(evaluator, chosen, chosen, Outcome(()))
                if len(chosen) < count:
                    found = self._with_values(evaluator, found, found, outcome)
                    continue
            (rows,), closing = (~lost).nonzero(), NO_IDS
            if self._foreign:
                is_kept, closing = self._acyclic(host, chosen)
                lost[rows[~is_kept]], closing = True, rows[closing]
                rows, chosen = rows[is_kept], chosen.take(is_kept)
            if not len(closing):
                change = TermDelta(host, self.right, self.roots, chosen)
                if (is_idle := change.idle()).any():
                    outcome.postponed.append(chosen.take(is_idle))
                    found = found.take(~_flags(rows[is_idle], len(found)))
                    continue
                if not len(closing := rows[change.looping()]):
                    outcome.without(found, lost, CONFLICT)
                    return change
            found = outcome.without(found, _flags(closing, len(found)), CLOSES_CYCLE)
        return None

    def _effective(self, host: Host, found: Bindings, outcome: Outcome) -> Bindings:
        """Keep the matches that would replace a root, and are allowed to."""
        for result in self.right.results:
            if isinstance(result.origin, str):
                is_absent = found.value(result.origin).vertices == NONE
                found = outcome.without(found, is_absent, f"{result.origin} is absent")
        found = found.take(np.any(self._replaces(found), 0))
        for number, root in enumerate(self.roots):
            is_fixed = among(vertices := found.values[root].vertices, self._fixed(host, vertices))
            is_fixed &= self._replaces(found)[number]
            found = outcome.without(found, is_fixed, "its root is part of the graph's interface")
        return self._unpinned(host, found, outcome)

    def _touched(self, found: Bindings) -> tuple[Integers, Integers]:
        matches, (operators, _) = found.lists[OPERATORS].flat()
        roots = [found.values[root].vertices for root in self.roots]
        numbers = np.tile(np.arange(len(found)), len(roots))
        return np.append(matches, numbers), np.concatenate([operators, *roots])

    def _replaces(self, found: Bindings) -> list[Flags]:
        """For each root, the matches in which something else takes its place."""
        flags = []
        for root, (origin, output, _) in zip(self.roots, self.right.results, strict=True):
            old, new = found.values[root], found.value(str(origin))
            flags.append(
                (old.vertices != new.vertices)
                | (old.outputs != (new.outputs if output is None else output))
            )
        return flags

    def _fixed(self, host: Host, vertices: Integers) -> Integers:
        if not (dialect := self._dialect(host)) or not dialect.fixed_types:
            return NO_IDS
        types, choice = host.store.props(vertices).get(("_type",)).distinct()
        is_fixed = np.array([isinstance(t, str) and t in dialect.fixed_types for t in types])
        return distinct(vertices[is_fixed[choice]])

    def _losers(self, found: Bindings) -> Flags:
        """Flag the matches that must give way to another in this pass.

        Two matches conflict if one replaces an operator of the other. They also conflict if one
        binds a vertex whose uses the other counts.
        """
        nobody, numbers = np.zeros(len(found), bool), np.arange(len(found))
        if len(found) < 2:
            return nobody
        groups: list[tuple[Integers, Integers, Integers, bool]] = []

        def claim(kind: int, writes: list[tuple[Integers, Integers]], names: list[str]) -> None:
            written = distinct(*(vertices for _, vertices in writes))
            groups.extend((m, v, np.full(len(m), kind), True) for m, v in writes)
            for matches, (vertices, _) in (found.lists[name].flat() for name in names):
                rows = among(vertices, written)
                groups.append((matches[rows], vertices[rows], np.full(rows.sum(), kind), False))

        roots = zip(self.roots, self._replaces(found), strict=True)
        claim(
            0,
            [(numbers[is_new], found.values[r].vertices[is_new]) for r, is_new in roots],
            [OPERATORS],
        )
        if found.lists[COUNTED].sizes.any():
            matches, (vertices, _) = found.lists[COUNTED].flat()
            claim(1, [(matches, vertices)], [name for name in found.lists if name != COUNTED])
        if not len((claims := contested(groups)).match):
            return nobody
        self._refuse_overlap(claims, found)
        return losers(claims, nobody, in_order=False)

    def _acyclic(self, host: Host, chosen: Bindings) -> tuple[Flags, Integers]:
        """The matches that can go together, and those that close a cycle on their own."""
        is_kept = np.ones(len(chosen), bool)
        while True:
            (rows,) = is_kept.nonzero()
            groups = cyclic_groups(host, self.roots, self.right, chosen.take(rows), self._foreign)
            if (alone := [group[0] for group in groups if len(group) == 1]) or not groups:
                return is_kept, rows[alone]
            is_kept[rows[[match for group in groups for match in group[1:]]]] = False

    def _write(self, change: TermDelta, step: EditRecorder | None) -> None:
        host, found = change.host, change.found
        rows, operators = found.lists[OPERATORS].flat()
        dead = change.dead(self._fixed(host, operators.vertices))
        if step:
            roots = found.columns[0]
            named = [found.values[name].vertices for name in self.search.pattern.names]
            new = change.created.reshape(len(roots), len(self.right.vertices)).T
            columns = [roots, *(np.where(v == NONE, roots, v) for v in named), *new]
            step.before_edit(columns, (rows, operators.vertices))
        dialect = self._dialect(host)
        report = change.report(dead) if dialect else None
        apply_with_initializers(host, *change.delta(NO_IDS if self.finalize else dead))
        if self.finalize:
            made = {name: change.values_of(source) for name, source in self.right.names.items()}
            names = [*self.search.names, *made]
            matches = Bindings(found.values | made, found.lists).dicts(names)
            finalize_all(host, self.finalize, (list(match.values()) for match in matches))
            remove(host, dead)
        if dialect and report:
            tell_dialect(host, dialect, report)


def _flags(rows: Integers, count: int) -> Flags:
    flags = np.zeros(count, bool)
    flags[rows] = True
    return flags
