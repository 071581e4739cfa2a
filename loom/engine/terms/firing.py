"""One term rule's matches within a pass, from which those that cannot be applied drop out."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from loom.engine.bindings import Bindings
from loom.engine.evaluate import Computed
from loom.engine.result import Outcome
from loom.engine.rewrite_pass import not_computed, unpinned
from loom.engine.terms.placing import NOT_DOMINATED, undominated
from loom.engine.terms.search import OPERATORS
from loom.graph.bulk import NO_IDS, NONE, Flags, Integers, among, distinct
from loom.graph.column import Column
from loom.graph.delta import Store
from loom.graph.dialect import Dialect
from loom.graph.host import Host
from loom.language.expression import Expression
from loom.values import canonical

if TYPE_CHECKING:
    from loom.engine.terms.rewrite_pass import TermPass


class Firing:
    def __init__(self, rule: TermPass, found: Bindings, outcome: Outcome) -> None:
        self.rule = rule
        self.found = found
        self.outcome = outcome
        self.tiers = np.zeros(len(found), np.int64)
        """For each match, how many tiers of the right side's values it has."""
        self.has_failed = False
        """Whether one of those could not be."""

    def drop(self, rows: Flags, reason: str | None = None) -> None:
        """Without a reason, the matches do not count as skipped."""
        if rows.any():
            if reason is not None:
                self.outcome.left_out.append((reason, self.found.take(rows)))
            self.found = self.found.take(~rows)
            self.tiers = self.tiers[~rows]

    def keep_effective(self, host: Host, dialect: Dialect | None) -> None:
        """Keep the matches that would replace a root, and are allowed to."""
        for result in self.rule.right.results:
            if isinstance(result.origin, str):
                is_absent = self.found.value(result.origin).vertices == NONE
                self.drop(is_absent, f"{result.origin} is absent")
        self.drop(~np.any(self.replaces(), 0))
        if dialect is None:
            return
        store, rule = host.store, self.rule
        for number, root in enumerate(self.rule.roots):
            vertices = self.found.values[root].vertices
            is_fixed = among(vertices, fixed_among(store, dialect, vertices))
            self.drop(
                is_fixed & self.replaces()[number], "its root is part of the graph's interface"
            )
        if dialect.pinned_key:
            matches, (operators, _) = self.found.lists[OPERATORS].flat()
            self.found = unpinned(store, dialect, self.found, (matches, operators), self.outcome)
            self.tiers = self.tiers[: len(self.found)]
        if dialect.placement and self.found:
            fails = undominated(host, dialect.placement, rule.right, rule.roots, self.found)
            self.drop(fails, NOT_DOMINATED)

    def replaces(self) -> list[Flags]:
        """For each root, the matches in which something else takes its place."""
        flags = []
        for root, result in zip(self.rule.roots, self.rule.right.results, strict=True):
            if isinstance(result.origin, int):
                flags.append(np.ones(len(self.found), bool))
                continue
            old, new = self.found.values[root], self.found.value(result.origin)
            outputs = new.outputs if result.output is None else result.output
            flags.append((old.vertices != new.vertices) | (old.outputs != outputs))
        return flags

    def take_values(self, rows: Flags, values: dict[Expression, Computed]) -> bool:
        """Note a tier of these matches' values. True if some lack one, and so drop out."""
        count = len(self.found)
        known = dict(self.found.computed)
        for expression, computed in values.items():
            earlier = [(slice(None), known[expression])] if expression in known else []
            known[expression] = Column.assembled(
                count, [*earlier, (rows.nonzero()[0], computed.values)]
            )
        self.found.computed = known
        self.tiers[rows] += 1

        is_left = np.ones(count, bool)
        for expression, computed in values.items():
            fails = np.zeros(count, bool)
            fails[rows] = computed.fails
            self.drop(fails[is_left], not_computed(expression, computed))
            is_left &= ~fails
        self.has_failed |= not is_left.all()
        return not is_left.all()


def fixed_among(store: Store, dialect: Dialect | None, vertices: Integers) -> Integers:
    """Those that are part of the graph's interface."""
    if dialect is None or not dialect.fixed_types:
        return NO_IDS
    codes = [store.codes.by_text.get(str(canonical(name))) for name in dialect.fixed_types]
    known = distinct(vertices)
    return known[np.isin(store.types_of(known), [code for code in codes if code is not None])]
