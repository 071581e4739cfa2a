"""`query`: SQL on one graph of any kind."""

from __future__ import annotations

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import duckdb

from loom.codec import to_row
from loom.graph.delta import Changes, Store
from loom.graph.host import Host, host_of
from loom.sql.database import Database
from loom.sql.stored.graph import StoredGraph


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
    return database._run(text, params, tables, only=stored._rows.number)


def _copy_of(host: Host) -> StoredGraph:
    """A copy, so that no statement of the user's can spoil a match."""
    own_props, _ = to_row(dict(host.graph.pmap), str, lossy=True)
    known = _copies.get(store := host.store)
    if known is None or known.changes or known.own_props != own_props:
        database = Database()
        database._add("graph", host.graph, replace=False, lossy=True)
        known = _copies[store] = _Copy(database["graph"], store.watch(), own_props)
    return known.stored
