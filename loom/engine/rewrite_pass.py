"""One pass: find the matches, choose among them, compute the delta and apply it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from loom.aql import parse
from loom.compile.resolve_rewrite import resolve_rewrite
from loom.engine.apply_delta import apply_delta
from loom.engine.assign_values import Values
from loom.engine.callback import Callback
from loom.engine.choose_matches import losers, overlap_error
from loom.engine.result import Skipped, as_dicts
from loom.engine.search import Search
from loom.engine.snapshots import Step
from loom.errors import ArgumentError, GraphError
from loom.graph.bulk import Integers
from loom.graph.host import Exposure, Host
from loom.sql.delta import contested_sql, fetch_links, hit_table
from loom.sql.matcher import Matcher

_BYTES_PER_MATCH = 1000
_resolve_once = lru_cache(maxsize=512)(resolve_rewrite)


@dataclass
class Outcome:
    """What a pass did. Matches are given as a column of vertices for each node."""

    names: Sequence[str]
    applied: Sequence[Integers]
    left_out: Sequence[Integers]
    modified: bool = False

    @property
    def count(self) -> int:
        return len(self.applied[0]) if self.applied else 0

    def unfinished(self, repeats: bool) -> Sequence[Integers]:
        """The vertices of matches that a later pass may act on, even if none of them changes."""
        return [*self.left_out, *(self.applied if repeats else ())]

    def matches(self) -> Sequence[dict[str, int]]:
        return as_dicts(self.names, self.applied)

    def skipped(self) -> Sequence[Skipped]:
        reason = "it conflicts with another match"
        return [Skipped(match, reason) for match in as_dicts(self.names, self.left_out)]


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
    ) -> None:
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
        names = self.search.pattern.names
        if seeds is not None and not seeds:
            return Outcome(names, (), ())
        with host.transaction(self._exposure(host)), self.search.matcher(host, seeds) as matcher:
            table = self.search.find(host, matcher, _BYTES_PER_MATCH)
            found = [column.to_numpy() for column in table.columns]
            if not len(table):
                return Outcome(names, found, found)
            lost = self._losers(host, matcher, found)
            applied = [np.delete(column, lost) for column in found]
            bindings = applied + self._new_ids(host, len(applied[0]))
            links = fetch_links(matcher.tables, matcher.plan, self.rewrite, bindings)
            if step:
                step.before_edit(bindings)
            modified = apply_delta(host, self.rewrite, bindings, links, self.finalize)
            return Outcome(names, applied, [column[lost] for column in found], modified)

    def _exposure(self, host: Host) -> Exposure:
        if self.finalize or host.vinit or host.einit:
            return "everything"
        return "properties" if self.search.filters_in_python else "nothing"

    def _new_ids(self, host: Host, matches: int) -> list[Integers]:
        each = len(self.rewrite.created)
        firsts = host.next_id + each * np.arange(matches, dtype=np.int64)
        return [firsts + offset for offset in range(each)]

    def _losers(self, host: Host, matcher: Matcher, found: list[Integers]) -> Integers:
        nobody = np.empty(0, np.int64)
        if np.diff(np.sort(np.concatenate(found))).all():  # disjoint, as they mostly are
            return nobody
        session, disjoint = matcher.tables.session, self.overlap == "error"
        with session.lend({"hit": hit_table(found)}):
            contested = session.fetch(contested_sql(matcher.plan, self.rewrite, disjoint=disjoint))
        if not len(contested):
            return nobody
        if disjoint:
            names = self.search.pattern.names
            raise overlap_error(contested, lambda m: as_dicts(names, (c[[m]] for c in found))[0])
        if self.repeats:
            return losers(contested, nobody)
        settled = Values(host, self.rewrite, [column.tolist() for column in found]).settled()
        return losers(contested, np.fromiter(settled, np.int64, len(settled)))


def check_overlap(overlap: str) -> str:
    if overlap not in ("error", "skip"):
        raise ArgumentError(f'overlap must be "error" or "skip", not {overlap!r}')
    return overlap
