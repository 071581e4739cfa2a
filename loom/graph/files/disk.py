"""Reading text, and where a graph may be written."""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path

from loom import atomic
from loom.errors import FileError

_OWN_FILES = {
    "vertices.csv",
    "edges.csv",
    "vertices.loom.json",
    "vertices.parquet",
    "edges.parquet",
}


def read_text(path: Path) -> str:
    """UTF-8, with or without a BOM. Line endings stay as they are."""
    advice = "not UTF-8 text; save the file as UTF-8"
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FileError(f"{path}, line {line}: {advice}") from None
    if "\0" in text:
        raise FileError(f"{path}: it holds NUL characters, so it is {advice}")
    return text


def new_file(path: Path) -> AbstractContextManager[Path]:
    """A path to write to, which takes the place of `path` if the block succeeds."""
    path = path.resolve()
    if path.exists() and not path.is_file():
        raise FileError("it exists and is not a regular file")
    path.parent.mkdir(parents=True, exist_ok=True)
    return atomic.new_file(path)


def new_folder(path: Path) -> AbstractContextManager[Path]:
    """A folder to fill, which takes the place of `path` if the block succeeds.

    The folder is swapped whole, so that new vertices are never seen with old edges.
    """
    path = path.resolve()
    if path.exists():
        if not path.is_dir():
            raise FileError("it is a file, and tables are written into a folder")
        if others := sorted(
            p.name for p in path.iterdir() if p.name not in _OWN_FILES or p.is_dir()
        ):
            raise FileError(
                f"the folder also holds {others[0]}; give the graph a folder of its own"
            )
        if path == Path.cwd():
            raise FileError("it is the current folder; give the graph a folder of its own")
    path.parent.mkdir(parents=True, exist_ok=True)
    return atomic.new_folder(path)
