"""Reads the operands of many stored graphs, a few graphs at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import pyarrow as pa

from loom.compile import syntax
from loom.compile.json_layout import JsonLayout
from loom.sql.session import Session
from loom.sql.stored.counts import among_graphs

BATCH_EDGES = 500_000
_COLUMNS = ("graph", "dst", "slot", "dst_type", "src", "output")


def operand_batches(session: Session, numbers: Sequence[int]) -> Iterator[pa.Table]:
    """Rows of `operand`, in no order. Each graph is whole within one batch."""
    sizes = f"SELECT graph, edges FROM _loom.graph WHERE {among_graphs(numbers)} ORDER BY graph"
    batch, total = list[int](), 0
    for number, edges in session.execute(sizes):
        if batch and total + edges > BATCH_EDGES:
            yield _operands(session, batch)
            batch, total = [], 0
        batch.append(number)
        total += edges
    if batch:
        yield _operands(session, batch)


def _operands(session: Session, numbers: list[int]) -> pa.Table:
    source, chosen = JsonLayout(tuple(numbers), several=True).source("operand")
    return session.fetch(syntax.written(syntax.select(_COLUMNS, source, where=chosen)), long=True)
