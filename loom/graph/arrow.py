"""Graphs from Arrow tables."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.errors import ArgumentError, ArgumentTypeError
from loom.graph.arrow_parts import from_table
from loom.graph.assemble import assemble
from loom.graph.bulk import Integers, among, run_starts, sort_order
from loom.graph.column import Column
from loom.graph.graph import Graph

MAX_ID = 2**62
"""Leaves room for the IDs that rewrites add, within SQL's 64-bit integers."""


def from_arrow(vertices: Any, edges: Any) -> Graph:
    """The graph, or an error that names the first bad row."""
    vertices = as_table(vertices, "vertices", ("id",))
    edges = as_table(edges, "edges", ("src", "dst"))
    ids = id_column(vertices, "vertices", "id")
    sources, targets = id_column(edges, "edges", "src"), id_column(edges, "edges", "dst")
    ascending = ids[order := ascending_order(ids, "vertices")]
    for column, ends in (("src", sources), ("dst", targets)):
        if len(dangling := np.flatnonzero(~among(ends, ascending))):
            raise dangling_edge(dangling[0], column, ends[dangling[0]])
    props = properties(vertices, ("id",)).take(order)
    edge_props = properties(edges, ("src", "dst"))
    return Graph._holding(assemble(ascending, props, sources, targets, edge_props))


def properties(table: pa.Table, ends: tuple[str, ...]) -> Column:
    """Each row's other columns, as a dict without its nulls."""
    return from_table(table.drop_columns([n for n in ends if n in table.column_names]), len(table))


def ascending_order(ids: Integers, name: str, column: str = "id") -> Integers:
    """The order of rows whose IDs must differ."""
    order = sort_order(ids)
    if len(repeats := order[~run_starts(ids[order])]):
        raise ArgumentError(
            f"{name} row {repeats.min()}: {column} {ids[repeats.min()]} is repeated"
        )
    return order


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
