"""Matching AQL: the pattern's joins, then its conditions, then the filters that need Python."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from loom.aql import Pattern
from loom.compile.plan_match import can_match, plan_match
from loom.compile.resolve_pattern import Query, resolve_pattern
from loom.engine.bindings import Bindings
from loom.engine.policy import MatchPolicy
from loom.engine.request import Request, first_of_each_set, matcher_for, read_only, statistics_of
from loom.engine.result import Matches
from loom.graph.bulk import among
from loom.graph.host import Host
from loom.language.selection import Condition
from loom.sql.matcher import Matcher
from loom.sql.neighbourhood import Seeds

Row = tuple[int, ...]

_BYTES_PER_DICT = 400
_BATCH_ROWS = 4096
_resolve_once = lru_cache(maxsize=512)(resolve_pattern)


class Search(Request):
    pattern: Pattern

    def __init__(
        self, pattern: Pattern, policy: MatchPolicy, within: Sequence[Pattern] = (), **options: Any
    ) -> None:
        """`within` has the `unless` patterns that are part of the query."""
        super().__init__(pattern, policy, **options)
        settings: dict[str, Any] = {
            "induced": bool(policy.induced),
            "attributes": bool(policy.attributes),
            "shared": frozenset(policy.shared),
            "unless": tuple(within),
        }
        if self.params:
            self.query = resolve_pattern(pattern, self.params, **settings)
        else:
            self.query = _resolve_once(pattern, **settings)
        # A filter may refuse one permutation of a match and pass the next, so it sees them all.
        self._is_filtered = bool(self.filters_in_python or self.conditions or self.unless)

    def queries(self) -> Iterator[tuple[Query, bool, int]]:
        yield (
            (self.query, False, 0)
            if self._is_filtered
            else (self.query, self.deduplicate, self.max_n)
        )

    def parts(self, names: Collection[str]) -> Iterator[tuple[Query, list[int]]]:
        yield self.query, [node for node, name in enumerate(self.names) if name in names]

    def _read_afar(self) -> Iterator[tuple[Query, Sequence[int]]]:
        yield from super()._read_afar()
        yield from ((other.query, range(len(other.outer))) for other in self.query.unless)
        if self.query.paths:
            yield self.query, range(len(self.names))

    def matcher(self, host: Host, seeds: Seeds | None = None) -> AbstractContextManager[Matcher]:
        return matcher_for(host, self.query, self.deduplicate and not self._is_filtered, seeds)

    def is_possible(self, host: Host) -> bool:
        return can_match(self.query, statistics_of(host))

    def table(self, host: Host) -> pa.Table:
        return pa.table(list(self._find(host, None, 0).columns), names=self.names)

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
        """What passes the conditions, in sort order. With `max_n`, of ever more of the rows."""
        limit = self.max_n and max(_BATCH_ROWS, 4 * self.max_n)
        while True:
            with host.store.lock:
                rows = self._fetch(host, seeds, limit, bytes_per_row)
                found = Bindings.of(self.names, rows.columns)
                conditions = [Condition(condition, {}) for condition in self.conditions]
                found = found.take(~self.excluded(host, found)) if self.unless else found
                found = self.evaluator(host).passing(conditions, found)
            yield Matches(found.columns)
            if not limit or len(rows) < limit:
                return
            limit *= 16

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
