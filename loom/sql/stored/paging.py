"""A `Store` whose tables cache a stored graph's rows, a batch of vertices at a time.

An edit loads both ends of each edge that it touches. So the rows of a vertex that is not loaded are
right in the database, whatever has yet to be written back.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from typing import Any, Protocol
from weakref import WeakValueDictionary

from loom.graph.journal import Journal
from loom.graph.store import Store
from loom.graph.tracked import TrackedDict, retrack
from loom.sql.stored.codec import encode
from loom.values import ABSENT, EdgeId, Element, Props

_READ_AHEAD = 1024
_CACHED_VERTICES = 250_000


class Backing(Protocol):
    """The database's side of the cache."""

    next_id: int
    vertex_count: int
    edge_count: int

    def read_page(self, vertices: list[int] | None) -> Store: ...
    def vertex_ids(self) -> list[int]: ...
    def edge_ids(self) -> list[EdgeId]: ...


class PagedTable(MutableMapping[Any, Any]):
    """Loads an entry's vertices before it is read or written."""

    def __init__(self, store: PagedStore, keys: Callable[[], Iterable[Any]]) -> None:
        self._store, self._keys = store, keys
        self.cached: dict[Any, Any] = {}
        self.size = 0

    def get(self, key: Any, default: Any = None) -> Any:
        self._store.need(key)
        return self.cached.get(key, default)

    def __getitem__(self, key: Any) -> Any:
        self._store.need(key)
        return self.cached[key]

    def __contains__(self, key: Any) -> bool:
        return self.get(key, ABSENT) is not ABSENT

    def __setitem__(self, key: Any, value: Any) -> None:
        self.size += key not in self
        self.cached[key] = value

    def __delitem__(self, key: Any) -> None:
        self._store.need(key)
        del self.cached[key]
        self.size -= 1

    def __iter__(self) -> Iterator[Any]:
        return iter(self._keys())

    def __len__(self) -> int:
        return self.size


class _PagingJournal(Journal):
    def __init__(self, store: PagedStore) -> None:
        super().__init__()
        self._store = store

    def admit(self, element: Element, value: Any) -> None:
        encode({"...": value}, lambda: element)  # refused now, it cannot hold up other edits later
        super().admit(element, value)

    def admit_key(self, element: Element, key: Any) -> None:
        encode({key: None}, lambda: element)

    def admit_own(self, key: Any, value: Any) -> None:
        self._store.require_writable()
        encode({key: value}, lambda: "the graph's own properties")

    def before_write(self, element: Element, props: Any, container: Any) -> None:
        self._store.require_writable()
        self._store.need(element)  # a dict that was kept may have left the cache
        super().before_write(element, props, container)


class PagedStore(Store):
    """Calls `flush` to have its edits written back."""

    vertex_props: PagedTable
    edge_props: PagedTable
    inputs: PagedTable
    outputs: PagedTable

    def __init__(
        self, backing: Backing, flush: Callable[[], None], require_writable: Callable[[], None]
    ) -> None:
        self._backing, self._flush, self.require_writable = backing, flush, require_writable
        self.vertex_props = PagedTable(self, self.vertex_ids)
        self.edge_props = PagedTable(self, self.edge_ids)
        self.inputs, self.outputs = (PagedTable(self, self.vertex_ids) for _ in range(2))
        self.journal = _PagingJournal(self)
        self._loaded: set[int] = set()
        self._lent: WeakValueDictionary[Element, TrackedDict] = WeakValueDictionary()
        """Dicts that left the cache, but that users may still hold and write to."""
        self.forget()

    def vertex_ids(self) -> list[int]:
        self._flush()
        return self._backing.vertex_ids()

    def edge_ids(self) -> list[EdgeId]:
        self._flush()
        return self._backing.edge_ids()

    def live_props(self, element: Element) -> Props:
        self.trim()
        return super().live_props(element)

    def set_props(self, element: Element, props: Props) -> None:
        self.require_writable()
        encode(props, lambda: element)
        super().set_props(element, props)

    def need(self, key: Any) -> None:
        for vertex in key if type(key) is tuple else (key,):
            if vertex not in self._loaded and hasattr(vertex, "__index__"):
                first = int(vertex) // _READ_AHEAD * _READ_AHEAD
                stored = 0 <= vertex < self._backing.next_id
                self.load(range(first, first + _READ_AHEAD) if stored else (vertex,))

    def load(self, vertices: Iterable[int]) -> None:
        wanted = set(vertices) - self._loaded
        if stored := [vertex for vertex in wanted if 0 <= vertex < self._backing.next_id]:
            page = self._backing.read_page(stored)
            self.inputs.cached.update(page.inputs)
            self.outputs.cached.update(page.outputs)
            self._admit(self.vertex_props, page.vertex_props)
            self._admit(self.edge_props, page.edge_props)
        self._loaded |= wanted

    def load_around(self, vertices: set[int]) -> None:
        """Load these vertices and their neighbours, but not all those of a hub."""
        self.load(vertices)
        lists = [t.cached.get(v, ()) for t in (self.inputs, self.outputs) for v in vertices]
        self.load(other for ports in lists if len(ports) < _READ_AHEAD for other in ports)

    def trim(self) -> None:
        """Drop a large cache. Call it only between edits."""
        if len(self._loaded) > _CACHED_VERTICES and not any(self.journal.undo_logs):
            self._flush()
            self.forget()

    def forget(self, *, rewritten: bool = False) -> None:
        """Drop the cache. After the rows were `rewritten`, dicts that users hold are read again."""
        for table in (self.vertex_props, self.edge_props):
            self._lent.update((k, p) for k, p in table.cached.items() if type(p) is TrackedDict)
        for table in (self.vertex_props, self.edge_props, self.inputs, self.outputs):
            table.cached = {}
        self._loaded = set()
        self.journal.volatile.clear()
        backing = self._backing
        self.next_id = backing.next_id
        self.vertex_props.size, self.edge_props.size = backing.vertex_count, backing.edge_count
        if rewritten and (held := dict(self._lent)):
            page = backing.read_page([key[0] if isinstance(key, tuple) else key for key in held])
            current: dict[Any, Props] = dict(page.vertex_props)
            current.update(page.edge_props)
            for element, props in held.items():
                if element in current:
                    retrack(props, current[element])
                else:
                    del self._lent[element]

    def _admit(self, table: PagedTable, found: Mapping[Any, Props]) -> None:
        for element, props in found.items():
            # An edge is in the cache, or was removed from it, if either end was loaded before.
            if type(element) is not tuple or self._loaded.isdisjoint(element):
                table.cached[element] = self._lent.pop(element, props) if self._lent else props
