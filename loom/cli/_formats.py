"""Arrow tables as text, JSON and CSV."""

from __future__ import annotations

import csv
import json
import math
import re
from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import TYPE_CHECKING, Any, TextIO

from loom.cli._output import print_table

if TYPE_CHECKING:
    import pyarrow as pa

_BATCH_ROWS = 10_000
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?([eE][-+]?\d+)?\Z)\s*[-+=@\uff0b\uff0d\uff1d\uff20]")


def write_text(table: pa.Table, file: TextIO) -> None:
    print_table(table.column_names, (list(map(_cell, row)) for row in _rows(table)), file)


def write_csv(table: pa.Table, file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_inert_cell, table.column_names))
    writer.writerows(map(_inert_cell, row) for row in _rows(table))


def write_json(table: pa.Table, file: TextIO, json_columns: Collection[int] = ()) -> None:
    """A list of objects, one to a line. The text in `json_columns` is nested, not quoted."""
    file.write("[")
    for position, row in enumerate(_rows(table)):
        values = (json.loads(v) if v and i in json_columns else v for i, v in enumerate(row))
        record = dict(zip(table.column_names, values, strict=True))
        file.write(("," if position else "") + "\n" + json.dumps(_plain(record)))
    file.write("\n]\n")


def with_distinct_names(table: pa.Table) -> pa.Table:
    """SQL lets two columns share a name, but JSON would lose one and Parquet readers refuse it."""
    names: list[str] = []
    for name in table.column_names:
        fresh, number = name, 0
        while fresh in names or (number and fresh in table.column_names):
            number += 1
            fresh = f"{name}_{number}"
        names.append(fresh)
    return table.rename_columns(names)


def _rows(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    for batch in table.to_batches(_BATCH_ROWS):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _inert_cell(value: Any) -> str:
    """Text that a spreadsheet would run as a formula is a JSON string, as in a graph file."""
    if isinstance(value, str) and _FORMULA.match(value):
        return json.dumps(value, ensure_ascii=False)
    return _cell(value)


def _cell(value: Any) -> str:
    if isinstance(value, bool | list | dict):
        return json.dumps(_plain(value), ensure_ascii=False)
    if isinstance(value, bytes):
        return value.hex()
    return "" if value is None else str(value)


def _plain(value: Any) -> Any:
    """The nearest value that strict JSON has. NaN and infinities are as in a graph file."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    # DuckDB's sum() of integers arrives as a Decimal
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$float": repr(value)}
    return value if value is None or isinstance(value, int | str) else _cell(value)
