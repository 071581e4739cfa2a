"""Opens a database file, after making sure that it is Loom's and of a version that Loom knows."""

from __future__ import annotations

import os
import threading
from contextlib import ExitStack
from pathlib import Path

import duckdb

from loom.atomic import draft_beside
from loom.compile import syntax
from loom.errors import FileError
from loom.sql.stored.lock import FileLock
from loom.sql.stored.schema import FORMAT_VERSION, create_statements

CATALOG = "loom_database"
_ROW_GROUP_SIZE = 32768

# A writer's lock changes hands as it opens, and no other thread may open the file meanwhile.
_opening = threading.RLock()


def attach(root: duckdb.DuckDBPyConnection, path: Path | None, read_only: bool) -> ExitStack:
    """Attach the file, made if need be, as `CATALOG`.

    Closing the result closes `root` and then unlocks the file. So does a failure.
    """
    with _opening, ExitStack() as undo:
        unlock = undo.enter_context(ExitStack())
        undo.callback(root.close)
        if path is None:
            _attach(root, ":memory:", read_only=False)
            root.execute(f"USE {CATALOG}; {create_statements()}")
            return undo.pop_all()
        try:
            if not read_only and not path.exists():
                _create(root, path)
            lock = FileLock(path, read_only)
            unlock.callback(lock.release)
            _check(root, path, lock.header)
            if not read_only:
                root.execute(f"DETACH {CATALOG}")
                with lock.admitting_writer():
                    _attach(root, str(path), read_only=False)
        except BlockingIOError as error:
            raise FileError(
                f"{path} is locked by another connection, in this process or another; "
                "close that first"
            ) from error
        except OSError as error:
            raise FileError(f"cannot open {path}: {error.strerror}") from error
        except duckdb.Error as error:
            raise _explained(path, error) from error
        return undo.pop_all()


def _create(root: duckdb.DuckDBPyConnection, path: Path) -> None:
    """The file gets its name only once it is whole."""
    if not path.parent.is_dir():
        raise FileError(f"cannot create {path}: the folder {path.parent} does not exist")
    with draft_beside(path) as folder:
        folder.mkdir()  # for DuckDB's log too
        draft = folder / "draft"
        _attach(root, str(draft), read_only=False)
        root.execute(
            f"USE {CATALOG}; {create_statements()}; CHECKPOINT; USE memory; DETACH {CATALOG}"
        )
        try:
            os.link(draft, path)  # unlike a rename, it never replaces another process's file
        except OSError:
            if not path.exists():
                draft.rename(path)


def _check(root: duckdb.DuckDBPyConnection, path: Path, header: bytes) -> None:
    """Leaves the file attached read-only, in which mode DuckDB writes nothing to it."""
    if header[8:] != b"DUCK":
        raise FileError(f"{path} is not a Loom database, nor any DuckDB file")
    _attach(root, str(path), read_only=True)
    try:
        row = root.execute(f"SELECT max(version) FROM {CATALOG}._loom.format").fetchone()
    except (duckdb.CatalogException, duckdb.BinderException):
        row = None
    if row is None or row[0] is None:
        raise FileError(f"{path} is a DuckDB file, but not a Loom database")
    if row[0] > FORMAT_VERSION:
        raise FileError(
            f"{path} has format version {row[0]}, and this Loom reads up to version "
            f"{FORMAT_VERSION}; use a newer Loom"
        )


def _attach(root: duckdb.DuckDBPyConnection, path: str, *, read_only: bool) -> None:
    options = "READ_ONLY" if read_only else f"ROW_GROUP_SIZE {_ROW_GROUP_SIZE}"
    root.execute(f"ATTACH {syntax.written(syntax.string(path))} AS {CATALOG} ({options})")


def _explained(path: Path, error: duckdb.Error) -> FileError:
    cause = str(error).splitlines()[0]
    if "lock on file" in cause or "file handle conflict" in cause:
        return FileError(f"{path} is locked by another connection; close that first ({cause})")
    return FileError(f"cannot open {path}: {cause}")
