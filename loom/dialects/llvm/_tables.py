"""A graph of LLVM IR as the columns that writing it needs. A vertex is known by its row."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom import Graph
from loom.dialects.llvm._listing import TEXT
from loom.dialects.llvm._walk import NONE, Integers, Members
from loom.errors import GraphError


class Tables:
    def __init__(self, graph: Any) -> None:
        graph = graph if isinstance(graph, Graph) else Graph.from_hgraph(graph)
        self._vertices, edges = graph.to_arrow()
        self.ids: Integers = self._vertices["id"].to_numpy()
        self.count = len(self.ids)
        self.kinds = self.texts("_type")
        sources, targets, kinds, places = _unfolded(edges)
        sources, targets = self.ids.searchsorted(sources), self.ids.searchsorted(targets)

        (rows,) = (kinds == 0).nonzero()
        rows = rows[np.lexsort((places[rows], targets[rows]))]
        self.uses = Members(sources[rows], targets[rows], places[rows])
        self._use_starts = np.append(
            0, np.bincount(self.uses.owners, minlength=self.count).cumsum()
        )
        (rows,) = (kinds == 1).nonzero()
        self.holders = np.full(self.count, NONE)
        self.holders[targets[rows]] = sources[rows]
        self.ranks = np.zeros(self.count, np.int64)
        """They ascend among the vertices that one holds."""
        self.ranks[targets[rows]] = places[rows]

    def column(self, key: str, type: pa.DataType) -> pa.Array:
        if key not in self._vertices.column_names:
            return pa.nulls(self.count, type)
        column = self._vertices[key].combine_chunks()
        try:
            return pa.array(_values(column), type) if _is_json(column) else column.cast(type)
        except pa.ArrowException as error:
            raise GraphError(f"a vertex has a {key} that is no {type}: {error}") from None

    def texts(self, key: str) -> pa.Array:
        return self.column(key, TEXT)

    def are(self, *kinds: str) -> Any:
        return pc.is_in(self.kinds, pa.array(kinds, TEXT)).to_numpy(zero_copy_only=False)

    def props(self, rows: Integers, *keys: str) -> list[dict[str, Any]]:
        keys = tuple(key for key in keys if key in self._vertices.column_names)
        columns = [_values(self._vertices[key].take(rows)) for key in keys]
        return [dict(zip(keys, values, strict=True)) for values in zip(*columns, strict=True)]

    def operands(self, row: int) -> list[int]:
        return self.uses.ids[self._use_starts[row] : self._use_starts[row + 1]].tolist()  # type: ignore[no-any-return]

    def error(self, row: int, reason: str) -> GraphError:
        (props,) = self.props(np.array([row]), "_type", "function", "file", "line")
        where = f" in {props['function']}" if props.get("function") else ""
        source = f", {props.get('file')}:{props['line']}" if props.get("line") else ""
        return GraphError(f"vertex {self.ids[row]} ({props['_type']}{where}{source}): {reason}")


def _unfolded(edges: pa.Table) -> list[Integers]:
    """For each use its ends, its kind and its place. Kind 0 is `use`, and 1 is `holds`."""
    kinds = ["use", "holds"]
    if "_type" not in edges.column_names:
        return [np.zeros(0, np.int64)] * 4
    codes = pc.index_in(edges["_type"], pa.array(kinds)).fill_null(NONE).to_numpy()
    places = np.arange(len(edges))
    if "index" in edges.column_names:
        places = np.where(codes == 0, edges["index"].fill_null(0).to_numpy(), places)
    columns = [edges["src"].to_numpy(), edges["dst"].to_numpy(), codes, places]
    if "_also" not in edges.column_names:
        return columns
    (rows,) = edges["_also"].is_valid().to_numpy().nonzero()
    further = [
        (row, kinds.index(use["_type"]), use.get("index", 0) if use["_type"] == "use" else row)
        for row, uses in zip(rows.tolist(), _values(edges["_also"].take(rows)), strict=True)
        for use in uses
        if use.get("_type") in kinds
    ]
    rows, codes, places = np.array(further, np.int64).reshape(-1, 3).T
    return list(map(np.append, columns, (columns[0][rows], columns[1][rows], codes, places)))


def _is_json(column: pa.Array) -> bool:
    return isinstance(column.type, pa.JsonType)


def _values(column: pa.Array) -> list[Any]:
    values: list[Any] = column.to_pylist()
    return [text and json.loads(text) for text in values] if _is_json(column) else values
