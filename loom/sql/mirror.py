"""What queries see of a graph in memory: its statistics, and the rows that each plan reads.

DuckDB scans those rows where they are. They are kept for the next query, and after an edit only
those of the vertices concerned are gathered again.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from loom.compile.layout import ColumnLayout
from loom.compile.plan import Plan
from loom.compile.resolve_pattern import Pair, Query
from loom.compile.statistics import Statistics, widened
from loom.graph.bulk import NONE, Integers, among, distinct, integers
from loom.graph.delta import Changes
from loom.graph.memory import MemoryStore
from loom.sql import mirror_rows
from loom.sql.kept_rows import KeptRows, as_batch
from loom.sql.mirror_rows import Columns, clear_hops, rows_that_name
from loom.sql.neighbourhood import Seeds, neighbourhood
from loom.sql.session import scratch_session
from loom.sql.tables import Tables
from loom.sql.tally import Tally

_MOST_HOPS = 15
"""Each adds four columns to a row, and DuckDB binds a join sooner than many more of those."""
_VERTICES_PER_JOIN = 10_000
"""Finding the hops of so many vertices takes about as long as planning one join does."""
_BYTES_KEPT_PER_ROW = 100

_mirrors: WeakKeyDictionary[MemoryStore, Mirror] = WeakKeyDictionary()


def mirror_tables(store: Any, query: Query, seeds: Seeds | None) -> Tables:
    """With `seeds`, the rows may be only those of the matches that bind one. Hold `store.lock`."""
    mirror = _mirror_of(store)
    statistics = mirror.statistics(store, 0 if seeds else mirror.hops_for(store, query))
    layout = ColumnLayout(query.vertex_keys, query.edge_keys)
    first = int(store.ids(np.zeros(1, np.int64))[0])
    rows = partial(mirror.rows, store, seeds)
    return Tables(scratch_session(), layout, statistics, range(first, store.next_id), rows)


def mirror_statistics(store: Any) -> Statistics:
    with store.lock:
        return _mirror_of(store).statistics(store, 0)


def _mirror_of(store: MemoryStore) -> Mirror:
    if (mirror := _mirrors.get(store)) is None:
        mirror = _mirrors[store] = Mirror()
    return mirror


class _Counts:
    """Statistics that only widen as the graph changes, and so stay true."""

    def __init__(self, store: MemoryStore, hops: int) -> None:
        self._changes, self._churn = store.watch(), 0
        self.statistics = _count(store, slots := store.all_slots(), slots, hops)

    def catch_up(self, store: MemoryStore) -> bool:
        """False if so much has changed that counting again is due."""
        if self._changes:
            if not _are_few(store, self._changes, self._churn):
                return False
            changed, hops = self._changes.vertices(), self.statistics.hops
            heads = rows_that_name(store, changed, hops, inputs=False)
            vertices = distinct(heads, store.slots(changed[2]))
            part = _count(store, vertices[store.types[vertices] != NONE], heads, hops)
            self.statistics = widened(self.statistics, part)
            self._churn += self._changes.count
            self._changes.clear()
        return True


class Mirror:
    """Holds no reference to its store, so that both are freed together."""

    def __init__(self) -> None:
        self._counts: dict[bool, _Counts] = {}
        self._kept: dict[Hashable, KeptRows] = {}
        self._since_last_read: Changes | None = None

    def hops_for(self, store: MemoryStore, query: Query) -> int:
        """Hops save joins, for the price of a pass over the graph. That pays if the graph is small,
        or is read again after little has changed.
        """
        hops = min(_MOST_HOPS, max(0, query.longest_chain - 1))
        since, self._since_last_read = self._since_last_read, store.watch()
        is_read_again = since is not None and _are_few(store, since)
        return hops if is_read_again or store.vertex_count < hops * _VERTICES_PER_JOIN else 0

    def statistics(self, store: MemoryStore, hops: int) -> Statistics:
        counts = self._counts.get(hops > 0)
        if counts is None or counts.statistics.hops < hops or not counts.catch_up(store):
            counts = self._counts[hops > 0] = _Counts(store, hops)
        return counts.statistics

    def rows(
        self, store: MemoryStore, seeds: Seeds | None, plan: Plan
    ) -> dict[str, pa.Table] | None:
        """The plan's relations, or None if there can be no match."""
        query, reads = plan.query, plan.reads
        region = neighbourhood(store, plan, seeds) if seeds else None
        if region is not None and not len(region):
            return None
        wide = reads.hops, reads.source_inputs
        relations: list[tuple[str, Callable[..., Columns], Any, tuple[Any, ...]]] = [
            ("edge", _edges, reads.edges, wide),
            ("edge_use", _uses, reads.uses, (query.edge_keys,)),
            ("vertex", _vertices, reads.vertices, (query.vertex_keys, query.degrees)),
        ]
        tables = {}
        for name, gather, types, options in relations:
            if name != "edge" and not types and not query.has_paths:
                continue
            if region is not None:
                batches = [as_batch(gather(store, region, types, *options, inside=region))]
            else:
                batches = self._kept_rows(store, name, gather, types, options)
            tables[name] = pa.Table.from_batches(batches)
        return tables

    def _kept_rows(
        self,
        store: MemoryStore,
        name: str,
        gather: Callable[..., Columns],
        types: Any,
        options: tuple[Any, ...],
    ) -> list[pa.RecordBatch]:
        kept = self._kept.pop(key := (name, types, options), None)  # so that none is kept half done
        if kept is not None and kept.changes:
            if _are_few(store, kept.changes):
                changed = kept.changes.vertices()
                stale = store.slots(distinct(*changed))
                if name != "vertex":
                    stale = rows_that_name(
                        store, changed, *(options if name == "edge" else (0, False))
                    )
                owners = distinct(store.ids(stale), changed[0])
                kept.replace(owners, gather(store, stale, types, *options))
            kept = None if kept.changes else kept
        if kept is None:
            columns = gather(store, store.all_slots(), types, *options)
            kept = KeptRows(columns, "id" if name == "vertex" else "dst", store.watch())
        room = _BYTES_KEPT_PER_ROW * (10_000 + store.vertex_count + store.edge_count) - kept.size
        while self._kept and sum(other.size for other in self._kept.values()) > room:
            del self._kept[next(iter(self._kept))]
        self._kept[key] = kept
        return kept.batches


