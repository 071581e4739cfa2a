"""Vertex and edge tables as CSV."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from loom.errors import FileError
from loom.graph.files.build import Rows, build, read_header
from loom.graph.files.cells import from_cell, to_cell
from loom.graph.files.columns import EDGE, VERTEX, Roles, has_roles, layout_of
from loom.graph.files.disk import new_folder, read_text
from loom.graph.files.json_text import dumps, loads
from loom.graph.files.locate import sidecar_of
from loom.graph.files.records import columns_of, take_apart
from loom.graph.graph import Graph
from loom.values import Props

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50


def read(vertices: Path, edges: Path) -> Graph:
    sidecar = sidecar_of(vertices)
    fields = loads(read_text(sidecar), sidecar) if sidecar.exists() else {}
    own, next_id = read_header(fields, sidecar)
    vertex_rows, edge_rows = _read_table(vertices, VERTEX), _read_table(edges, EDGE)
    _refuse_footer(vertex_rows, edge_rows)
    return build(vertex_rows, edge_rows, own, next_id)


def write(graph: Any, path: Path) -> None:
    records = take_apart(graph)
    with new_folder(path) as folder:
        _write_table(folder / "vertices.csv", records.vertices, ("id",))
        _write_table(folder / "edges.csv", records.edges, ("src", "dst"))
        own = dumps(records.graph | {"_loom": records.header})
        sidecar_of(folder / "vertices.csv").write_text(own + "\n", encoding="utf-8")


def _write_table(path: Path, rows: list[Props], leading: tuple[str, ...]) -> None:
    names = columns_of(rows, leading)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(names)
        writer.writerows([to_cell(row[n]) if n in row else "" for n in names] for row in rows)


def _read_table(path: Path, roles: Roles) -> Rows:
    text = read_text(path)
    # The limit is the process's own, so it is only ever raised: no cell is longer than the file.
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    table = Rows(path, "row {}", [])
    start, delimiter, header = _find_header(table, text, roles)
    named = [position for position, name in enumerate(header) if name.strip()]
    unnamed = [position for position, name in enumerate(header) if not name.strip()]
    if unnamed[:1] == [0]:  # the row index that pandas and R write
        del unnamed[0]
    try:
        layout = layout_of([header[position] for position in named], roles)
    except FileError as error:
        raise table.fault(start, error) from None
    for number, cells in islice(_records(table, text, delimiter), start, None):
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
            for position in layout.ids:  # the IDs 1.1 and 1.10 are names, and differ
                if not isinstance(values[position], str | int):
                    values[position] = cells[named[position]].strip()
            table.add(number, layout, values)
        except FileError as error:
            raise table.fault(number, error) from None
    return table


def _refuse_footer(vertices: Rows, edges: Rows) -> None:
    """A closing row such as "Total" would become a vertex, and have all the others renumbered."""
    if len(vertices.rows) < 2 or not isinstance(name := vertices.rows[-1].ids[0], str):
        return
    if (
        name[:1].isalpha()
        and all(str(row.ids[0]).removesuffix(".0").isdigit() for row in vertices.rows[:-1])
        and not any(name in row.ids for row in edges.rows)
    ):
        raise vertices.fault(
            vertices.rows[-1].number,
            f"{name!r} looks like a footer, as all other IDs are numbers and no edge names it; "
            "remove the row, or give it a number",
        )


def _find_header(table: Rows, text: str, roles: Roles) -> tuple[int, str, list[str]]:
    """The row and delimiter that show the required columns; rows above it are titles."""
    head = "".join(islice(io.StringIO(text, newline=""), _HEADER_WITHIN))
    found = []
    for delimiter in _DELIMITERS:
        reader = csv.reader(
            io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        for number, cells in enumerate(reader, 1):
            if has_roles(cells, roles):
                found.append((number, delimiter, cells))
                break
    if not found:
        wanted = " and ".join(" or ".join(map(repr, role)) for role in roles)
        first = next((line.strip() for line in head.splitlines() if line.strip()), None)
        seen = f"it starts with {first[:80]!r}" if first else "the file is empty"
        raise FileError(f"{table.file}: no header row has {wanted}; {seen}")
    return min(found, key=lambda header: (header[0], -len(header[2])))


def _records(table: Rows, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Rows numbered as a spreadsheet shows them. Strict, or an open quote would swallow rows."""
    lines, number = io.StringIO(text, newline=""), 0
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for number, cells in enumerate(reader, 1):
            yield number, cells
    except csv.Error as error:
        raise table.fault(number + 1, f"a quote is unclosed or misplaced ({error})") from None
