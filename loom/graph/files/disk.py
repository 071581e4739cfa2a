"""Reading text in the encodings that people save, and writing without half-finished results."""

from __future__ import annotations

import codecs
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loom.errors import FileError

_OWN_FILES = {
    "vertices.csv",
    "edges.csv",
    "vertices.loom.json",
    "vertices.parquet",
    "edges.parquet",
}


def read_text(path: Path) -> str:
    data = path.read_bytes()
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encoding = "utf-32"
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif 0 in data[:2]:
        encoding = "utf-16-le" if data[0] else "utf-16-be"
    else:
        encoding = "utf-8"
    try:
        return data.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        # Legacy code pages cannot be told apart, and a wrong guess would garble names silently.
        line = data.count(b"\n", 0, error.start) + 1
        raise FileError(
            f"{path}, line {line}: not {encoding.upper()} text; save the file as UTF-8"
        ) from None


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` if the block succeeds."""
    path = path.resolve()
    if path.exists() and not path.is_file():
        raise FileError("it exists and is not a regular file")
    with scratch_beside(path) as scratch:
        yield scratch / "new"
        sync(scratch / "new")
        if path.exists():
            shutil.copymode(path, scratch / "new")
        os.replace(scratch / "new", path)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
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
    with scratch_beside(path) as scratch:
        new, old = scratch / "new", scratch / "old"
        new.mkdir()
        yield new
        for file in new.iterdir():
            sync(file)
        try:
            if path.exists():
                shutil.copymode(path, new)
                os.replace(path, old)
            os.replace(new, path)
        except BaseException:
            if old.exists() and not path.exists():
                os.replace(old, path)
            raise


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    # Beside the target, as a rename cannot cross file systems.
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".loom-", dir=path.parent) as name:
        yield Path(name)


def sync(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())
