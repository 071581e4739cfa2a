"""Tables by vertex that read a page from the store when they lack an entry."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import numpy as np

from loom.graph.bulk import Integers, collector_paused, integers
from loom.graph.delta import Store
from loom.values import Props


class PagedTable(dict[int, Any]):
    """Read it by subscript alone. A vertex that does not exist reads as None, or as no edges."""

    __slots__ = ("_nothing", "_page", "_read", "_store", "expected", "size")

    def __init__(
        self,
        store: Store,
        read: Callable[[Store, Integers], Iterable[Any]],
        nothing: Any,
        size: int,
    ) -> None:
        self._store, self._read, self._nothing, self.size = store, read, nothing, size
        self._page = range(0)
        self.expected: set[int] = set()
        """Vertices that are likely to be read next, and so are read together in place of a page."""

    def __missing__(self, vertex: Any) -> Any:
        if not isinstance(vertex, int | np.integer) or not 0 <= vertex < self._store.next_id:
            return self._nothing
        # A scan in order reads ever more at a time, which spreads the fixed cost of a read.
        is_scan = 0 <= vertex - self._page.stop < self.size
        size = min(2 * len(self._page), 16 * self.size) if is_scan else self.size
        first = int(vertex) // self.size * self.size
        page = self._page = range(first, min(first + max(size, self.size), self._store.next_id))
        with self._store.lock, collector_paused():
            nearby = sorted(self.expected) if vertex in self.expected else page
            wanted = [other for other in nearby if other not in self]
            self.update(zip(wanted, self._read(self._store, integers(wanted)), strict=True))
        return self[int(vertex)]

    def evict(self, vertices: Integers) -> None:
        # Clearing is as cheap as evicting one by one, even if all must be read again.
        if len(self) <= len(vertices):
            self.clear()
        else:
            for vertex in vertices.tolist():
                self.pop(vertex, None)


def read_props(store: Store, vertices: Integers) -> list[Props | None]:
    exists = store.has(vertices)
    found = iter(store.props(vertices[exists]).to_list())
    return [next(found) if flag else None for flag in exists.tolist()]


def read_inputs(store: Store, vertices: Integers) -> list[dict[int, Props]]:
    ports = store.inputs(vertices)
    edges = zip(ports.neighbours.tolist(), ports.props.to_list(), strict=True)
    return [dict(islice(edges, size)) for size in ports.sizes.tolist()]


def read_outputs(store: Store, vertices: Integers) -> list[list[int]]:
    return store.outputs(vertices).lists()
