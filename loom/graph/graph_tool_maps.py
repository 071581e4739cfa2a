"""Carries the user's graph-tool property maps across a rebuild of the graph that they are on."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from loom.values import Element


class _Slots(NamedTuple):
    """The vertices, or the edges, of graph-tool's graph."""

    elements: list[Element]
    indices: list[int]
    """Where a map's array has the value of each."""


class SavedMaps:
    """The values of every map on an `HGraph`'s `igraph`, by the vertices' IDs, which never move."""

    def __init__(self, hgraph: Any) -> None:
        self._hgraph, igraph = hgraph, hgraph.igraph
        # graph-tool lists the maps here, internal or not, to update them in its own removals.
        known = [reference() for reference in list(igraph._Graph__known_properties.values())]
        maps = [own for own in known if own is not None and own.is_writable()]
        self._own = [(own, _plain(own, own[igraph])) for own in maps if own.key_type() == "g"]
        self._saved: list[tuple[Any, dict[Element, Any]]] = []
        for own in maps:
            if own.key_type() != "g":
                self._saved.append((own, self._read(own)))

    def restore(self) -> None:
        """An element that is new gets the default value of each map."""
        igraph = self._hgraph.igraph
        for own, value in self._own:
            own[igraph] = value
        for own, values in self._saved:
            slots = self._slots(own)
            if (array := own.get_array()) is not None:
                array[slots.indices] = [values.get(element, 0) for element in slots.elements]
                continue
            blank = igraph.new_property(own.key_type(), own.value_type())
            for element, key in zip(slots.elements, self._keys(own), strict=True):
                own[key] = values[element] if element in values else blank[key]

    def _read(self, own: Any) -> dict[Element, Any]:
        slots = self._slots(own)
        if (array := own.get_array()) is not None:
            values = list(array[slots.indices])
        else:
            values = [_plain(own, own[key]) for key in self._keys(own)]
        return dict(zip(slots.elements, values, strict=True))

    def _slots(self, own: Any) -> _Slots:
        igraph, ids = self._hgraph.igraph, self._hgraph.to_vx
        if own.key_type() == "v":
            indices = list(range(igraph.num_vertices()))
            return _Slots([ids[index] for index in indices], indices)
        rows = igraph.get_edges([igraph.edge_index]).astype(np.int64).tolist()
        return _Slots([(ids[s], ids[t]) for s, t, _ in rows], [index for _, _, index in rows])

    def _keys(self, own: Any) -> Any:
        """graph-tool's descriptors, in the order of `_slots`."""
        igraph = self._hgraph.igraph
        return igraph.vertices() if own.key_type() == "v" else igraph.edges()


def _plain(own: Any, value: Any) -> Any:
    """A vector is a view of the map's memory."""
    return list(value) if own.value_type().startswith("vector") else value
