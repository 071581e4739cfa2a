"""Arrow tables as rows of a graph."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.errors import ArgumentError, ArgumentTypeError, FileError
from loom.graph.arrow_parts import from_table
from loom.graph.arrow_values import (
    check_values,
    concatenated_arrays,
    decoded,
    value_type,
    workable_type,
)
from loom.graph.assemble import NO_PORT
from loom.graph.bulk import Integers, collector_paused
from loom.graph.column import Column
from loom.graph.rows import ENDS, Assembled, Origin, Rows, assemble_rows, id_order
from loom.graph.table_format import IN_PORT, METADATA_KEY, Header, header_of, unquoted
from loom.graph.tracked import plain_copy

MAX_ID = 2**62
"""Leaves room for the IDs that rewrites add, within SQL's 64-bit integers."""

_UNREADABLE = (pa.ArrowException, ValueError, KeyError, OverflowError, FileError)


def from_arrow(vertices: Any, edges: Any) -> Assembled:
    """The graph, or an error that names the first bad row."""
    vertex_rows, schema = read_rows(vertices, "vertices", ("id",))
    edge_rows, _ = read_rows(edges, "edges", ENDS)
    return assemble_rows(vertex_rows, edge_rows, read_metadata(schema))


def is_dicts(data: Any) -> bool:
    return isinstance(data, list) and all(isinstance(row, dict) for row in data)


def read_rows(data: Any, name: str, ends: tuple[str, ...]) -> tuple[Rows, pa.Schema]:
    if is_dicts(data):
        return _rows_of_dicts(data, Origin(name), ends), pa.schema([])
    table = as_table(data, name, ends)
    return rows_of(table, Origin(name), ends), table.schema


def _rows_of_dicts(data: list[dict[Any, Any]], origin: Origin, ends: tuple[str, ...]) -> Rows:
    """The values stay Python's, so a key may have another kind of value in each row."""
    with collector_paused():
        rows = [plain_copy(row if type(row) is dict else dict(row)) for row in data]
    try:
        columns = {end: pa.array([row.pop(end, None) for row in rows]) for end in ends}
    except (pa.ArrowException, OverflowError) as error:
        raise ArgumentTypeError(f"{origin.name}: IDs must be integers: {error}") from None
    ids = [id_column(columns, str(origin.name), end) for end in ends]
    has_ports = ends == ENDS and any(IN_PORT in row for row in rows)
    ports = port_column([row.pop(IN_PORT, None) for row in rows], origin) if has_ports else None
    return Rows(origin, ids, Column.of(rows), ports)


def read_metadata(schema: pa.Schema) -> Header:
    try:
        return header_of(schema.metadata, "vertices")
    except FileError as error:
        raise ArgumentError(str(error)) from None


def as_table(data: Any, name: str, required: tuple[str, ...]) -> pa.Table:
    """The data as an Arrow table that has the required columns."""
    if data is None:
        return pa.table({column: pa.array([], pa.int64()) for column in required})
    try:
        table = data.scanner().to_table() if hasattr(data, "scanner") else data  # a dataset
        table = table if isinstance(table, pa.Table) else pa.table(table)
    except (TypeError, ValueError) as error:
        raise ArgumentTypeError(f"{name} must be an Arrow table: {error}") from error
    for column, values in pandas_ranges(table.schema).items():
        if column in ("id", *required) and len(values) == len(table):
            table = with_range(table, column, values)
    table = without_row_labels(table)
    check_columns(table.column_names, name, required)
    return table


def check_columns(columns: list[str], name: str, required: tuple[str, ...]) -> None:
    for column in required:
        if column not in columns:
            raise ArgumentError(f"{name} has no column {column!r}; its columns are {columns}")
    if repeated := [column for column in columns if columns.count(column) > 1]:
        raise ArgumentError(f"{name} has more than one column {repeated[0]!r}")


def pandas_ranges(schema: pa.Schema) -> dict[str, range]:
    """pandas writes no column for an index such as 0, 1, 2, but only its name and bounds."""
    with suppress(ValueError, LookupError, TypeError):  # then it is not pandas' metadata
        return {
            index["name"]: range(index["start"], index["stop"], index["step"])
            for index in json.loads((schema.metadata or {})[b"pandas"])["index_columns"]
            if isinstance(index, dict) and index["name"] not in (None, *schema.names)
        }
    return {}


def with_range(table: pa.Table, name: str, values: range) -> pa.Table:
    column = pa.array(np.arange(values.start, values.stop, values.step))
    if not table.num_columns:
        return pa.table({name: column}, metadata=table.schema.metadata)
    return table.append_column(name, column)


def without_row_labels(table: pa.Table) -> pa.Table:
    """pandas writes an index that has no name as a column, which is no property."""
    names = table.column_names
    return table.select(
        [n for n, name in enumerate(names) if not name.startswith("__index_level_")]
    )


