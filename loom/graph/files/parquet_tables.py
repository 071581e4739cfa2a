"""Vertex and edge tables as Parquet."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from loom.codec import untagged
from loom.errors import FileError
from loom.graph.files.build import Rows, build, read_header
from loom.graph.files.columns import EDGE, VERTEX, Roles, layout_of
from loom.graph.files.disk import new_folder
from loom.graph.files.json_text import dumps, loads
from loom.graph.files.records import columns_of, take_apart
from loom.graph.graph import Graph
from loom.values import ABSENT, Props

_NATIVE = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), float: pa.float64()}


def read(vertices: Path, edges: Path) -> Graph:
    vertex_rows, own, next_id = _read_table(vertices, VERTEX)
    return build(vertex_rows, _read_table(edges, EDGE)[0], own, next_id)


def write(graph: Any, path: Path) -> None:
    records = take_apart(graph)
    with new_folder(path) as folder:
        for name, rows, leading, own in (
            ("vertices", records.vertices, ("id",), records.graph),
            ("edges", records.edges, ("src", "dst"), {}),
        ):
            columns = {
                column: _column(rows, column, pa.int64() if column in leading else pa.string())
                for column in columns_of(rows, leading)
            }
            table = pa.table(columns, metadata={"loom": dumps(own | {"_loom": records.header})})
            with (folder / f"{name}.parquet").open("wb") as file:
                pq.write_table(table, file, write_page_checksum=True)


def _column(rows: list[Props], name: str, if_empty: pa.DataType) -> pa.Array:
    """Values of one plain kind in Parquet's own type, and any others as JSON."""
    values = [row[name] for row in rows if name in row]
    kinds = set(map(type, values))
    if not kinds:
        return pa.nulls(len(rows), if_empty)
    kind = kinds.pop()
    fits = not kinds and (kind is not int or -(2**63) <= min(values) <= max(values) < 2**63)
    if fits and kind in _NATIVE:
        return pa.array([row.get(name) for row in rows], _NATIVE[kind])
    return pa.array([dumps(row[name]) if name in row else None for row in rows], pa.json_())


def _read_table(path: Path, roles: Roles) -> tuple[Rows, Props, int]:
    with path.open("rb") as file:
        try:
            table = pq.ParquetFile(file, page_checksum_verification=True).read(use_threads=False)
            header = (table.schema.metadata or {}).get(b"loom", b"{}").decode()
        except (pa.ArrowException, OSError, ValueError) as error:
            raise FileError(f"{path}: not a readable Parquet file: {error}") from None
    own, next_id = read_header(loads(header, path), path)
    names = [name for name in table.column_names if not name.startswith("__index_level_")]
    try:
        layout = layout_of(names, roles)
        columns = [_values(table[name], name) for name in names]
    except (pa.ArrowException, ValueError, KeyError, OverflowError) as error:
        raise FileError(f"{path}: {error}") from None
    rows = Rows(path, "row {}", [])
    for number, values in enumerate(zip(*columns, strict=True), 1):
        if any(value is not ABSENT for value in values):
            rows.add(number, layout, values)
    return rows, own, next_id


def _values(column: pa.ChunkedArray, name: str) -> list[Any]:
    values = column.to_pylist(maps_as_pydicts="strict")
    if not isinstance(column.type, pa.JsonType):
        return [ABSENT if value is None else value for value in values]
    return [
        ABSENT if text is None else untagged(loads(text, f"row {number}, column {name!r}"))
        for number, text in enumerate(values, 1)
    ]
