"""The planner's statistics, kept in the file beside each graph."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import pyarrow as pa

from loom.compile.statistics import EdgeCounts, Statistics
from loom.sql.session import Session
from loom.sql.stored.catalog import Catalog
from loom.sql.stored.schema import GRAPH_ROWS
from loom.sql.tally import Tally

_BATCH_ROWS = 1 << 20

Execute: TypeAlias = Callable[[str], list[tuple[Any, ...]]]


def among_graphs(graphs: Sequence[int] | None) -> str:
    """The condition for the rows of these graphs, or of all. No graph has the number 0."""
    return "true" if graphs is None else f"graph IN ({', '.join(map(str, [0, *graphs]))})"


def read_statistics(session: Session, catalog: Catalog, graphs: Sequence[int] | None) -> Statistics:
    """What holds for all of these graphs, or for every graph."""
    chosen = among_graphs(graphs)
    tables = (f"_loom.{name}_counts WHERE {chosen}" for name in ("vertex", "edge"))
    looped = f"SELECT count(*) FROM {GRAPH_ROWS} WHERE {chosen} AND loops"
    loops = session.count(looped) > 0
    return summed_statistics(session.execute, catalog.types.by_text, *tables, loops=loops)


def summed_statistics(
    execute: Execute, codes: Mapping[str, int], vertex_counts: str, edge_counts: str, *, loops: bool
) -> Statistics:
    """The statistics of several graphs together, in SQL that DuckDB and Spark both take."""
    by_type = f"""SELECT type, sum(rows), max(max_inputs), max(max_outputs)
        FROM {vertex_counts} GROUP BY ALL"""
    by_pair = f"""SELECT src_type, dst_type, sum(rows), sum(rows * source_fan) / sum(rows),
        sum(rows * target_fan) / sum(rows), bool_and(ascending) FROM {edge_counts} GROUP BY ALL"""
    types, pairs = sorted(execute(by_type)), sorted(execute(by_pair))
    return Statistics(
        codes=dict(codes),
        vertices={code: rows for code, rows, _, _ in types},
        edges={(source, target): EdgeCounts(*counts) for source, target, *counts, _ in pairs},
        max_inputs={code: most for code, _, most, _ in types},
        max_outputs={code: most for code, _, _, most in types},
        ascending=all(row[-1] for row in pairs),
        loops=loops,
    )


def count_rows(session: Session, codes: Mapping[str, int], vertices: str, edges: str) -> Statistics:
    """The statistics of these two relations, which have the columns of a graph's tables."""
    tally = Tally()
    for add, query in (
        (tally.add_vertices, f"SELECT type, fan_in, fan_out FROM {vertices}"),
        (tally.add_edges, f"SELECT src, dst, src_type, dst_type FROM {edges}"),
    ):
        session.stream(query, _BATCH_ROWS, partial(_add_batches, add))
    return tally.statistics(codes)


def _add_batches(add: Callable[..., None], batches: pa.RecordBatchReader) -> None:
    for batch in batches:
        add(*(column.to_numpy() for column in batch.columns))


def write_statistics(
    session: Session, graphs: Mapping[int, Statistics], *, replace: bool = False
) -> None:
    vertex_rows = [
        (graph, code, rows, known.max_inputs.get(code, 0), known.max_outputs.get(code, 0))
        for graph, known in graphs.items()
        for code, rows in known.vertices.items()
    ]
    edge_rows = [
        (graph, *pair, *map(float, counts), known.ascending)
        for graph, known in graphs.items()
        for pair, counts in known.edges.items()
    ]
    for table, rows in (("vertex_counts", vertex_rows), ("edge_counts", edge_rows)):
        if replace:
            session.execute(f"DELETE FROM _loom.{table} WHERE {among_graphs(list(graphs))}")
        session.insert(f"_loom.{table}", rows)
