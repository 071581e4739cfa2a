"""The overlay of a stored graph: a cache of bounded size, which refuses what cannot be stored."""

from __future__ import annotations

import threading
from collections.abc import Callable
from itertools import compress
from typing import Any
from weakref import WeakValueDictionary

from loom.codec import to_row
from loom.errors import QueryError
from loom.graph.bulk import among, distinct, integers
from loom.graph.delta import AnyDelta, Delta
from loom.graph.journal import Journal
from loom.graph.overlay import Overlay
from loom.sql.stored.rows import GraphRows
from loom.thresholds import CACHED_VERTICES
from loom.values import Element, Props


class _StrictJournal(Journal):
    """A value that is refused at once cannot hold up other edits later."""

    def __init__(self, rows: GraphRows) -> None:
        super().__init__(rows.lock)
        self._rows, self.user = rows, threading.current_thread()

    def require_writable(self) -> None:
        self._rows.require_present()
        self._rows.catalog.require_writable()
        self.user = threading.current_thread()

    def admit(self, element: Element, value: Any) -> None:
        to_row({"...": value}, lambda: element)
        super().admit(element, value)

    def admit_key(self, element: Element, key: Any) -> None:
        to_row({key: None}, lambda: element)

    def admit_own(self, key: Any, value: Any) -> None:
        self.require_writable()
        to_row({key: value}, lambda: "the graph's own properties")

    def before_write(self, props: Any, container: Any) -> None:
        self.require_writable()
        super().before_write(props, container)


class PagedOverlay(Overlay):
    page_size = 1024
    store: GraphRows
    journal: _StrictJournal

    def __init__(self, rows: GraphRows, own_props: Callable[[], Props]) -> None:
        super().__init__(rows)
        self.journal, self.lent = _StrictJournal(rows), WeakValueDictionary()
        self._own_props = own_props

    def lend(self, element: Element) -> Props | None:
        self.trim()
        return super().lend(element)

    def set_props(self, element: Element, props: Props) -> None:
        self.journal.require_writable()
        to_row(props, lambda: element)
        super().set_props(element, props)

    def expect(self, vertices: set[int]) -> None:
        """Their neighbours too, since each read is a query; but not all those of a hub."""
        self.trim()
        super().expect(vertices)
        lists = [table[vertex] for table in (self.inputs, self.outputs) for vertex in vertices]
        super().expect(vertices.union(*(ports for ports in lists if len(ports) < self.page_size)))

    def flush(self) -> None:
        with self.store.lock:
            rows = self.store
            rows.require_present()
            rows.own_props = to_row(self._own_props(), lambda: "the graph's own properties")
            super().flush()
            if rows.own_props != rows.saved_props:
                rows.apply(Delta(self.next_id))

    def flush_for_query(self) -> None:
        """Like `flush`, but it does not wait for another thread."""
        user = self.journal.user
        # Ctrl-C inside `is_alive` would mark a running thread as ended.
        if user is threading.current_thread() or user not in threading.enumerate():
            self.flush()
        elif self.store.lock.acquire(blocking=False):
            try:
                self.flush()
            finally:
                self.store.lock.release()

    def trim(self) -> None:
        """Drop a large cache. Call it only between edits."""
        if max(map(len, self._tables)) > CACHED_VERTICES:
            with self.store.lock:
                self.flush()
                self._forget()

    def rolled_back(self) -> None:
        """Start again from the rows, which is all that holds after the database has undone them."""
        journal = self.journal
        for pending in (journal.props, journal.inputs, journal.outputs, journal.written):
            pending.clear()
        self._forget()
        self._read_counts()
        self.refresh_lent(list(self.lent))

    def _lent_in(self, delta: AnyDelta) -> list[Element]:
        """Only the dicts that users hold are in `lent`, so this need not read the delta's edges."""
        elements = list(self.lent)
        owners = integers([own[1] if isinstance(own, tuple) else own for own in elements])
        is_named = among(owners, distinct(delta.vertices, delta.heads, delta.dead))
        return list(compress(elements, is_named))

    def _unapply(self, inverse: Delta) -> None:
        try:
            super()._unapply(inverse)
        except QueryError:
            if not self.store.in_transaction:
                raise
            # An aborted transaction refuses this too. The outermost block will undo everything,
            # and the error to report is the one that began the undo.
            self.store.is_broken = True

    def _forget(self) -> None:
        for table in self._tables:
            table.clear()
        self.journal.saved.clear()
        self.journal.volatile.clear()
