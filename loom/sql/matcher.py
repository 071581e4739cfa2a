"""Plans a query, and runs it on a graph's tables."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np
import pyarrow as pa

from loom.compile.layout import Layout
from loom.compile.plan import Join, Plan, Step
from loom.compile.plan_match import Focus, plan_match
from loom.compile.resolve_pattern import Query
from loom.compile.select_matches import node_columns, select_matches, select_step
from loom.errors import ArgumentError, QueryError
from loom.graph.bulk import sorted_rows
from loom.sql.hits import Hits, HitsInMemory, HitsInTable
from loom.sql.session import TOO_MANY_ROWS, parsed
from loom.sql.tables import Tables

_WINDOW_WORTH_ROWS = 200_000
_LONG_QUERY_ROWS = 1_000_000
_ARROW_WORTH_ROWS = 100_000
_FEW_MATCHES = 2048
_FIRST_WINDOW = 128
_WINDOW_GROWTH = 16


class Matcher:
    """One query on tables that are up to date. With `seeds`, only matches that bind one count."""

    def __init__(
        self, tables: Tables, query: Query, deduplicate: bool, seeds: Collection[int] | None = None
    ) -> None:
        self.tables, self.query, self.deduplicate, self.seeds = tables, query, deduplicate, seeds
        self.plan = self._plan(None)
        tables.catch_up(self.plan.target_types)

    def sql(self, limit: int = 0, *, sort: bool = True) -> str:
        plans: tuple[Plan, ...] = (self.plan,)
        if self.seeds is not None and self.plan.tree:
            rows = 1 << len(self.seeds).bit_length()  # rounded, so that plans are reused
            plans = tuple(self._plan(Focus(node, rows)) for node in range(len(self.query.names)))
        return _generate(plans, self.tables.layout, limit, sort)

    def fetch(self, limit: int = 0, bytes_per_row: int = 0) -> pa.Table:
        """The sorted matches. `bytes_per_row` is what the caller will spend on each."""
        session = self.tables.session
        names = ["graph"] * self.tables.layout.many_graphs + node_columns(len(self.query.names))
        if self.plan.tree is None:
            return pa.table({name: pa.array([], pa.int64()) for name in names})
        if limit and (first := self._first_matches(limit)) is not None:
            return first
        if not limit and self.seeds is None:
            self._refuse_flood(bytes_per_row)
        with self.seeded():
            sql = parsed(self.sql(limit, sort=False))
            if self.seeds is None and self.plan.tree.rows > _ARROW_WORTH_ROWS:
                columns = [c.to_numpy() for c in session.fetch(sql, long=self._is_long).columns]
            else:
                columns = session.fetch_columns(sql, long=self._is_long)
        return pa.table(sorted_rows(columns), names=names)

    def keep(self, limit: int = 0) -> Hits:
        """The matches in a table of the session, which may spill."""
        if self.plan.tree is None or 0 < limit <= _FEW_MATCHES:
            return HitsInMemory([column.to_numpy() for column in self.fetch(limit).columns])
        with self.seeded():
            return HitsInTable(
                self.tables.session, len(self.query.names), self.sql(limit, sort=False)
            )

    @contextmanager
    def seeded(self) -> Iterator[None]:
        """The context in which `sql` can run."""
        lent = {}
        if self.seeds is not None:
            lent["seed"] = pa.table({"id": np.fromiter(self.seeds, np.int64, len(self.seeds))})
        session = self.tables.session
        with session.lend(lent), session.optimizers.tuned("probe" if lent else "scan"):
            yield

    @property
    def _is_long(self) -> bool:
        rows = self.plan.tree.rows if self.plan.tree else 0
        return rows > _LONG_QUERY_ROWS or self.query.has_paths

    def _plan(self, focus: Focus | None) -> Plan:
        statistics = self.tables.statistics
        return plan_match(self.query, statistics, deduplicate=self.deduplicate, focus=focus)

    def _first_matches(self, limit: int) -> pa.Table | None:
        """Look among ever more of the lowest IDs, where the first matches in sort order are."""
        assert self.plan.tree
        ids, layout = self.tables.id_range, self.tables.layout
        if self.plan.tree.rows < _WINDOW_WORTH_ROWS or self.seeds is not None or layout.many_graphs:
            return None
        # In a cross product, a single vertex has matches enough.
        # Elsewhere the estimate errs on the high side, so there is room to spare.
        likely = _FIRST_WINDOW + int(4 * limit * len(ids) / self.plan.tree.rows)
        size = 1 if len(_factors(self.plan.tree)) > 1 else likely
        while size < len(ids) // 4:
            sql = _generate((self._plan(Focus(0, size, window=True)),), layout, limit, True)
            with self.tables.session.optimizers.tuned("probe"):
                found = self.tables.session.fetch(sql, {"last": ids[size - 1]}, long=self._is_long)
            if len(found) == limit:
                return found.cast(pa.schema([(name, pa.int64()) for name in found.column_names]))
            size *= _WINDOW_GROWTH
        return None

    def _refuse_flood(self, bytes_per_row: int) -> None:
        """DuckDB would spill a huge result, but the process would then die of taking it in."""
        assert self.plan.tree
        most = _physical_memory() // 2 // (bytes_per_row + 24 * len(self.query.names))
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
        rows = select_step(self.plan, step, self.tables.layout).sql("duckdb")
        counting = f"SELECT count(*) FROM (SELECT 1 FROM ({rows}) LIMIT {most})"
        return self.tables.session.count(counting, long=True)


def checked_limit(max_n: int) -> int:
    if isinstance(max_n, bool) or not isinstance(max_n, int | np.integer) or max_n < 0:
        raise ArgumentError(f"max_n must be a count, or 0 for all matches, not {max_n!r}")
    return min(int(max_n), 2**62)


def _factors(step: Step) -> list[Step]:
    if isinstance(step, Join) and step.probe.fans.keys().isdisjoint(step.build.fans):
        return _factors(step.probe) + _factors(step.build)
    return [step]


@lru_cache(maxsize=512)
def _generate(plans: tuple[Plan, ...], layout: Layout, limit: int, sort: bool) -> str:
    return select_matches(plans, layout, limit, sort=sort).sql("duckdb", copy=False)


def _physical_memory() -> int:
    if hasattr(os, "sysconf"):
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return 16 << 30
