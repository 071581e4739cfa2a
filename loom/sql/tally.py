"""Counts a graph's rows, or some of them, into the planner's statistics."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from loom.compile.resolve_pattern import Pair
from loom.compile.statistics import EdgeCounts, Statistics
from loom.graph.bulk import Integers, distinct, positions_in, repeated
from loom.graph.delta import Ports, Reader


def count_part(store: Reader, inputs: Ports, fan_out: Integers) -> Statistics:
    """The statistics of some vertices, and of these edges into them."""
    tally, types = Tally(), store.types_of(inputs.vertices)
    tally.add_vertices(types, inputs.sizes, fan_out)
    sources, targets = inputs.neighbours, inputs.owners
    source_types = store.types_of(sources)
    tally.add_edges(sources, targets, source_types, repeated(types, inputs.sizes))
    statistics = tally.statistics(store.codes.by_text)
    looping = source_types[sources == targets].tolist() if statistics.loops else ()
    return replace(statistics, loop_types=frozenset(looping))


class Tally:
    """Takes rows in any number of batches."""

    def __init__(self) -> None:
        self._vertices: Counter[int] = Counter()
        self._edges: Counter[Pair] = Counter()
        self._outputs, self._inputs = _Degrees(), _Degrees()
        self._ascending, self._loops = True, False

    def add_vertices(self, types: Integers, fan_in: Integers, fan_out: Integers) -> None:
        (present,) = (counts := np.bincount(types)).nonzero()
        self._vertices.update(dict(zip(present.tolist(), counts[present].tolist(), strict=True)))
        self._inputs.add(types, fan_in, present)
        self._outputs.add(types, fan_out, present)

    def add_edges(
        self,
        sources: Integers,
        targets: Integers,
        source_types: Integers,
        target_types: Integers,
    ) -> None:
        if not len(sources):
            return
        if not (sources < targets).all():
            self._ascending, self._loops = False, self._loops or bool((sources == targets).any())
        width = int(target_types.max()) + 1
        keys = source_types.astype(np.int64) * width + target_types
        known = distinct(keys) if keys.max() > len(keys) else np.arange(keys.max() + 1)
        ranks = positions_in(known, keys) if keys.max() > len(keys) else keys
        (present,) = (counts := np.bincount(ranks)).nonzero()
        pairs = [divmod(key, width) for key in known[present].tolist()]
        self._edges.update(dict(zip(pairs, counts[present].tolist(), strict=True)))

    def statistics(self, codes: Mapping[str, int]) -> Statistics:
        leaving, entering = Counter[int](), Counter[int]()
        for (source, target), rows in self._edges.items():
            leaving[source] += rows
            entering[target] += rows
        edges = {
            (s, t): EdgeCounts(
                rows, self._outputs.fan(s, rows, leaving[s]), self._inputs.fan(t, rows, entering[t])
            )
            for (s, t), rows in self._edges.items()
        }
        return Statistics(
            dict(codes),
            dict(self._vertices),
            edges,
            self._inputs.most,
            self._outputs.most,
            self._ascending,
            self._loops,
        )


class _Degrees:
    """For each type, the greatest degree, and how many ordered pairs of edges share a vertex."""

    def __init__(self) -> None:
        self.most: dict[int, int] = {}
        self._sharing: dict[int, float] = {}

    def add(self, types: Integers, degrees: Integers, present: Integers) -> None:
        width = int(present.max(initial=0)) + 1
        np.maximum.at(most := np.zeros(width, degrees.dtype), types, degrees)
        sharing = np.bincount(types, degrees * (degrees - 1.0), width)
        for code, greatest, pairs in zip(
            present.tolist(), most[present].tolist(), sharing[present].tolist(), strict=True
        ):
            self.most[code] = max(greatest, self.most.get(code, 0))
            self._sharing[code] = pairs + self._sharing.get(code, 0)

    def fan(self, code: int, rows: int, total: int) -> float:
        """For `rows` of a type's `total` edges, taken to be spread over its vertices as all are."""
        return min(1 + self._sharing.get(code, 0) * rows / total**2, self.most.get(code) or 1)
