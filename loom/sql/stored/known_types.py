"""The types that were last read from a stored graph. A round asks for the same few many times."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from loom.graph.bulk import NO_IDS, Integers, among, distinct, positions_in
from loom.thresholds import KNOWN_TYPES


class KnownTypes:
    def __init__(self) -> None:
        self._vertices = self._types = NO_IDS

    def of(self, vertices: Integers, read: Callable[[Integers], Integers]) -> Integers:
        """`read` gives the types of ascending vertices, and is asked only for unknown ones."""
        known, types = self._vertices, self._types
        lacking = distinct(vertices.compress(~among(vertices, known)))
        if len(lacking):
            known, types = np.append(known, lacking), np.append(types, read(lacking))
            order = known.argsort(kind="stable")  # which is quick, as there are two sorted runs
            known, types = known[order], types[order]
            is_kept = len(known) <= KNOWN_TYPES
            self._vertices, self._types = (known, types) if is_kept else (NO_IDS, NO_IDS)
        return types[positions_in(known, vertices)]

    def forget(self, vertices: Integers) -> None:
        stays = ~among(self._vertices, vertices)
        self._vertices, self._types = self._vertices[stays], self._types[stays]
