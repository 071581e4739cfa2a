"""Writes the rows of a graph that may be larger than memory. The caller has a transaction open."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import pyarrow as pa

from loom.graph.type_codes import TypeCodes
from loom.sql.session import Session
from loom.sql.stored.packed import Header, encoded_own
from loom.sql.stored.stage import Staged


def ingest_staged(session: Session, graph: int, staged: Staged, codes: TypeCodes) -> Header:
    own_props = encoded_own(staged.header.props)
    vertices = _insert(session, "vertex", graph, staged.vertex_rows())
    edges = _insert(session, "edge", graph, staged.edge_rows())
    statistics = staged.tally.statistics(codes.by_text)
    loops = statistics.loops or staged.header.loops
    return Header(own_props, staged.next_id, vertices, edges, replace(statistics, loops=loops))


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
