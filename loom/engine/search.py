"""Matching AQL: the pattern's joins, then its conditions, then the filters that need Python."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from loom.aql import Pattern
from loom.compile.break_symmetry import find_moves
from loom.compile.plan_match import plan_match
from loom.compile.resolve_pattern import Query
from loom.compile.rule import Body
from loom.engine.arrangements import Arrangements, Row
from loom.engine.bindings import Bindings
from loom.engine.policy import MatchPolicy
from loom.engine.request import Request, matcher_for, read_only, statistics_of
from loom.engine.result import Matches
from loom.graph.bulk import Flags, Integers, among, first_of_each_set, row_ranks
from loom.graph.host import Host
from loom.language.selection import Condition
from loom.sql.matcher import Matcher
from loom.sql.neighbourhood import Seeds

_BYTES_PER_DICT = 400
_BATCH_ROWS = 4096
_FEW_ARRANGEMENTS = 24
"""So many of each match are quicker to find in SQL than to make when they are needed."""


class Search(Request):
    pattern: Pattern

    def __init__(self, body: Body, policy: MatchPolicy, **options: Any) -> None:
        super().__init__(body, policy, **options)
        self.query = body.query
        self._is_filtered = bool(self.filters_in_python or self.conditions or self.unless)
        self._asked, self._arrangements = self.query, None
        if self._is_filtered and self.deduplicate:
            self._asked, self._arrangements = self._for_filters()

    def _for_filters(self) -> tuple[Query, Arrangements | None]:
        """A filter may refuse one arrangement of a match and pass the next, if it can tell them
        apart. The query gives those, unless they are many; only the last filter gets them later.
        """
        names = {name for condition in self.conditions for name in condition.names}
        names.update(name for other in self.unless for name in other.pattern.names)
        early, last = set[int](), {node for node, name in enumerate(self.names) if name in names}
        if self.filters_in_python:
            given = self.where.nodes if self.where and not self.checks else range(len(self.names))
            early, last = last, set(given) - last
        moves, are_all = find_moves(ordered := self.query.read_by_filter(early, last))
        arrangements = Arrangements(moves, last, len(self.names))
        if are_all and arrangements.count > _FEW_ARRANGEMENTS:
            return ordered, arrangements
        return self.query.read_by_filter(early | last), None

    def queries(self) -> Iterator[tuple[Query, bool, int]]:
        yield self._asked, self.deduplicate, 0 if self._is_filtered else self.max_n

    def _read_afar(self) -> Iterator[tuple[Query, Sequence[int]]]:
        yield from super()._read_afar()
        yield from ((other.query, range(len(other.outer))) for other in self.query.unless)
        if self.query.paths:
            yield self.query, range(len(self.names))

    def matcher(self, host: Host, seeds: Seeds | None = None) -> AbstractContextManager[Matcher]:
        return matcher_for(host, self._asked, self.deduplicate, seeds)

    def table(self, host: Host) -> pa.Table:
        return pa.table(list(self.columns(host)), names=self.names)

    def columns(self, host: Host, seeds: Seeds | None = None) -> Sequence[Integers]:
        """For a caller that makes no object for each match."""
        return self._find(host, seeds, 0).columns

    def matches(self, host: Host, seeds: Seeds | None = None) -> Matches:
        return self._find(host, seeds, 0 if host.tables else _BYTES_PER_DICT)

    def _find(self, host: Host, seeds: Seeds | None, bytes_per_row: int) -> Matches:
        if not self._is_filtered:
            return self._fetch(host, seeds, self.max_n, bytes_per_row)
        self.evaluator(host).require_params(self.conditions)
        if self.filters_in_python:
            with read_only(host):
                passed = self._passing(host, self._candidates(host, bytes_per_row))
                rows = np.array(list(islice(passed, self.max_n or None)), np.int64)
            return Matches(list(rows.reshape(len(rows), len(self.names)).T))
        for found in self._prefixes(host, seeds, 0):
            if self.deduplicate and len(found) and self._may_repeat(host):
                found = found.take(first_of_each_set(found.columns))
            if 0 < self.max_n <= len(found):
                return found.take(slice(self.max_n))
        return found

    def _may_repeat(self, host: Host) -> bool:
        plan = plan_match(self.query, statistics_of(host), True)
        return plan.deduplicate or bool(plan.ordered)

    def _fetch(self, host: Host, seeds: Seeds | None, limit: int, bytes_per_row: int) -> Matches:
        with self.matcher(host, seeds) as matcher:
            found = Matches([c.to_numpy() for c in matcher.fetch(limit, bytes_per_row).columns])
        if seeds and self.query.unless:  # around other matches, `unless` may have lacked rows
            return found.take(np.any([among(c, seeds.vertices) for c in found.columns], 0))
        return found

    def _prefixes(self, host: Host, seeds: Seeds | None, bytes_per_row: int) -> Iterator[Matches]:
        """Yield the matches that pass the conditions, in sort order.

        With `max_n`, each result starts over with more rows, until the caller has enough.
        """
        limit = self.max_n and max(_BATCH_ROWS, 4 * self.max_n)
        while True:
            with host.store.lock:
                rows = self._fetch(host, seeds, limit, bytes_per_row).columns
                is_all = not limit or len(rows[0]) < limit
                if self._arrangements is None or self.filters_in_python:
                    found = Matches(self._satisfying(host, Bindings.of(self.names, rows)).columns)
                else:
                    found = Matches(
                        self._arrangements.first_passing(rows, partial(self._kept, host))
                    )
                    # A later arrangement may come after matches that have not been fetched.
                    found = found if is_all else found.take(_up_to_last(found.columns, rows))
            yield found
            if is_all:
                return
            limit *= 16

    def _satisfying(self, host: Host, found: Bindings) -> Bindings:
        conditions = [Condition(condition, {}) for condition in self.conditions]
        found = found.take(~self.excluded(host, found)) if self.unless else found
        return self.evaluator(host).passing(conditions, found)

    def _kept(self, host: Host, columns: Sequence[Integers]) -> Integers:
        """The positions of the rows that pass the conditions."""
        numbered = Bindings.of([*self.names, "#row"], [*columns, np.arange(len(columns[0]))])
        return self._satisfying(host, numbered).columns[-1]

    def _candidates(self, host: Host, bytes_per_row: int) -> Iterator[Row]:
        last: Row = ()
        for found in self._prefixes(host, None, bytes_per_row):
            done = last
            for last in host.visit(found.columns) if len(found) else ():
                if last > done:
                    yield last
            host.exposed()

    def _passing(self, host: Host, candidates: Iterator[Row]) -> Iterator[Row]:
        graph, names, where = host.graph, self.pattern.names, self.where
        seen: set[Row] = set()
        if self._arrangements:
            candidates = self._arrangements.in_order(candidates, lambda r: tuple(sorted(r)) in seen)
        for row in candidates:
            if self.deduplicate and tuple(sorted(row)) in seen:
                continue
            if self.checks and not self.policy.check(
                graph, self.pattern, dict(zip(names, row, strict=True))
            ):
                continue
            if where is None or where(graph, row):
                seen.add(tuple(sorted(row)))
                yield row


def _up_to_last(columns: Sequence[Integers], others: Sequence[Integers]) -> Flags:
    """The rows that do not sort after the last of the others."""
    ranks = row_ranks(*(np.append(a, b[-1]) for a, b in zip(columns, others, strict=True)))
    flags: Flags = ranks[:-1] <= ranks[-1]
    return flags
