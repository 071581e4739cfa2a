"""The rows of a program's inputs, from a folder with a file for each."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from loom import Program
from loom.errors import ArgumentError, FileError
from loom.graph.files.cells import is_like_a_number
from loom.graph.files.disk import read_text
from loom.graph.files.sheet import MISQUOTED, Sheet

_SUFFIXES = (".csv", ".parquet", ".facts")
_WHOLE = r"-?(0|[1-9][0-9]*)"
_KINDS = {
    _WHOLE: pa.int64(),
    rf"{_WHOLE}(\.[0-9]+)?([eE][-+]?[0-9]+)?": pa.float64(),
    "(?i:true|false)": pa.bool_(),
}


class FactFiles(Mapping[str, pa.Table]):
    """A file is read when it is first needed, so a query needs only those of its own inputs."""

    def __init__(self, program: Program, folder: Path | None) -> None:
        if folder is not None and not folder.is_dir():
            raise FileError(f"--facts takes a folder, and {folder} is not one")
        relations = program._statements.datalog.relations.values()
        self._columns = {own.name: own.columns for own in relations if own.is_input}
        self._folder, self._tables = folder, dict[str, pa.Table]()

    @property
    def files(self) -> list[Path]:
        return [path for name in self for path in self._paths(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __getitem__(self, name: str) -> pa.Table:
        if name not in self._tables:
            self._tables[name] = _read(self._path(name), name, self._columns[name])
        return self._tables[name]

    def _paths(self, name: str) -> list[Path]:
        paths = (self._folder / (name + suffix) for suffix in _SUFFIXES if self._folder)
        return list(filter(Path.exists, paths))

    def _path(self, name: str) -> Path:
        names = [name + suffix for suffix in _SUFFIXES]
        wanted = f"{', '.join(names[:-1])} or {names[-1]}"
        if self._folder is None:
            raise ArgumentError(f"the input {name} is missing: give --facts a folder with {wanted}")
        if not (paths := self._paths(name)):
            raise FileError(f"the input {name} is missing: {self._folder} has no {wanted}")
        if len(paths) > 1:
            raise FileError(f"both {paths[0]} and {paths[1]} hold the input {name}; remove one")
        return paths[0]


def _read(path: Path, name: str, columns: tuple[str, ...]) -> pa.Table:
    try:
        if path.suffix == ".parquet":
            with pa.OSFile(os.fsencode(path)) as file:
                table = pq.read_table(file)
        else:
            table = _read_cells(path, columns)
    except (pa.ArrowException, OSError) as error:
        raise FileError(f"cannot read {path}: {error}") from None
    if not set(columns) <= set(table.column_names) and table.num_columns != len(columns):
        found = ", ".join(map(repr, table.column_names))
        advice = "; separate them with commas" * (path.suffix == ".csv" and table.num_columns == 1)
        raise FileError(f"{path} has the columns {found}, not {', '.join(columns)}{advice}")
    if path.suffix == ".csv" and not set(columns) & set(table.column_names):
        advice = f"start the file with the line {','.join(columns)}"
        if any(map(is_like_a_number, table.column_names)):
            raise FileError(f"{path} has numbers in its header; {advice}")
        if all(map(pa.types.is_string, table.schema.types)):  # so the header looks like any row
            warnings.warn(
                f"{path}: line 1 is taken for the header of {name}; if it is a row, {advice}",
                stacklevel=1,
            )
    return table


def _read_cells(path: Path, columns: tuple[str, ...]) -> pa.Table:
    """As text first, since Arrow's own guess would take 007 for 7, and a name for a date."""
    text, is_csv = read_text(path), path.suffix == ".csv"
    if is_csv:
        sheet = Sheet(text, ",", skips_empty_lines=True)
        if (number := sheet.misquoted_row()) is not None:
            raise FileError(f"{path}, row {number}: {MISQUOTED}")
        names = sheet.first_row()
        if not names:
            raise FileError(f"{path} is empty; it needs at least the header {','.join(columns)}")
    else:
        sheet = Sheet(text, "\t", has_quotes=False, skips_empty_lines=True)
        names = list(columns)
    table, misfits = sheet.columns(len(names))
    if misfits:
        row = misfits[0]
        raise FileError(
            f"{path}, row {row.number}: it should have {len(names)} cells, "
            f"and has {row.actual_columns}: {row.text[:80]!r}"
        )
    cells = table.slice(1).columns if is_csv else [c.fill_null("") for c in table.columns]
    typed = [_typed(column, f"{path}, column {n}") for n, column in enumerate(cells, 1)]
    return pa.table(typed, [name.strip() for name in names])


def _typed(cells: pa.ChunkedArray, place: str) -> pa.ChunkedArray:
    """Numbers or booleans if all cells are, and otherwise text."""
    bare = pc.utf8_trim_whitespace(cells)
    for form, kind in _KINDS.items():
        fits = pc.match_substring_regex(bare, f"^({form})$")
        if pc.all(fits).as_py():
            with suppress(pa.ArrowInvalid):
                return bare.cast(kind)
            return cells  # integers too long to be anything but names
        if kind == pa.float64() and (pc.mean(fits).as_py() or 0) > 0.5:
            cell = cells[pc.index(fits, False).as_py()].as_py()
            warnings.warn(f"{place}: all of it is read as text, because of {cell!r}", stacklevel=1)
    return cells
