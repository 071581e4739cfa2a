"""A DuckDB connection that runs Loom's statements and explains their failures."""

from __future__ import annotations

import os
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import lru_cache, partial
from typing import Any, TypeAlias, TypeVar

import duckdb
import pyarrow as pa

from loom.errors import QueryError
from loom.interrupts import Shield, interruptible
from loom.sql.failures import FailedExpression
from loom.sql.optimizers import Optimizers
from loom.threads import beside

T = TypeVar("T")
Statement: TypeAlias = str | duckdb.Statement

_CANCELLED = "the query was cancelled"
_PATIENCE_SECONDS = 0.5

TOO_MANY_ROWS = (
    "Connect the pattern's parts, give its nodes types, or pass max_n; "
    "`explain` shows where the rows multiply."
)


def base_config() -> dict[str, Any]:
    return {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "max_expression_depth": 20_000,
    }


def spill_folder(parent: os.PathLike[str] | None = None) -> str:
    """Where a database may spill. DuckDB makes the folder when it must, and removes it."""
    return os.path.join(parent or tempfile.gettempdir(), f".loom-spill-{uuid.uuid4().hex}")


class _View:
    """Gives DuckDB whichever table it holds when a statement runs."""

    def __init__(self, table: pa.Table) -> None:
        self.table, self.schema = table, table.schema

    def __arrow_c_schema__(self) -> Any:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.table.__arrow_c_stream__(requested_schema)


