"""The DuckDB copy of a graph that lives in Python.

A `Graph` says what changed, so only those rows are replaced. An `HGraph` is read again for every
query. Either way a table is made only once a query reads it, with just the keys in use.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from loom.aql.pattern import Key
from loom.compile.layout import ColumnLayout, value_columns
from loom.compile.resolve_pattern import Query
from loom.compile.statistics import Statistics
from loom.graph.bulk import Integers, collector_paused, positions_in
from loom.graph.host import Host
from loom.graph.journal import Changes
from loom.sql.edge_rows import TypeCodes, edge_rows, widened
from loom.sql.session import scratch_session
from loom.sql.tables import Tables
from loom.values import ABSENT, NO_PROPS, Props, canonical, lookup, parallel_props

_MAX_KEYS = 16
_INLINE_ROWS = 32
"""Up to this many rows, a statement with the numbers in it is quicker than lending a table."""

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

    statistics: Statistics

    def __init__(self) -> None:
        self.session, self.process = scratch_session(), os.getpid()
        self._vertices = _KeyedTable("vertex", "id")
        self._edge_values = _KeyedTable("edge_value", "dst")
        self._changes: Changes | None = None
        self._codes = TypeCodes()
        self._loaded: tuple[Integers, ...] = ()
        """The IDs and types, and for an HGraph the edges, at the last full load."""
        self._retyped: dict[int, int] = {}
        self._churn = 0

    def tables(self, host: Host, query: Query) -> Tables:
        try:
            with collector_paused():
                self._refresh_edges(host)
                if query.reads_vertices:
                    self._refresh(host, self._vertices, query.vertex_keys)
                if query.edge_keys:
                    self._refresh(host, self._edge_values, query.edge_keys)
        except BaseException:
            self._changes, self._loaded = None, ()  # half done, so start afresh next time
            raise
        layout = ColumnLayout(self._vertices.keys, self._edge_values.keys)
        ids = self._loaded[0]
        return Tables(
            self.session, layout, self.statistics, range(ids[0] if len(ids) else 0, host.next_id)
        )

    def _refresh_edges(self, host: Host) -> None:
        if host.journal is None or self._changes is None:
            self._load(host)
            return
        host.journal.publish()
        changes = self._changes
        if not changes:
            return
        # Replaced rows leave holes and unsorted tails, and the counts drift.
        self._churn += len(changes.props) + len(changes.inputs)
        if self._churn > 1000 + len(self._loaded[0]) // 2:
            self._load(host)
        else:
            self._patch(host, changes)
            changes.clear()

    def _load(self, host: Host) -> None:
        self._vertices.stale = self._edge_values.stale = None
        self._codes, self._retyped, self._churn = TypeCodes(), {}, 0
        ids, edges = host.topology()
        types = self._types(host, ids.tolist())
        loaded = (ids, types) if host.journal else (ids, types, edges)
        if host.journal:
            self._changes = host.journal.watch()
        else:
            unchanged = self._loaded and all(map(np.array_equal, loaded, self._loaded))
            if unchanged and self.statistics.codes == self._codes.by_text:
                return
        rows, self.statistics = edge_rows(ids, types, edges, self._codes.by_text)
        with self.session.lend({"fresh": rows}):
            self.session.execute("CREATE OR REPLACE TABLE edge AS FROM fresh")
        self._loaded = loaded

    def _patch(self, host: Host, changes: Changes) -> None:
        """Replace the rows into each vertex whose inputs, or their types, or its own, changed."""
        written = [vertex for vertex in changes.props if host.has_vertex(vertex)]
        new_types = dict(zip(written, self._types(host, written).tolist(), strict=True))
        old_types = self._mirrored_types(written)
        retyped = [v for v, old in zip(written, old_types, strict=True) if old != new_types[v]]
        heads = changes.inputs.union(retyped, *(host.outputs.get(v, ()) for v in retyped))
        for table, stale in ((self._vertices, changes.vertices()), (self._edge_values, heads)):
            if table.stale is not None:
                table.stale |= stale
        if not heads:
            return
        stale_heads = list(heads)
        head_types = self._mirrored_types(stale_heads)
        self._retyped.update((vertex, new_types[vertex]) for vertex in retyped)
        edges = self._edges_into(host, heads)
        ids = np.union1d(edges.ravel(), np.array(retyped, np.int64))
        types, fan_out = self._types(host, ids.tolist()), _degrees(host.outputs, ids.tolist())
        rows, part = edge_rows(ids, types, edges, self._codes.by_text, fan_out)
        self._churn += len(rows) // 2
        self.statistics = widened(self.statistics, part)
        known = [v for v, code in zip(stale_heads, head_types, strict=True) if code is not None]
        codes = {code for code in head_types if code is not None}
        # The types let DuckDB skip most row groups.
        self._delete("edge", "dst", known, f"dst_type IN ({_listed(codes)})")
        if len(rows) > _INLINE_ROWS:
            with self.session.lend({"fresh": rows}):
                self.session.execute("INSERT INTO edge FROM fresh")
        elif len(rows):
            values = ", ".join(f"({_listed(row.values())})" for row in rows.to_pylist())
            self.session.execute(f"INSERT INTO edge VALUES {values}")

    def _refresh(self, host: Host, table: _KeyedTable, keys: tuple[Key, ...]) -> None:
        if not set(keys) <= set(table.keys) or host.journal is None:
            kept = table.keys if host.journal and len(table.keys) < _MAX_KEYS else ()
            table.keys, table.stale = tuple(dict.fromkeys(kept + keys)), None
        if table.stale is None:
            statement = f"CREATE OR REPLACE TABLE {table.name} AS"
            ids, edges = host.topology()
        elif table.stale:
            statement = f"INSERT INTO {table.name}"
            self._delete(table.name, table.owner, list(table.stale))
            ids = np.array(sorted(filter(host.has_vertex, table.stale)), np.int64)
            edges = self._edges_into(host, ids.tolist() if table is self._edge_values else ())
        else:
            return
        if table is self._vertices:
            columns, props, order = self._vertex_columns(host, ids)
        else:
            columns, props, order = self._edge_columns(host, edges)
        numbers = ""
        for position, key in enumerate(table.keys):
            text, number = value_columns(position)
            columns[text] = _texts(props, key)
            numbers += f", TRY_CAST({text} AS DOUBLE) AS {number}"
        with self.session.lend({"fresh": pa.table(columns).take(order)}):
            self.session.execute(f"{statement} SELECT *{numbers} FROM fresh")
        table.stale = set()

    def _vertex_columns(self, host: Host, ids: Integers) -> tuple[dict[str, Any], list[Props], Any]:
        vertices = ids.tolist()
        props = list(map(host.vertex_props.get, vertices, repeat(NO_PROPS)))
        types = self._codes.of(props)
        columns: dict[str, Any] = {"id": ids, "type": types.astype(np.int32)}
        columns["fan_in"] = _degrees(host.inputs, vertices)
        columns["fan_out"] = _degrees(host.outputs, vertices)
        return columns, props, np.argsort(types, kind="stable")

    def _edge_columns(self, host: Host, edges: Integers) -> tuple[dict[str, Any], list[Props], Any]:
        pairs = zip(*edges.T.tolist(), strict=True)
        props = list(map(host.edge_props.get, pairs, repeat(NO_PROPS)))
        further = [
            (i, p) for i, own in enumerate(props) if "_also" in own for p in parallel_props(own)
        ]
        edges = np.concatenate([edges, edges[[row for row, _ in further]]])
        props += [parallel for _, parallel in further]
        ids = np.unique(edges)
        types = self._types(host, ids.tolist())[positions_in(ids, edges.ravel())].reshape(-1, 2)
        columns = {"src": edges[:, 0], "dst": edges[:, 1]}
        columns |= {
            "src_type": types[:, 0].astype(np.int32),
            "dst_type": types[:, 1].astype(np.int32),
        }
        return columns, props, np.lexsort(types.T)

    def _types(self, host: Host, vertices: Sequence[int]) -> Integers:
        return self._codes.of(map(host.vertex_props.get, vertices, repeat(NO_PROPS)))

    def _mirrored_types(self, vertices: list[int]) -> list[int | None]:
        """The types that the edge table has for these vertices; None for one that is new to it."""
        ids, types = self._loaded
        loaded: dict[int, int] = {}
        if len(ids):
            at = np.minimum(np.searchsorted(ids, vertices), len(ids) - 1)
            loaded = dict(zip(ids[at].tolist(), types[at].tolist(), strict=True))
        return [self._retyped.get(vertex, loaded.get(vertex)) for vertex in vertices]

    def _edges_into(self, host: Host, targets: Iterable[int]) -> Integers:
        inputs = host.inputs
        ends = [end for t in targets for source in inputs.get(t, ()) for end in (source, t)]
        return np.array(ends, np.int64).reshape(-1, 2)

    def _delete(self, table: str, column: str, vertices: list[int], hint: str = "true") -> None:
        statement = f"DELETE FROM {table} WHERE {hint} AND {column} IN"
        if len(vertices) > _INLINE_ROWS:
            with self.session.lend({"stale": pa.table({"id": np.array(vertices, np.int64)})}):
                self.session.execute(f"{statement} (FROM stale)")
        elif vertices:
            self.session.execute(f"{statement} ({_listed(vertices)})")


def _degrees(ports: Mapping[int, list[int]], vertices: list[int]) -> Integers:
    return np.fromiter(map(len, map(ports.get, vertices, repeat(()))), np.int64, len(vertices))


def _listed(numbers: Iterable[int]) -> str:
    return ", ".join(f"{number:d}" for number in numbers)


def _texts(all_props: list[Props], key: Key) -> pa.Array:
    values = [props.get(key[0], ABSENT) for props in all_props]
    if rest := key[1:]:
        values = [lookup(value, rest) for value in values]
    common = {value for value in values if type(value) is str or type(value) is int}
    known: dict[Any, str | None] = {value: canonical(value) for value in common}
    texts = [known[v] if type(v) is str or type(v) is int else canonical(v) for v in values]
    return pa.array(texts, pa.large_string())
