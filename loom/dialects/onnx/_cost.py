"""Sums what the clauses of `cost.loom` say of each operator, by graph and type."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from loom import Database, Program, topological_order
from loom.dialects.onnx._sizes import names_in, substituted
from loom.errors import ArgumentError

RELATIONS = ("flops", "bytes", "weight")

_OPERATORS = """
SELECT v.graph, v.id, v.type FROM vertices v JOIN graphs g USING (graph)
WHERE g.type = 'onnx' AND v.type NOT IN ('Input', 'Initializer', 'Output')
"""

# An operator's figure is NULL if it is unknown, and then so is the sum. A weight counts once.
_BY_TYPE = f"""
WITH sizes AS (
    SELECT graph, v, CASE WHEN count(n) = count(*) THEN sum(n) END AS n FROM bytes GROUP BY ALL
), first_readers AS (
    SELECT e.graph, src, min(dst) AS v FROM edges e JOIN weight w ON w.graph = e.graph AND w.v = src
    SEMI JOIN ({_OPERATORS}) o ON o.graph = e.graph AND o.id = dst GROUP BY ALL
), weights AS (
    SELECT r.graph, r.v, CASE WHEN count(n) = count(*) THEN sum(n) END AS n
    FROM first_readers r LEFT JOIN sizes s ON s.graph = r.graph AND s.v = src GROUP BY ALL
), costs AS (
    SELECT o.graph, type, f.n AS flops,
        CASE WHEN w.v IS NULL THEN 0 ELSE w.n END AS weight_bytes,
        CASE WHEN own.v IS NULL THEN s.n ELSE 0 END AS result_bytes
    FROM ({_OPERATORS}) o
    LEFT JOIN (SELECT graph, v, max(n) AS n FROM flops GROUP BY ALL) f
        ON f.graph = o.graph AND f.v = id
    LEFT JOIN weights w ON w.graph = o.graph AND w.v = id
    LEFT JOIN sizes s ON s.graph = o.graph AND s.v = id
    LEFT JOIN weight own ON own.graph = o.graph AND own.v = id
)
SELECT graph, type, count(*) AS count, {{sums}},
    count(*) FILTER (flops + weight_bytes + result_bytes IS NULL) AS unknown
FROM costs GROUP BY ALL ORDER BY graph, flops DESC NULLS FIRST, type
"""
_FIGURES = ("flops", "weight_bytes", "result_bytes")

# A vertex's results take room from when it runs until its last reader has run.
_PEAKS = """
WITH turns AS (
    SELECT v.graph, id, coalesce(o.turn, id) AS turn, type
    FROM vertices v LEFT JOIN reordered o USING (graph, id)
), lives AS (
    SELECT b.graph, b.n, t.turn AS first, coalesce(r.last, t.turn) AS last
    FROM bytes b JOIN turns t ON t.graph = b.graph AND t.id = b.v
    ANTI JOIN weight w ON w.graph = b.graph AND w.v = b.v
    LEFT JOIN (
        SELECT e.graph, src, max(if(t.type = 'Output', 1::BIGINT << 62, turn)) AS last
        FROM edges e JOIN turns t ON t.graph = e.graph AND t.id = dst GROUP BY ALL
    ) r ON r.graph = b.graph AND r.src = b.v
), changes AS (
    SELECT graph, first AS turn, n FROM lives UNION ALL SELECT graph, last + 1, -n FROM lives
)
SELECT graph, CASE WHEN count(n) = count(*) THEN max(live) END::BIGINT
FROM (SELECT *, sum(n) OVER (PARTITION BY graph ORDER BY turn) AS live FROM changes) GROUP BY ALL
"""

_UNORDERED = """
SELECT DISTINCT graph FROM edges JOIN graphs g USING (graph) WHERE src > dst AND g.type = 'onnx'
"""


class Sizes:
    """Binds named sizes, and notes those that stay open."""

    def __init__(self, numbers: Mapping[str, int]) -> None:
        self._numbers = dict(numbers)
        self.seen: set[str] = set()
        self.has_unnamed = False

    def sized(self, shape: Any) -> list[int] | None:
        if not isinstance(shape, list):
            return None
        self.has_unnamed |= None in shape
        self.seen.update(*map(names_in, shape))
        numbers = [
            size for own in shape if isinstance(size := substituted(own, self._numbers), int)
        ]
        return numbers if len(numbers) == len(shape) else None


class Costs(NamedTuple):
    by_type: pa.Table
    peaks: dict[str, int | None]
    """For each graph, the most bytes that its inputs and results take at once."""


def costs_of(db: Database, program: Program) -> Costs:
    tables = program.query(db, list(RELATIONS))
    columns = {"flops": ["v", "n"], "bytes": ["v", "k", "n"], "weight": ["v"]}
    for name, own in columns.items():
        schema = pa.schema({"graph": pa.string(), **dict.fromkeys(own, pa.int64())})
        try:
            tables[name] = tables[name].rename_columns(schema.names).cast(schema)
        except pa.ArrowException as error:
            raise ArgumentError(f"the rows of {name} must be whole numbers: {error}") from None
    sums = (f"CASE WHEN count({n}) = count(*) THEN sum({n}) END::BIGINT AS {n}" for n in _FIGURES)
    by_type = db.sql(_BY_TYPE.format(sums=", ".join(sums)), **tables).to_arrow_table()
    return Costs(by_type, dict(db.sql(_PEAKS, reordered=_reordered(db), **tables).fetchall()))


def _reordered(db: Database) -> pa.Table:
    """For the graphs whose IDs are no order to run in, as after a rewrite, each vertex's turn."""
    schema = pa.schema({"graph": pa.string(), "id": pa.int64(), "turn": pa.int64()})
    tables = [schema.empty_table()]
    for (name,) in db.sql(_UNORDERED).fetchall():
        ids = topological_order(db[name].load())
        tables.append(pa.table([[name] * len(ids), ids, np.arange(len(ids))], schema=schema))
    return pa.concat_tables(tables)
