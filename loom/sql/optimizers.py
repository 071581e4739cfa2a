"""Which of DuckDB's optimizer passes run.

Loom orders its joins itself, and most other passes take longer than they save on its queries. The
setting is one for the whole database, so threads may see each other's; that changes no result.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, TypeAlias

import duckdb

Mode: TypeAlias = Literal["scan", "probe", "all"]
"""`probe` lets a join's few keys prune its scans. `all` is for SQL that Loom did not plan."""

_FOR_SCANS = frozenset(
    {
        *("filter_pushdown", "unused_columns", "column_lifetime", "expression_rewriter"),
        *("in_clause", "deliminator", "top_n", "limit_pushdown", "cte_inlining"),
    }
)


class Optimizers:
    """Switches one database between modes."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, resting: Mode) -> None:
        self._connection, self._lock = connection, threading.Lock()
        names = {name for (name,) in connection.execute("FROM duckdb_optimizers()").fetchall()}
        self._disabled: dict[Mode, set[str]] = {
            "scan": names - _FOR_SCANS,
            "probe": names - _FOR_SCANS - {"join_filter_pushdown"},
            "all": set(),
        }
        self._wanted: list[Mode] = [resting]
        self._current: Mode = "all"
        self._switch()

    @contextmanager
    def tuned(self, mode: Mode) -> Iterator[None]:
        self._wanted.append(mode)
        try:
            self._switch()
            yield
        finally:
            with self._lock:
                del self._wanted[len(self._wanted) - 1 - self._wanted[::-1].index(mode)]
            self._switch()

    def _switch(self) -> None:
        with self._lock:
            if (mode := self._wanted[-1]) != self._current:
                names = ",".join(self._disabled[mode])
                self._connection.execute(f"SET disabled_optimizers = '{names}'")
                self._current = mode
