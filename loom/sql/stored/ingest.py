"""Writes a whole graph's rows. The caller has a transaction open."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from loom.compile.statistics import Statistics
from loom.graph import arrow
from loom.graph.bulk import NONE, sort_order
from loom.graph.host import Host
from loom.graph.memory import MemoryStore
from loom.graph.type_codes import TypeCodes
from loom.sql.mirror_rows import edge_rows
from loom.sql.session import Session
from loom.sql.stored.counts import count_rows
from loom.sql.stored.documents import encoded
from loom.sql.stored.edit_rows import rows_of, typed_edges
from loom.sql.stored.schema import EDGE_COLUMNS
from loom.sql.tally import Tally

_BATCH_ROWS = 1 << 20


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


def stage_arrow(session: Session, vertices: Any, edges: Any, codes: TypeCodes) -> None:
    """Take the rows, a batch at a time, into temporary tables that can spill, and check them.

    No transaction may be open, since it would keep every batch in memory until its end.
    """
    session.execute(
        """
        CREATE TEMP TABLE raw_vertex (row BIGINT, id BIGINT, type INTEGER, props TEXT, exact TEXT);
        CREATE TEMP TABLE raw_edge (row BIGINT, src BIGINT, dst BIGINT, props TEXT, exact TEXT)"""
    )
    _stage(session, "raw_vertex", vertices, "vertices", ("id",), codes)
    _stage(session, "raw_edge", edges, "edges", ("src", "dst"), None)
    _check_structure(session)


def ingest_staged(session: Session, graph: int, codes: TypeCodes) -> Ingested:
    vertices = session.count(
        f"""INSERT INTO _loom.vertex
        SELECT {graph:d}, id, type, coalesce(i.n, 0), coalesce(o.n, 0), props, exact
        FROM raw_vertex
        LEFT JOIN (SELECT dst AS id, count(*) AS n FROM raw_edge GROUP BY dst) i USING (id)
        LEFT JOIN (SELECT src AS id, count(*) AS n FROM raw_edge GROUP BY src) o USING (id)
        ORDER BY type, id"""
    )
    ported = "(SELECT src, dst, row AS in_port, row AS out_port, props, exact FROM raw_edge)"
    edges = session.count(
        f"INSERT INTO _loom.edge SELECT {graph:d}, * FROM ({typed_edges(ported, 'raw_vertex')})"
    )
    next_id = session.count("SELECT coalesce(max(id) + 1, 0) FROM raw_vertex")
    counts = count_rows(session, codes.by_text, rows_of("vertex", graph), rows_of("edge", graph))
    return Ingested(vertices, edges, next_id, counts)


def _stage(
    session: Session,
    table: str,
    data: Any,
    name: str,
    ends: tuple[str, ...],
    codes: TypeCodes | None,
) -> None:
    first = 0
    for batch in _batches(data, name, ends):
        columns: dict[str, Any] = {"row": np.arange(first, first + len(batch))}
        columns |= {end: arrow.id_column(batch, name, end, first) for end in ends}
        props = arrow.properties(batch, ends)
        if codes is not None:
            columns["type"] = codes.of(props)
        columns |= encoded(props, partial(_row_of, name, first))
        with session.lend({"batch": pa.table(columns)}):
            session.execute(f"INSERT INTO {table} FROM batch")
        first += len(batch)


def _row_of(name: str, first: int, row: int) -> str:
    return f"{name} row {first + row}"


def _batches(data: Any, name: str, required: tuple[str, ...]) -> Iterator[pa.Table]:
    if hasattr(data, "scanner"):  # a pyarrow.dataset.Dataset
        data = data.scanner().to_reader()
    if not isinstance(data, pa.RecordBatchReader):
        data = arrow.as_table(data, name, required).to_reader()
    arrow.check_columns(data.schema.names, name, required)
    for batch in data:
        for start in range(0, len(batch), _BATCH_ROWS):
            yield pa.Table.from_batches([batch.slice(start, _BATCH_ROWS)])


def _check_structure(session: Session) -> None:
    def first(query: str) -> tuple[Any, ...] | None:
        return next(iter(session.execute(f"{query} ORDER BY row LIMIT 1")), None)

    def repeats(table: str, key: str) -> str:
        return f"""SELECT row, {key} FROM {table} JOIN (
            SELECT {key}, min(row) AS earliest FROM {table} GROUP BY ALL HAVING count(*) > 1
        ) USING ({key}) WHERE row > earliest"""

    if found := first(repeats("raw_vertex", "id")):
        raise arrow.repeated_id(*found)
    for end in ("src", "dst"):
        if found := first(
            f"SELECT e.row AS row, {end} FROM raw_edge e ANTI JOIN raw_vertex ON id = {end}"
        ):
            raise arrow.dangling_edge(found[0], end, found[1])
    if found := first("SELECT row, src FROM raw_edge WHERE src = dst"):
        raise arrow.self_loop(*found)
    if found := first(repeats("raw_edge", "src, dst")):
        raise arrow.repeated_edge(*found)
