"""One pass: find the matches, choose among them, compute the delta and apply it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from typing import Any

import numpy as np

from loom.aql import parse
from loom.compile.resolve_rewrite import resolve_rewrite
from loom.engine.apply_delta import apply_rewrite
from loom.engine.callback import Callback
from loom.engine.choose_matches import Claims, claims_of, losers, overlap_error
from loom.engine.result import Matches, Outcome, as_dicts
from loom.engine.rewrite_delta import RewriteDelta
from loom.engine.search import Search
from loom.engine.snapshots import Step
from loom.engine.unsafe_matches import CUTS_OFF, cutting, unsafe_together
from loom.errors import ArgumentError, RewriteError
from loom.graph.bulk import Flags, collector_paused
from loom.graph.host import Exposure, Host
from loom.sql.neighbourhood import Seeds

_CONFLICT = "it conflicts with another match"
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

    def transaction(self, host: Host) -> AbstractContextManager[None]:
        """What `apply` must be called in."""
        host.require_writable()
        if self.rewrite.makes_loop and not host.loops:
            raise RewriteError("the rewrite makes a self-loop, which needs a Graph(loops=True)")
        return host.transaction(self._exposure(host))

    def apply(self, host: Host, seeds: Seeds | None = None, step: Step | None = None) -> Outcome:
        """Rewrite the graph. With `seeds`, matches that bind none may be passed over."""
        outcome = Outcome(self.search.pattern.names)
        pause = collector_paused() if self._exposure(host) == "nothing" else nullcontext()
        with pause, host.store.lock:
            if found := self.search.matches(host, seeds):
                self._choose(host, found, outcome)
            if outcome.applied:
                change = RewriteDelta(host, self.rewrite, outcome.applied.columns)
                if step:
                    step.before_edit(change.bindings)
                outcome.modified = apply_rewrite(host, change, self.finalize)
        return outcome

    def _choose(self, host: Host, found: Matches, outcome: Outcome) -> None:
        """Sort the matches into the outcome's applied and left out."""

        def without(matches: Matches, leaving: Flags, reason: str) -> Matches:
            if not leaving.any():
                return matches
            outcome.left_out.append((reason, matches.take(leaving)))
            return matches.take(~leaving)

        query, rewrite = self.search.query, self.rewrite
        if self.safe:
            found = without(found, cutting(host, query, rewrite, found), CUTS_OFF)
        lost = self._losers(host, found)
        # A match that proves unsafe must not keep out those that it conflicts with.
        while self.safe and found:
            reason, fails = unsafe_together(host, query, rewrite, found.take(~lost))
            if not fails.any():
                break
            (unsafe := np.zeros(len(found), bool))[~lost] = fails
            found = without(found, unsafe, reason)
            lost = self._losers(host, found)
        outcome.applied = without(found, lost, _CONFLICT)

    def _exposure(self, host: Host) -> Exposure:
        if self.finalize or host.vinit or host.einit:
            return "everything"
        return "properties" if self.search.filters_in_python else "nothing"

    def _losers(self, host: Host, found: Matches) -> Flags:
        nobody = np.zeros(len(found), bool)
        if len(found) < 2 or not len((claims := self._contested(host, found)).match):
            return nobody
        if self.overlap == "error":
            names = self.search.pattern.names
            raise overlap_error(claims, lambda m: as_dicts(names, found.take(slice(m, m + 1)))[0])
        idle = nobody if self.repeats else RewriteDelta(host, self.rewrite, found.columns).idle()
        return losers(claims, idle)

    def _contested(self, host: Host, found: Matches) -> Claims:
        def on_paths(edges: bool) -> list[Any]:
            with self.search.matcher(host) as matcher:
                return matcher.path_claims(found.columns, edges=edges)

        rewrite = None if self.overlap == "error" else self.rewrite
        return claims_of(self.search.query, rewrite, found, on_paths)


def check_overlap(overlap: str) -> str:
    if overlap not in ("error", "skip"):
        raise ArgumentError(f'overlap must be "error" or "skip", not {overlap!r}')
    return overlap
