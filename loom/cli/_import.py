"""`loom import`: store models and graph files in a database."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loom.cli._import_names import RECORD_KEY, ImportNames
from loom.cli._output import print_error, with_progress
from loom.cli._paths import files_of, identity, is_database, reason, require_readable
from loom.cli._sources import read_file
from loom.errors import FileError, LoomError

if TYPE_CHECKING:
    from loom import Database

_OUTCOMES = ("added", "replaced", "unchanged", "failed")


def import_(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...", readable=False, help="ONNX models, graph files, or folders of them."
        ),
    ],
    db: Annotated[Path, typer.Option("--db", metavar="FILE", help="The database; made if absent.")],
) -> None:
    """Store models and graph files in a database."""
    from loom import Database

    outcomes: Counter[str] = Counter()

    def fail(path: Path, error: Exception) -> None:
        cause = reason(error) if isinstance(error, OSError) else str(error)
        print_error(cause if str(path) in cause else f"cannot import {path}: {cause}")
        outcomes["failed"] += 1

    if files := _collect(paths, fail):  # a mistyped path leaves no empty database behind
        with Database(db) as database:
            names = ImportNames(database, db, files)
            for file in with_progress(files, "Importing"):
                try:
                    outcomes[_store(database, names, file)] += 1
                except (LoomError, OSError) as error:
                    fail(file, error)
    print(", ".join(f"{outcomes[kind]:,} {kind}" for kind in _OUTCOMES if outcomes[kind]))
    if outcomes["failed"]:
        raise typer.Exit(1)


def _collect(paths: list[Path], fail: Callable[[Path, Exception], None]) -> list[Path]:
    """Each graph once, however many of the paths lead to it."""
    files: dict[Path, Path] = {}
    for path in paths:
        try:
            require_readable(path)
            if is_database(path):
                raise FileError(f"{path} is a database; write its graphs out with loom export")
            found = sorted(_search(path)) if path.is_dir() else [path]
            if not found:
                raise FileError(f"{path} holds no models or graph files")
            for file in found:
                files.setdefault(identity(file), file)
        except (LoomError, OSError) as error:
            fail(path, error)
    # `tables/*` also names the JSON file that accompanies CSV tables, which is no graph.
    parts = {part for file in files for part in files_of(file)[1:]}
    return [file for key, file in files.items() if key not in parts]


def _search(folder: Path) -> Iterator[Path]:
    from loom.graph.files import find_graphs

    yield from find_graphs(folder)
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for name in files:
            if name.lower().endswith(".onnx") and not name.startswith("."):
                yield Path(parent, name)


def _store(db: Database, names: ImportNames, file: Path) -> str:
    known, digest = names.known(file), _digest(file)
    if known is not None and names.is_current(known, digest):
        return "unchanged"
    graph = read_file(file)
    graph.pmap[RECORD_KEY] = names.record(file, digest)
    db.add(known or names.new(file), graph, replace=known is not None)
    return "added" if known is None else "replaced"


def _digest(file: Path) -> str:
    return " ".join(map(_hash, files_of(file)))


def _hash(path: Path) -> str:
    if not path.is_dir():
        with path.open("rb") as contents:
            return hashlib.file_digest(contents, "sha256").hexdigest()

    from loom.graph.files.locate import parts_of

    # Names count too, since a folder such as `_type=Add` gives a column.
    listing = [(part.relative_to(path).as_posix(), _hash(part)) for part in parts_of(path)]
    return hashlib.sha256(ascii(listing).encode()).hexdigest()
