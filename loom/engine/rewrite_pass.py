"""One pass: find the matches, choose among them, compute the delta and apply it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import numpy as np

from loom.compile.resolve_rewrite import Rewrite
from loom.compile.rule import Actions
from loom.engine.apply_delta import apply_rewrite
from loom.engine.bindings import Bindings
from loom.engine.callback import Callback
from loom.engine.choose_matches import Claims, claims_of, losers, overlap_error
from loom.engine.evaluate import Computed, Evaluator
from loom.engine.request import Request
from loom.engine.result import CONFLICT, Matches, Outcome
from loom.engine.rewrite_delta import RewriteDelta
from loom.engine.search import Search
from loom.engine.snapshots import EditRecorder
from loom.engine.unsafe_matches import (
    CHANGES_INTERFACE,
    CHANGES_OUTPUT,
    CUTS_OFF,
    MIXES,
    changing_interface,
    changing_outputs,
    cutting,
    mixing,
    unsafe_together,
)
from loom.errors import ArgumentError, RewriteError
from loom.graph.bulk import NONE, Flags, Integers, collector_paused, distinct
from loom.graph.delta import Store
from loom.graph.dialect import Dialect, Rewritten, dialect_of
from loom.graph.host import Exposure, Host
from loom.language.expression import Expression
from loom.language.pattern import spelt_steps
from loom.language.questions import asks_relations
from loom.sql.neighbourhood import Seeds

M = TypeVar("M", bound=Matches)

PINNED = "one of its vertices is pinned: "


class RewritePass(ABC):
    """A checked rule, which can be applied to any graph."""

    name = ""
    search: Request
    actions: Actions
    repeats: bool
    """Whether the rule acts on a match however often it has done so before."""

    def __init__(
        self,
        names: Sequence[str],
        values: Iterable[Expression],
        finalize: Callable[..., Any] | None,
        overlap: str,
        uses_dialect: bool,
    ) -> None:
        self.values, self.overlap = list(values), check_overlap(overlap)
        self.finalize = None if finalize is None else Callback("finalize", finalize, names)
        self._uses_dialect = uses_dialect
        expressions = [*self.search.body.conditions, *self.values]
        vetoes = (test for other in self.search.unless for test in other.body.conditions)
        looks_afar = self.search.filters_in_python or any(map(asks_relations, vetoes))
        self.is_local = not (looks_afar or self.search.max_n)
        """Whether a settled match stays the same, with the same effect, while its vertices do."""
        self._parameterized = [e for e in expressions if "$" in e.text]

    def check(self, host: Host) -> None:
        """Raise if the rule cannot be used on this graph, whether or not it matches."""
        host.require_writable()
        if self._parameterized:
            self.search.evaluator(host).require_params(self._parameterized)

    def transaction(self, host: Host) -> AbstractContextManager[None]:
        """What `apply` must be called in."""
        self.check(host)
        return host.transaction(self._exposure(host))

    def fires_with(self, other: RewritePass) -> bool:
        """Whether one pass can apply both rules."""
        return False

    def apply(
        self,
        host: Host,
        seeds: Seeds | None = None,
        step: EditRecorder | None = None,
        others: Sequence[RewritePass] = (),
    ) -> list[Outcome]:
        """Rewrite the graph by this rule, and by others that fire with it.

        With `seeds`, matches that bind none may be passed over.
        """
        pause = collector_paused() if self._exposure(host) == "nothing" else nullcontext()
        with pause, host.store.lock:
            return self._apply(host, seeds, step, others)

    @abstractmethod
    def _apply(
        self, host: Host, seeds: Seeds | None, step: EditRecorder | None, others: Sequence[Any]
    ) -> list[Outcome]: ...

    @abstractmethod
    def rehearse(self, host: Host, found: Bindings) -> Outcome:
        """Which of these matches a pass would leave out, and why. Nothing changes."""

    def _dialect(self, host: Host) -> Dialect | None:
        return dialect_of(host.graph) if self._uses_dialect else None

    def _exposure(self, host: Host) -> Exposure:
        if self.finalize or host.vinit or host.einit or self._dialect(host):
            return "everything"
        return "properties" if self.search.filters_in_python else "nothing"


class EditPass(RewritePass):
    """A rule that adds, sets and removes vertices and edges."""

    search: Search

    def __init__(
        self,
        search: Search,
        rewrite: Rewrite,
        finalize: Callable[..., Any] | None,
        overlap: str,
        *,
        safe: bool | None,
        uses_dialect: bool,
    ) -> None:
        self.search = search
        self.safe = safe
        self.rewrite = self.actions = rewrite
        super().__init__(rewrite.names, rewrite.expressions, finalize, overlap, uses_dialect)
        self.repeats = self.rewrite.always_changes or self.finalize is not None
        # Two matches may set values on the same existing edge. Then even a match that changes
        # nothing affects which value wins, so later passes must not skip it.
        contends = not search.query.induced and any(link.assignments for link in self.rewrite.links)
        self.is_local = self.is_local and not contends

    def check(self, host: Host) -> None:
        super().check(host)
        if self.rewrite.makes_loop and not host.loops:
            raise RewriteError("the rewrite makes a self-loop, which needs a Graph(loops=True)")

    def _apply(
        self, host: Host, seeds: Seeds | None, step: EditRecorder | None, others: Sequence[Any]
    ) -> list[Outcome]:
        evaluator = self.search.evaluator(host)
        outcome = self._sorted_out(evaluator, self.search.matches_by(evaluator, seeds))
        outcome.unsettled = evaluator.unsettled
        if outcome.applied:
            change, dialect = RewriteDelta(host, self.rewrite, outcome.applied), self._dialect(host)
            if step:
                step.before_edit(change.bindings)
            report = change.report() if dialect else None
            outcome.modified = apply_rewrite(host, change, self.finalize)
            if dialect and report and outcome.modified:
                tell_dialect(host, dialect, report)
        return [outcome]

    def rehearse(self, host: Host, found: Matches) -> Outcome:
        return self._sorted_out(self.search.evaluator(host), found)

    def _sorted_out(self, evaluator: Evaluator, found: Matches) -> Outcome:
        host = evaluator.host
        outcome = Outcome(self.search.names, made_each=len(self.rewrite.created))
        if found and (dialect := self._dialect(host)) and dialect.pinned_key:
            numbers = np.tile(np.arange(len(found)), len(found.columns))
            touched = numbers, np.concatenate(found.columns)
            found = unpinned(host.store, dialect, found, touched, outcome)
        for item in self.rewrite.items if found else ():
            is_missing = ~host.store.props(found.columns[item.node]).get(item.key).present()
            reason = f"{self.search.names[item.node]}{spelt_steps(item.key)} cannot be computed"
            found = outcome.without(found, is_missing, reason)
        if found and (dialect := self._dialect(host)) and dialect.result_type:
            fails = changing_outputs(host, dialect, self.search.query, self.rewrite, found)
            found = outcome.without(found, fails, CHANGES_OUTPUT)
        if found and (dialect := self._dialect(host)) and dialect.interface_key:
            fails = changing_interface(host, dialect, self.rewrite, found)
            found = outcome.without(found, fails, CHANGES_INTERFACE)
        if found and self.values:
            found = self._with_values(evaluator, found, outcome)
        if found:
            self._choose(host, found, outcome)
        return outcome

    def _with_values(self, evaluator: Evaluator, found: Matches, outcome: Outcome) -> Matches:
        """The matches for which all the right side's values can be computed, with those."""
        earlier_bytes = evaluator.bytes_made
        for expression in self.values:
            computed = evaluator.computed(expression, Bindings.of(outcome.names, found.columns))
            found.computed = {**found.computed, expression: computed.values}
            found = outcome.without(found, computed.fails, not_computed(expression, computed))
        outcome.bytes_made = evaluator.bytes_made - earlier_bytes
        return found

    def _choose(self, host: Host, found: Matches, outcome: Outcome) -> None:
        """Sort the matches into the outcome's applied and left out."""
        query, rewrite = self.search.query, self.rewrite
        is_safe = self._is_safe(host)
        if is_safe:
            found = outcome.without(found, cutting(host, query, rewrite, found), CUTS_OFF)
            found = outcome.without(found, mixing(host, query, rewrite, found), MIXES)
        lost = self._losers(host, found)
        # A match that proves unsafe must not keep out those that it conflicts with.
        while is_safe and found:
            reason, fails = unsafe_together(host, query, rewrite, found.take(~lost))
            if not fails.any():
                break
            (unsafe := np.zeros(len(found), bool))[~lost] = fails
            found = outcome.without(found, unsafe, reason)
            lost = self._losers(host, found)
        outcome.applied = outcome.without(found, lost, CONFLICT)

    def _is_safe(self, host: Host) -> bool:
        return dialect_of(host.graph) is not None if self.safe is None else self.safe

    def _losers(self, host: Host, found: Matches) -> Flags:
        nobody = np.zeros(len(found), bool)
        if len(found) < 2 or not len((claims := self._contested(host, found)).match):
            return nobody
        if self.overlap == "error":
            raise overlap_error(claims, found, self.search.names)
        idle = nobody if self.repeats else RewriteDelta(host, self.rewrite, found).idle()
        return losers(claims, idle)

    def _contested(self, host: Host, found: Matches) -> Claims:
        def on_paths(edges: bool) -> list[Any]:
            with self.search.matcher(host) as matcher:
                return matcher.path_claims(found.columns, edges=edges)

        rewrite = None if self.overlap == "error" else self.rewrite
        return claims_of(self.search.query, rewrite, found, on_paths)


def not_computed(expression: Expression, computed: Computed) -> str:
    """The reason for skipping a match."""
    reason = f"{expression.text} cannot be computed"
    return f"{reason} ({computed.cause})" if computed.cause else reason


def unpinned(
    store: Store, dialect: Dialect, found: M, touched: tuple[Integers, Integers], outcome: Outcome
) -> M:
    """The matches that touch no pinned vertex. `touched` has matches beside their vertices."""
    matches, vertices = touched
    reasons, choice = store.props(vertices).get((dialect.pinned_key,)).distinct()
    causes = np.full(len(found), NONE)
    is_pinned = np.array([isinstance(reason, str) for reason in reasons], bool)[choice]
    causes[matches[is_pinned]] = choice[is_pinned]
    for cause in distinct(choice[is_pinned]).tolist():
        found = outcome.without(found, causes == cause, PINNED + reasons[cause])
        causes = causes[causes != cause]
    return found


def tell_dialect(host: Host, dialect: Dialect, report: Rewritten) -> None:
    dialect.after_pass(report)
    host.exposed()


def check_overlap(overlap: str) -> str:
    if overlap not in ("error", "skip"):
        raise ArgumentError(f'overlap must be "error" or "skip", not {overlap!r}')
    return overlap
