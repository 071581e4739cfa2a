"""Many port lists as flat arrays, so that editing them reads and writes each list just once."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain, repeat

import numpy as np

from loom.graph.bulk import Integers

LAST = 1 << 62
"""The port of a neighbour that is not there, which sorts after all others."""


class PortLists:
    """The inputs, or the outputs, of some vertices."""

    def __init__(self, table: Mapping[int, list[int]], *vertices: Integers) -> None:
        self._vertices = _distinct(np.concatenate(vertices))
        self._vertices = self._vertices[self._vertices >= 0]
        lists = list(map(table.get, self._vertices.tolist(), repeat(())))
        sizes = np.fromiter(map(len, lists), np.int64, len(lists))
        self._starts = np.cumsum(sizes) - sizes
        self._owners = np.arange(len(lists)).repeat(sizes)
        self._neighbours = np.fromiter(chain.from_iterable(lists), np.int64, len(self._owners))
        # IDs may be too large to share a word, but their ranks are not.
        self._known = np.append(_distinct(self._neighbours), LAST * 2 - 1)
        keys = self._owners * len(self._known) + self._known.searchsorted(self._neighbours)
        self._by_key = np.argsort(keys, kind="stable")
        self._keys = np.append(keys[self._by_key], LAST)

    def ports(self, vertices: Integers, neighbours: Integers) -> Integers:
        """Each neighbour's port at its vertex, or `LAST`."""
        owners, ranks = self._vertices.searchsorted(vertices), self._known.searchsorted(neighbours)
        keys = owners * len(self._known) + ranks
        at = self._keys.searchsorted(keys)
        found = (self._keys[at] == keys) & (self._known[ranks] == neighbours) & (vertices >= 0)
        ports = np.full(len(vertices), LAST)
        ports[found] = self._by_key[at[found]] - self._starts[owners[found]]
        return ports

    def edited(
        self, vertices: Integers, anchors: Integers, neighbours: Integers, removed: Integers
    ) -> dict[int, list[int]]:
        """The lists that change when each neighbour goes after its anchor's port, in this order.

        `removed` has a row of vertices, and one of the neighbours that they lose.
        """
        owners, losers = (self._vertices.searchsorted(ends) for ends in (vertices, removed[0]))
        changes = np.zeros(len(self._vertices), bool)
        changes[owners] = changes[losers] = True
        stays = changes[self._owners]
        stays[self._starts[losers] + self.ports(removed[0], removed[1])] = False

        ends = np.append(self._starts[1:], len(stays))[owners]
        before = np.minimum(self._starts[owners] + anchors + 1, ends)
        stays = np.insert(stays, before, True)
        flat = np.insert(self._neighbours, before, neighbours)[stays].tolist()
        sizes = np.bincount(np.insert(self._owners, before, owners)[stays], minlength=len(changes))
        stops = np.cumsum(sizes[changes]).tolist()
        lists = map(flat.__getitem__, map(slice, [0, *stops], stops))
        return dict(zip(self._vertices[changes].tolist(), lists, strict=True))


def _distinct(values: Integers) -> Integers:
    """Quicker than `np.unique`, which hashes."""
    values = np.sort(values)
    return np.append(values[:1], values[1:][values[1:] != values[:-1]])
