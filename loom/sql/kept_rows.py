"""Rows that are kept between queries, and of which a few can be replaced without a copy."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from loom.graph.bulk import Integers, ranges
from loom.graph.delta import Changes
from loom.thresholds import KEPT_BATCH_ROWS, MOST_KEPT_PIECES


class KeptRows:
    """Each row belongs to the vertex in its column `owner`, which ascends within a batch."""

    batches: list[pa.RecordBatch]

    def __init__(self, columns: Mapping[str, Any], owner: str, changes: Changes) -> None:
        self.changes, self._owner = changes, owner
        self._fill(as_batch(columns))

    def replace(self, owners: Integers, columns: Mapping[str, Any]) -> None:
        """Put these rows in place of those of these vertices, unless a column has grown wider."""
        fresh, pieces = as_batch(columns), []
        if fresh.schema != self.batches[0].schema:
            return
        for batch in self.batches:
            column = batch[self._owner].to_numpy()
            wanted = owners[owners <= np.iinfo(column.dtype).max].astype(column.dtype)
            starts, stops = column.searchsorted(wanted), column.searchsorted(wanted, "right")
            starts, stops = starts[starts < stops], stops[starts < stops]
            if len(starts) > MOST_KEPT_PIECES:
                stays = np.ones(len(batch), bool)
                stays[ranges(starts, stops - starts)] = False
                pieces.append(batch.filter(stays))
            else:
                bounds = zip([0, *stops.tolist()], [*starts.tolist(), len(batch)], strict=True)
                pieces += [batch.slice(start, stop - start) for start, stop in bounds]
        self.batches = [piece for piece in (*pieces, fresh) if len(piece)] or [fresh]
        if len(self.batches) > MOST_KEPT_PIECES + sum(map(len, self.batches)) // KEPT_BATCH_ROWS:
            self._fill(pa.concat_batches(self.batches).sort_by(self._owner))
        self.changes.clear()

    def _fill(self, rows: pa.RecordBatch) -> None:
        self.size = rows.get_total_buffer_size()
        self.batches = in_batches(rows)


def in_batches(rows: pa.RecordBatch) -> list[pa.RecordBatch]:
    return [
        rows.slice(start, KEPT_BATCH_ROWS) for start in range(0, max(1, len(rows)), KEPT_BATCH_ROWS)
    ]


def as_batch(columns: Mapping[str, Any]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(list(columns.values()), names=list(columns))
