"""A column of cells in a file of facts to values, and a relation's column to such cells.

As in a graph file, text that would be read as something else is written as a JSON string.
"""

from __future__ import annotations

import json
import warnings
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from loom.errors import FileError
from loom.graph.arrow_values import is_text

_WHOLE = r"-?(0|[1-9][0-9]*)"
_FORMS = {
    "int": _WHOLE,
    "float": rf"{_WHOLE}(\.[0-9]+)?([eE][-+]?[0-9]+)?|-?inf",
    "bool": "(?i:true|false)",
    "json": r"(?s:\[.*\]|\{.*\})",
}
_TYPES = {"int": pa.int64(), "float": pa.float64(), "bool": pa.bool_()}
_RESPELLINGS = [
    (r"^\+([0-9.])", r"\1"),
    (r"^(-?)0+([0-9])", r"\1\2"),
    (r"^\.([0-9])", r"0.\1"),
    (r"^-\.([0-9])", r"-0.\1"),
    (r"([0-9])\.$", r"\1"),
]
_NEEDS_QUOTES = r'^["\s\p{Z}]|[\s\p{Z}]$|^$'


def as_numbers(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """With one spelling for `+1`, `01` and `1.`, where numbers are what the cells stand for."""
    cells = pc.utf8_trim_whitespace(cells)
    for pattern, replacement in _RESPELLINGS:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return pc.if_else(pc.equal(cells, ""), None, cells)


def must_be_text(columns: Sequence[pa.ChunkedArray], *, may_merge: bool) -> bool:
    """Whether no other type fits all the cells, and keeps `3.1` and `3.10` apart if it must."""
    chunks = [chunk for column in columns for chunk in column.chunks]
    cells = pc.unique(pc.utf8_trim_whitespace(pa.chunked_array(chunks, pa.string()))).drop_null()
    values = _guessed(cells)
    if values is None:
        return True
    if may_merge or not pa.types.is_floating(values.type):
        return False
    # Adding 0 takes the sign from -0.0, which a join would not tell from 0.0.
    return len(pc.unique(pc.add(values, 0.0))) < len(cells)


def as_text(cells: pa.ChunkedArray, *, has_quotes: bool) -> pa.ChunkedArray:
    if not (has_quotes and pc.any(pc.starts_with(cells, '"')).as_py()):
        return cells
    return pa.chunked_array([list(map(_without_quotes, cells.to_pylist()))], pa.string())


def as_values(cells: pa.ChunkedArray, declared: str | None, place: str) -> pa.ChunkedArray:
    """Of the declared type, or else of the first that fits. Text fits none."""
    bare = pc.utf8_trim_whitespace(cells).combine_chunks()
    if declared == "int":  # pandas writes 1.0 for an integer in a column with gaps
        bare = pc.replace_substring_regex(bare, r"\.0+$", "")
    values = None if declared else _guessed(bare)
    if values is None:
        wanted = f"is declared {declared}" if declared else "is used as numbers"
        fits = _fit(bare, declared or "float")
        if (row := pc.index(fits, False).as_py()) >= 0:
            raise FileError(f"{place} {wanted}, but has {bare[row].as_py()!r}")
        try:
            values = bare.cast(_TYPES[declared or "int"])
        except pa.ArrowInvalid as error:
            raise FileError(f"{place} {wanted}: {error}") from None
    if pa.types.is_floating(values.type):
        _refuse_rounding(bare, place)
    return pa.chunked_array([values])


def warn_of_stray_text(cells: pa.ChunkedArray, place: str) -> None:
    fits = _fit(pc.utf8_trim_whitespace(cells), "float")
    if 0.5 < (pc.mean(fits).as_py() or 0) < 1:
        cell = cells[pc.index(fits, False).as_py()].as_py()
        warnings.warn(f"{place}: all of it is read as text, because of {cell!r}", stacklevel=1)


def guarded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """With JSON's quotes around the text that would not be read back as it is."""
    if not is_text(column.type):
        return column
    is_misread = _guessed(pc.unique(column).cast(pa.string())) is not None
    needs_quotes = pc.match_substring_regex(column, "" if is_misread else _NEEDS_QUOTES)
    if not pc.any(needs_quotes).as_py():
        return column
    pairs = zip(column.to_pylist(), needs_quotes.to_pylist(), strict=True)
    cells = [json.dumps(text, ensure_ascii=False) if needs else text for text, needs in pairs]
    return pa.chunked_array([cells], column.type)


def _fit(cells: pa.Array, form: str) -> pa.Array:
    return pc.match_substring_regex(cells, f"^({_FORMS[form]})$")


def _guessed(cells: pa.Array) -> pa.Array | None:
    """None if they are text."""
    if cells.null_count == len(cells):
        return pa.nulls(len(cells))
    form = next((form for form in _FORMS if pc.all(_fit(cells, form)).as_py()), None)
    # Integers of over 64 bits are names, and so is what only starts as JSON does.
    with suppress(ValueError, RecursionError):
        if form == "json":
            for cell in pc.unique(cells).drop_null().to_pylist():
                json.loads(cell)
            return pa.json_().wrap_array(cells)
        values = form and cells.cast(_TYPES[form])
        if form != "float" or not _overflows(cells, values):
            return values
    return None


def _overflows(cells: pa.Array, floats: pa.Array) -> bool:
    """A hash such as 12e45678 is not a number that anyone meant."""
    return bool(pc.any(pc.not_equal(pc.is_inf(floats), pc.ends_with(cells, "inf"))).as_py())


def _refuse_rounding(cells: pa.Array, place: str) -> None:
    long_integers = cells.filter(pc.match_substring_regex(cells, r"^-?[0-9]{16,}$"))
    for cell in pc.unique(long_integers).to_pylist():
        if float(cell) != Decimal(cell):
            raise FileError(f"{place} has floats, and no float equals {cell}; declare it str")


def _without_quotes(cell: str | None) -> str | None:
    with suppress(ValueError):
        if cell and cell.startswith('"'):
            text: str = json.loads(cell)
            text.encode()  # a lone surrogate is no text
            return text
    return cell
