"""`Graph.pmap`: the graph's own properties, and the way to those of its vertices and edges."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from typing import Any, SupportsIndex

import numpy as np

from loom.errors import GraphError
from loom.graph.overlay import Overlay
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

    def __init__(self, overlay: Overlay) -> None:
        self._overlay = overlay

    def __getitem__(self, key: Any) -> Any:
        element = key if type(key) is int else as_element(key)
        if element is None:
            return super().__getitem__(key)
        if (props := self._overlay.lend(element)) is None:
            raise missing(element)
        return props

    def __setitem__(self, key: Any, value: Any) -> None:
        element = as_element(key)
        if element is None:
            self._overlay.journal.admit_own(key, value)
            super().__setitem__(key, value)
            return
        if not isinstance(value, dict):
            raise GraphError(f"pmap[{element}] must be a dict, not {type(value).__name__}")
        if value is not self._existing(element):
            self._overlay.set_props(element, plain_copy(dict(value)))

    @property
    def vx(self) -> Mapping[int, Props]:
        """The vertices that have properties."""
        return _Described(self._overlay, lambda: self._overlay.vertex_ids().tolist())

    @property
    def eg(self) -> Mapping[tuple[int, int], Props]:
        """The edges that have properties."""
        ends = self._overlay.edge_ids
        return _Described(self._overlay, lambda: zip(*(e.tolist() for e in ends()), strict=True))

    def rm_elem(self, elem: Element) -> None:
        """Remove all properties of a vertex or edge."""
        if self._overlay.props(elem) is not None:
            self[elem] = {}

    def copy_prop_elem(self, new_g: Any, new_elem: Element, elem: Element) -> None:
        """Give an element of another graph a deep copy of one element's properties."""
        if props := self._existing(elem):
            new_g.pmap[new_elem] = deepcopy(props)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return PropertyMap, (self._overlay,), None, None, iter(self.items())

    def _existing(self, element: Element) -> Props:
        if (props := self._overlay.props(element)) is None:
            raise missing(element)
        return props


class _Described(Mapping[Any, Props]):
    def __init__(self, overlay: Overlay, elements: Callable[[], Iterable[Element]]) -> None:
        self._overlay, self._elements = overlay, elements

    def __getitem__(self, element: Any) -> Props:
        if not self._overlay.props(element):
            raise KeyError(element)
        return self._overlay.lend(element) or {}

    def __iter__(self) -> Iterator[Any]:
        return iter(list(filter(self._overlay.props, self._elements())))

    def __len__(self) -> int:
        return sum(1 for _ in self)
