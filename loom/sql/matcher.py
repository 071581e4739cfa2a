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
from loom.compile.walk_between import Maps
from loom.errors import ArgumentError, QueryError
from loom.graph.bulk import NO_IDS, Integers, first_of_each_set, sorted_rows
from loom.sql.first_matches import Range, small_ranges
from loom.sql.path_maps import lending_maps
from loom.sql.session import TOO_MANY_ROWS, parsed
from loom.sql.tables import Tables

_WINDOW_WORTH_ROWS = 200_000
_LONG_QUERY_ROWS = 1_000_000
_ARROW_WORTH_ROWS = 100_000
_FIRST_WINDOW = 128
_WINDOW_GROWTH = 16
_MULTIPLIED = 16
_SHARE_COUNTED = 64
"""Checks that only keep parts apart leave most of a cross product, or hardly any of it."""


class Matcher:
    """One query on tables that are up to date."""

    def __init__(self, tables: Tables, query: Query, deduplicate: bool) -> None:
        self.tables, self.query, self.deduplicate = tables, query, deduplicate
        self.plan = plan_match(query, tables.statistics, deduplicate)

    def fetch(self, limit: int = 0, bytes_per_row: int = 0) -> pa.Table:
        """The sorted matches. `bytes_per_row` is what the caller will spend on each."""
        names = ["graph"] * self.tables.layout.many_graphs + node_columns(self.query.width)
        if limit and self._multiplies:
            return pa.table(self._first_of_many(limit, names), names=names)
        if limit and self.plan.tree and (first := self._first_matches(limit)) is not None:
            return first
        if self.plan.tree is None or (rows := self.tables.rows(self.plan)) is None:
            return pa.table([NO_IDS] * len(names), names=names)
        # A few rows of a large graph may be all that is shown, which its statistics do not know.
        shown = 3 * sum(map(len, rows.values())) if rows else math.inf
        is_small = shown < _ARROW_WORTH_ROWS ** (1 / len(self.query.names))
        is_long = self._is_long and not is_small
        session = self.tables.session
        text, maps = _generate(self.plan, self.tables.layout, limit, False)
        with session.show(rows), session.optimizers.tuned("scan"), lending_maps(session, maps):
            if not limit:
                self._refuse_flood(bytes_per_row)
            sql = parsed(text)
            if self.plan.tree.rows > _ARROW_WORTH_ROWS and not is_small:
                columns = [c.to_numpy() for c in session.fetch(sql, long=is_long).columns]
            else:
                columns = session.fetch_columns(sql, long=is_long)
        return pa.table(sorted_rows(columns), names=names)

    def path_claims(self, matches: Sequence[Integers], *, edges: bool) -> list[Integers]:
        """The columns of `select_path_claims`."""
        plan, session = plan_for_walks(self.query, self.tables.statistics), self.tables.session
        hits = pa.table([np.arange(len(matches[0])), *matches], ["m", *node_columns(len(matches))])
        maps: Maps = {}
        sql = select_path_claims(plan, self.tables.layout, maps, edges=edges).sql(
            "duckdb", copy=False
        )
        with (
            session.show(self.tables.rows(plan) or {}),
            session.lend({"hit": hits}),
            session.optimizers.tuned("scan"),
            lending_maps(session, maps),
        ):
            return [column.astype(np.int64) for column in session.fetch_columns(sql, long=True)]

    @property
    def _is_long(self) -> bool:
        rows = self.plan.tree.rows if self.plan.tree else 0
        return rows > _LONG_QUERY_ROWS or self.query.has_paths

    @property
    def _multiplies(self) -> bool:
        """Whether matches may far outnumber edges, so that even one vertex has too many.

        A walk keeps all its rows before it gives one, and so gains nothing from stopping early.
        """
        rows, known = self.plan.tree.rows if self.plan.tree else 0, self.tables.statistics
        if rows < _WINDOW_WORTH_ROWS or self.query.paths:
            return False
        size = sum(known.vertices.values()) + sum(own.rows for own in known.edges.values())
        return rows > _MULTIPLIED * size

    def _first_of_many(self, limit: int, names: list[str]) -> list[Integers]:
        layout, session = self.tables.layout, self.tables.session

        def rows_in(part: Range, most: int, *, unless: bool = False) -> list[Integers]:
            fixed = max(0, len(part.prefix) - layout.many_graphs)
            plan = plan_range(self.query, self.tables.statistics, self.deduplicate, fixed)
            if (rows := self.tables.rows(plan)) is None:
                return [NO_IDS] * len(names)
            sql, maps = _generate(plan if unless else replace(plan, unless=()), layout, 0, False)
            bounds = {
                f"{end}_{name}": value
                for name, both in zip(names, part.bounds(len(names)), strict=True)
                for end, value in zip(("low", "high"), both, strict=True)
            }
            with session.show(rows), session.optimizers.tuned("scan"), lending_maps(session, maps):
                return session.fetch_columns(f"{sql} LIMIT {most}", bounds, long=True)

        found = [NO_IDS] * len(names)
        for part, columns in small_ranges(rows_in, limit):
            if self.plan.unless:
                columns = rows_in(part, len(columns[0]), unless=True)
            found = list(map(np.concatenate, zip(found, sorted_rows(columns), strict=True)))
            if self.plan.deduplicate and len(found[0]):
                graphs = int(layout.many_graphs)
                firsts = first_of_each_set(found[graphs:], within=found[:graphs])
                found = [column[firsts] for column in found]
            if len(found[0]) >= limit:
                break
        return [column[:limit] for column in found]

    def _first_matches(self, limit: int) -> pa.Table | None:
        """Look among ever more of the lowest IDs, where the first matches in sort order are."""
        assert self.plan.tree
        ids, layout = self.tables.id_range, self.tables.layout
        if self.plan.tree.rows < _WINDOW_WORTH_ROWS or layout.many_graphs:
            return None
        # In a cross product, a single vertex has matches enough.
        # Elsewhere the estimate errs on the high side, so there is room to spare.
        likely = _FIRST_WINDOW + int(4 * limit * len(ids) / self.plan.tree.rows)
        size = 1 if len(_factors(self.plan.tree)) > 1 else likely
        while size < len(ids) // 4:
            plan = plan_match(self.query, self.tables.statistics, self.deduplicate, size)
            (sql, maps), session = _generate(plan, layout, limit, True), self.tables.session
            with (
                session.show(self.tables.rows(plan) or {}),
                session.optimizers.tuned("probe"),
                lending_maps(session, maps),
            ):
                found = session.fetch(sql, {"last": ids[size - 1]}, long=self._is_long)
            if len(found) == limit:
                return found.cast(pa.schema([(name, pa.int64()) for name in found.column_names]))
            size *= _WINDOW_GROWTH
        return None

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
        rows = select_step(plan, step, self.tables.layout, {}).sql("duckdb", copy=False)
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
def _generate(plan: Plan, layout: Layout, limit: int, sort: bool) -> tuple[str, Maps]:
    maps: Maps = {}
    return select_matches(plan, layout, limit, sort=sort, maps=maps).sql("duckdb", copy=False), maps


def _physical_memory() -> int:
    if hasattr(os, "sysconf"):
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return 16 << 30
