"""A graph in a database, with the interface of `Graph`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from loom.codec import from_row
from loom.errors import ArgumentTypeError, QueryError
from loom.graph.graph import Graph
from loom.graph.host import Exposure, GraphHost
from loom.graph.property_map import PropertyMap
from loom.graph.style import copy_styles
from loom.graph.tracked import plain_copy
from loom.sql.stored.bodies import attach_bodies, body_name
from loom.sql.stored.paging import PagedOverlay
from loom.sql.stored.rows import GraphRows
from loom.values import Element, Props


class StoredHost(GraphHost):
    """The handle on a stored graph, whose own tables are the ones that queries read."""

    overlay: PagedOverlay

    def __init__(self, graph: StoredGraph) -> None:
        graph._rows.require_present()
        super().__init__(graph)
        self.tables = graph._rows.tables

    def props(self, element: Element) -> Props:
        self.overlay.trim()
        return super().props(element)

    def in_memory(self) -> GraphHost:
        return GraphHost(self.graph.load())

    @contextmanager
    def undoing(self, exposure: Exposure, *, undoes_deltas: bool = True) -> Iterator[None]:
        """One SQL transaction. DuckDB has no savepoints, so an inner one is undone as in memory."""
        overlay, rows = self.overlay, self.overlay.store
        with rows.lock:
            if rows.in_transaction:
                with super().undoing(exposure):
                    yield
                return
            overlay.flush()
            try:
                with super().undoing(exposure, undoes_deltas=False), rows.transaction():
                    yield
                    overlay.flush()
            except BaseException:
                with suppress(QueryError):
                    overlay.rolled_back()
                raise

    @contextmanager
    def undoing_only(self, vertices: list[int]) -> Iterator[None]:
        """As in memory. The edits are written later, with others."""
        with self.overlay.store.lock, super().undoing("everything"):
            yield


class StoredGraph(Graph):
    """What `Database[name]` gives. Rows come into Python only as they are asked for.

    A rewrite is one transaction. Edits through methods and `pmap` are written together: before
    the next query, by `flush`, or when the database closes.
    """

    _host_type = StoredHost
    _overlay: PagedOverlay

    def __init__(self, rows: GraphRows, database: Any, name: str) -> None:
        self._database = database  # which stays open for as long as its graphs are in use
        self._name = name
        self._ginit = self._vinit = self._einit = None
        self._rows, self._loops = rows, rows.loops
        self._overlay = PagedOverlay(rows, lambda: dict(self._pmap))
        self._pmap = PropertyMap(self._overlay)
        self._pmap.update(from_row(*rows.own_props))
        self.read_only = rows.catalog.read_only
        self._reset_styles()

    @property
    def bodies(self) -> dict[str, StoredGraph]:
        """A model's bodies and functions by path, inner ones first."""
        self._rows.require_present()
        self._database._flush()
        prefix, names = (
            body_name(self._name, ""),
            self._database._directory.bodies.get(self._name, ()),
        )
        return {name.removeprefix(prefix): self._database[name] for name in names}

    def load(self) -> Graph:
        """A copy in memory, with the same IDs, port order and properties, and with its bodies."""
        self._rows.require_present()
        bodies = self._database._loaded_bodies(self._name)
        with self._rows.lock:
            self.flush()
            graph = Graph._holding(self._rows.whole(), loops=self._loops)
        graph.pmap = plain_copy(dict(self._pmap))
        copy_styles(self, graph)
        is_whole = self._database._directory.labels[self._name].model == self._name
        if bodies or (is_whole and isinstance(graph.pmap.get("_source"), str)):
            attach_bodies(graph, bodies)
        return graph

    def flush(self) -> None:
        """Write the edits made through methods and `pmap`, all or none."""
        self._overlay.flush()

    def to_hgraph(self) -> Any:
        return self.load().to_hgraph()

    def _read_again(self) -> None:
        """For when the rows have been replaced."""
        with self._rows.lock:
            self._rows.start_over()
            self._pmap.clear()
            self._pmap.update(from_row(*self._rows.own_props))
            self._overlay.rolled_back()

    def __reduce_ex__(self, protocol: Any) -> NoReturn:
        raise ArgumentTypeError("a stored graph cannot be pickled or copied; use its load()")

    def _require_writable(self) -> None:
        super()._require_writable()
        self._overlay.journal.require_writable()

    # The list of the public API names these for a stored graph too.
    add_vx, add_edge, erase = Graph.add_vx, Graph.add_edge, Graph.erase
    rm_vx, rm_edge = Graph.rm_vx, Graph.rm_edge
