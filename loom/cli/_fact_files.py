"""The rows of a program's inputs, from a folder with a file for each."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from loom import Program
from loom.cli._fact_cells import as_numbers, as_text, as_values, must_be_text, warn_of_stray_text
from loom.compile.datalog.find_uses import Mark, Use, uses_of_inputs
from loom.engine.datalog.facts import positions_by_name
from loom.errors import ArgumentError, FileError
from loom.graph.arrow_values import is_text, value_type
from loom.graph.files.cells import is_like_a_number
from loom.graph.files.disk import read_text
from loom.graph.files.sheet import MISQUOTED, Sheet
from loom.language.clauses import Column, Relation

_SUFFIXES = (".csv", ".parquet", ".facts")


class FactFiles(Mapping[str, pa.Table]):
    """A file is read when it is first needed, so a query needs only those of its own inputs."""

    def __init__(self, program: Program, folder: Path | None) -> None:
        if folder is not None and not folder.is_dir():
            raise FileError(f"--facts takes a folder, and {folder} is not one")
        self._program = program._statements.datalog
        self._inputs = {own.name: own for own in self._program.relations.values() if own.is_input}
        self._folder = folder
        self._files, self._tables = dict[str, pa.Table](), dict[str, pa.Table]()

    @property
    def files(self) -> list[Path]:
        return [path for name in self for path in self._paths(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._inputs)

    def __len__(self) -> int:
        return len(self._inputs)

    def __getitem__(self, name: str) -> pa.Table:
        if name not in self._tables:
            table = self._file(name)
            if self._path(name).suffix != ".parquet":
                columns = [self._typed((name, position)) for position in range(table.num_columns)]
                table = pa.table(columns, table.column_names)
            self._tables[name] = table
        return self._tables[name]

    def _file(self, name: str) -> pa.Table:
        if name not in self._files:
            self._files[name] = _read(self._path(name), self._inputs[name])
        return self._files[name]

    @cached_property
    def _uses(self) -> dict[Column, Use]:
        return uses_of_inputs(self._program)

    def _typed(self, column: Column) -> pa.ChunkedArray:
        name, position = column
        path, cells = self._path(name), self._file(name).column(position)
        place = f"{path}, column {self._inputs[name].columns[position]!r}"
        declared = self._inputs[name].types.get(position)
        use = self._uses[column]
        if declared is None and self._is_text(use):
            warn_of_stray_text(cells, place)
            declared = "str"
        if declared == "str":
            return as_text(cells, has_quotes=path.suffix == ".csv")
        return as_values(_respelt(cells, use), declared, place)

    def _is_text(self, use: Use) -> bool:
        """Columns that are joined must be read alike, or their rows would never meet."""
        if use.marks & {Mark.MEETS_TEXT, Mark.MEETS_NUMBER}:
            return Mark.MEETS_TEXT in use.marks
        columns = []
        for name, position in use.inputs:
            if len(paths := self._paths(name)) == 1:
                cells = self._file(name).column(position)
                if paths[0].suffix != ".parquet":
                    columns.append(_respelt(cells, use))
                elif is_text(value_type(cells.type)):
                    return True
        return must_be_text(columns, may_merge=bool(use.marks))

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


def _respelt(cells: pa.ChunkedArray, use: Use) -> pa.ChunkedArray:
    return as_numbers(cells) if use.marks & {Mark.MEETS_NUMBER, Mark.COMPUTED_WITH} else cells


def _read(path: Path, relation: Relation) -> pa.Table:
    """The relation's columns, in its order. Those of a text file are still cells."""
    columns = relation.columns
    try:
        if path.suffix == ".parquet":
            with pa.OSFile(os.fsencode(path)) as file:
                table = pq.read_table(file)
        else:
            table = _read_cells(path, columns)
    except (pa.ArrowException, OSError) as error:
        raise FileError(f"cannot read {path}: {error}") from None
    positions = positions_by_name(columns, table.column_names)
    if None not in positions:
        return table.select(positions).rename_columns(columns)
    if table.num_columns != len(columns) or set(positions) != {None}:
        found = ", ".join(map(repr, table.column_names))
        advice = "; separate them with commas" * (path.suffix == ".csv" and table.num_columns == 1)
        raise FileError(f"{path} has the columns {found}, not {', '.join(columns)}{advice}")
    if path.suffix == ".csv":
        _check_header(path, relation, table)
    return table.rename_columns(columns)


def _check_header(path: Path, relation: Relation, cells: pa.Table) -> None:
    """One that names no column of the relation may be a row."""
    advice = f"start the file with the line {','.join(relation.columns)}"
    if any(map(is_like_a_number, cells.column_names)):
        raise FileError(f"{path} has numbers in its header; {advice}")
    if all(must_be_text([column], may_merge=True) for column in cells.columns):
        warnings.warn(
            f"{path}: line 1 is taken for the header of {relation.name}; if it is a row, {advice}",
            stacklevel=1,
        )


def _read_cells(path: Path, columns: tuple[str, ...]) -> pa.Table:
    """As text first, since Arrow's own guess would take 007 for 7, and a name for a date."""
    text, is_csv = read_text(path), path.suffix == ".csv"
    if is_csv:
        sheet = Sheet(text, ",", skips_empty_lines=True)
        if (number := sheet.misquoted_row()) is not None:
            raise FileError(f"{path}, row {number}: {MISQUOTED}")
        names = sheet.first_row() or list(columns)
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
    if not is_csv:
        return pa.table([column.fill_null("") for column in table.columns], names)
    trimmed = map(pc.utf8_trim_whitespace, table.slice(1).columns)
    cells = [pc.if_else(pc.equal(column, ""), None, column) for column in trimmed]
    return pa.table(cells, [name.strip() for name in names])