class Session:
    """One connection. Hold `lock` across statements that belong together."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, optimizers: Optimizers) -> None:
        self.connection, self.optimizers = connection, optimizers
        self.lock = threading.RLock()
        self._views: dict[str, _View] = {}
        self._cancelled_at: float | None = None
        self._is_recursing = False

    def execute(self, sql: str, params: Any = None, *, long: bool = False) -> list[tuple[Any, ...]]:
        self._is_recursing = "WITH RECURSIVE" in sql
        return self._run(lambda: self.connection.execute(sql, params).fetchall(), long)

    def count(self, sql: str, *, long: bool = False) -> int:
        """The number that a statement gives: for one that writes, how many rows."""
        return int(self.execute(sql, long=long)[0][0])

    def insert(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            columns = {f"c{i}": column for i, column in enumerate(zip(*rows, strict=True))}
            with self.lend({"new_rows": pa.table(columns)}):
                self.execute(f"INSERT INTO {table} FROM new_rows")

    def fetch(self, sql: Statement, params: Any = None, *, long: bool = False) -> pa.Table:
        self._is_recursing = isinstance(sql, str) and "WITH RECURSIVE" in sql
        return self._run(lambda: self.connection.sql(sql, params=params).to_arrow_table(), long)

    def fetch_columns(self, sql: Statement, params: Any = None, *, long: bool = False) -> list[Any]:
        """A result without NULLs as NumPy arrays, which is quicker than Arrow for a small query."""
        columns = self._run(lambda: self.connection.execute(sql, params).fetchnumpy(), long)
        return list(columns.values())

    def stream(self, sql: str, rows: int, read: Callable[[pa.RecordBatchReader], T]) -> T:
        """Give `read` a result of any size, in batches of so many rows."""
        # While a result is open, DuckDB refuses every statement, even a ROLLBACK.
        with self.lock, Shield(ExitStack()) as results:

            def open_result() -> pa.RecordBatchReader:
                return results.enter_context(self.connection.sql(sql).to_arrow_reader(rows))

            return read(self._run(open_result, True))

    def lend(self, tables: Mapping[str, Any]) -> Shield[None]:
        """Let statements in the block read these Arrow tables by name."""
        return Shield(self._lend(tables))

    @contextmanager
    def _lend(self, tables: Mapping[str, Any]) -> Iterator[None]:
        with self.lock:
            try:
                for name, table in tables.items():
                    self._run(partial(self.connection.register, name, table), False)
                yield
            finally:
                for name in tables:
                    with suppress(duckdb.Error):  # a failed transaction refuses it
                        self.connection.unregister(name)

    @contextmanager
    def show(self, tables: Mapping[str, pa.Table]) -> Iterator[None]:
        """Like `lend`, but the names stay, as making one costs a statement."""
        with self.lock:
            try:
                for name, table in tables.items():
                    if name not in self._views or self._views[name].schema != table.schema:
                        self._views.pop(name, None)
                        view = _View(table)
                        self._run(partial(self.connection.register, name, view), False)
                        self._views[name] = view
                    self._views[name].table = table
                yield
            finally:
                for name in tables.keys() & self._views.keys():
                    self._views[name].table = None

    def keep(self, name: str, table: pa.Table) -> None:
        """Let all later statements read an Arrow table by name."""
        self._run(partial(self.connection.register, name, _View(table)), False)

    @contextmanager
    def function(self, name: str, function: Callable[[Any], pa.Array]) -> Iterator[None]:
        """Let statements in the block call a function from a list of texts to a text."""
        options: dict[str, Any] = {"type": "arrow", "null_handling": "special"}
        self.connection.create_function(name, function, ["VARCHAR[]"], "VARCHAR", **options)
        try:
            yield
        finally:
            self.connection.remove_function(name)

    @contextmanager
    def cancellable(self) -> Iterator[str]:
        """Gives a SQL test that raises after `cancel`. Each recursive query must run it."""
        name = f"cancelled_{uuid.uuid4().hex}"
        self.connection.create_function(
            name, lambda: self._cancelled_at is not None, [], "BOOLEAN", side_effects=True
        )
        try:
            yield f"CASE WHEN {name}() THEN error('{_CANCELLED}') ELSE FALSE END"
        finally:
            self.connection.remove_function(name)

    def cancel(self) -> None:
        """Stop the statement that runs, and refuse all later ones. Call it until that has ended.

        DuckDB 2.0 may never return if it is interrupted between two rounds of a recursive query.
        So such a query gets time to stop itself, and is interrupted only if its rounds are long.
        """
        self._cancelled_at = self._cancelled_at or time.monotonic()
        if not self._is_recursing or time.monotonic() > self._cancelled_at + _PATIENCE_SECONDS:
            self.connection.interrupt()

    def close(self) -> None:
        self.connection.close()

    @contextmanager
    def scratch(self) -> Iterator[Callable[[str, str], int]]:
        """Gives `make(name, query)`, which counts the rows of a table that lasts for the block."""
        made: set[str] = set()

        def make(name: str, query: str) -> int:
            made.add(name)
            return self.count(f"CREATE OR REPLACE TEMP TABLE {name} AS {query}")

        with self.lock:
            yield make  # a failure's rollback drops the tables
            self.execute("; ".join(["SELECT 1", *(f"DROP TABLE {name}" for name in made)]))

    def transaction(self) -> Shield[None]:
        return Shield(self._transaction())

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self.lock:
            try:
                self.execute("BEGIN")
                yield
                self.execute("COMMIT")
            except BaseException:
                self._views.clear()  # the rollback drops those that were made meanwhile
                with suppress(duckdb.Error):  # a failed commit has rolled back already
                    self.connection.execute("ROLLBACK")
                raise

    def _run(self, statement: Callable[[], T], long: bool) -> T:
        if self._cancelled_at:
            raise QueryError(_CANCELLED)
        with self.lock, interruptible():
            try:
                return self.aside(statement) if long else statement()
            except duckdb.OutOfMemoryException as error:
                cause = str(error).splitlines()[0]
                raise QueryError(
                    f"the query ran out of memory ({cause}). {TOO_MANY_ROWS}"
                ) from error
            except (duckdb.Error, RuntimeError) as error:
                if str(error) == "Query interrupted":  # how DuckDB reports Ctrl-C
                    raise KeyboardInterrupt from None
                raise FailedExpression.within(error) or QueryError(str(error)) from error

    def aside(self, statement: Callable[[], T]) -> T:
        """DuckDB looks for Ctrl-C only between tasks, and a task of a huge join can take hours."""
        with beside(statement, stop=self.connection.interrupt) as result:
            return result()


class _SharedInstance:
    """The database for all graphs in memory, since starting one takes longer than most queries."""

    def __init__(self) -> None:
        self._lock, self._by_thread = threading.Lock(), threading.local()
        self._roots: dict[int, tuple[duckdb.DuckDBPyConnection, Optimizers]] = {}

    @property
    def is_started(self) -> bool:
        return os.getpid() in self._roots

    def session(self) -> Session:
        sessions: dict[int, Session] = vars(self._by_thread).setdefault("sessions", {})
        if os.getpid() in sessions:
            return sessions[os.getpid()]
        with self._lock, interruptible():
            # A forked child has none of its parent's worker threads, so it starts its own.
            if os.getpid() not in self._roots:
                config = base_config() | {"temp_directory": spill_folder()}
                root = duckdb.connect(config=config)
                self._roots[os.getpid()] = root, Optimizers(root.cursor(), resting="scan")
            root, optimizers = self._roots[os.getpid()]
            return sessions.setdefault(os.getpid(), Session(root.cursor(), optimizers))


_shared = _SharedInstance()


def scratch_session() -> Session:
    """This thread's session for tables that are shown to it."""
    return _shared.session()


def starting_duckdb() -> AbstractContextManager[object]:
    """The first such block has DuckDB start beside it, which takes longer than most queries."""
    return nullcontext() if _shared.is_started else beside(scratch_session)


def own_session() -> Session:
    """A new one, whose temporary tables go when it is closed."""
    shared = _shared.session()
    return Session(shared.connection.cursor(), shared.optimizers)


@lru_cache(maxsize=512)
def parsed(sql: str) -> Statement:
    """For a query that may run again: parsing is up to a fifth of a small one's time."""
    return _shared.session().connection.extract_statements(sql)[0]
