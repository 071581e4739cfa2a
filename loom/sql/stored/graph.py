"""A graph in a database, with the interface of `Graph`."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any, NoReturn

import numpy as np

from loom.compile.json_layout import JsonLayout
from loom.compile.resolve_pattern import Query
from loom.errors import ArgumentTypeError, QueryError
from loom.graph.bulk import Integers
from loom.graph.graph import Graph
from loom.graph.host import Exposure, GraphHost, Host
from loom.graph.journal import Changes, UndoLog
from loom.graph.property_map import PropertyMap
from loom.graph.style import copy_styles
from loom.graph.tracked import plain_copy
from loom.sql.stored.paging import PagedStore
from loom.sql.stored.rows import GraphRows
from loom.sql.tables import Tables
from loom.values import Element, Props

_BATCH_MATCHES = 4096


class StoredHost(GraphHost):
    """The handle on a stored graph, whose own tables are the ones that queries read."""

    graph: StoredGraph
    store: PagedStore

    def __init__(self, graph: StoredGraph) -> None:
        graph._rows.require_present()
        super().__init__(graph)
        self.rows, self.session = graph._rows, graph._rows.session

    def tables(self, host: Host, query: Query) -> Tables:
        self.graph.flush()
        layout = JsonLayout((self.rows.number,))
        return Tables(self.session, layout, self.rows.statistics, range(self.rows.next_id))

    def props(self, element: Element) -> Props:
        if not self.rows.in_transaction:
            self.store.trim()
        return super().props(element)

    def topology(self) -> tuple[Integers, Integers]:
        edges = np.array(self.store.edge_ids(), np.int64).reshape(-1, 2)
        return np.array(self.store.vertex_ids(), np.int64), edges

    def prefetch(self, columns: list[list[int]]) -> None:
        self.store.load_around({vertex for column in columns for vertex in column})

    def visit(self, columns: list[list[int]]) -> Iterator[tuple[int, ...]]:
        for start in range(0, len(columns[0]), _BATCH_MATCHES):
            batch = [column[start : start + _BATCH_MATCHES] for column in columns]
            self.store.trim()
            self.prefetch(batch)
            yield from zip(*batch, strict=True)

    @contextmanager
    def transaction(self, exposure: Exposure) -> Iterator[UndoLog]:
        """One SQL transaction. A pass inside another's callback is undone through the cache."""
        with self.session.lock:
            if self.rows.in_transaction:
                with super().transaction(exposure) as log:
                    yield log
                return
            self.graph.flush()
            try:
                with super().transaction(exposure) as log, self.rows.transaction():
                    yield log
                    self.graph.flush()
            except BaseException:
                self.graph._unsaved_changes().clear()
                with suppress(QueryError):
                    self.store.forget(rewritten=True)
                raise


def _locked(method: Callable[..., Any]) -> Any:
    """Another thread's query writes back pending edits, and must not see half of one."""

    @wraps(method)
    def locked(self: StoredGraph, *args: Any, **kwargs: Any) -> Any:
        with self._rows.session.lock:
            return method(self, *args, **kwargs)

    return locked


class StoredGraph(Graph):
    """What `Database[name]` gives. Rows come into Python only as they are asked for.

    A rewrite is one transaction. Edits through methods and `pmap` are written together: before
    the next query, by `flush`, or when the database closes.
    """

    _host_type = StoredHost
    _store: PagedStore

    def __init__(self, rows: GraphRows, database: Any) -> None:
        self._database = database  # which stays open for as long as its graphs are in use
        self._ginit = self._vinit = self._einit = None
        self._rows, self._user = rows, threading.current_thread()
        self._store = PagedStore(rows, self.flush, self._require_open_for_writing)
        self._unsaved = self._store.journal.watch()
        self._pmap = PropertyMap(self._store)
        self._pmap.update(rows.own_props())
        self.read_only = rows.catalog.read_only
        self._reset_styles()

    def load(self) -> Graph:
        """A copy in memory, with the same IDs, port order and properties."""
        with self._rows.session.lock:
            self.flush()
            graph = Graph._from_store(self._rows.read_page(None))
        graph.pmap = plain_copy(dict(self._pmap))
        copy_styles(self, graph)
        return graph

    def flush(self) -> None:
        """Write the edits made through methods and `pmap`, all or none."""
        with self._rows.session.lock:
            self._rows.require_present()
            self._rows.write_back(self._store, self._unsaved_changes(), self._pmap)
            self._unsaved.clear()

    def to_hgraph(self) -> Any:
        return self.load().to_hgraph()

    def __reduce_ex__(self, protocol: Any) -> NoReturn:
        raise ArgumentTypeError("a stored graph cannot be pickled or copied; use its load()")

    def _unsaved_changes(self) -> Changes:
        # The collector clears the journal's weak references before a lost database is closed.
        self._unsaved.absorb(self._store.journal.recent)
        self._store.journal.publish()
        return self._unsaved

    def _require_open_for_writing(self) -> None:
        self._rows.require_present()
        self._rows.catalog.require_writable()
        self._user = threading.current_thread()

    def _require_writable(self) -> None:
        super()._require_writable()
        self._require_open_for_writing()

    def _flush_for_query(self) -> None:
        """Like `flush`, but it neither waits for another thread nor takes its changes from it."""
        if self._user is threading.current_thread() or not self._user.is_alive():
            self.flush()
        elif self._rows.session.lock.acquire(blocking=False):
            try:
                seen = Changes()
                seen.absorb(self._unsaved)
                seen.absorb(self._store.journal.recent)
                self._rows.write_back(self._store, seen, self._pmap)
            finally:
                self._rows.session.lock.release()

    add_vx = _locked(Graph.add_vx)
    add_edge = _locked(Graph.add_edge)
    rm_vx = _locked(Graph.rm_vx)
    rm_edge = _locked(Graph.rm_edge)
    erase = _locked(Graph.erase)
