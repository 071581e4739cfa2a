"""A mirror's edge rows and statistics, from arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from loom.compile.statistics import UNTYPED, EdgeCounts, Statistics
from loom.graph.bulk import Integers, positions_in
from loom.values import ABSENT, Props, canonical


class TypeCodes:
    """Gives each distinct `_type` a small integer."""

    def __init__(self) -> None:
        self.by_text: dict[str, int] = {}
        self._by_name: dict[Any, int] = {ABSENT: UNTYPED}

    def of(self, all_props: Iterable[Props]) -> Integers:
        types = [props.get("_type", ABSENT) for props in all_props]
        try:
            for name in dict.fromkeys(types):
                if type(name) is str and name not in self._by_name:
                    self._by_name[name] = self._code(name)
            return np.fromiter(map(self._by_name.__getitem__, types), np.int64, len(types))
        except (KeyError, TypeError):  # not all are strings
            return np.fromiter(map(self._code, types), np.int64, len(types))

    def _code(self, value: Any) -> int:
        text = canonical(value)
        return UNTYPED if text is None else self.by_text.setdefault(text, len(self.by_text) + 1)


def edge_rows(
    ids: Integers,
    types: Integers,
    edges: Integers,
    codes: Mapping[str, int],
    fan_out: Integers | None = None,
) -> tuple[pa.Table, Statistics]:
    """Rows for the table `edge`, in its order. `edges` has all inputs of each of its targets.

    If it is only part of the graph, `fan_out` has each vertex's number of outputs.
    """
    sources, targets = positions_in(ids, edges.ravel()).reshape(-1, 2).T
    width = len(codes) + 1
    pairs = types[targets] * width + types[sources]
    order = np.lexsort((targets, pairs))
    sources, targets, pairs = sources[order], targets[order], pairs[order]
    fan_in = np.bincount(targets, minlength=len(ids))
    sums = np.zeros(len(ids), np.int64)
    np.add.at(sums, targets, sources)
    has_peer = fan_in[targets] == 2
    peers = np.where(has_peer, sums[targets] - sources, 0)
    small = types.astype(np.int32)
    rows = pa.table(
        {
            "src": ids[sources],
            "dst": ids[targets],
            "src_type": small[sources],
            "dst_type": small[targets],
            "fan_in": fan_in[targets].astype(np.int32),
            "peer": np.where(has_peer, ids[peers], -1),
            "peer_type": np.where(has_peer, small[peers], np.int32(-1)),
        }
    )
    if fan_out is None:
        fan_out = np.bincount(sources, minlength=len(ids))
    statistics = Statistics(
        codes=dict(codes),
        vertices={code: n for code, n in enumerate(np.bincount(types).tolist()) if n},
        edges=_count_pairs(pairs, width, sources, targets, len(ids)),
        max_inputs=_maximum_by_type(types, fan_in, width),
        max_outputs=_maximum_by_type(types, fan_out, width),
        ascending=bool((sources < targets).all()),
    )
    return rows, statistics


def widened(known: Statistics, part: Statistics) -> Statistics:
    """Statistics that also hold for a changed part: the same object, if nothing is really new."""
    vertices = {t: n for t, n in part.vertices.items() if n > 2 * known.vertices.get(t, 0)}
    inputs = {t: n for t, n in part.max_inputs.items() if n > known.max_inputs.get(t, 0)}
    outputs = {t: n for t, n in part.max_outputs.items() if n > known.max_outputs.get(t, 0)}
    edges = {}
    for pair, counts in part.edges.items():
        old = known.edges.get(pair, EdgeCounts(0, 0, 0))
        if any(new > 2 * before for new, before in zip(counts, old, strict=True)):
            edges[pair] = EdgeCounts(*map(max, counts, old))
    if not (vertices or inputs or outputs or edges or (known.ascending and not part.ascending)):
        return known
    return Statistics(
        codes=part.codes,
        vertices={**known.vertices, **vertices},
        edges={**known.edges, **edges},
        max_inputs={**known.max_inputs, **inputs},
        max_outputs={**known.max_outputs, **outputs},
        ascending=known.ascending and part.ascending,
    )


def _maximum_by_type(types: Integers, degrees: Integers, width: int) -> dict[int, int]:
    most = np.zeros(width, np.int64)
    np.maximum.at(most, types, degrees)
    return dict(enumerate(most.tolist()))


def _count_pairs(
    pairs: Integers, width: int, sources: Integers, targets: Integers, vertices: int
) -> dict[tuple[int, int], EdgeCounts]:
    if not len(pairs):
        return {}
    starts = np.concatenate([[True], pairs[1:] != pairs[:-1]])
    group = np.cumsum(starts) - 1
    rows = np.bincount(group)

    def fans(ends: Integers) -> list[float]:
        keys, sharing = np.unique(group * vertices + ends, return_counts=True)
        return list((np.bincount(keys // vertices, sharing**2.0) / rows).tolist())

    counts = map(EdgeCounts, rows.tolist(), fans(sources), fans(targets))
    return {
        (pair % width, pair // width): found
        for pair, found in zip(pairs[starts].tolist(), counts, strict=True)
    }
