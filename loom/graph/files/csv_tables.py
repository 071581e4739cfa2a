"""Vertex and edge tables as CSV."""

from __future__ import annotations

import csv
import io
import re
import warnings
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from loom.errors import FileError
from loom.graph.files.build import WHOLE, ParsedTable, build
from loom.graph.files.cells import from_cell, is_like_a_number, to_cell
from loom.graph.files.columns import EDGE, VERTEX, Roles, has_roles, layout_of
from loom.graph.files.disk import new_folder, read_text
from loom.graph.files.json_text import loads
from loom.graph.files.locate import sidecar_of
from loom.graph.files.sheet import MISQUOTED, Sheet
from loom.graph.files.text_rows import text_rows, with_type_column
from loom.graph.graph import Graph
from loom.graph.table_format import Header, read_header
from loom.graph.to_arrow import Tables

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50


def read(vertices: Path | None, edges: Path) -> Graph:
    if vertices is None:
        _refuse_caption(edge_table := _read_table(edges, EDGE))
        return build(None, edge_table, Header())
    sidecar = sidecar_of(vertices)
    header = read_header(loads(read_text(sidecar), sidecar) if sidecar.exists() else {}, sidecar)
    vertex_table, edge_table = _read_table(vertices, VERTEX), _read_table(edges, EDGE)
    _refuse_footer(vertex_table, edge_table)
    return build(vertex_table, edge_table, header)


def write(tables: Tables, path: Path) -> None:
    with new_folder(path) as folder:
        _write_table(folder / "vertices.csv", with_type_column(tables.vertices(), 1))
        _write_table(folder / "edges.csv", with_type_column(tables.edges(), 2))
        sidecar_of(folder / "vertices.csv").write_text(tables.header + "\n", encoding="utf-8")


def _write_table(path: Path, table: pa.Table) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = chain([table.column_names], text_rows(table, to_cell))
        csv.writer(file, lineterminator="\n").writerows(rows)


def _read_table(path: Path, roles: Roles) -> ParsedTable:
    text = read_text(path)
    table = ParsedTable(path, "row {}", len(roles))
    start, delimiter, header = _find_header(table, text, roles)
    named = [position for position, name in enumerate(header) if name.strip()]
    unnamed = [position for position, name in enumerate(header) if not name.strip()]
    if unnamed[:1] == [0]:  # the row index that pandas and R write
        del unnamed[0]
    try:
        layout = layout_of([header[position] for position in named], roles)
    except FileError as error:
        raise table.fault_at(start, error) from None
    columns = {position: _Kinds() for position, _ in layout.props}
    sheet = Sheet(text, delimiter)
    if (number := sheet.misquoted_row()) is not None:
        raise table.fault_at(number, MISQUOTED)
    for number, cells in islice(enumerate(sheet.rows(len(header)), 1), start, None):
        if not "".join(cells).strip():
            continue
        try:
            if cells == header:
                raise FileError("the header is repeated")
            for position in (*unnamed, *range(len(header), len(cells))):
                if position < len(cells) and cells[position].strip():
                    raise FileError(
                        f"{cells[position]!r} is in column {position + 1}, which has no name; "
                        f"name it, or put quotes round a cell that holds {delimiter!r}"
                    )
            if len(cells) <= named[-1]:
                raise FileError(f"it has {len(cells)} of the header's {named[-1] + 1} cells")
            values = [from_cell(cells[position], delimiter == ";") for position in named]
            for position in layout.ids:
                values[position] = _as_id(values[position], cells[named[position]].strip())
            for position, kinds in columns.items():
                kinds.add(number, values[position], cells[named[position]])
            table.add(number, layout, values)
        except FileError as error:
            raise table.fault_at(number, error) from None
    for position, kinds in columns.items():
        kinds.warn(table, header[named[position]].strip())
    return table.finished()


def _as_id(value: Any, cell: str) -> Any:
    """1.0 is the number 1, while 1.1 and 1.10 are names, and differ. So do true and True."""
    if isinstance(value, str):
        return value
    if type(value) is int and str(value) == cell:
        return value
    return int(whole[1]) if (whole := re.match(WHOLE, cell)) else cell


class _Kinds:
    """Counts a column's cells, to find text among numbers, which no comparison would match."""

    def __init__(self) -> None:
        self.numbers = self.words = self.doubtful = 0
        self.first = (0, "")

    def add(self, number: int, value: Any, cell: str) -> None:
        if type(value) in (int, float):
            self.numbers += 1
        elif type(value) is str and value == cell.strip():  # or else it is quoted, and meant so
            if not is_like_a_number(value):
                self.words += 1
            else:
                self.first = self.first if self.doubtful else (number, value)
                self.doubtful += 1

    def warn(self, table: ParsedTable, name: str) -> None:
        if self.numbers and self.doubtful and self.numbers + self.doubtful > self.words:
            number, cell = self.first
            more = f" (and {self.doubtful - 1:,} more)" * (self.doubtful > 1)
            cause = (
                f"column {name!r} holds numbers, but {cell!r}{more} is read as text; "
                "write a plain number such as 1234.25, or leave the cell empty"
            )
            warnings.warn(str(table.fault_at(number, cause)), stacklevel=5)


def _refuse_footer(vertices: ParsedTable, edges: ParsedTable) -> None:
    """A closing row such as "Total" would become a vertex, and have all the others renumbered."""
    (ids,) = vertices.ids
    if len(ids) < 2 or not isinstance(name := ids[-1], str):
        return
    if (
        name[:1].isalpha()
        and all(str(vertex).isdigit() for vertex in ids[:-1])
        and not any(name in ends for ends in edges.ids)
    ):
        raise vertices.fault(
            len(ids) - 1,
            f"{name!r} looks like a footer, as all other IDs are numbers and no edge names it; "
            "remove the row, or give it a number",
        )


def _refuse_caption(edges: ParsedTable) -> None:
    """With no vertices to check it against, a row of units or totals would pass for an edge."""
    rows = list(zip(*edges.ids, strict=True))
    worded = [row for row, ends in enumerate(rows) if not any(type(end) is int for end in ends)]
    if len(rows) > 2 and worded in ([0], [len(rows) - 1]):
        raise edges.fault(
            worded[0],
            "it looks like a caption, as all other edges have numbers for ends; "
            "remove the row, or add a table of vertices",
        )


def _find_header(table: ParsedTable, text: str, roles: Roles) -> tuple[int, str, list[str]]:
    """The row and delimiter that show the required columns; rows above it are titles."""
    head = "".join(islice(io.StringIO(text, newline=""), _HEADER_WITHIN))
    found = []
    for delimiter in _DELIMITERS:
        for number, cells in enumerate(Sheet(head, delimiter).rows(), 1):
            if has_roles(cells, roles):
                found.append((number, delimiter, cells))
                break
    if not found:
        wanted = " and ".join(" or ".join(map(repr, role)) for role in roles)
        first = next((line.strip() for line in head.splitlines() if line.strip()), None)
        seen = f"it starts with {first[:80]!r}" if first else "the file is empty"
        raise FileError(f"{table.name}: no header row has {wanted}; {seen}")
    return min(found, key=lambda header: (header[0], -len(header[2])))
