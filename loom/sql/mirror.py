"""The DuckDB copy of a graph that lives in Python.

A `Graph` says what changed, so only those rows are replaced. An `HGraph` is read again for every
query. Either way a table is made only once a query reads it, with just the keys in use,
and edge rows get their hops once a pattern has a chain of edges.
"""

from __future__ import annotations

import os
from itertools import repeat
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from loom.aql.pattern import Key
from loom.compile.layout import HOPS, ColumnLayout, value_columns
from loom.compile.resolve_pattern import Query
from loom.graph.bulk import Integers, collector_paused, positions_in
from loom.graph.host import Host
from loom.graph.journal import Changes
from loom.sql.mirror_edges import EdgeTable, degrees, delete, edges_into
from loom.sql.session import scratch_session
from loom.sql.tables import Tables
from loom.values import ABSENT, NO_PROPS, Props, canonical, lookup, parallel_props

_MAX_KEYS = 16

_mirrors: WeakKeyDictionary[Any, Mirror] = WeakKeyDictionary()


def mirror_of(host: Host) -> Mirror:
    """The graph's mirror, which lives as long as the graph does."""
    mirror = _mirrors.get(host.graph)
    if mirror is None or mirror.process != os.getpid():
        mirror = _mirrors[host.graph] = Mirror()
    return mirror


class _KeyedTable:
    """A table with columns for some keys, and the vertices whose rows in it are out of date."""

    def __init__(self, name: str, owner: str) -> None:
        self.name, self.owner = name, owner
        self.keys: tuple[Key, ...] = ()
        self.stale: set[int] | None = None
        """None if all rows are."""


class Mirror:
    """Holds no reference to its graph, so that both are freed together."""

    def __init__(self) -> None:
        self.session, self.process = scratch_session(), os.getpid()
        self._vertices = _KeyedTable("vertex", "id")
        self._edge_values = _KeyedTable("edge_value", "dst")
        self._edges: EdgeTable | None = None
        self._changes: Changes | None = None

    def tables(self, host: Host, query: Query) -> Tables:
        edges, self._edges = self._edges, None  # so that what is half done is started afresh
        with collector_paused():
            hops = min(HOPS, max(0, query.longest_chain - 1))
            if host.journal and (hops or (edges and edges.hops)):
                hops = HOPS  # these rows are kept, and should not be made again for each pattern
            if edges is None or edges.hops < hops or not self._patch(host, edges):
                edges = self._load(host, hops, edges)
            if query.reads_vertices:
                self._refresh(host, edges, self._vertices, query.vertex_keys)
            if query.edge_keys:
                self._refresh(host, edges, self._edge_values, query.edge_keys)
        self._edges = edges
        layout = ColumnLayout(self._vertices.keys, self._edge_values.keys)
        ids = range(edges.ids[0] if len(edges.ids) else 0, host.next_id)
        return Tables(self.session, layout, edges.statistics, ids, edges.catch_up)

    def _load(self, host: Host, hops: int, earlier: EdgeTable | None) -> EdgeTable:
        self._vertices.stale = self._edge_values.stale = None
        self._changes = host.journal.watch() if host.journal else None
        return EdgeTable(self.session, host, hops, earlier)

    def _patch(self, host: Host, edges: EdgeTable) -> bool:
        if host.journal is None or (changes := self._changes) is None:
            return False
        host.journal.publish()
        if changes:
            if (heads := edges.patch(host, changes)) is None:
                return False
            for table, stale in ((self._vertices, changes.vertices()), (self._edge_values, heads)):
                if table.stale is not None:
                    table.stale |= stale
            changes.clear()
        return True

    def _refresh(
        self, host: Host, coded: EdgeTable, table: _KeyedTable, keys: tuple[Key, ...]
    ) -> None:
        if not set(keys) <= set(table.keys) or host.journal is None:
            kept = table.keys if host.journal and len(table.keys) < _MAX_KEYS else ()
            table.keys, table.stale = tuple(dict.fromkeys(kept + keys)), None
        if table.stale is None:
            statement = f"CREATE OR REPLACE TEMP TABLE {table.name} AS"
            ids, edges = host.topology()
        elif table.stale:
            statement = f"INSERT INTO {table.name}"
            delete(self.session, table.name, table.owner, table.stale)
            ids = np.array(sorted(filter(host.has_vertex, table.stale)), np.int64)
            edges = edges_into(host, ids.tolist() if table is self._edge_values else ())
        else:
            return
        if table is self._vertices:
            columns, props, order = _vertex_columns(host, coded, ids)
        else:
            columns, props, order = _edge_columns(host, coded, edges)
        numbers = ""
        for position, key in enumerate(table.keys):
            text, number = value_columns(position)
            columns[text] = _texts(props, key)
            numbers += f", TRY_CAST({text} AS DOUBLE) AS {number}"
        with self.session.lend({"fresh": pa.table(columns).take(order)}):
            self.session.execute(f"{statement} SELECT *{numbers} FROM fresh")
        table.stale = set()


def _vertex_columns(
    host: Host, coded: EdgeTable, ids: Integers
) -> tuple[dict[str, Any], list[Props], Any]:
    vertices = ids.tolist()
    props = list(map(host.vertex_props.get, vertices, repeat(NO_PROPS)))
    types = coded.types_of(host, vertices)
    columns: dict[str, Any] = {"id": ids, "type": types.astype(np.int32)}
    columns["fan_in"] = degrees(host.inputs, vertices)
    columns["fan_out"] = degrees(host.outputs, vertices)
    return columns, props, np.argsort(types, kind="stable")


def _edge_columns(
    host: Host, coded: EdgeTable, edges: Integers
) -> tuple[dict[str, Any], list[Props], Any]:
    pairs = zip(*edges.T.tolist(), strict=True)
    props = list(map(host.edge_props.get, pairs, repeat(NO_PROPS)))
    further = [(i, p) for i, own in enumerate(props) if "_also" in own for p in parallel_props(own)]
    edges = np.concatenate([edges, edges[[row for row, _ in further]]])
    props += [parallel for _, parallel in further]
    ids = np.unique(edges)
    types = coded.types_of(host, ids.tolist())[positions_in(ids, edges.ravel())].reshape(-1, 2)
    columns = {"src": edges[:, 0], "dst": edges[:, 1]}
    columns |= {"src_type": types[:, 0].astype(np.int32), "dst_type": types[:, 1].astype(np.int32)}
    return columns, props, np.lexsort(types.T)


def _texts(all_props: list[Props], key: Key) -> pa.Array:
    values = [props.get(key[0], ABSENT) for props in all_props]
    if rest := key[1:]:
        values = [lookup(value, rest) for value in values]
    common = {value for value in values if type(value) is str or type(value) is int}
    known: dict[Any, str | None] = {value: canonical(value) for value in common}
    texts = [known[v] if type(v) is str or type(v) is int else canonical(v) for v in values]
    return pa.array(texts, pa.large_string())
