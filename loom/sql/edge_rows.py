"""Edge rows and their statistics, from arrays. `loom.compile.layout` describes the columns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from loom.compile.layout import SOURCE_INPUTS, hop_columns
from loom.compile.statistics import EdgeCounts, Statistics
from loom.graph.bulk import Integers, positions_in, sorted_rows

Columns: TypeAlias = dict[str, npt.NDArray[Any]]

FORK_INPUTS = 16
"""Hops end at a vertex with more inputs, so that an edit after it does not reach all their rows."""
_BATCH_ROWS = 4096


class Part(NamedTuple):
    """For each vertex of a part of a graph, its degrees in the whole, and whether it gets rows."""

    fan_in: Integers
    fan_out: Integers
    is_head: npt.NDArray[np.bool_]


def edge_rows(
    ids: Integers,
    types: Integers,
    edges: Integers,
    codes: Mapping[str, int],
    *,
    hops: int = 0,
    part: Part | None = None,
) -> tuple[Columns, Statistics]:
    """The rows in table order, each column in as few bytes as hold it.

    Of a `part`, `edges` has all that the heads' rows name.
    """
    count, width = len(ids), len(codes) + 1
    sources, targets = positions_in(ids, edges.ravel()).reshape(-1, 2).T
    fan_in = part.fan_in if part else np.bincount(targets, minlength=count)
    fan_out = part.fan_out if part else np.bincount(sources, minlength=count)
    vertices = _Vertices(ids, types, fan_in, sources, targets, code_type(width))
    onward = _Hops(vertices, sources, targets, fan_out) if hops else None

    if part:
        sources, targets = (ends[part.is_head[targets]] for ends in (sources, targets))
    pairs = vertices.type[targets].astype(np.int64) * width + vertices.type[sources]
    pairs, targets, sources = sorted_rows([pairs, targets, sources])
    starts, sizes = _runs(pairs)
    keys = [(pair % width, pair // width) for pair in pairs[starts].tolist()]
    counts = _count_pairs(starts, sizes, sources, targets, count)
    clear = np.minimum.reduceat(onward.clear(hops)[targets], starts).tolist() if onward else ()
    statistics = Statistics(
        codes=dict(codes),
        vertices={code: n for code, n in enumerate(np.bincount(types).tolist()) if n},
        edges=dict(zip(keys, counts, strict=True)),
        max_inputs=_maximum_by_type(types, fan_in, width),
        max_outputs=_maximum_by_type(types, fan_out, width),
        ascending=bool((sources < targets).all()),
        hops=hops,
        clear_hops=dict(zip(keys, clear, strict=False)),
    )

    rows: Columns = {"fan_in": vertices.fan_in[targets]}
    for name, ends in (
        ("src", sources),
        ("dst", targets),
        ("peer", vertices.peers(sources, targets)),
    ):
        rows[name], rows[f"{name}_type"] = vertices.id[ends], vertices.type[ends]
    if onward:
        for name, inputs in zip(SOURCE_INPUTS, vertices.inputs, strict=True):
            rows[name] = np.where(vertices.fan_in <= 2, vertices.id[inputs], -1)[sources]
        rows |= onward.columns(targets, hops)
    return rows, statistics


class _Vertices:
    """Tables by position among the IDs. Their last entry, which position -1 reads, is for none."""

    def __init__(
        self,
        ids: Integers,
        types: Integers,
        fan_in: Integers,
        sources: Integers,
        targets: Integers,
        codes: type[np.signedinteger[Any]],
    ) -> None:
        count = len(ids)
        self.id = _with_none(ids, id_type(int(ids[-1]) if count else 0))
        self.type, self.fan_in = _with_none(types, codes), _with_none(fan_in, np.int32)
        self.inputs = least, greatest = np.full(count + 1, count), np.full(count + 1, -1)
        np.minimum.at(least, targets, sources)
        np.maximum.at(greatest, targets, sources)
        self._both_inputs = np.where(self.fan_in == 2, least + greatest, -1)

    def peers(self, sources: Integers, targets: Integers) -> Integers:
        return np.maximum(self._both_inputs[targets] - sources, -1)


class _Hops:
    """For each vertex, the hop that leaves it."""

    def __init__(
        self, vertices: _Vertices, sources: Integers, targets: Integers, fan_out: Integers
    ) -> None:
        self._is_fork = np.append(fan_out > 1, False) | (vertices.fan_in > FORK_INPUTS)
        self._next = np.full(len(self._is_fork), -1)
        self._next[sources] = targets
        self._next[self._is_fork] = -1
        ends = self._next, vertices.peers(np.arange(len(self._next)), self._next)
        # Side by side, so that a row's look-up misses the cache once for all four.
        self._values = np.stack([t[end] for end in ends for t in (vertices.id, vertices.type)], 1)
        self._kinds = vertices.id.dtype, vertices.type.dtype

    def clear(self, hops: int) -> npt.NDArray[np.int8]:
        """For each vertex, how many of so many hops from it come before a fork."""
        counts, goes_on = np.zeros(len(self._next), np.int8), ~self._is_fork
        for _ in range(hops):
            counts = (counts.take(self._next) + 1) * goes_on
        return counts

    def columns(self, targets: Integers, hops: int) -> Columns:
        # Few large arrays: the system takes those back, where many small ones would stay resident.
        ids, types = (np.empty((hops, 2, len(targets)), kind) for kind in self._kinds)
        for start in range(0, len(targets), _BATCH_ROWS):
            at = targets[batch := slice(start, start + _BATCH_ROWS)]
            for hop in range(hops):
                found, at = self._values.take(at, axis=0).T, self._next.take(at)
                ids[hop, :, batch], types[hop, :, batch] = found[::2], found[1::2]
        rows: Columns = {}
        for hop in range(hops):
            for side, name in enumerate(hop_columns(hop + 1)):
                rows[name], rows[f"{name}_type"] = ids[hop, side], types[hop, side]
        return rows


def id_type(highest: int) -> type[np.signedinteger[Any]]:
    return np.int32 if highest < 2**31 else np.int64


def code_type(highest: int) -> type[np.signedinteger[Any]]:
    return np.int16 if highest < 2**15 else np.int32


def _with_none(values: Integers, kind: type[np.signedinteger[Any]]) -> npt.NDArray[Any]:
    table = np.empty(len(values) + 1, kind)
    table[:-1], table[-1] = values, -1
    return table


def _maximum_by_type(types: Integers, degrees: Integers, width: int) -> dict[int, int]:
    most = np.zeros(width, np.int64)
    np.maximum.at(most, types, degrees)
    return dict(enumerate(most.tolist()))


def _runs(keys: Integers) -> tuple[Integers, Integers]:
    """Where each run of equal keys starts, and its length."""
    is_bound = np.ones(len(keys) + 1, bool)
    np.not_equal(keys[1:], keys[:-1], out=is_bound[1:-1])
    (bounds,) = is_bound.nonzero()
    return bounds[:-1], bounds[1:] - bounds[:-1]


def _count_pairs(
    starts: Integers, sizes: Integers, sources: Integers, targets: Integers, vertices: int
) -> Iterator[EdgeCounts]:
    offsets = (np.arange(len(starts)) * vertices).repeat(sizes)

    def fans(keys: Integers) -> list[float]:
        firsts, sharing = _runs(keys)
        return list((np.add.reduceat(sharing**2.0, firsts.searchsorted(starts)) / sizes).tolist())

    by_source, by_target = fans(np.sort(offsets + sources)), fans(offsets + targets)
    return map(EdgeCounts, sizes.tolist(), by_source, by_target)
