"""What someone would write without Loom: pyarrow for the files, and dicts and lists in between."""

from __future__ import annotations

import gc
import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq


class Script:
    """A graph as dicts, read from Parquet files."""

    def __init__(self, folder: Path) -> None:
        gc.disable()  # collections would walk the growing graph again and again
        self.props: dict[int, dict[str, Any]] = {}
        for row in pq.read_table(folder / "vertices.parquet").to_pylist():
            row["attrs"] = json.loads(row["attrs"])
            self.props[row.pop("id")] = row
        self.ins: dict[int, list[int]] = {vertex: [] for vertex in self.props}
        self.outs: dict[int, list[int]] = {vertex: [] for vertex in self.props}
        self.index: dict[tuple[int, int], int] = {}
        edges = pq.read_table(folder / "edges.parquet").to_pydict()
        for source, target, index in zip(edges["src"], edges["dst"], edges["index"], strict=True):
            self.ins[target].append(source)
            self.outs[source].append(target)
            self.index[source, target] = index

    def of_type(self, vertices: Any, name: str) -> list[int]:
        props = self.props
        return [vertex for vertex in vertices if props[vertex]["_type"] == name]

    def linear(self) -> list[tuple[int, ...]]:
        """The induced matches of the pattern `linear`, by backtracking from each MatMul."""
        ins = self.ins
        return [
            (w, m, a, b)
            for m in self.of_type(self.props, "MatMul")
            for w in self.of_type(ins[m], "Initializer")
            for a in self.of_type(self.outs[m], "Add")
            for b in self.of_type(ins[a], "Initializer")
            if b != w and b not in ins[m] and w not in ins[a]
        ]

    def fuse(self) -> int:
        """Turn each MatMul and Add into a Gemm, keeping ports and edge properties."""
        ins, outs, index = self.ins, self.outs, self.index
        matmuls = self.of_type(self.props, "MatMul")
        pairs = [(m, a) for m in matmuls for a in self.of_type(outs[m], "Add")]
        for m, a in pairs:
            port = ins[a].index(m)
            ins[a][port : port + 1] = ins[m]
            for source in ins.pop(m):
                outs[source][outs[source].index(m)] = a
                index[source, a] = index.pop((source, m))
            del index[m, a], outs[m], self.props[m]
            self.props[a]["_type"] = "Gemm"
        return len(pairs)

    def write(self, folder: Path) -> None:
        folder.mkdir()
        rows = self.props.values()
        columns = {key: [row[key] for row in rows] for key in ("_type", "name", "dtype", "shape")}
        attrs = pa.array([json.dumps(row["attrs"]) for row in rows], pa.json_())
        vertices = pa.table({"id": list(self.props), **columns, "attrs": attrs})
        pq.write_table(vertices, folder / "vertices.parquet")
        pairs = [(source, target) for target, sources in self.ins.items() for source in sources]
        edges = {"src": [s for s, _ in pairs], "dst": [t for _, t in pairs]}
        edges["index"] = [self.index[pair] for pair in pairs]
        pq.write_table(pa.table(edges), folder / "edges.parquet")
