"""Vertex and edge tables as Parquet."""

from __future__ import annotations

import base64
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from loom.errors import FileError
from loom.graph.arrow import checked_properties, pandas_ranges, with_range, without_row_labels
from loom.graph.arrow_parts import as_json
from loom.graph.arrow_values import (
    concatenated_arrays,
    decoded,
    is_list,
    is_text,
    repeats_often,
    value_type,
)
from loom.graph.files.build import FileTable, build
from loom.graph.files.columns import EDGE, VERTEX, Roles, has_roles, layout_of
from loom.graph.files.disk import new_folder
from loom.graph.files.locate import parts_of
from loom.graph.files.text_rows import with_type_column
from loom.graph.graph import Graph
from loom.graph.table_format import Header, header_of
from loom.graph.to_arrow import Tables
from loom.threads import beside

_DICTIONARY_BYTES = 3
"""Text that takes fewer bytes than this for each row was written as a dictionary."""


def read(vertices: Path | None, edges: Path) -> Graph:
    if vertices is None:
        return build(None, *_read_table(edges, EDGE))
    with beside(lambda: _read_table(edges, EDGE)) as finish_edges:
        vertex_table, header = _read_table(vertices, VERTEX)
        edge_table, _ = finish_edges()
    # Decoding leaves Arrow holding freed memory, which NumPy could not use for the graph's arrays.
    pa.default_memory_pool().release_unused()
    return build(vertex_table, edge_table, header)


def write(tables: Tables, path: Path) -> None:
    with (
        new_folder(path) as folder,
        beside(lambda: _write_table(tables.edges(), 2, folder / "edges.parquet")) as finish_edges,
    ):
        _write_table(tables.vertices(), 1, folder / "vertices.parquet")
        finish_edges()


def _write_table(table: pa.Table, id_columns: int, path: Path) -> None:
    table = with_type_column(table, id_columns)
    arrays = {name: _writable(table[name]) for name in table.column_names}
    names = table.column_names[id_columns:]
    coded = [path for name in names for path in _repetitive_leaf(name, arrays[name])]
    # Other programs are told the values' own types, and so do not take text for categories.
    schema = pa.schema([(name, value_type(array.type)) for name, array in arrays.items()])
    schema = schema.with_metadata(table.schema.metadata)
    table = pa.table(arrays)
    with (
        pa.OSFile(os.fsencode(path), "wb") as file,
        pq.ParquetWriter(
            file,
            table.schema,
            use_dictionary=coded,
            column_encoding=dict.fromkeys(table.column_names[:id_columns], "DELTA_BINARY_PACKED"),
            write_statistics=False,
            write_page_checksum=True,
            store_schema=False,
        ) as writer,
    ):
        writer.write_table(table)
        described = {b"ARROW:schema": base64.b64encode(schema.serialize())}
        writer.add_key_value_metadata(schema.metadata | described)


def _repetitive_leaf(path: str, array: pa.Array) -> list[str]:
    """The column's path in the file, if its values are worth a dictionary."""
    if is_list(array.type):
        return _repetitive_leaf(f"{path}.list.element", array.values)
    return [path] if repeats_often(array) else []


def _writable(column: pa.ChunkedArray) -> pa.Array:
    """Values of a type that Parquet lacks, such as a struct without fields, become JSON."""
    array = concatenated_arrays(column.chunks) if len(column) else pa.array([], column.type)
    array = array if is_text(value_type(array.type)) else decoded(array)
    try:
        pq.ParquetWriter(pa.BufferOutputStream(), pa.schema([("", array.type)])).close()
    except pa.ArrowException:
        return as_json(array)
    return array


def _read_table(path: Path, roles: Roles) -> tuple[FileTable, Header]:
    try:
        table = _read_parts(path) if path.is_dir() else _read_file(path)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise FileError(f"{path}: not a readable Parquet file: {error}") from None
    header = header_of(table.schema.metadata, path)
    for name, values in pandas_ranges(table.schema).items():
        if len(values) == len(table) and not has_roles(table.column_names, roles):
            table = with_range(table, name, values)
    table = without_row_labels(table)
    try:
        layout = layout_of(table.column_names, roles)
    except FileError as error:
        raise FileError(f"{path}: {error}") from None
    rows = FileTable(path, "row {}")
    rows.numbers = range(1, len(table) + 1)
    if table.column(layout.ids[0]).null_count:  # empty rows are skipped
        (kept,) = np.any([column.is_valid() for column in table.columns], axis=0).nonzero()
        table, rows.numbers = table.take(kept), (kept + 1).tolist()
    rows.ids = [
        decoded(concatenated_arrays(table.column(at).chunks)) if len(table) else []
        for at in layout.ids
    ]
    if layout.port is not None:
        rows.ports = table.column(layout.port)
    columns = {key: table.column(position) for position, key in layout.props}
    if columns := {key: c for key, c in columns.items() if c.null_count < len(c)}:
        rows.props = checked_properties(columns, len(table), rows)
    return rows, header


def _read_file(path: Path) -> pa.Table:
    """Text that repeats is read as a dictionary, which takes a tenth of the time and memory."""
    with pa.OSFile(os.fsencode(path)) as source:
        file = pq.ParquetFile(source, page_checksum_verification=True, pre_buffer=False)
        schema, coded = file.schema_arrow, _repetitive_text(file)
        if not coded or len(set(schema.names)) < len(schema.names):
            return file.read()
        rest = file.read([name for name in schema.names if name not in coded])
        # Arrow gives JSON as a dictionary only when it takes it for text.
        texts = pq.ParquetFile(
            source,
            metadata=file.metadata,
            read_dictionary=coded,
            page_checksum_verification=True,
            arrow_extensions_enabled=False,
        ).read(coded)
    columns = [
        _as_dictionary(texts[field.name], field.type) if field.name in coded else rest[field.name]
        for field in schema
    ]
    return pa.table(columns, names=schema.names, metadata=schema.metadata)


def _repetitive_text(file: pq.ParquetFile) -> list[str]:
    if not file.num_row_groups:
        return []
    texts = {f.name for f in file.schema_arrow if is_text(f.type) or f.type == pa.json_()}
    group = file.metadata.row_group(0)
    return [
        column.path_in_schema
        for column in map(group.column, range(group.num_columns))
        if column.path_in_schema in texts
        and column.total_uncompressed_size < _DICTIONARY_BYTES * group.num_rows
    ]


def _as_dictionary(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    if not pa.types.is_dictionary(column.type):
        return column
    return pa.chunked_array(
        pa.DictionaryArray.from_arrays(chunk.indices, chunk.dictionary.cast(kind), safe=False)
        for chunk in column.chunks
    )


def _read_parts(folder: Path) -> pa.Table:
    """A table as Spark, Dask and DuckDB write it. A folder such as `_type=Add` gives a column."""
    import pyarrow.dataset as ds  # slow to import

    if not (parts := list(map(str, parts_of(folder)))):
        raise ValueError("the folder has no .parquet files")
    options = {"partitioning": "hive", "partition_base_dir": str(folder)}
    # A dataset would take its columns from the first part alone.
    first = ds.dataset(parts, **options).schema
    schema = pa.unify_schemas([first, *map(pq.read_schema, parts)], promote_options="permissive")
    return ds.dataset(parts, schema, **options).to_table()
