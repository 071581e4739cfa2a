"""Plans a query, and runs it on a graph's tables."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa

from loom.compile.layout import Layout
from loom.compile.plan import Join, Plan, PlanStep
from loom.compile.plan_match import plan_for_walks, plan_match, plan_range
from loom.compile.resolve_pattern import Query
from loom.compile.select_matches import node_columns, select_matches, select_step
from loom.compile.select_path_claims import select_path_claims
from loom.compile.syntax import written
from loom.compile.walk_between import Maps
from loom.errors import ArgumentError, QueryError
from loom.graph.bulk import NO_IDS, Integers, first_of_each_set, sorted_rows
from loom.sql.first_matches import Cursor, Range
from loom.sql.path_maps import lending_maps
from loom.sql.session import TOO_MANY_ROWS, parsed
from loom.sql.tables import Tables
from loom.thresholds import ARROW_WORTH_ROWS, FIRST_RANGE_IDS, LONG_QUERY_ROWS, RANGES_WORTH_ROWS

_SHARE_COUNTED = 64
"""Checks that only keep parts apart leave most of a cross product, or hardly any of it."""


class Matcher:
    """One query on tables that are up to date."""

    def __init__(self, tables: Tables, query: Query, deduplicate: bool) -> None:
        self.tables, self.query, self.deduplicate = tables, query, deduplicate
        self.plan = plan_match(query, tables.statistics, deduplicate)
        self._names = ["graph"] * tables.layout.many_graphs + node_columns(query.width)

    def fetch(self, limit: int = 0, bytes_per_row: int = 0) -> pa.Table:
        """The sorted matches. `bytes_per_row` is what the caller will spend on each."""
        if not limit:
            return pa.table(self._all_rows(bytes_per_row), names=self._names)
        cursor, found = Cursor(limit), self._no_rows()
        while len(found[0]) < limit and not cursor.is_done:
            found = list(map(np.concatenate, zip(found, self.next_rows(cursor), strict=True)))
            if self.plan.deduplicate and len(found[0]):
                graphs = int(self.tables.layout.many_graphs)
                firsts = first_of_each_set(found[graphs:], within=found[:graphs])
                found = [column[firsts] for column in found]
        return pa.table([column[:limit] for column in found], names=self._names)

    def next_rows(self, cursor: Cursor, bytes_per_row: int = 0) -> list[Integers]:
        """Some of the matches that follow the cursor, sorted. A set of vertices may come again."""
        rows, ids = self.plan.tree.rows if self.plan.tree else 0, self.tables.id_range
        if not cursor.has_started:
            # The rows of a path are only guessed at.
            is_large = rows > (0 if self.query.paths else RANGES_WORTH_ROWS)
            if not (cursor.wanted and is_large):
                cursor.finish()
                return self._all_rows(bytes_per_row)
            # The estimate errs on the high side, so there is room to spare.
            cursor.start(ids, FIRST_RANGE_IDS + int(4 * cursor.wanted * len(ids) / rows))
        part, columns = cursor.advance(self._rows_in)
        if self.plan.unless and len(columns[0]):
            columns = self._rows_in(part, len(columns[0]), unless=True)
        return sorted_rows(columns)

    def _all_rows(self, bytes_per_row: int) -> list[Integers]:
        if self.plan.tree is None:
            return self._no_rows()
        rows = self.tables.rows(self.plan)
        is_long = self.plan.tree.rows > LONG_QUERY_ROWS or self.query.has_paths
        session = self.tables.session
        text, maps = _generate(self.plan, self.tables.layout)
        with session.show(rows), session.optimizers.tuned("scan"), lending_maps(session, maps):
            self._refuse_flood(bytes_per_row)
            sql = parsed(text)
            if self.plan.tree.rows > ARROW_WORTH_ROWS:
                columns = [c.to_numpy() for c in session.fetch(sql, long=is_long).columns]
            else:
                columns = session.fetch_columns(sql, long=is_long)
        return sorted_rows(columns)

    def path_claims(self, matches: Sequence[Integers], *, edges: bool) -> list[Integers]:
        """The columns of `select_path_claims`."""
        plan, session = plan_for_walks(self.query, self.tables.statistics), self.tables.session
        hits = pa.table([np.arange(len(matches[0])), *matches], ["m", *node_columns(len(matches))])
        maps: Maps = {}
        sql = written(select_path_claims(plan, self.tables.layout, maps, edges=edges))
        with (
            session.show(self.tables.rows(plan)),
            session.lend({"hit": hits}),
            session.optimizers.tuned("scan"),
            lending_maps(session, maps),
        ):
            return [column.astype(np.int64) for column in session.fetch_columns(sql, long=True)]

    def _no_rows(self) -> list[Integers]:
        return [NO_IDS] * len(self._names)

    def _rows_in(self, part: Range, most: int, *, unless: bool = False) -> list[Integers]:
        """Up to so many, in any order. With `unless` DuckDB cannot stop early, so it comes last."""
        layout, session = self.tables.layout, self.tables.session
        shares = part.shares(len(self.tables.id_range))[layout.many_graphs :]
        plan = plan_range(self.query, self.tables.statistics, self.deduplicate, shares)
        if plan.tree is None:
            return self._no_rows()
        sql, maps = _generate(plan if unless else replace(plan, unless=()), layout)
        bounds = {
            f"{end}_{name}": value
            for name, both in zip(self._names, part.bounds(len(self._names)), strict=True)
            for end, value in zip(("low", "high"), both, strict=True)
        }
        # A prefix is a vertex with many matches, around which a walk would rule out little.
        few = None if part.prefix else self.tables.few_rows(plan, range(part.low, part.high + 1))
        rows = few or self.tables.rows(plan)
        with session.show(rows), session.optimizers.tuned("probe"), lending_maps(session, maps):
            return session.fetch_columns(f"{sql} LIMIT {most}", bounds, long=True)

    def _refuse_flood(self, bytes_per_row: int) -> None:
        """DuckDB would spill a huge result, but the process would then die of taking it in."""
        assert self.plan.tree
        most = most_rows(bytes_per_row + 24 * len(self.query.names))
        if self.plan.tree.rows <= most:
            return
        # The parts of a cross product are quick to count, but the checks on it may leave no row.
        plan, parts, proof = self.plan, _factors(self.plan.tree), most
        if len(parts) > 1:
            if (rows := math.prod(self._count(plan, part, most) for part in parts)) < most:
                return
            swaps = Counter(first for first, _ in plan.ordered)
            if rows >= most * math.prod(1 + n for n in swaps.values()) and not plan.query.fields:
                proof = most // _SHARE_COUNTED
            plan = replace(plan, unless=())  # for which all its rows would be kept first
        if self._count(plan, self.plan.tree, proof) >= proof:
            before = " before `unless` applies" * (plan.unless != self.plan.unless)
            raise QueryError(
                f"the pattern has about {most:,} matches or more{before}, too many for memory. "
                + TOO_MANY_ROWS
            )

    def _count(self, plan: Plan, step: PlanStep, most: int) -> int:
        rows = written(select_step(plan, step, self.tables.layout, {}))
        counting = f"SELECT count(*) FROM (SELECT 1 FROM ({rows}) LIMIT {most})"
        return self.tables.session.count(counting, long=True)


def checked_limit(max_n: int) -> int:
    if isinstance(max_n, bool) or not isinstance(max_n, int | np.integer) or max_n < 0:
        raise ArgumentError(f"max_n must be a count, or 0 for all matches, not {max_n!r}")
    return min(int(max_n), 2**62)


def most_rows(bytes_per_row: int) -> int:
    """How many a result may have."""
    return _physical_memory() // 2 // bytes_per_row


def _factors(step: PlanStep) -> list[PlanStep]:
    if isinstance(step, Join) and step.probe.fans.keys().isdisjoint(step.build.fans):
        return _factors(step.probe) + _factors(step.build)
    return [step]


@lru_cache(maxsize=512)
def _generate(plan: Plan, layout: Layout) -> tuple[str, Maps]:
    maps: Maps = {}
    return written(select_matches(plan, layout, sort=False, maps=maps)), maps


def _physical_memory() -> int:
    if hasattr(os, "sysconf"):
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return 16 << 30