def _are_few(store: MemoryStore, changes: Changes, earlier: int = 0) -> bool:
    return not changes.unknown and changes.count + earlier <= 1000 + store.vertex_count // 4


def _count(store: MemoryStore, vertices: Integers, heads: Integers, hops: int) -> Statistics:
    tally, types = Tally(), store.types
    tally.add_vertices(types[vertices], store.ins.sizes[vertices], store.outs.sizes[vertices])
    targets, sources = store.ins.edges(heads)
    clear = clear_hops(store, heads, hops).repeat(store.ins.sizes[heads]) if hops else None
    tally.add_edges(sources, targets, types[sources], types[targets], clear)
    statistics = tally.statistics(store.codes.by_text, hops)
    looping = types[sources[sources == targets]].tolist() if statistics.loops else ()
    return replace(statistics, loop_types=frozenset(looping))


def _edges(
    store: MemoryStore,
    heads: Integers,
    pairs: frozenset[Pair],
    hops: int,
    inputs: bool,
    inside: Integers | None = None,
) -> Columns:
    positions, targets = _inputs(store, heads, pairs, inside)
    rows = mirror_rows.edge_rows(store, store.ins.pool[positions], targets, hops, inputs)
    if inside is not None:  # a match must not bind a vertex whose own rows are missing
        is_outside = ~among(rows["peer"], store.ids(inside))
        rows["peer"][is_outside] = rows["peer_type"][is_outside] = NONE
    return rows


def _uses(
    store: MemoryStore,
    heads: Integers,
    pairs: frozenset[Pair],
    keys: Any,
    inside: Integers | None = None,
) -> Columns:
    return mirror_rows.use_rows(store, *_inputs(store, heads, pairs, inside), keys)


def _vertices(
    store: MemoryStore, slots: Integers, types: frozenset[int], *options: Any, inside: Any = None
) -> Columns:
    return mirror_rows.vertex_rows(store, _of_types(store, slots, types), *options)


def _inputs(
    store: MemoryStore, heads: Integers, pairs: frozenset[Pair], inside: Integers | None
) -> tuple[Integers, Integers]:
    """The positions and targets of the edges into these slots whose types are a pair given."""
    heads = _of_types(store, heads, {target for _, target in pairs})
    positions, targets = store.ins.positions(heads), heads.repeat(store.ins.sizes[heads])
    sources, width = store.ins.pool[positions], len(store.codes.by_text) + 1
    keys = np.sort(integers([source * width + target for source, target in pairs]))
    wanted = among(store.types[sources] * width + store.types[targets], keys)
    if inside is not None:
        wanted &= among(sources, inside)
    return positions[wanted], targets[wanted]


def _of_types(store: MemoryStore, slots: Integers, types: Any) -> Integers:
    allowed = np.zeros(len(store.codes.by_text) + 2, bool)
    allowed[list(types)] = True
    return slots[allowed[store.types[slots]]]
