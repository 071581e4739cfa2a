"""An open database: its connections, and the type codes that all its graphs share."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import duckdb

from loom.errors import ArgumentError, GraphError
from loom.graph.bulk import Integers
from loom.graph.column import Column
from loom.graph.type_codes import TypeCodes
from loom.sql.optimizers import Optimizers
from loom.sql.session import Session, base_config, spill_folder
from loom.sql.stored import file
from loom.sql.stored.schema import FORMAT_VERSION, migration_to


class Catalog:
    """Hands out sessions, each with transactions of its own."""

    def __init__(
        self, path: Path | None, read_only: bool, memory_limit: str | float | None
    ) -> None:
        self.path, self.read_only, self.closed = path, read_only, False
        self.lock = threading.RLock()
        self.commits = 0
        """Goes up as a transaction starts and ends, to show whether what was derived is fresh."""
        self.writers = 0
        config = base_config()
        config["temp_directory"] = spill_folder(path.parent if path and not read_only else None)
        if memory_limit is not None:
            config["memory_limit"] = _as_size(memory_limit)
        try:
            self._root = duckdb.connect(config=config)
        except duckdb.Error as error:
            raise ArgumentError(
                f'memory_limit must be like "2GB" or 2e9, not {memory_limit!r}'
            ) from error
        with _enough(memory_limit), file.attach(self._root, path, read_only) as attached:
            self._optimizers = Optimizers(self._root.cursor(), resting="all")
            self.main = self.session()
            self._upgrade()
            self.types = _StoredCodes(self.main)
            highest = self.main.execute("SELECT coalesce(max(graph), 0) FROM _loom.graph")[0][0]
            self._last_graph = int(highest)
            self._attached = attached.pop_all()

    def session(self) -> Session:
        with self.lock:
            self.require_open()
            session = Session(self._root.cursor(), self._optimizers)
        session.execute(f"USE {file.CATALOG}")
        return session

    @contextmanager
    def transaction(self, session: Session) -> Iterator[None]:
        self._note_writer(+1)
        try:
            with session.transaction():
                yield
        finally:
            self._note_writer(-1)

    def _upgrade(self) -> None:
        """Migrate the file to today's format. One that is only read stays as it is."""
        version = self.main.count("SELECT max(version) FROM _loom.format")
        self.is_outdated = self.read_only and version < FORMAT_VERSION
        if self.read_only or version == FORMAT_VERSION:
            return
        with self.main.transaction():
            for newer in range(version + 1, FORMAT_VERSION + 1):
                self.main.execute(migration_to(newer))
            self.main.execute(f"UPDATE _loom.format SET version = {FORMAT_VERSION}")

    def _note_writer(self, change: int) -> None:
        with self.lock:
            self.writers += change
            self.commits += 1

    def new_graph_number(self) -> int:
        with self.lock:
            self._last_graph += 1
            return self._last_graph

    def require_open(self) -> None:
        if self.closed:
            raise GraphError("the database is closed")

    def require_writable(self) -> None:
        self.require_open()
        if self.read_only:
            raise GraphError(f"cannot modify {self.path}: it was opened read-only")

    def close(self) -> None:
        with self.lock:
            self.closed = True
            self._attached.close()


def _as_size(limit: str | float) -> str:
    """A number of any type, or its text, counts bytes."""
    try:
        return str(limit) if isinstance(limit, bool) else f"{int(float(limit))}B"
    except (TypeError, ValueError, OverflowError):
        return str(limit)


@contextmanager
def _enough(memory_limit: str | float | None) -> Iterator[None]:
    try:
        yield
    except duckdb.OutOfMemoryException as error:
        raise ArgumentError(f"memory_limit {memory_limit!r} is too little to start") from error


class _StoredCodes(TypeCodes):
    """New codes are committed at once and apart, so that threads never conflict over them."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.by_text.update(session.execute("SELECT text, code FROM _loom.type"))
        self._saved = len(self.by_text)

    def of(self, props: Column) -> Integers:
        with self._session.lock:
            codes = super().of(props)
            self._save()
        return codes

    def of_texts(self, texts: Iterable[str]) -> list[int]:
        """The codes of types that are given as canonical JSON."""
        with self._session.lock:
            codes = [self.by_text.setdefault(text, len(self.by_text) + 1) for text in texts]
            self._save()
        return codes

    def _save(self) -> None:
        fresh = [(code, text) for text, code in islice(self.by_text.items(), self._saved, None)]
        self._session.insert("_loom.type", fresh)
        self._saved += len(fresh)
