"""A graph's tables as the rows of a text file."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from loom.codec import UnstorableError, tagged
from loom.errors import FileError
from loom.graph.arrow_values import coded, to_python

_BATCH_ROWS = 1 << 16


def with_type_column(table: pa.Table, position: int) -> pa.Table:
    """`_type` is always written, so that a property called `type` is not taken for it."""
    if "_type" not in table.column_names:
        return table.add_column(position, "_type", pa.nulls(len(table), pa.string()))
    return table.drop_columns("_type").add_column(position, "_type", table["_type"])


def text_rows(table: pa.Table, spell: Callable[[Any], str]) -> Iterator[tuple[str, ...]]:
    """What `spell` gives for each tagged value, and nothing for an absent one."""
    for batch in table.to_batches(_BATCH_ROWS):
        columns = []
        for name, array in zip(batch.schema.names, map(coded, batch.columns), strict=True):
            try:
                texts = [*(spell(tagged(value)) for value in to_python(array.dictionary)), ""]
            except UnstorableError:
                _raise_at_unstorable(batch, name)
                raise
            choice = array.indices.cast(pa.int64()).fill_null(-1).to_numpy().tolist()
            columns.append(map(texts.__getitem__, choice))
        yield from zip(*columns, strict=True)


def _raise_at_unstorable(batch: pa.RecordBatch, name: str) -> None:
    for row, value in enumerate(to_python(batch[name])):
        try:
            tagged(value)
        except UnstorableError as error:
            first, second = batch[0][row], batch[1][row]
            place = (
                f"vertex {first}" if batch.schema.names[0] == "id" else f"edge ({first}, {second})"
            )
            raise FileError(f"{place}, property {name!r}: {error}") from None
