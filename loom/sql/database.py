"""`Database`: many graphs in one DuckDB file."""

from __future__ import annotations

import atexit
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from types import TracebackType
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from loom.compile.json_layout import JsonLayout
from loom.compile.select_across import Across
from loom.compile.statistics import Statistics
from loom.errors import (
    ArgumentError,
    ArgumentTypeError,
    GraphError,
    QueryError,
)
from loom.graph.delta import Changes
from loom.graph.graph import Graph
from loom.graph.host import host_of
from loom.interrupts import Shield, interruptible
from loom.sql.match_across import match_across
from loom.sql.matcher import checked_limit
from loom.sql.session import Session
from loom.sql.stored.bodies import body_name, lacking_bodies, pack_model, warn_of_lacking
from loom.sql.stored.catalog import Catalog
from loom.sql.stored.counts import read_statistics
from loom.sql.stored.directory import Directory
from loom.sql.stored.graph import StoredGraph
from loom.sql.stored.ingest import ingest_staged
from loom.sql.stored.operand_batches import operand_batches
from loom.sql.stored.packed import (
    Header,
    Label,
    Packed,
    delete_graphs,
    insert_headers,
    insert_packed,
)
from loom.sql.stored.rows import GraphRows
from loom.sql.stored.schema import GRAPH_ROWS, owners_view, views
from loom.sql.stored.side_by_side import SideBySide
from loom.sql.stored.spill import Spill
from loom.sql.stored.stage import Staged
from loom.sql.tables import Tables

_Writer = Callable[[Session, list[int]], dict[int, Header]]
"""Writes the rows of graphs under these numbers."""


