"""Adds each vertex's type and name to a table of matches, since an ID alone says little."""

from __future__ import annotations

from collections.abc import Callable
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from loom.sql.corpus.common_schema import common_schema, conformed, telling_schema
from loom.values import spelt_out

if TYPE_CHECKING:
    from loom import Database, Graph

# Nodes need no name in ONNX, but the values that they produce do.
_LOOK_UP = """
SELECT v.type, coalesce(
    nullif(v.props ->> 'name', ''),
    list_filter(v.props ->> '$.outputs[*]', lambda name: name <> '')[1]
) AS name, v.props ->> '_id' AS id
FROM wanted w LEFT JOIN vertices v ON v.graph = w.graph AND v.id = w.id
ORDER BY w.position
"""


def described_from_database(db: Database, matches: pa.Table) -> pa.Table:
    def look_up(rows: pa.Array, ids: pa.Array) -> list[pa.Array]:
        graphs = matches.column(0).take(rows)
        wanted = pa.table({"graph": graphs, "id": ids, "position": np.arange(len(ids))})
        found = db.sql(_LOOK_UP, wanted=wanted).to_arrow_table()
        return [column.combine_chunks() for column in found.columns]

    return _described(matches, look_up)


def described_from_graph(graph: Graph, matches: pa.Table) -> pa.Table:
    def look_up(_: pa.Array, ids: pa.Array) -> list[pa.Array]:
        coded = ids.dictionary_encode()
        found = [graph.pmap[vertex] for vertex in coded.dictionary.to_pylist()]
        types, own_ids = ([props.get(key) for props in found] for key in ("_type", "_id"))
        columns = types, list(map(_name, found)), own_ids
        return [_texts(column).take(coded.indices) for column in columns]

    return _described(matches, look_up)


def _described(
    matches: pa.Table, look_up: Callable[[pa.Array, pa.Array], list[pa.Array]]
) -> pa.Table:
    """`look_up` takes rows and an ID of each, and gives types, names and the user's own IDs."""
    columns, has_own_ids = {}, False
    for node in matches.column_names:
        columns[node] = ids = matches[node].combine_chunks()
        if node == "_graph":
            continue
        if pa.types.is_integer(ids.type):
            found = items = look_up(pa.array(np.arange(len(ids))), ids)
        else:  # a starred name has a list
            offsets = np.append(0, ids.value_lengths().fill_null(0).to_numpy().cumsum())
            items = look_up(ids.value_parent_indices(), ids.flatten())
            found = [pa.LargeListArray.from_arrays(offsets, column) for column in items]
        columns[f"{node}.type"], columns[f"{node}.name"], columns[f"{node}.id"] = found
        has_own_ids |= items[-1].null_count < len(items[-1])
    return pa.table({k: v for k, v in columns.items() if has_own_ids or not k.endswith(".id")})


def by_body(found: list[tuple[str, pa.Table]]) -> pa.Table:
    """One table. If there are bodies, its first column has each row's: null for the main graph."""
    if len(found) == 1:
        return found[0][1]
    tables = [
        rows.add_column(0, "_body", pa.repeat(pa.scalar(path or None, pa.string()), len(rows)))
        if rows.num_columns
        else pa.table({"_body": pa.array([path or None] * len(rows), pa.string())})
        for path, rows in found
    ]
    # A table without rows says nothing of its columns' types.
    tables = [table for table in tables if table.num_rows] or tables[:1]
    if all(table.schema == tables[0].schema for table in tables):
        return pa.concat_tables(tables)
    schema = common_schema(list(map(telling_schema, tables)))
    batches = (batch for table in tables for batch in table.to_batches())
    return pa.Table.from_batches([conformed(batch, schema) for batch in batches])


def labelled(described: pa.Table) -> pa.Table:
    """One column of text for each pattern node."""
    data = described.to_pydict()
    columns = {name: values for name, values in data.items() if "." not in name}
    if "_body" in columns:
        columns["_body"] = [path or "" for path in columns["_body"]]
    for node in columns:
        if f"{node}.type" in data:
            facets = (data[f"{node}.type"], data[f"{node}.name"], data.get(f"{node}.id"))
            columns[node] = list(map(_cell, data[node], *(own or repeat(None) for own in facets)))
    return pa.table(columns)


def _cell(vertex: Any, kind: Any, name: Any, own_id: Any) -> str:
    if isinstance(vertex, list):
        return ", ".join(map(_cell, vertex, kind, name, own_id or repeat(None)))
    words = (kind, name or f"#{vertex}") if own_id is None else (kind, name, f"#{own_id}")
    return "" if vertex is None else " ".join(filter(None, words))


def _name(props: Any) -> Any:
    outputs = props.get("outputs")
    names = [props.get("name"), *(outputs if isinstance(outputs, list) else ())]
    return next((name for name in names if name is not None and name != ""), None)


def _texts(values: list[Any]) -> pa.Array:
    return pa.array(
        [None if value is None else spelt_out(str(value)) for value in values], pa.string()
    )
