"""Makes the maps that `loom.compile.walk_between` describes."""

from __future__ import annotations

from contextlib import AbstractContextManager

import numpy as np
import pyarrow as pa

from loom.compile.walk_between import Maps
from loom.graph.bulk import row_ranks
from loom.graph.reach import condense
from loom.sql.kept_rows import as_batch, in_batches
from loom.sql.session import Session


def lending_maps(session: Session, maps: Maps) -> AbstractContextManager[None]:
    """What a query that reads these maps must run in. The session must have the graph's rows."""
    tables = {}
    for name, sql in maps.items():
        tables[f"{name}_place"], tables[f"{name}_step"] = _map(session, sql)
    return session.lend(tables)


def _map(session: Session, sql: str) -> list[pa.Table]:
    edges = [c.to_numpy().astype(np.int64) for c in session.fetch(sql, long=True).columns]
    graphs, ids, stops = (np.concatenate([edges[i], edges[j]]) for i, j in ((0, 0), (1, 2), (3, 4)))
    numbers = row_ranks(graphs, ids) if len(ids) else ids
    count = int(numbers.max(initial=-1)) + 1
    rows = np.zeros(count, np.int64)
    rows[numbers] = np.arange(len(numbers))
    # Where a path must stop, it enters a copy of the vertex that has no way out.
    entered, (stopping,) = np.arange(count), stops[rows].nonzero()
    entered[stopping] = count + np.arange(len(stopping))
    sources, targets = np.split(numbers, 2)
    found = condense(count + len(stopping), sources, entered[targets])

    def located(**columns: np.ndarray) -> dict[str, np.ndarray]:
        depths = {f"{name}_depth": found.depths[own] for name, own in columns.items()}
        heights = {f"{name}_height": found.heights[own] for name, own in columns.items()}
        return columns | depths | heights

    places = {"graph": graphs[rows], "id": ids[rows]}
    places |= located(leaves=found.components[:count], enters=found.components[entered])
    batches = map(as_batch, (places, located(src=found.sources, dst=found.targets)))
    return [pa.Table.from_batches(in_batches(batch), batch.schema) for batch in batches]
