"""The planner's statistics, kept in the file beside each graph."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import pyarrow as pa

from loom.compile.statistics import EdgeCounts, Statistics
from loom.sql.session import Session


def read_statistics(
    session: Session, codes: Mapping[str, int], graphs: Sequence[int] | None
) -> Statistics:
    """What holds for all of these graphs, or for every graph."""
    chosen = "true" if graphs is None else f"graph IN ({', '.join(map(str, [0, *graphs]))})"
    return _statistics(
        session,
        codes,
        f"""SELECT type, sum(rows), max(max_inputs), max(max_outputs)
        FROM _loom.vertex_counts WHERE {chosen} GROUP BY ALL""",
        f"""SELECT src_type, dst_type, sum(rows), sum(rows * source_fan) / sum(rows),
            sum(rows * target_fan) / sum(rows), bool_and(ascending)
        FROM _loom.edge_counts WHERE {chosen} GROUP BY ALL""",
    )


def count_rows(session: Session, codes: Mapping[str, int], vertices: str, edges: str) -> Statistics:
    """The statistics of these two relations, which have the columns of a graph's tables."""
    return _statistics(
        session,
        codes,
        f"SELECT type, count(*), max(fan_in), max(fan_out) FROM {vertices} GROUP BY ALL",
        f"""SELECT src_type, dst_type, sum(n), sum(n * n) / sum(n), sum(inputs) / sum(n),
            bool_and(up)
        FROM (
            SELECT src_type, dst_type, src, count(*) n, sum(fan_in) inputs, bool_and(src < dst) up
            FROM {edges} GROUP BY ALL
        ) GROUP BY ALL""",
    )


def write_statistics(session: Session, graph: int, known: Statistics, *, replace: bool) -> None:
    vertex_rows = [
        (code, rows, known.max_inputs.get(code, 0), known.max_outputs.get(code, 0))
        for code, rows in known.vertices.items()
    ]
    edge_rows = [(*pair, *map(float, n), known.ascending) for pair, n in known.edges.items()]
    for table, rows in (("vertex_counts", vertex_rows), ("edge_counts", edge_rows)):
        if replace:
            session.execute(f"DELETE FROM _loom.{table} WHERE graph = {graph:d}")
        if rows:
            columns = {f"c{i}": column for i, column in enumerate(zip(*rows, strict=True))}
            with session.lend({"counts": pa.table(columns)}):
                session.execute(f"INSERT INTO _loom.{table} SELECT {graph:d}, * FROM counts")


def _statistics(
    session: Session, codes: Mapping[str, int], by_type: str, by_pair: str
) -> Statistics:
    types, pairs = sorted(session.execute(by_type)), sorted(session.execute(by_pair))
    return Statistics(
        codes=dict(codes),
        vertices={code: rows for code, rows, _, _ in types},
        edges={(source, target): EdgeCounts(*counts) for source, target, *counts, _ in pairs},
        max_inputs={code: most for code, _, most, _ in types},
        max_outputs={code: most for code, _, _, most in types},
        ascending=all(row[-1] for row in pairs),
    )
