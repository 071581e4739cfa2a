"""What queries see of a whole graph in memory: its statistics, and the rows that each plan reads.

DuckDB scans those rows where they are. They are kept for the next query, and after an edit only
those of the vertices concerned are gathered again.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from loom.compile.layout import ColumnLayout
from loom.compile.plan import Plan
from loom.compile.resolve_pattern import Pair, Query
from loom.compile.statistics import Statistics, widened
from loom.graph.bulk import Integers, distinct
from loom.graph.delta import Changes, Reader
from loom.graph.memory import MemoryStore
from loom.sql import mirror_rows
from loom.sql.kept_rows import KeptRows
from loom.sql.mirror_rows import Columns, of_types, rows_of_types
from loom.sql.neighbourhood import around_node
from loom.sql.session import scratch_session
from loom.sql.subgraph import subgraph_rows
from loom.sql.tables import Tables
from loom.sql.tally import count_part
from loom.thresholds import VERTICES_PER_START

_BYTES_KEPT_PER_ROW = 100
_QUERIES_REMEMBERED = 256

_mirrors: WeakKeyDictionary[Reader, Mirror] = WeakKeyDictionary()


def mirror_tables(store: Any, query: Query) -> Tables:
    """Hold `store.lock`."""
    mirror = _mirrors.setdefault(store, Mirror())
    layout = ColumnLayout(query.vertex_keys, query.edge_keys)
    first = int(store.ids(np.zeros(1, np.int64))[0])
    ids, rows = range(first, store.next_id), partial(mirror.rows, store)
    statistics = mirror.statistics(store)
    return Tables(scratch_session(), layout, statistics, ids, rows, partial(_few_rows, store))


def is_asked_again(store: Reader, query: Query) -> bool:
    """Whether the store had this query before, and has hardly changed. Then a mirror pays."""
    if not isinstance(store, MemoryStore):
        return False
    return _mirrors.setdefault(store, Mirror()).is_asked_again(store, query)


class Mirror:
    """Holds no reference to its store, so that both are freed together."""

    def __init__(self) -> None:
        self._asked: set[Query] = set()
        self._since_asked = Changes()
        self._kept: dict[Hashable, KeptRows] = {}
        self._counted: Statistics | None = None
        self._uncounted = Changes()
        self._churn = 0

    def is_asked_again(self, store: MemoryStore, query: Query) -> bool:
        is_recent = 0 < len(self._asked) < _QUERIES_REMEMBERED
        if not (is_recent and _are_few(store, self._since_asked)):
            self._asked, self._since_asked = set(), store.watch()
        is_known = query in self._asked
        self._asked.add(query)
        return is_known

    def statistics(self, store: MemoryStore) -> Statistics:
        """Between full counts they only widen, and so stay true."""
        changes = self._uncounted
        if self._counted is None or not _are_few(store, changes, self._churn):
            self._counted = _count(store, store.vertex_ids())
            self._uncounted, self._churn = store.watch(), 0
        elif changes:
            stale = distinct(_stale_targets(store, changes), changes.vertices()[2])
            self._counted = widened(self._counted, _count(store, stale[store.has(stale)]))
            self._churn += changes.count
            changes.clear()
        return self._counted

    def rows(self, store: MemoryStore, plan: Plan) -> dict[str, pa.Table]:
        query, reads = plan.query, plan.reads
        tables = {"edge": self._kept_rows(store, _edges, reads.edges)}
        if query.edge_keys:
            tables["edge_use"] = self._kept_rows(store, _uses, reads.uses, query.edge_keys)
        if reads.vertices:
            columns = query.vertex_keys, query.degrees
            tables["vertex"] = self._kept_rows(store, _vertices, reads.vertices, *columns)
        return tables

    def _kept_rows(
        self, store: MemoryStore, gather: Callable[..., Columns], *options: Hashable
    ) -> pa.Table:
        key, of_vertices = (gather, *options), gather is _vertices
        kept = self._kept.pop(key, None)  # so that none is kept half done
        if kept is not None and kept.changes and _are_few(store, kept.changes):
            changes = kept.changes
            stale = distinct(*changes.vertices()) if of_vertices else _stale_targets(store, changes)
            kept.replace(stale, gather(store, stale, *options))
        if kept is None or kept.changes:
            columns = gather(store, None, *options)
            kept = KeptRows(columns, "id" if of_vertices else "dst", store.watch())
        room = _BYTES_KEPT_PER_ROW * (10_000 + store.vertex_count + store.edge_count) - kept.size
        while self._kept and sum(other.size for other in self._kept.values()) > room:
            del self._kept[next(iter(self._kept))]
        self._kept[key] = kept
        return pa.Table.from_batches(kept.batches)


def _few_rows(store: MemoryStore, plan: Plan, ids: range) -> dict[str, pa.Table] | None:
    if len(ids) > store.vertex_count // VERTICES_PER_START:
        return None
    vertices = around_node(store, plan.query, 0, np.arange(ids.start, ids.stop))
    return None if vertices is None else subgraph_rows(store, plan, vertices)


def _are_few(store: MemoryStore, changes: Changes, earlier: int = 0) -> bool:
    return not changes.unknown and changes.count + earlier <= 1000 + store.vertex_count // 4


def _stale_targets(store: MemoryStore, changes: Changes) -> Integers:
    """The targets of the edge rows that tell of these changes."""
    written, heads, _ = changes.vertices()
    return distinct(written, heads, store.outputs(written).neighbours)


def _count(store: MemoryStore, vertices: Integers) -> Statistics:
    return count_part(store, store.sources(vertices), store.outs.sizes[store.slots(vertices)])


def _edges(store: MemoryStore, owners: Integers | None, pairs: frozenset[Pair]) -> Columns:
    inputs = store.sources(of_types(store, owners, {target for _, target in pairs}))
    return mirror_rows.edge_rows(store, inputs, rows_of_types(store, inputs, pairs))


def _uses(
    store: MemoryStore, owners: Integers | None, pairs: frozenset[Pair], keys: Any
) -> Columns:
    inputs = store.inputs(of_types(store, owners, {target for _, target in pairs}))
    return mirror_rows.use_rows(store, inputs, rows_of_types(store, inputs, pairs), keys)


def _vertices(
    store: MemoryStore, owners: Integers | None, types: frozenset[int], *columns: Any
) -> Columns:
    return mirror_rows.vertex_rows(store, of_types(store, owners, types), *columns)
