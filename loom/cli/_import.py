"""`loom import`: store models and graph files in a database."""

from __future__ import annotations

import os
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loom.cli._import_file import FileResult, FileTask, cause_of, prepare
from loom.cli._import_names import ImportNames
from loom.cli._output import print_error, with_progress
from loom.cli._paths import CODE_SUFFIXES, files_of, identity, is_database, require_readable
from loom.errors import FileError, LoomError

if TYPE_CHECKING:
    from loom import Database
    from loom.sql.stored.packed import Packed

_Fail = Callable[[Path, str], None]

_OUTCOMES = ("added", "replaced", "given their bodies", "unchanged", "failed")
_CRASHED = "the process that read it died, perhaps for lack of memory"
_HOW_TO_REPLACE = "give --replace to discard the stored graph"
_FILES_PER_WORKER = 4
"""For fewer, starting a process is not worth it."""
_BATCH_ROWS = 500_000
_BATCH_SECONDS = 2.0
"""About the most work that a kill can lose."""


def import_(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...",
            readable=False,
            help="ONNX models, LLVM IR, MLIR, graph files, or folders of them.",
        ),
    ],
    db: Annotated[Path, typer.Option("--db", metavar="FILE", help="The database; made if absent.")],
    replace: Annotated[
        bool,
        typer.Option("--replace", help="Store files again, and discard their graphs' rewrites."),
    ] = False,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Files to read at once. By default, one per core."),
    ] = None,
) -> None:
    """Store models and graph files in a database."""
    from loom import Database
    from loom.cli._workers import core_count, results_of
    from loom.sql.stored.bodies import LackingBodiesWarning

    outcomes: Counter[str] = Counter()

    def fail(path: Path, cause: str) -> None:
        print_error(cause if str(path) in cause else f"cannot import {path}: {cause}")
        outcomes["failed"] += 1

    if files := _collect(paths, fail):  # a mistyped path leaves no empty database behind
        workers = min(jobs or core_count(), len(files) // _FILES_PER_WORKER)
        warnings.simplefilter("ignore", LackingBodiesWarning)  # this command is the remedy
        with Database(db) as database:
            names, batch = ImportNames(database, db, files), _Batch(database, outcomes, fail)
            tasks = [
                FileTask(file, names.place(file), None if replace else names.stored(file))
                for file in files
            ]
            with closing(results_of(prepare, tasks, workers)) as results:
                for file, result in zip(with_progress(files, "Importing"), results, strict=True):
                    rows, error, messages = result or FileResult(error=_CRASHED)
                    for message in messages:
                        warnings.warn(message, stacklevel=1)
                    if error is not None:
                        fail(file, error)
                    elif rows is None:
                        names.follow(file)
                        try:
                            is_new = names.complete(file)
                            outcomes["given their bodies" if is_new else "unchanged"] += 1
                        except LoomError as refusal:
                            fail(file, cause_of(refusal))
                    elif not replace and (loss := names.loss(file)):
                        fail(file, f"{file} has changed, but {loss}; {_HOW_TO_REPLACE}")
                    else:
                        batch.add(names.known(file) or names.new(file), file, rows)
            batch.commit()
    print(", ".join(f"{outcomes[kind]:,} {kind}" for kind in _OUTCOMES if outcomes[kind]))
    if outcomes["failed"]:
        raise typer.Exit(1)


def _collect(paths: list[Path], fail: _Fail) -> list[Path]:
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
            fail(path, cause_of(error))
    # `tables/*` also names the JSON file that accompanies CSV tables, which is no graph.
    parts = {part for file in files for part in files_of(file)[1:]}
    return [file for key, file in files.items() if key not in parts]


def _search(folder: Path) -> Iterator[Path]:
    from loom.graph.files import find_graphs

    yield from find_graphs(folder)
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for name in files:
            if name.lower().endswith((".onnx", *CODE_SUFFIXES)) and not name.startswith("."):
                yield Path(parent, name)


class _Batch:
    """Graphs that are committed together, since a commit costs more than a small graph's rows."""

    def __init__(self, db: Database, outcomes: Counter[str], fail: _Fail) -> None:
        self._db, self._outcomes, self._fail = db, outcomes, fail
        self._graphs: dict[str, tuple[Path, Packed]] = {}
        self._rows, self._started = 0, time.monotonic()

    def add(self, name: str, file: Path, rows: Packed) -> None:
        self._graphs[name] = file, rows
        for part in (rows, *(rows.bodies or {}).values()):
            self._rows += part.header.vertices + part.header.edges
        if self._rows >= _BATCH_ROWS or time.monotonic() - self._started >= _BATCH_SECONDS:
            self.commit()

    def commit(self) -> None:
        graphs, self._graphs = self._graphs, {}
        kinds = ["replaced" if name in self._db else "added" for name in graphs]
        try:
            if graphs:
                self._db._add_packed({name: own[1] for name, own in graphs.items()}, replace=True)
            self._outcomes.update(kinds)
        except (LoomError, OSError) as error:
            for file, _ in graphs.values():
                self._fail(file, cause_of(error))
        self._rows, self._started = 0, time.monotonic()