class Database:
    """Named graphs in a file, or in memory if there is no path. They may be larger than memory.

    Threads may share a database, each with its own graphs.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        read_only: bool = False,
        memory_limit: str | float | None = None,
    ) -> None:
        in_memory = path is None or path == ":memory:"
        file = None if in_memory else Path(os.fspath(path or "")).expanduser().resolve()
        self._process = os.getpid()
        self._catalog = Catalog(file, read_only, memory_limit)
        self._directory = Directory()
        listing = f"SELECT graph, name, model FROM {GRAPH_ROWS} ORDER BY graph"
        for number, name, model in self._catalog.main.execute(listing):
            self._directory.add(number, Label(name, model))
        self._edits: dict[str, Changes] = {}
        """For each open graph of a model with bodies, those since the model was last settled."""
        self._settling = threading.Lock()
        self._open: dict[str, StoredGraph] = {}
        self._busy: set[str] = set()
        self._statistics: tuple[Any, Statistics] | None = None
        _unclosed.add(self)
        if file:
            remedy = "import the files again to add them, which keeps your rewrites"
            warn_of_lacking(self._lacking_bodies(), file.name, remedy)

    def __del__(self) -> None:
        if hasattr(self, "_open"):
            self.close()

    def __enter__(self) -> Database:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()

    def close(self) -> None:
        """Write pending edits, and release the file."""
        if self._catalog.closed or self._process != os.getpid():  # a forked child must not write
            return
        failures = []
        for write in [*(graph.flush for graph in self._open.values()), self._settle]:
            try:
                write()
            except Exception as error:  # the other graphs are still written
                failures.append(error)
        self._catalog.close()
        _unclosed.discard(self)
        if failures:
            raise failures[0]

    @property
    def names(self) -> list[str]:
        """The names of the graphs, sorted. A model's bodies are not among them."""
        with self._catalog.lock:
            return sorted(name for name in self._directory.labels if name in self)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __contains__(self, name: object) -> bool:
        return (
            isinstance(name, str)
            and name in self._directory.labels
            and self._directory.owner(name) == name
        )

    def __getitem__(self, name: str) -> StoredGraph:
        with self._catalog.lock:
            self._catalog.require_open()
            if name not in self._open:
                rows = GraphRows(self._catalog, self._directory.number(name))
                self._open[name] = StoredGraph(rows, self, name)
                if self._directory.owner(name) in self._directory.bodies:
                    self._edits[name] = rows.watch()
            return self._open[name]

    def __delitem__(self, name: str) -> None:
        self._directory.number(name)
        self._replace([Label(name, name)], None, replace=True)

    def add(self, name: str, graph: Any, *, replace: bool = False) -> StoredGraph:
        """Store a copy of a graph of any kind, with its IDs, port order, properties and bodies."""
        host = host_of(graph)
        self._check_name(name, replace)
        with interruptible():
            self._add_packed({name: pack_model(host)}, replace=replace)
        return self[name]

    def add_arrow(
        self, name: str, vertices: Any, edges: Any = None, *, replace: bool = False
    ) -> StoredGraph:
        """Store a graph from tables like those of `Graph.from_arrow`.

        Each may also be a `RecordBatchReader` or a dataset, and so larger than memory.
        """
        types, path = self._catalog.types, self._catalog.path
        self._check_name(name, replace)
        with interruptible(), closing(Spill(path and path.parent)) as disk:
            staged = Staged(disk, vertices, edges, types)

            def write(session: Session, numbers: list[int]) -> dict[int, Header]:
                return {number: ingest_staged(session, number, staged, types) for number in numbers}

            self._replace([Label(name, name)], write, replace)
        return self[name]

    def sql(self, text: str, params: Any = None, **tables: Any) -> duckdb.DuckDBPyRelation:
        """Run SQL on the views `graphs`, `vertices`, `edges`, `degrees` and `owners`.

        Keyword arguments lend it Arrow tables, such as the result of `match`.
        """
        self._flush()
        return self._run(text, params, tables)

    def match(
        self,
        select: Any,
        graphs: Iterable[str] | str | None = None,
        *,
        where: str | None = None,
        unless: Any = None,
        params: Mapping[str, Any] | None = None,
        max_n: int = 0,
        deduplicate: bool = True,
        induced: bool = True,
    ) -> pa.Table:
        """The matches in all graphs, or in those named, found by one query.

        The table has the column `_graph` and one for each name. Graphs come in the order in which
        they were added, each before its bodies.
        """
        request = Across(select, where, unless, params, induced)
        found = match_across(self._tables(graphs), request, deduplicate, checked_limit(max_n))
        return self._with_names(found, self._names()).rename_columns(["_graph", *request.names])

    def export_parquet(
        self, folder: str | os.PathLike[str], graphs: Iterable[str] | str | None = None
    ) -> list[str]:
        """Add all graphs, or those named, to the corpus in a folder, which is made if need be.

        It is all or nothing, and other processes may add to the corpus meanwhile. Graphs that are
        there already are left out; the result has the names of the others.
        """
        from loom.sql.corpus.export import export  # Parquet is slow to import

        self._flush()
        if graphs is not None:
            graphs = [graphs] if isinstance(graphs, str) else list(graphs)
            for name in graphs:
                self._directory.refuse_body(Label(name, name))
        session = self._catalog.session()
        with session.transaction():
            place = Path(folder).expanduser()
            added = export(session, self._directory.chosen(graphs), place)
        return list(dict.fromkeys(map(self._directory.owner, added)))

    def _loaded_bodies(self, model: str) -> dict[str, Graph]:
        """Copies in memory, by path."""
        if model not in self._directory.bodies:
            return {}
        prefix = body_name(model, "")
        with self._side_by_side(model, writes=False) as stored:
            bodies = (member for member in stored.members() if member.is_body)
            return {body.name.removeprefix(prefix): stored.graph(body) for body in bodies}

    def _lacking_bodies(self) -> list[str]:
        if all(label.model for label in self._directory.labels.values()):
            return []
        with closing(self._catalog.session()) as session:
            return lacking_bodies(session)

    def _forget(self, name: str) -> None:
        if (handle := self._open.pop(name, None)) is not None:
            handle._rows.deleted = True
        self._edits.pop(name, None)
        self._directory.remove(name)

    def _names(self) -> dict[int, str]:
        with self._catalog.lock:
            return {number: name for name, number in self._directory.numbers.items()}

    def _body_numbers(self) -> set[int]:
        with self._catalog.lock:
            names = (name for own in self._directory.bodies.values() for name in own)
            return set(map(self._directory.number, names))

    @staticmethod
    def _with_names(found: pa.Table, names: Mapping[int, str]) -> pa.Table:
        """With names for the graphs' numbers in the first column."""
        numbers, rows = np.unique(found[0].to_numpy(), return_inverse=True)
        column = pa.array([names.get(number) for number in numbers.tolist()], pa.string())
        return found.set_column(0, "graph", column.take(rows))

    def _run(
        self, text: str, params: Any, tables: Mapping[str, Any], only: Sequence[int] | None = None
    ) -> duckdb.DuckDBPyRelation:
        """Run the query on a connection of its own, since a relation runs only when it is read.

        The connection keeps this database alive for as long as the relation is.
        """
        connection = self._catalog.session().connection
        weakref.finalize(connection, id, self).atexit = False
        try:
            if only is not None:
                connection.execute(views(only))
            elif self._catalog.is_outdated:
                connection.execute(owners_view("TEMP VIEW"))
            for name, table in tables.items():
                connection.register(name, table)
            return connection.sql(text, params=params)
        except duckdb.Error as error:
            raise QueryError(str(error)) from error

    def _tables(self, graphs: Iterable[str] | str | None) -> Tables:
        self._flush()  # which may delete bodies
        return self._tables_of(self._directory.chosen(graphs))

    def _tables_of(self, numbers: tuple[int, ...] | None) -> Tables:
        """Of just these graphs, so a model's bodies do not come with it."""
        self._flush()
        session, key = self._catalog.session(), (self._catalog.commits, numbers)
        # The statistics must be those of the rows that the query sees, whatever others commit.
        session.execute("BEGIN")
        session.execute("FROM _loom.format")
        known = self._statistics
        if (
            known is None
            or known[0] != key
            or self._catalog.writers
            or key[0] != self._catalog.commits
        ):
            known = key, read_statistics(session, self._catalog, numbers)
            self._statistics = None if self._catalog.writers else known
        return Tables(session, JsonLayout(numbers, several=True), known[1], range(0))

    def _add_packed(self, graphs: Mapping[str, Packed], *, replace: bool) -> None:
        labelled: list[tuple[Label, Packed]] = []
        for name, rows in graphs.items():
            labelled.append((Label(name, None if rows.bodies is None else name), rows))
            for path, body in (rows.bodies or {}).items():
                labelled.append((Label(body_name(name, path), name), body))

        def write(session: Session, numbers: list[int]) -> dict[int, Header]:
            numbered = dict(zip(numbers, (rows for _, rows in labelled), strict=True))
            return insert_packed(session, self._catalog, numbered)

        self._replace([label for label, _ in labelled], write, replace)

    def _check_name(self, name: str, replace: bool) -> None:
        self._catalog.require_writable()
        if not isinstance(name, str) or not name:
            raise ArgumentTypeError(f"a graph's name must be a string, and not empty: {name!r}")
        if name in self._busy or (name in self._directory.numbers and not replace):
            raise ArgumentError(f"there is a graph named {name!r} already; pass replace=True")

    def _replace(self, labels: list[Label], write: _Writer | None, replace: bool) -> None:
        """In one transaction, remove these graphs with their bodies, and `write` any new ones."""
        session = self._catalog.session()
        with Shield(self._renaming(session, labels, replace, write is not None)) as (old, new):
            delete_graphs(session, old)
            if write is not None:
                insert_headers(session, new, write(session, list(new)))

    @contextmanager
    def _renaming(
        self, session: Session, labels: list[Label], replace: bool, stay: bool
    ) -> Iterator[tuple[list[int], dict[int, Label]]]:
        """A transaction that moves names from their old graph numbers to new ones, or drops them.

        Use it inside a `Shield`, so that Ctrl-C cannot come between the commit and the new names.
        """
        catalog, given = self._catalog, [label.name for label in labels]
        if len(set(given)) < len(given):
            raise ArgumentError("a graph has the name that a body of another one needs")
        for label in labels:
            self._directory.refuse_body(label)
        with self._reserved(
            names := list(dict.fromkeys(self._directory.with_bodies(given))), replace
        ):
            old = {
                name: self._directory.numbers[name]
                for name in names
                if name in self._directory.numbers
            }
            new = {catalog.new_graph_number(): label for label in labels}
            with catalog.transaction(session):
                yield list(old.values()), new
            with catalog.lock:
                for name in old:
                    self._forget(name)
                for number, label in new.items() if stay else ():
                    self._directory.add(number, label)

    @contextmanager
    def _operands(
        self, graphs: Iterable[str] | None
    ) -> Iterator[tuple[Iterator[pa.Table], Mapping[str, int], Mapping[int, int]]]:
        """The operands of these graphs at one moment, and the code of each type's JSON.

        The third item has the number of each graph's model.
        """
        self._flush()
        session, numbers, names = (
            self._catalog.session(),
            self._directory.chosen(graphs),
            self._names(),
        )
        models = {
            number: self._directory.numbers[self._directory.owner(name)]
            for number, name in names.items()
        }
        with session.transaction():
            batches = operand_batches(session, list(names) if numbers is None else numbers)
            yield batches, dict(self._catalog.types.by_text), models

    def _side_by_side(
        self, graphs: Iterable[str] | str | None, *, writes: bool
    ) -> Shield[SideBySide]:
        """One transaction, in which to read these graphs and to replace their rows."""
        self._flush()
        known, numbers = self._names(), self._directory.chosen(graphs)
        chosen = known if numbers is None else {number: known[number] for number in numbers}
        if writes:
            self._catalog.require_writable()
        return Shield(self._replacing_rows(chosen, writes))

    @contextmanager
    def _replacing_rows(self, graphs: Mapping[int, str], writes: bool) -> Iterator[SideBySide]:
        models = dict.fromkeys(map(self._directory.owner, graphs.values())) if writes else ()
        session, names = self._catalog.session(), self._directory.with_bodies(models)
        with self._reserved(names, replace=True), ExitStack() as locks:
            for handle in filter(None, map(self._open.get, names)):
                locks.enter_context(handle._rows.lock)
                if handle._rows.in_transaction:
                    raise GraphError(
                        "cannot rewrite a database while one of its graphs is being changed"
                    )
                handle.flush()
            with self._catalog.transaction(session):
                yield (stored := SideBySide(session, self._catalog, list(graphs)))
            with self._catalog.lock:
                for name in stored.removed:
                    self._forget(name)
            for handle in filter(None, map(self._open.get, stored.written)):
                handle._read_again()
            for name in self._edits.keys() & names:
                self._edits[name].clear()

    @contextmanager
    def _reserved(self, names: list[str], replace: bool) -> Iterator[None]:
        """No other thread adds, replaces or deletes these graphs meanwhile."""
        with self._catalog.lock:
            for name in names:
                self._check_name(name, replace)
            self._busy.update(names)
        try:
            yield
        finally:
            self._busy.difference_update(names)

    def _flush(self) -> None:
        self._catalog.require_open()
        for graph in list(self._open.values()):
            graph._overlay.flush_for_query()
        self._settle()

    def _settle(self) -> None:
        """Carry edits of single graphs to the rest of their models, unless those are in use."""
        edited = {self._directory.owner(name) for name, edits in list(self._edits.items()) if edits}
        if not edited or not self._settling.acquire(blocking=False):
            return
        try:
            models = [model for model in edited if self._is_idle(model)]
            chosen = {self._directory.numbers[model]: model for model in models}
            with Shield(self._replacing_rows(chosen, writes=True)) as stored:
                stored.settle(models)
        finally:
            self._settling.release()

    def _is_idle(self, model: str) -> bool:
        names = self._directory.with_bodies([model])
        handles = filter(None, map(self._open.get, names))
        is_changing = any(handle._rows.in_transaction for handle in handles)
        return not is_changing and self._busy.isdisjoint(names)


_unclosed: weakref.WeakSet[Database] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    for database in list(_unclosed):
        database.close()
