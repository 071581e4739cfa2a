"""A hash of a graph's rows, which tells whether they were written to since they were stored."""

from __future__ import annotations

import hashlib

import pyarrow as pa
import pyarrow.compute as pc

from loom.sql.stored.edit_rows import rows_of
from loom.sql.stored.packed import Packed
from loom.sql.stored.rows import GraphRows

_VERTEX = ("id", "props", "exact")
_EDGE = ("in_port", "out_port", "src", "dst", "props", "exact")
_BATCH_ROWS = 1 << 16


def packed_digest(rows: Packed) -> str:
    """What `stored_digest` gives once these rows are in a database."""
    return _digest(pa.table(rows.vertices).select(_VERTEX), pa.table(rows.edges).select(_EDGE))


def stored_digest(rows: GraphRows) -> str:
    def read(table: str, columns: tuple[str, ...]) -> pa.Table:
        query = f"SELECT {', '.join(columns)} FROM {rows_of(table, rows.number)}"
        return rows.session.fetch(query, long=True)

    return _digest(read("vertex", _VERTEX), read("edge", _EDGE))


def _digest(*tables: pa.Table) -> str:
    """Each table's first column gives its order."""
    digest = hashlib.sha256()
    for table in tables:
        order = pc.sort_indices(table.column(0))
        digest.update(f"{len(order)} rows".encode())
        for start in range(0, len(order), _BATCH_ROWS):
            for column in table.take(order[start : start + _BATCH_ROWS]).columns:
                digest.update(_joined(column))
    return digest.hexdigest()


def _joined(column: pa.ChunkedArray) -> pa.Buffer:
    """The values as lines of text, whatever their type and encoding."""
    texts = column.cast(pa.large_string()).fill_null("").combine_chunks()
    whole = pa.LargeListArray.from_arrays([0, len(texts)], texts)
    return pc.binary_join(whole, pa.scalar("\n", pa.large_string()))[0].as_buffer()
