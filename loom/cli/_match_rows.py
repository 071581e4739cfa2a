"""Adds each vertex's type and name to a table of matches, since an ID alone says little."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

if TYPE_CHECKING:
    from loom import Database, Graph

# Nodes need no name in ONNX, but the values that they produce do.
_LOOK_UP = """
SELECT v.type, coalesce(
    nullif(v.props ->> 'name', ''),
    list_filter(v.props ->> '$.outputs[*]', lambda name: name <> '')[1]
) AS name
FROM wanted w JOIN vertices v ON v.graph = w.graph AND v.id = w.id
ORDER BY w.position
"""


def described_from_database(db: Database, matches: pa.Table) -> pa.Table:
    graphs, positions = matches.column(0), np.arange(matches.num_rows)
    columns = {"_graph": graphs}
    for node, ids in zip(matches.column_names[1:], matches.columns[1:], strict=True):
        wanted = pa.table({"graph": graphs, "id": ids, "position": positions})
        found = db.sql(_LOOK_UP, wanted=wanted).to_arrow_table()
        columns |= {node: ids, f"{node}.type": found["type"], f"{node}.name": found["name"]}
    return pa.table(columns)


def described_from_graph(graph: Graph, matches: pa.Table) -> pa.Table:
    columns = {}
    for node in matches.column_names:
        ids, rows = np.unique(matches[node].to_numpy(), return_inverse=True)
        found = [graph.pmap[vertex] for vertex in ids.tolist()]
        columns[node] = matches[node]
        columns[f"{node}.type"] = _texts([props.get("_type") for props in found]).take(rows)
        columns[f"{node}.name"] = _texts([_name(props) for props in found]).take(rows)
    return pa.table(columns)


def labelled(described: pa.Table) -> pa.Table:
    """One column of text for each pattern node."""
    data = described.to_pydict()
    columns = {name: values for name, values in data.items() if "." not in name}
    for node in columns:
        if f"{node}.type" in data:
            cells = zip(data[node], data[f"{node}.type"], data[f"{node}.name"], strict=True)
            columns[node] = [
                " ".join(filter(None, (kind, name or f"#{vertex}"))) for vertex, kind, name in cells
            ]
    return pa.table(columns)


def _name(props: Any) -> Any:
    outputs = props.get("outputs")
    names = [props.get("name"), *(outputs if isinstance(outputs, list) else ())]
    return next((name for name in names if name is not None and name != ""), None)


def _texts(values: list[Any]) -> pa.Array:
    return pa.array([None if value is None else str(value) for value in values], pa.string())
