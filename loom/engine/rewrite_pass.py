"""One pass: find the matches, choose among them, compute the delta and apply it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from loom.aql import parse
from loom.compile.resolve_rewrite import Rewrite, resolve_rewrite
from loom.engine.apply_delta import apply_delta
from loom.engine.assign_values import Values
from loom.engine.callback import Callback
from loom.engine.choose_matches import losers, overlap_error
from loom.engine.result import Outcome, as_dicts
from loom.engine.search import Search
from loom.engine.snapshots import Step
from loom.engine.unsafe_matches import CUTS_OFF, Safety
from loom.errors import ArgumentError, GraphError
from loom.graph.bulk import Integers, collector_paused
from loom.graph.host import Exposure, Host
from loom.sql.delta import contested_sql, fetch_links
from loom.sql.hits import Hits
from loom.sql.matcher import Matcher
from loom.sql.stored.graph import StoredHost
from loom.sql.stored.rewrite import StoredRewrite

_CONFLICT = "it conflicts with another match"
_SHOWN_MATCHES = 1000
"""More than a snapshot has room for."""
_resolve_once = lru_cache(maxsize=512)(resolve_rewrite)


class RewritePass:
    """A checked rule, which can be applied to any graph."""

    def __init__(
        self,
        search: Search,
        rewrite: Any,
        *,
        finalize: Callable[..., Any] | None,
        params: Mapping[str, Any] | None,
        overlap: str,
        safe: bool,
    ) -> None:
        if search.query.shared:
            raise ArgumentError("matches with shared nodes cannot be rewritten")
        self.safe = safe
        self.search, self.overlap = search, check_overlap(overlap)
        sides = search.pattern, parse(rewrite)
        self.rewrite = resolve_rewrite(*sides, params) if params else _resolve_once(*sides)
        self.finalize = None
        if finalize is not None:
            self.finalize = Callback("finalize", finalize, self.rewrite.names)

    @property
    def repeats(self) -> bool:
        """Whether the rule acts on a match however often it has done so before."""
        return self.rewrite.always_changes or self.finalize is not None

    def apply(
        self, host: Host, seeds: Collection[int] | None = None, step: Step | None = None
    ) -> Outcome:
        """Rewrite the graph, or the matches that bind a seed: wholly, or not at all."""
        if host.graph.read_only:
            raise GraphError("cannot rewrite a read-only graph")
        outcome = Outcome(self.search.pattern.names)
        if seeds is not None and not seeds:
            return outcome
        in_sql, exposure = self._stays_in_sql(host), self._exposure(host)
        with (
            collector_paused() if exposure == "nothing" else nullcontext(),
            host.transaction(exposure),
            self.search.matcher(host, seeds) as matcher,
        ):
            found = self.search.hits(host, matcher)
            if not found:
                return outcome
            matcher = self.search.for_delta(host, matcher)
            if in_sql:
                assert isinstance(host, StoredHost)
                editor: Editor = StoredRewrite(host, matcher.tables, matcher.plan, self.rewrite)
            else:
                editor = _InMemory(host, matcher, self.rewrite, self.finalize)
            self._choose(host, matcher, editor, found, outcome)
            if not outcome.applied:
                return outcome
            created = range(
                host.next_id, host.next_id + len(outcome.applied) * len(self.rewrite.created)
            )
            if step:
                step.before_edit(outcome.applied.bindings(created, _SHOWN_MATCHES))
            outcome.modified = editor.apply(outcome.applied, created)
            return outcome

    def _choose(
        self, host: Host, matcher: Matcher, editor: Editor, found: Hits, outcome: Outcome
    ) -> None:
        """Sort the matches into the outcome's applied and left out."""

        def without(hits: Hits, matches: Integers, reason: str) -> Hits:
            if not len(matches):
                return hits
            outcome.left_out.append((reason, hits.pick(matches, keep=True)))
            return hits.pick(matches, keep=False)

        safety = Safety(host, matcher, self.rewrite) if self.safe else None
        if safety:
            found = without(found, safety.cutting(found), CUTS_OFF)
        lost = self._losers(matcher, found, editor)
        # A match that proves unsafe must not keep out those that it conflicts with.
        while safety and found:
            reason, unsafe = safety.together(found.pick(lost, keep=False) if len(lost) else found)
            if not len(unsafe):
                break
            found = without(found, np.delete(np.arange(len(found)), lost)[unsafe], reason)
            lost = self._losers(matcher, found, editor)
        outcome.applied = without(found, lost, _CONFLICT)

    def _stays_in_sql(self, host: Host) -> bool:
        """DuckDB has no savepoints, so a pass within another's callback goes through the cache."""
        return isinstance(host, StoredHost) and not (self.finalize or host.rows.in_transaction)

    def _exposure(self, host: Host) -> Exposure:
        if self.finalize or host.vinit or host.einit:
            return "everything"
        return "properties" if self.search.filters_in_python else "nothing"

    def _losers(self, matcher: Matcher, found: Hits, editor: Editor) -> Integers:
        nobody = np.empty(0, np.int64)
        if len(found) < 2 or not (matcher.query.paths or found.may_overlap()):
            return nobody
        session, disjoint = matcher.tables.session, self.overlap == "error"
        with found.lent(session):
            contested = session.fetch(
                contested_sql(matcher.tables, matcher.plan, self.rewrite, disjoint=disjoint)
            )
        if not len(contested):
            return nobody
        if disjoint:
            names = self.search.pattern.names
            raise overlap_error(contested, lambda m: as_dicts(names, found.columns(m, m + 1))[0])
        return losers(contested, nobody if self.repeats else editor.settled(found))


class Editor(Protocol):
    """Carries out a rule: in Python, or within a database."""

    def settled(self, hits: Hits) -> Integers:
        """The matches that a rule which only sets values and adds edges would leave as they are."""

    def apply(self, hits: Hits, created: range) -> bool:
        """Whether the graph changed."""


@dataclass
class _InMemory:
    host: Host
    matcher: Matcher
    rewrite: Rewrite
    finalize: Callback | None

    def settled(self, hits: Hits) -> Integers:
        vertices = [column.tolist() for column in hits.columns()]
        self.host.prefetch(vertices)
        return np.fromiter(Values(self.host, self.rewrite, vertices).settled(), np.int64)

    def apply(self, hits: Hits, created: range) -> bool:
        links = fetch_links(self.matcher.tables, self.matcher.plan, self.rewrite, hits, created)
        return apply_delta(self.host, self.rewrite, hits.bindings(created), links, self.finalize)


def check_overlap(overlap: str) -> str:
    if overlap not in ("error", "skip"):
        raise ArgumentError(f'overlap must be "error" or "skip", not {overlap!r}')
    return overlap
