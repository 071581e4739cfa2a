"""Writes a whole graph's rows. The caller has a transaction open."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from loom.compile.statistics import Statistics
from loom.graph.bulk import NONE, sort_order
from loom.graph.host import Host
from loom.graph.memory import MemoryStore
from loom.graph.type_codes import TypeCodes
from loom.sql.mirror_rows import edge_rows
from loom.sql.session import Session
from loom.sql.stored.documents import encoded
from loom.sql.stored.schema import EDGE_COLUMNS
from loom.sql.stored.stage import Staged
from loom.sql.tally import Tally


class Ingested(NamedTuple):
    vertices: int
    edges: int
    next_id: int
    statistics: Statistics


def ingest_graph(
    session: Session, graph: int, host: Host, codes: TypeCodes, lossy: bool
) -> Ingested:
    store: MemoryStore = host.store  # type: ignore[assignment]
    whole, slots = store.whole(), store.all_slots()
    ids, ins, outs = whole.vertices, whole.inputs, whole.outputs
    # The store's codes are its own. The last entry is for no vertex.
    recoded = np.full(len(store.codes.by_text) + 2, NONE)
    recoded[store.types[slots]] = types = codes.of(whole.props)
    vertices = {"id": ids, "type": types, "fan_in": ins.sizes, "fan_out": outs.sizes}
    vertices |= encoded(whole.props, lambda row: int(ids[row]), lossy=lossy)
    edges = edge_rows(store, *store.ins.edges(slots)[::-1])
    edges |= {name: recoded[edges[name]] for name in ("src_type", "dst_type", "peer_type")}
    sources, targets = ins.neighbours, ins.owners
    edges |= {"in_port": np.arange(len(sources)), "out_port": outs.find(sources, targets)}
    edges |= encoded(ins.props, lambda row: (int(sources[row]), int(targets[row])), lossy=lossy)
    tables = {
        "v": pa.table(vertices).take(sort_order(types)),
        "e": pa.table(edges).take(sort_order(edges["dst_type"], edges["src_type"])),
    }
    with session.lend(tables):
        session.execute(f"INSERT INTO _loom.vertex SELECT {graph:d}, * FROM v")
        session.execute(f"INSERT INTO _loom.edge SELECT {graph:d}, {EDGE_COLUMNS} FROM e")
    tally = Tally()
    tally.add_vertices(types, ins.sizes, outs.sizes)
    tally.add_edges(sources, targets, edges["src_type"], edges["dst_type"])
    statistics = replace(tally.statistics(codes.by_text), loops=host.loops)
    return Ingested(len(ids), len(sources), host.next_id, statistics)


def ingest_staged(session: Session, graph: int, staged: Staged, codes: TypeCodes) -> Ingested:
    vertices = _insert(session, "vertex", graph, staged.vertex_rows())
    edges = _insert(session, "edge", graph, staged.edge_rows())
    statistics = staged.tally.statistics(codes.by_text)
    loops = statistics.loops or staged.header.loops
    return Ingested(vertices, edges, staged.next_id, replace(statistics, loops=loops))


def _insert(session: Session, table: str, graph: int, rows: Iterator[pa.Table]) -> int:
    """One statement, as the transaction would keep the batches of several in memory."""
    if (first := next(rows, None)) is None:
        return 0
    with session.lend({"rows": _Stream(first.schema, chain([first], rows))}):
        return session.count(f"INSERT INTO _loom.{table} SELECT {graph:d}, * FROM rows")


class _Stream:
    """Batches that DuckDB pulls as it needs them. Given a pyarrow reader, it would read ahead."""

    def __init__(self, schema: pa.Schema, tables: Iterator[pa.Table]) -> None:
        batches = (batch for table in tables for batch in table.to_batches())
        self._reader = pa.RecordBatchReader.from_batches(schema, batches)

    def __arrow_c_schema__(self) -> Any:
        return self._reader.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self._reader.__arrow_c_stream__(requested_schema)
