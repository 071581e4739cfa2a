"""`query`: SQL on one graph of any kind."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.codec import to_row
from loom.graph.bulk import Integers
from loom.graph.column import Column
from loom.graph.delta import Changes, Store
from loom.graph.graph import Graph
from loom.graph.host import Host, host_of
from loom.interrupts import interruptible
from loom.sql.database import Database
from loom.sql.stored.graph import StoredGraph
from loom.sql.stored.packed import Packed, pack
from loom.values import OPAQUE, Props, sorted_json, spelt_out


class _Copy(NamedTuple):
    stored: StoredGraph
    changes: Changes
    own_props: str


_copies: WeakKeyDictionary[Store, _Copy] = WeakKeyDictionary()


def query(graph: Any, text: str, params: Any = None, **tables: Any) -> duckdb.DuckDBPyRelation:
    """Run SQL on the views `vertices`, `edges`, `degrees` and `graphs` of one graph.

    Keyword arguments lend it Arrow tables, such as the result of `Processor.match`.
    """
    host = host_of(graph)
    store: Any = host.store
    with store.lock:  # in a transaction, no other connection sees the edits
        in_place = host.tables is not None and not store.in_transaction
        stored = host.graph if in_place else _copy_of(host.in_memory())
    database: Database = stored._database
    return database._run(text, params, tables, only=[stored._rows.number])


def _copy_of(host: Host) -> StoredGraph:
    """A copy, so that no statement of the user's can spoil a match."""
    own_props, _ = to_row(dict(host.graph.pmap), str, lossy=True)
    known = _copies.get(store := host.store)
    if known is None or known.changes or known.own_props != own_props:
        database = Database()
        with interruptible():
            database._add_packed({"graph": _packed_for_reading(host)}, replace=False)
        known = _copies[store] = _Copy(database["graph"], store.watch(), own_props)
    return known.stored


def _packed_for_reading(host: Host) -> Packed:
    """DuckDB cannot hold a lone surrogate, but its escape says more than NULL would."""
    packed = pack(host, lossy=True)
    vertices, edges = (_holding_opaque(rows["props"]) for rows in (packed.vertices, packed.edges))
    own_props = dict(host.graph.pmap)
    if not (len(vertices) or len(edges) or _has_surrogate(own_props)):
        return packed
    whole = host.store.whole()
    props, uses = _spelt_out(whole.props, vertices), _spelt_out(whole.inputs.props, edges)
    if props is whole.props and uses is whole.inputs.props and not _has_surrogate(own_props):
        return packed
    contents = whole._replace(props=props, inputs=replace(whole.inputs, props=uses))
    copy = Graph._holding(contents, loops=host.loops)
    copy.pmap = spelt_out(own_props)
    return pack(host_of(copy), lossy=True)


def _holding_opaque(texts: pa.Array) -> Integers:
    flags = pc.match_substring(texts.cast(pa.large_string()), OPAQUE)
    return np.flatnonzero(flags.to_numpy(zero_copy_only=False))


def _spelt_out(props: Column, rows: Integers) -> Column:
    if not any(map(_has_surrogate, values := props.take(rows).to_list())):
        return props
    return props.replaced(rows, Column.of(list(map(spelt_out, values))))


def _has_surrogate(props: Props) -> bool:
    return sorted_json(spelt_out(props)) != sorted_json(props)
