"""Which files make up a graph, and what the graph is called."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from loom.errors import FileError

_TABLE = re.compile(r"(?:(.*)[._ -])?(vertices|nodes|edges|links)\.(csv|tsv|parquet)", re.I)

DOCUMENTS = {".json": "node_link", ".graphml": "graphml"}
"""The suffixes of files that hold a whole graph, and the module that reads each."""


class _Table(NamedTuple):
    path: Path
    prefix: str
    holds_edges: bool
    is_parquet: bool


def sidecar_of(vertices: Path) -> Path:
    """The file that holds what CSV tables have no place for."""
    return vertices.with_suffix(".loom.json")


def parts_of(folder: Path) -> list[Path]:
    """The Parquet files of a table that is a folder, in the order of their rows."""

    def number_order(part: Path) -> list[str]:
        pieces = re.split(r"(\d+)", str(part))
        return [piece.zfill(20) if piece.isdecimal() else piece for piece in pieces]

    parts = (
        part
        for part in folder.rglob("*.parquet")
        if part.is_file()
        and not any(re.match(r"\.|_[^=]*$", name) for name in part.relative_to(folder).parts)
    )
    return sorted(parts, key=number_order)


def table_pair(path: Path) -> tuple[Path | None, Path]:
    """The vertex and edge tables that a folder, or one of the two, stands for."""
    if path.is_dir() and not _table(path):
        groups = _groups(path.iterdir())
        if not groups:
            raise FileError(f"{path}: the folder has no vertices and edges as .csv or .parquet")
        if len(groups) > 1:
            names = ", ".join(group[0].path.name for group in groups)
            raise FileError(f"{path}: the folder holds several graphs; name one of {names}")
        group = groups[0]
    elif table := _table(path):
        # The file that was named settles a choice between, say, nodes.csv and vertices.csv.
        partner = (table.prefix, not table.holds_edges, table.is_parquet)
        others = filter(None, map(_table, sorted(path.parent.iterdir())))
        group = [table, *(other for other in others if other[1:] == partner)]
    else:
        raise FileError(
            f"{path}: not a graph file; expected node-link .json, or .csv or .parquet tables "
            "named like vertices.csv and edges.csv, or NAME.vertices.csv and NAME.edges.csv"
        )
    is_alone = all(table.holds_edges for table in group) and not _has_lost_vertices(group[0])
    return None if is_alone else _only(path, group, "vertices"), _only(path, group, "edges")


def find_graphs(folder: str | os.PathLike[str]) -> list[Path]:
    """Each graph under a folder once, in sorted order. Hidden files and folders are passed over.

    A pair is given as its vertex table. One without edges is listed too, and reading reports it.
    """

    def refuse(error: OSError) -> None:
        raise FileError(f"{error.filename}: {error.strerror}") from error

    found: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        in_parts = [name for name in folders if _table(Path(parent, name))]
        folders[:] = [name for name in folders if not name.startswith(".") and name not in in_parts]
        files = [Path(parent, name) for name in names + in_parts if not name.startswith(".")]
        tables = [group[0].path for group in _groups(files)]
        sidecars = set(map(sidecar_of, tables))
        found += tables
        found += [
            file for file in files if file.suffix.lower() in DOCUMENTS and file not in sidecars
        ]
    return sorted(found)


def graph_name(path: str | os.PathLike[str]) -> str:
    """A file's stem; for tables, their common prefix or else the name of their folder."""
    path = Path(os.path.abspath(path))
    if path.is_dir() and not _table(path):
        groups = _groups(path.iterdir())
        return (groups[0][0].prefix if len(groups) == 1 else "") or path.name
    if table := _table(path):
        return table.prefix or path.parent.name
    return path.stem


def _table(path: Path) -> _Table | None:
    if not (match := _TABLE.fullmatch(path.name)):
        return None
    holds_edges, is_parquet = match[2].lower() in ("edges", "links"), match[3].lower() == "parquet"
    # A folder of Parquet parts is a table, unless it holds a whole graph.
    if path.is_dir() and (not is_parquet or _groups(path.iterdir())):
        return None
    return _Table(path, match[1] or "", holds_edges, is_parquet)


def _has_lost_vertices(edges: _Table) -> bool:
    """Whether the files beside these edges show that a table of vertices was meant to be there."""
    folder = edges.path.parent
    sidecars = (path.name.removesuffix(".loom.json") for path in folder.glob("*.loom.json"))
    groups = _groups([*folder.iterdir(), *(folder / f"{name}.csv" for name in sidecars)])
    return any(
        group[0].prefix == edges.prefix
        and not group[0].holds_edges
        and (group[0].is_parquet == edges.is_parquet or not group[-1].holds_edges)
        for group in groups
    )


def _groups(paths: Iterable[Path]) -> list[list[_Table]]:
    """The tables of each graph, vertices first."""
    groups: dict[tuple[str, bool], list[_Table]] = {}
    for table in sorted(filter(None, map(_table, paths)), key=lambda t: (t.holds_edges, t.path)):
        # Spreadsheets and macOS leave lock and resource files beside the real ones.
        if not table.path.name.startswith(("._", "~$")):
            groups.setdefault((table.prefix, table.is_parquet), []).append(table)
    return list(groups.values())


def _only(path: Path, group: list[_Table], role: str) -> Path:
    found = [table.path for table in group if table.holds_edges == (role == "edges")]
    if not found:
        name = group[0].path.name
        wanted = f"{name[: len(group[0].prefix) + bool(group[0].prefix)]}{role}{Path(name).suffix}"
        raise FileError(f"{path}: the table of {role} is missing; expected {wanted} beside {name}")
    if len(found) > 1:
        raise FileError(f"{path}: both {found[0].name} and {found[1].name} could hold the {role}")
    return found[0]
