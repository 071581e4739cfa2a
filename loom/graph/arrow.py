"""Graphs from Arrow tables."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.errors import ArgumentError, ArgumentTypeError
from loom.graph.bulk import Integers, collector_paused, positions_in
from loom.graph.store import Store
from loom.values import NO_PROPS, Props

MAX_ID = 2**62
"""Leaves room for the IDs that rewrites add, within SQL's 64-bit integers."""


def fill_from_arrow(store: Store, vertices: Any, edges: Any) -> None:
    """Fill an empty store, or raise an error that names the first bad row."""
    vertices = as_table(vertices, "vertices", ("id",))
    edges = as_table(edges, "edges", ("src", "dst"))
    ids = id_column(vertices, "vertices", "id")
    sources, targets = id_column(edges, "edges", "src"), id_column(edges, "edges", "dst")
    _check_structure(ids, sources, targets)
    order = np.argsort(ids, kind="stable")
    ascending = ids[order]
    with collector_paused():
        # One int object for each vertex, shared by every table that names it.
        objects = ascending.astype(object)
        source_ids = objects[positions_in(ascending, sources)].tolist()
        target_ids = objects[positions_in(ascending, targets)].tolist()
        props = rows_as_props(vertices.drop_columns("id"), len(ids))
        store.vertex_props.update(zip(objects, map(props.__getitem__, order.tolist()), strict=True))
        props = rows_as_props(edges.drop_columns(["src", "dst"]), len(sources))
        store.edge_props.update(zip(zip(source_ids, target_ids, strict=True), props, strict=True))
        for source, target in store.edge_props:
            store.outputs.setdefault(source, []).append(target)
            store.inputs.setdefault(target, []).append(source)
    store.next_id = int(ascending[-1]) + 1 if len(ids) else 0


def as_table(data: Any, name: str, required: tuple[str, ...]) -> pa.Table:
    """The data as an Arrow table that has the required columns."""
    if data is None:
        return pa.table({column: pa.array([], pa.int64()) for column in required})
    try:
        table = data if isinstance(data, pa.Table) else pa.table(data)
    except (TypeError, ValueError) as error:
        raise ArgumentTypeError(f"{name} must be an Arrow table: {error}") from error
    check_columns(table.column_names, name, required)
    return table


def check_columns(columns: list[str], name: str, required: tuple[str, ...]) -> None:
    for column in required:
        if column not in columns:
            raise ArgumentError(f"{name} has no column {column!r}; its columns are {columns}")
    if repeated := [column for column in columns if columns.count(column) > 1]:
        raise ArgumentError(f"{name} has more than one column {repeated[0]!r}")


def id_column(table: Any, name: str, column: str, first_row: int = 0) -> Integers:
    """A column of vertex IDs, checked."""
    values = table[column]
    if not len(values):
        return np.empty(0, np.int64)
    if values.null_count:
        row = first_row + pc.index(values.is_null(), True).as_py()
        raise ArgumentError(f"{name} row {row}: {column} is null")
    if not pa.types.is_integer(values.type):
        raise ArgumentTypeError(f"{name}: column {column!r} must hold integers, not {values.type}")
    ids = values.to_numpy()
    if ids.min() < 0 or int(ids.max()) > MAX_ID:
        row = int(ids.argmin() if ids.min() < 0 else ids.argmax())
        raise ArgumentError(
            f"{name} row {first_row + row}: {column} {ids[row]} is not between 0 and 2**62"
        )
    return np.asarray(ids, np.int64)


def rows_as_props(table: pa.Table, count: int) -> list[Props]:
    """Each row as a dict without its nulls. Equal rows may share one dict."""
    distinct, choice = distinct_props(table, count)
    return list(map(distinct.__getitem__, choice.tolist()))


def distinct_props(table: pa.Table, count: int) -> tuple[list[Props], Integers]:
    """Dicts, and for each row the position of its own. Rows of names and integers mostly repeat."""
    choice = np.zeros(count, np.int64)
    if not table.column_names or not count:
        return [NO_PROPS], choice
    if all(_is_categorical(column.type) for column in table.columns):
        for column in table.columns:
            encoded = pc.dictionary_encode(column).combine_chunks()
            codes = encoded.indices.cast(pa.int64()).fill_null(len(encoded.dictionary)).to_numpy()
            combined = pc.dictionary_encode(
                pa.array(choice * (len(encoded.dictionary) + 1) + codes)
            )
            choice = combined.indices.to_numpy().astype(np.int64)
        first_rows = np.empty(len(combined.dictionary), np.int64)
        first_rows[choice] = np.arange(count)
        table = table.take(first_rows)
    else:
        choice = np.arange(count)
    names = table.column_names
    columns = [column.to_pylist(maps_as_pydicts="strict") for column in table.columns]
    return [
        {name: value for name, value in zip(names, row, strict=True) if value is not None}
        for row in zip(*columns, strict=True)
    ], choice


def repeated_id(row: int, vertex: int) -> ArgumentError:
    return ArgumentError(f"vertices row {row}: id {vertex} is repeated")


def dangling_edge(row: int, column: str, end: int) -> ArgumentError:
    return ArgumentError(f"edges row {row}: {column} {end} is not a vertex")


def self_loop(row: int, vertex: int) -> ArgumentError:
    return ArgumentError(f"edges row {row}: ({vertex}, {vertex}) is a self-loop")


def repeated_edge(row: int, source: int, target: int) -> ArgumentError:
    return ArgumentError(
        f"edges row {row}: ({source}, {target}) is repeated; "
        "list a parallel edge's properties under `_also`"
    )


def _is_categorical(kind: pa.DataType) -> bool:
    tests = (
        pa.types.is_string,
        pa.types.is_large_string,
        pa.types.is_integer,
        pa.types.is_dictionary,
    )
    return any(test(kind) for test in tests)


def _check_structure(ids: Integers, sources: Integers, targets: Integers) -> None:
    if (row := _first_repeat(ids)) is not None:
        raise repeated_id(row, ids[row])
    for column, ends in (("src", sources), ("dst", targets)):
        if len(dangling := np.flatnonzero(~np.isin(ends, ids))):
            raise dangling_edge(dangling[0], column, ends[dangling[0]])
    if len(loops := np.flatnonzero(sources == targets)):
        raise self_loop(loops[0], sources[loops[0]])
    ascending = np.sort(ids)
    pairs = positions_in(ascending, sources) * len(ids) + positions_in(ascending, targets)
    if (row := _first_repeat(pairs)) is not None:
        raise repeated_edge(row, sources[row], targets[row])


def _first_repeat(values: Integers) -> int | None:
    order = np.argsort(values, kind="stable")
    repeats = order[1:][np.diff(values[order]) == 0]
    return int(repeats.min()) if len(repeats) else None
