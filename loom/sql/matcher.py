"""Plans a query, and runs it on a graph's tables."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa

from loom.compile.layout import Layout
from loom.compile.plan import Join, Plan, Step
from loom.compile.plan_match import plan_for_walks, plan_match
from loom.compile.resolve_pattern import Query
from loom.compile.select_matches import node_columns, select_matches, select_step
from loom.compile.select_path_claims import select_path_claims
from loom.compile.walk_between import Maps
from loom.errors import ArgumentError, QueryError
from loom.graph.bulk import NO_IDS, Integers, sorted_rows
from loom.sql.path_maps import lending_maps
from loom.sql.session import TOO_MANY_ROWS, parsed
from loom.sql.tables import Tables

_WINDOW_WORTH_ROWS = 200_000
_LONG_QUERY_ROWS = 1_000_000
_ARROW_WORTH_ROWS = 100_000
_FIRST_WINDOW = 128
_WINDOW_GROWTH = 16


class Matcher:
    """One query on tables that are up to date."""

    def __init__(self, tables: Tables, query: Query, deduplicate: bool) -> None:
        self.tables, self.query, self.deduplicate = tables, query, deduplicate
        self.plan = plan_match(query, tables.statistics, deduplicate)

    def fetch(self, limit: int = 0, bytes_per_row: int = 0) -> pa.Table:
        """The sorted matches. `bytes_per_row` is what the caller will spend on each."""
        names = ["graph"] * self.tables.layout.many_graphs + node_columns(self.query.width)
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
        # A cross product does not stop at a LIMIT, so its factors are counted instead.
        rows = math.prod(self._count(part, most) for part in _factors(self.plan.tree))
        swaps = Counter(first for first, _ in self.plan.ordered)
        if rows >= most * math.prod(1 + others for others in swaps.values()) or (
            rows >= most and self._count(self.plan.tree, most) >= most
        ):
            raise QueryError(
                f"the pattern has about {most:,} matches or more, too many for memory. "
                + TOO_MANY_ROWS
            )

    def _count(self, step: Step, most: int) -> int:
        rows = select_step(self.plan, step, self.tables.layout, {}).sql("duckdb")
        counting = f"SELECT count(*) FROM (SELECT 1 FROM ({rows}) LIMIT {most})"
        return self.tables.session.count(counting, long=True)


def checked_limit(max_n: int) -> int:
    if isinstance(max_n, bool) or not isinstance(max_n, int | np.integer) or max_n < 0:
        raise ArgumentError(f"max_n must be a count, or 0 for all matches, not {max_n!r}")
    return min(int(max_n), 2**62)


def most_rows(bytes_per_row: int) -> int:
    """How many a result may have."""
    return _physical_memory() // 2 // bytes_per_row


def _factors(step: Step) -> list[Step]:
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
