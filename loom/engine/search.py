"""Matching AQL: the pattern's joins, then its conditions, then the filters that need Python."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from loom.aql import Pattern
from loom.compile.break_symmetry import find_moves
from loom.compile.plan_match import plan_match
from loom.compile.resolve_pattern import Query
from loom.compile.rule import Body
from loom.engine.arrangements import Arrangements, Row
from loom.engine.bindings import Bindings
from loom.engine.evaluate import Evaluator
from loom.engine.policy import MatchPolicy
from loom.engine.request import Request, matcher_for, read_only
from loom.engine.result import Matches
from loom.graph.bulk import NO_IDS, Integers, among, first_of_each_set, row_ranks, sorted_rows
from loom.graph.host import Host
from loom.language.selection import Condition
from loom.sql.first_matches import Cursor
from loom.sql.matcher import Matcher
from loom.sql.neighbourhood import Seeds
from loom.thresholds import FEW_ARRANGEMENTS

_BYTES_PER_DICT = 400


class _Batch(NamedTuple):
    fetched: Sequence[Integers]
    passed: Matches
    """Those that pass the conditions."""
    may_repeat: bool
    """Whether a set of vertices may be found twice."""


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
        if are_all and arrangements.count > FEW_ARRANGEMENTS:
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
        return self._find(self.evaluator(host), seeds, 0).columns

    def matches(self, host: Host, seeds: Seeds | None = None) -> Matches:
        return self.matches_by(self.evaluator(host), seeds)

    def matches_by(self, evaluator: Evaluator, seeds: Seeds | None) -> Matches:
        """For a caller that wants to know what the conditions have read."""
        return self._find(evaluator, seeds, 0 if evaluator.host.tables else _BYTES_PER_DICT)

    def _find(self, evaluator: Evaluator, seeds: Seeds | None, bytes_per_row: int) -> Matches:
        host = evaluator.host
        if not self._is_filtered:
            with self.matcher(host, seeds) as matcher:
                table = matcher.fetch(self.max_n, bytes_per_row)
            return self._seeded([column.to_numpy() for column in table.columns], seeds)
        evaluator.require_params(self.conditions)
        if self.filters_in_python:
            with read_only(host):
                passed = self._passing(host, self._candidates(evaluator, bytes_per_row))
                rows = np.array(list(islice(passed, self.max_n or None)), np.int64)
            return Matches(list(rows.reshape(len(rows), len(self.names)).T))
        found = Matches([NO_IDS] * len(self.names))
        for batch in self._batches(evaluator, seeds, 0):
            found = _merged(found, batch.passed)
            if batch.may_repeat and len(found):
                found = found.take(first_of_each_set(found.columns))
            # A later arrangement may come after matches that have not been fetched.
            if 0 < self.max_n <= _count_up_to(found.columns, batch.fetched):
                break
        return found.take(slice(self.max_n or None))

    def _seeded(self, columns: list[Integers], seeds: Seeds | None) -> Matches:
        found = Matches(columns)
        if seeds and self.query.unless:  # around other matches, `unless` may have lacked rows
            return found.take(np.any([among(column, seeds.vertices) for column in columns], 0))
        return found

    def _batches(
        self, evaluator: Evaluator, seeds: Seeds | None, bytes_per_row: int
    ) -> Iterator[_Batch]:
        """The matches in sort order: all at once or, with `max_n`, as they are asked for."""
        cursor = Cursor(self.max_n)
        while not cursor.is_done:
            with self.matcher(evaluator.host, seeds) as matcher:
                fetched = matcher.next_rows(cursor, bytes_per_row)
                plan = plan_match(self.query, matcher.tables.statistics, self.deduplicate)
                passed = self._satisfying_rows(evaluator, self._seeded(fetched, seeds).columns)
            yield _Batch(fetched, passed, plan.deduplicate or bool(plan.ordered))

    def _satisfying_rows(self, evaluator: Evaluator, rows: Sequence[Integers]) -> Matches:
        if self._arrangements is None or self.filters_in_python:
            return Matches(self._satisfying(evaluator, Bindings.of(self.names, rows)).columns)
        return Matches(self._arrangements.first_passing(rows, partial(self._kept, evaluator)))

    def _satisfying(self, evaluator: Evaluator, found: Bindings) -> Bindings:
        conditions = [Condition(condition, {}) for condition in self.conditions]
        found = found.take(~self.excluded(evaluator.host, found)) if self.unless else found
        return evaluator.passing(conditions, found)

    def _kept(self, evaluator: Evaluator, columns: Sequence[Integers]) -> Integers:
        """The positions of the rows that pass the conditions."""
        numbered = Bindings.of([*self.names, "#row"], [*columns, np.arange(len(columns[0]))])
        return self._satisfying(evaluator, numbered).columns[-1]

    def _candidates(self, evaluator: Evaluator, bytes_per_row: int) -> Iterator[Row]:
        for batch in self._batches(evaluator, None, bytes_per_row):
            if len(batch.passed):
                yield from evaluator.host.visit(batch.passed.columns)
            evaluator.host.exposed()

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


def _merged(earlier: Matches, later: Matches) -> Matches:
    if not len(earlier):
        return later
    pairs = zip(earlier.columns, later.columns, strict=True)
    return Matches(sorted_rows(list(map(np.concatenate, pairs))))


def _count_up_to(columns: Sequence[Integers], others: Sequence[Integers]) -> int:
    """How many rows do not sort after the last of the others."""
    if not len(others[0]):
        return 0
    ranks = row_ranks(*(np.append(a, b[-1]) for a, b in zip(columns, others, strict=True)))
    return int(np.count_nonzero(ranks[:-1] <= ranks[-1]))
