"""Relations whose rows an algorithm finds, on a graph that a query gave as its edges."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.graph.bulk import NONE, Integers, distinct, row_ranks
from loom.graph.dominators import immediate_dominators
from loom.graph.reach import components, reached, shortest
from loom.language.clauses import Relation

_Keys = Sequence[pa.ChunkedArray]


class _Vertices:
    """Numbers the keys in several tables alike, and in their own order."""

    def __init__(self, *tables: _Keys) -> None:
        self._columns = [
            pa.concat_arrays([chunk for own in column for chunk in own.chunks] or [pa.nulls(0)])
            for column in zip(*tables, strict=True)
        ]
        numbers, *others = map(_as_numbers, self._columns)
        is_dense = not others and numbers.max(initial=0) < 2 * len(numbers)
        numbers = numbers if is_dense else row_ranks(numbers, *others)
        self.count = int(numbers.max(initial=NONE)) + 1
        self.of_tables = np.split(numbers, np.cumsum([len(table[0]) for table in tables[:-1]]))
        self._rows = np.zeros(self.count, np.int64)
        self._rows[numbers] = np.arange(len(numbers))

    def keys(self, vertices: Integers) -> list[pa.Array]:
        return [column.take(self._rows[vertices]) for column in self._columns]


def along_paths(relation: Relation, starts: pa.Table, edges: pa.Table) -> list[pa.Array] | None:
    """The relation's columns, from its first rows and the result of `select_paths`.

    None if a cycle keeps improving a value, or the sums are too large to be exact.
    """
    width = len(relation.columns)
    first_keys, head_keys = (table.select(relation.keys).columns for table in (starts, edges))
    vertices = _Vertices(first_keys, edges.columns[width:], head_keys)
    firsts, sources, targets = vertices.of_tables
    if len(relation.keys) == width:
        is_start = np.zeros(vertices.count, bool)
        is_start[firsts] = True
        return vertices.keys(reached(is_start, sources, targets).nonzero()[0])

    (column,) = set(range(width)).difference(relation.keys)
    sign = 1.0 if relation.aggregates[column] == "min" else -1.0
    values, lengths = (sign * table[column].to_numpy() for table in (starts, edges))
    distances = shortest(vertices.count, (firsts, values), (sources, targets, lengths))
    if distances is None:
        return None
    (found,) = np.isfinite(distances).nonzero()
    columns = vertices.keys(found)
    columns.insert(column, pa.array((sign * distances[found]).astype(np.int64)))
    return columns


def graph_aggregate(aggregate: str, rows: pa.Table) -> list[pa.Array]:
    """The last two columns are the vertex and another, or None. Those before tell graphs apart."""
    has_other = rows.columns[-1].is_valid().to_numpy()
    edges = rows.filter(has_other).columns
    vertices = _Vertices(rows.columns[:-1], [*edges[:-2], edges[-1]])
    own, others = vertices.of_tables
    if aggregate == "strong_component":
        groups = components(vertices.count, own[has_other], others)
        least = np.full(vertices.count, vertices.count)
        np.minimum.at(least, groups, np.arange(vertices.count))
        found = distinct(own, others)
        results = least[groups[found]]
    else:
        root = vertices.count  # it leads to all the entries
        sources = np.full(len(own), root)
        sources[has_other] = others
        nearest = immediate_dominators(root + 1, root, sources, own)
        (found,) = ((nearest != NONE) & (nearest != root)).nonzero()
        results = nearest[found]
    return [*vertices.keys(found), vertices.keys(results)[-1]]


def _as_numbers(column: pa.Array) -> Integers:
    """They sort as the values do, and none is negative."""
    numbers: Integers
    if pa.types.is_int64(column.type) and not column.null_count:
        numbers = column.to_numpy()
        if numbers.min(initial=0) >= 0:
            return numbers
    numbers = pc.rank(column, tiebreaker="dense").to_numpy().astype(np.int64)
    return numbers
