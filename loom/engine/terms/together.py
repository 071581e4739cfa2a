"""One pass of many term rules. All see the graph as the pass found it, and make one delta."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from loom.engine.apply_delta import apply_with_initializers, finalize_all, remove
from loom.engine.bindings import Bindings
from loom.engine.choose_matches import Group, contested, losers, overlap_error
from loom.engine.result import CONFLICT, Outcome
from loom.engine.rewrite_pass import tell_dialect
from loom.engine.snapshots import EditRecorder
from loom.engine.terms.cycles import Replaced, cyclic_groups, replaced_by
from loom.engine.terms.delta import Chosen, TermDelta
from loom.engine.terms.firing import Firing
from loom.engine.terms.join_parts import Effort
from loom.engine.terms.search import COUNTED, TESTED, find_ways
from loom.engine.unsafe_matches import CLOSES_CYCLE
from loom.graph.bulk import NONE, Flags, Integers, distinct, finder
from loom.graph.delta import Resolved
from loom.graph.host import Host
from loom.language.selection import Condition
from loom.sql.neighbourhood import Seeds

if TYPE_CHECKING:
    from loom.engine.terms.rewrite_pass import TermPass

_EFFORT_STEP = 8
_BYTES_PER_OPERAND = 100

_Pairs: TypeAlias = list[tuple[Integers, Integers]]
"""Columns of matches, each beside a column of their vertices."""


class Together:
    """Matches are numbered through all the rules, and the earlier one wins a conflict."""

    def __init__(self, host: Host, rules: Sequence[TermPass]) -> None:
        self._host = host
        self._rules = rules
        self._evaluator = rules[0].search.evaluator(host)
        self._firings: list[Firing] = []

    def apply(self, seeds: Seeds | None, step: EditRecorder | None) -> list[Outcome]:
        first = self._rules[0]
        effort = Effort(1 if first.overlap == "skip" and not first.search.max_n else 0)
        # If nothing applies among the pairs of roots that were tried, try more of them.
        while True:
            outcomes = [Outcome(rule.search.names) for rule in self._rules]
            with self._naming_the_rule():
                change = self.choose(self._matches(seeds, effort), outcomes)
            if change is not None or not effort.is_partial:
                break
            effort = Effort(effort.pairs_per_row * _EFFORT_STEP)
        if change is not None:
            self._write(change, step)
        outcomes[0].is_partial = effort.is_partial
        outcomes[0].unsettled = self._evaluator.unsettled
        size = self._evaluator.bytes_made + _BYTES_PER_OPERAND * self._listed()
        for outcome in [own for own in outcomes if own.modified][:1]:
            outcome.bytes_made = size
        return outcomes

    def choose(
        self, matches: Iterable[Bindings | None], outcomes: list[Outcome]
    ) -> TermDelta | None:
        """A match that proves unfit must not keep out those that it conflicts with."""
        self._firings = [
            Firing(rule, found, outcome)
            for rule, found, outcome in zip(self._rules, matches, outcomes, strict=True)
            if found
        ]
        for firing in self._firings:
            firing.keep_effective(self._host, self._evaluator.dialect)

        # Each turn that does not return has dropped some matches.
        while self._count:
            self._firings = [firing for firing in self._firings if firing.found]
            is_chosen = ~self._losers()
            if self._drop_unvalued(is_chosen) or self._drop_cyclic(is_chosen):
                continue
            change = TermDelta(
                self._host,
                list(self._chosen(is_chosen)),
                self._evaluator.dialect,
                postpones_removal=self._rules[0].finalize is not None,
            )
            if self._drop_idle_or_looping(change, is_chosen):
                continue
            for firing, own in self._each(is_chosen):
                firing.drop(~own, CONFLICT)
                firing.outcome.applied = firing.found
                firing.outcome.modified = bool(firing.found)
                firing.outcome.made_each = len(firing.rule.right.vertices)
            return change
        return None

    @contextmanager
    def _naming_the_rule(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            for rule in self._rules if len(self._rules) > 1 else ():
                if self._evaluator.current in (*rule.search.body.conditions, *rule.values):
                    error.add_note(f"in rule {rule.name!r}")
                    break
            raise

    def _matches(self, seeds: Seeds | None, effort: Effort) -> Iterator[Bindings | None]:
        searches = [rule.search for rule in self._rules]
        found = find_ways(self._evaluator, searches, seeds, effort)
        for search, ways in zip(searches, found, strict=True):
            if ways:
                yield search.chosen(self._host, ways).take(slice(search.max_n or None))
            else:
                yield None

    def _listed(self) -> int:
        """How many operands the applied matches have under starred names."""
        return sum(
            int(firing.found.lists[name].sizes.sum())
            for firing in self._firings
            for name in firing.rule.search.body.starred
        )

    @property
    def _count(self) -> int:
        return sum(len(firing.found) for firing in self._firings)

    @property
    def _starts(self) -> list[int]:
        """The number of each rule's first match, and that after the last of all."""
        return np.cumsum([0, *(len(firing.found) for firing in self._firings)]).tolist()  # type: ignore[no-any-return]

    def _each(self, flags: Flags) -> list[tuple[Firing, Flags]]:
        """Each rule, with its share of flags for all matches."""
        bounds = zip(self._firings, pairwise(self._starts), strict=True)
        return [(firing, flags[start:stop]) for firing, (start, stop) in bounds]

    def _chosen(self, is_chosen: Flags) -> Iterator[Chosen]:
        for firing, own in self._each(is_chosen):
            if own.any():
                yield Chosen(firing.rule.right, firing.rule.roots, firing.found.take(own))

    def _losers(self) -> Flags:
        """Two matches conflict if one replaces what the other tests, or binds a vertex whose uses
        the other counts.
        """
        nobody = np.zeros(self._count, bool)
        if len(nobody) < 2:
            return nobody
        replaced: _Pairs = []
        tested: _Pairs = []
        counted: _Pairs = []
        bound: _Pairs = []
        counts_uses = any(firing.found.lists[COUNTED].sizes.any() for firing in self._firings)
        for firing, start in zip(self._firings, self._starts, strict=False):
            found = firing.found
            for root, is_replaced in zip(firing.rule.roots, firing.replaces(), strict=True):
                (rows,) = is_replaced.nonzero()
                replaced.append((rows + start, found.values[root].vertices[rows]))
            for name in found.lists if counts_uses else [TESTED]:
                rows, (vertices, _) = found.lists[name].flat()
                (counted if name == COUNTED else bound).append((rows + start, vertices))
                if name == TESTED:
                    tested.append(bound[-1])
        groups = _claims(0, replaced, tested)
        if counts_uses:
            groups += _claims(1, counted, bound)
        claims = contested(groups)
        if not len(claims.match):
            return nobody
        first = self._firings[0]
        if first.rule.overlap == "error":
            raise overlap_error(claims, first.found, first.rule.search.names)
        ranks = np.arange(len(self._firings)).repeat(np.diff(self._starts))
        return losers(claims, nobody, ranks)

    def _drop_unvalued(self, is_chosen: Flags) -> bool:
        """Values can be costly, so only the chosen get them. Once a rule's fail, all its own do."""
        tiers = max(len(firing.rule.tiers) for firing in self._firings)
        return any(self._compute_tier(tier, is_chosen) for tier in range(tiers))

    def _compute_tier(self, tier: int, is_chosen: Flags) -> bool:
        due = []
        for firing, own in self._each(is_chosen):
            if tier < len(firing.rule.tiers):
                due.append((firing, (firing.tiers == tier) & (own | firing.has_failed)))
        jobs = []
        for firing, rows in due:
            for expression in firing.rule.tiers[tier]:
                jobs.append((Condition(expression, {}), firing.found.take(rows)))
        results = iter(self._evaluator.computed_each(jobs))
        have_failed = [
            firing.take_values(rows, {own: next(results) for own in firing.rule.tiers[tier]})
            for firing, rows in due
        ]
        return any(have_failed)

    def _drop_cyclic(self, is_chosen: Flags) -> bool:
        """Of matches that close a cycle together, all but the first cease to be chosen."""
        dialect = self._evaluator.dialect
        if dialect and dialect.placement:
            return False  # a value that dominates its reader closes no cycle but through a phi
        if not any(firing.rule.foreign for firing in self._firings):
            return False
        rows = Replaced.concat(
            replaced_by(firing.rule, firing.found, start)
            for firing, start in zip(self._firings, self._starts, strict=False)
            if firing.rule.foreign
        )
        while groups := cyclic_groups(self._host, rows.take(is_chosen[rows.matches])):
            if alone := [group[0] for group in groups if len(group) == 1]:
                self._drop(np.array(alone), CLOSES_CYCLE)
                return True
            is_chosen[[match for group in groups for match in group[1:]]] = False
        return False

    def _drop_idle_or_looping(self, change: TermDelta, is_chosen: Flags) -> bool:
        (rows,) = is_chosen.nonzero()
        if (is_idle := change.idle()).any():
            for firing, own in self._each(_flags(rows[is_idle], len(is_chosen))):
                firing.outcome.postponed.append(firing.found.take(own))
                firing.drop(own)
            return True
        looping = rows[change.looping()]
        if len(looping):
            self._drop(looping, CLOSES_CYCLE)
        return len(looping) > 0

    def _drop(self, matches: Integers, reason: str) -> None:
        for firing, own in self._each(_flags(matches, self._count)):
            firing.drop(own, reason)

    def _write(self, change: TermDelta, step: EditRecorder | None) -> None:
        host, dialect, rule = self._host, self._evaluator.dialect, self._rules[0]
        dead = change.resolver.dead
        if step:
            self._record(change, step)
        report = change.report() if dialect else None
        insertion = change.insertion()
        with change.resolver.resolved() as resolved:
            apply_with_initializers(host, resolved)
        if insertion:
            edges = insertion.blocks, insertion.new
            apply_with_initializers(host, Resolved(insertion.delta(), True, lambda: edges))
        if rule.finalize:  # which only a rule on its own has
            found = change.parts[0].found
            made = {name: change.values_of(0, origin) for name, origin in rule.right.names.items()}
            names = [*rule.search.names, *made]
            matches = Bindings(found.values | made, found.lists).dicts(names)
            finalize_all(host, rule.finalize, (list(match.values()) for match in matches))
            remove(host, dead)
        if dialect and report:
            tell_dialect(host, dialect, report)

    def _record(self, change: TermDelta, step: EditRecorder) -> None:
        roots, rows, others = [], [], list[Integers]()
        for part, start in zip(change.parts, change.starts, strict=False):
            roots.append(part.found.columns[0])
            rows += [np.arange(len(part.found)) + start] * len(part.found.columns)
            others += part.found.columns
        matches = np.concatenate([*rows, change.makers, change.operators.matches])
        vertices = np.concatenate([*others, change.created, change.operators.vertices])
        is_bound = vertices != NONE
        step.before_edit([np.concatenate(roots)], (matches[is_bound], vertices[is_bound]))


def _claims(kind: int, writes: _Pairs, reads: _Pairs) -> list[Group]:
    writers, written = map(np.concatenate, zip(*writes, strict=True))
    readers, read = map(np.concatenate, zip(*reads, strict=True))
    # Most vertices concern one match alone, and their claims need not be sorted.
    known = distinct(written)
    place_of = finder(known, len(written) + len(read))
    places = place_of(written), place_of(read)
    owners = np.empty(len(known) + 1, np.int64)
    owners[places[0]] = writers
    is_shared = np.zeros(len(known) + 1, bool)
    for own, matches in zip(places, (writers, readers), strict=True):
        is_shared[own.compress(owners.take(own) != matches)] = True
    is_shared[NONE] = False
    (writing,), (reading,) = (is_shared.take(own).nonzero() for own in places)
    return [
        (writers[writing], written[writing], np.full(len(writing), kind), True),
        (readers[reading], read[reading], np.full(len(reading), kind), False),
    ]


def _flags(rows: Integers, count: int) -> Flags:
    flags = np.zeros(count, bool)
    flags[rows] = True
    return flags
