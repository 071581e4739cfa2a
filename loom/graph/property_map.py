"""`Graph.pmap`: the graph's own properties, and the way to those of its vertices and edges."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, MutableMapping
from copy import deepcopy
from typing import Any, SupportsIndex

import numpy as np

from loom.errors import GraphError
from loom.graph.store import Store
from loom.graph.tracked import plain_copy
from loom.values import Element, Props


def as_element(key: Any) -> Element | None:
    """The vertex or edge that a key names, or None if it is a key of the graph's own."""
    if type(key) is int:
        return key
    if isinstance(key, np.integer):
        return int(key)
    if type(key) is tuple and len(key) == 2:
        source, target = (int(end) if isinstance(end, np.integer) else end for end in key)
        return source, target
    return None


def missing(element: Any) -> GraphError:
    kind = "edge" if isinstance(element, tuple) else "vertex"
    return GraphError(f"{kind} {element!r} does not exist")


class PropertyMap(dict[Any, Any]):
    """`pmap[vertex]` and `pmap[source, target]` are dicts; any other key is the graph's own."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def __getitem__(self, key: Any) -> Any:
        element = key if type(key) is int else as_element(key)
        if element is None:
            return super().__getitem__(key)
        try:
            return self._store.live_props(element)
        except KeyError:
            raise missing(element) from None

    def __setitem__(self, key: Any, value: Any) -> None:
        element = as_element(key)
        if element is None:
            self._store.journal.admit_own(key, value)
            super().__setitem__(key, value)
            return
        if not isinstance(value, dict):
            raise GraphError(f"pmap[{element}] must be a dict, not {type(value).__name__}")
        current = self._store.table_of(element).get(element)
        if current is None:
            raise missing(element)
        if value is not current:
            self._store.set_props(element, plain_copy(dict(value)))

    @property
    def vx(self) -> Mapping[int, Props]:
        """The vertices that have properties."""
        return _Described(self._store, self._store.vertex_props)

    @property
    def eg(self) -> Mapping[tuple[int, int], Props]:
        """The edges that have properties."""
        return _Described(self._store, self._store.edge_props)

    def rm_elem(self, elem: Element) -> None:
        """Remove all properties of a vertex or edge."""
        if elem in self._store.table_of(elem):
            self[elem] = {}

    def copy_prop_elem(self, new_g: Any, new_elem: Element, elem: Element) -> None:
        """Give an element of another graph a deep copy of one element's properties."""
        props = self._store.table_of(elem).get(elem)
        if props is None:
            raise missing(elem)
        if props:
            new_g.pmap[new_elem] = deepcopy(props)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return PropertyMap, (self._store,), None, None, iter(self.items())


class _Described(Mapping[Any, Props]):
    def __init__(self, store: Store, table: MutableMapping[Any, Props]) -> None:
        self._store, self._table = store, table

    def __getitem__(self, element: Any) -> Props:
        if not self._table[element]:
            raise KeyError(element)
        return self._store.live_props(element)

    def __iter__(self) -> Iterator[Any]:
        return iter([element for element, props in self._table.items() if props])

    def __len__(self) -> int:
        return sum(map(bool, self._table.values()))
