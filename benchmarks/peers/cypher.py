"""Ladybug, an embedded graph database, queried in Cypher.

Its matches are injective but neither induced nor deduplicated, so it does less work than Loom.
"""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from itertools import combinations

import ladybug
import numpy as np
import pyarrow as pa

from benchmarks.peers.shape import Shape
from benchmarks.workload import Arrays


def load(graph: Arrays, select: str) -> Ladybug:
    """The graph in whichever layout is faster for this kind of pattern."""
    return _TablePerType(graph) if any(Shape.parse(select).types) else _OneTable(graph)


class Ladybug(ABC):
    """An in-memory database that holds one graph."""

    def __init__(self) -> None:
        self._database = ladybug.Database(":memory:")
        self._connection = ladybug.Connection(self._database)

    @abstractmethod
    def match(self, select: str) -> pa.Table:
        """One column of IDs for each pattern node."""

    def _copy(self, table: str, rows: pa.Table, options: str = "") -> None:
        self._connection.execute(f"COPY {table} FROM $rows {options}", {"rows": rows})


class _OneTable(Ladybug):
    """For patterns without types, which a table for each type slows down."""

    def __init__(self, graph: Arrays) -> None:
        super().__init__()
        self._connection.execute("CREATE NODE TABLE V(id INT64 PRIMARY KEY)")
        self._connection.execute("CREATE REL TABLE E(FROM V TO V)")
        self._copy("V", pa.table({"id": graph.ids}))
        self._copy("E", pa.table({"src": graph.src, "dst": graph.dst}))

    def match(self, select: str) -> pa.Table:
        # Writing a large result straight to Arrow gains more than a prepared statement would.
        query = _cypher(Shape.parse(select), {})
        return self._connection.query_as_arrow(query, 1 << 20).get_as_arrow()


class _TablePerType(Ladybug):
    """Types as labels, which is several times as fast as filtering on a column."""

    def __init__(self, graph: Arrays) -> None:
        super().__init__()
        self._labels = {name: f"T{code}" for code, name in enumerate(graph.type_names)}
        self._statements: dict[str, ladybug.PreparedStatement] = {}

        for code, label in enumerate(self._labels.values()):
            self._connection.execute(f"CREATE NODE TABLE {label}(id INT64 PRIMARY KEY)")
            self._copy(label, pa.table({"id": np.flatnonzero(graph.types == code)}))

        width = len(graph.type_names)
        pair_of_edge = graph.types[graph.src] * width + graph.types[graph.dst]
        pairs = {pair: divmod(pair, width) for pair in np.unique(pair_of_edge).tolist()}
        ends = ", ".join(f"FROM T{a} TO T{b}" for a, b in pairs.values())
        self._connection.execute(f"CREATE REL TABLE E({ends})")
        for pair, (a, b) in pairs.items():
            chosen = pair_of_edge == pair
            rows = pa.table({"src": graph.src[chosen], "dst": graph.dst[chosen]})
            self._copy("E", rows, f"(from='T{a}', to='T{b}')")

    def match(self, select: str) -> pa.Table:
        shape = Shape.parse(select)
        if any(name not in self._labels for name in shape.types if name):
            # An unknown label is an error in Cypher.
            return pa.table({name: pa.array([], pa.int64()) for name in shape.names})
        if select not in self._statements:
            # Planning a large pattern takes seconds, so it is done once.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                self._statements[select] = self._connection.prepare(_cypher(shape, self._labels))
        return self._connection.execute(self._statements[select]).get_as_arrow()


def _cypher(shape: Shape, labels: dict[str, str]) -> str:
    parts = [
        f"(v{node}:{labels[name]})" if name else f"(v{node})"
        for node, name in enumerate(shape.types)
    ]
    parts += [f"(v{source})-[:E]->(v{target})" for source, target in shape.edges]
    apart = [
        f"v{a}.id <> v{b}.id" for a, b in combinations(shape.nodes, 2) if shape.may_coincide(a, b)
    ]
    where = f" WHERE {' AND '.join(apart)}" if apart else ""
    columns = ", ".join(f"v{node}.id" for node in shape.nodes)
    return f"MATCH {', '.join(parts)}{where} RETURN {columns}"
