"""`query`: SQL on one graph of any kind."""

from __future__ import annotations

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import duckdb

from loom.graph.host import Host, host_of
from loom.graph.journal import Changes
from loom.sql.database import Database
from loom.sql.stored.codec import encode
from loom.sql.stored.graph import StoredGraph


class _Copy(NamedTuple):
    stored: StoredGraph
    changes: Changes
    own_props: str


_copies: WeakKeyDictionary[Any, _Copy] = WeakKeyDictionary()


def query(graph: Any, text: str, params: Any = None, **tables: Any) -> duckdb.DuckDBPyRelation:
    """Run SQL on the views `vertices`, `edges`, `degrees` and `graphs` of one graph.

    Keyword arguments lend it Arrow tables, such as the result of `Processor.match`.
    """
    host = host_of(graph)
    if not isinstance(stored := host.graph, StoredGraph):
        stored = _copy_of(host)
    else:
        with stored._rows.session.lock:
            if stored._rows.in_transaction:  # in a callback, whose edits no other connection sees
                stored = _copy_of(host_of(stored.load()))
    database: Database = stored._database
    stored.flush()
    return database._run(text, params, tables, only=stored._rows.number)


def _copy_of(host: Host) -> StoredGraph:
    """Kept apart from the mirror, so that no statement of the user's can spoil a match."""
    own_props, _ = encode(dict(host.graph.pmap), str, lossy=True)
    if host.journal is not None:
        host.journal.publish()
        known = _copies.get(host.graph)
        if known is not None and not known.changes and known.own_props == own_props:
            return known.stored
    database = Database()
    database._add("graph", host.graph, replace=False, lossy=True)
    if host.journal is not None:
        _copies[host.graph] = _Copy(database["graph"], host.journal.watch(), own_props)
    return database["graph"]