def rows_of(table: pa.Table, origin: Origin, ends: tuple[str, ...]) -> Rows:
    ids = [id_column(table, str(origin.name), end, origin.first_row) for end in ends]
    has_ports = ends == ENDS and IN_PORT in table.column_names
    ports = port_column(table[IN_PORT], origin) if has_ports else None
    return Rows(origin, ids, properties(table, ends, origin), ports)


def properties(table: pa.Table, ends: tuple[str, ...], origin: Origin | None = None) -> Column:
    """Each row's other columns, as a dict without its nulls."""
    origin, keys = origin or Origin("vertices"), property_keys(table, ends)
    check_columns(list(keys.values()), str(origin.name), ())
    return checked_properties({key: table[name] for name, key in keys.items()}, len(table), origin)


def property_keys(table: pa.Table, ends: tuple[str, ...]) -> dict[str, str]:
    """The key of each column that is a property. Only Loom's own tables have quoted names."""
    taken = (*ends, IN_PORT) if ends == ENDS else ends
    key = unquoted if METADATA_KEY in (table.schema.metadata or {}) else str
    return {name: key(name) for name in table.column_names if name not in taken}


def checked_properties(columns: dict[str, pa.ChunkedArray], count: int, origin: Origin) -> Column:
    """Values become Python only when they are read, so one that cannot is looked for now."""
    table = pa.table({key: _workable(column) for key, column in columns.items()})
    for key, column in zip(columns, table.columns, strict=True):
        if _problem(column) is not None:
            _raise_at_first_problem(pa.chunked_array(map(decoded, column.chunks)), key, origin)
    return from_table(table, count)


def ascending_order(ids: Integers, name: str, column: str = "id") -> Integers:
    """The order of rows whose IDs must differ."""
    return np.arange(len(ids))[id_order(ids, Origin(name), column)]


def id_column(table: Any, name: str, column: str, first_row: int = 0) -> Integers:
    """A column of vertex IDs, checked."""
    values, origin = table[column], Origin(name, first_row)
    if not len(values):
        return np.empty(0, np.int64)
    if (values := values.cast(value_type(values.type))).null_count:
        raise origin.fault(pc.index(values.is_null(), True).as_py(), f"{column} is null")
    if not pa.types.is_integer(values.type):
        raise ArgumentTypeError(f"{name}: column {column!r} must hold integers, not {values.type}")
    ids = values.to_numpy()
    if ids.min() < 0 or int(ids.max()) > MAX_ID:
        row = int(ids.argmin() if ids.min() < 0 else ids.argmax())
        raise origin.fault(row, f"{column} {ids[row]} is not between 0 and 2**62")
    return np.asarray(ids, np.int64)


def port_column(values: pa.ChunkedArray | Sequence[Any], origin: Origin) -> Integers:
    """Whole numbers of any type: with gaps among them, pandas makes them floats."""
    if isinstance(values, pa.ChunkedArray):
        with suppress(pa.ArrowException):
            ports = values.cast(pa.int64()).fill_null(NO_PORT).to_numpy()
            return np.asarray(ports.clip(1 - NO_PORT, NO_PORT))
        values = values.to_pylist()
    ports = np.full(len(values), NO_PORT)
    for row, value in enumerate(values):
        if value is not None:
            whole, _, fraction = str(value).partition(".")
            if not whole.removeprefix("-").isdecimal() or len(whole) > 20 or fraction.strip("0"):
                raise origin.fault(row, f"{IN_PORT} {value!r} is not a port number")
            ports[row] = max(1 - NO_PORT, min(int(whole), NO_PORT))
    return ports


def _workable(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_run_end_encoded(column.type):
        column = pc.run_end_decode(column)
    kind = workable_type(column.type)
    if not pa.types.is_dictionary(column.type):
        return column if kind == column.type else column.cast(kind)
    chunks = [
        pa.DictionaryArray.from_arrays(chunk.indices, chunk.dictionary.cast(kind), safe=False)
        for chunk in column.chunks
    ]
    return pa.chunked_array([concatenated_arrays(chunks)]) if chunks else column


def _problem(column: pa.ChunkedArray) -> Exception | None:
    try:
        for chunk in column.chunks:
            check_values(chunk)
    except _UNREADABLE as error:
        return error
    return None


def _raise_at_first_problem(column: pa.ChunkedArray, key: str, origin: Origin) -> None:
    start, stop = 0, len(column)
    while stop - start > 1:
        middle = (start + stop) // 2
        start, stop = (middle, stop) if _problem(column[start:middle]) is None else (start, middle)
    # There may be no problem here: the column can hold a bad value that no row uses.
    if (problem := _problem(column[start:stop])) is not None:
        raise origin.fault(start, f"column {key!r}: {problem}")
