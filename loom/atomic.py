"""Writes files and folders whole or not at all: as a draft beside the target, then renamed."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from loom.errors import FileError


@contextmanager
def draft_beside(path: Path) -> Iterator[Path]:
    """An unused name, for a file or folder that is removed unless the block renames it."""
    draft = path.parent / f".loom-{uuid4().hex}"  # a rename cannot cross file systems
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            draft.unlink()


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """A path to write to, which replaces `path`, even a link, if the block succeeds."""
    with draft_beside(path) as draft:
        draft.touch(0o600 if path.is_file() else 0o666, exist_ok=False)  # it may be private
        yield draft
        sync(draft)
        if path.is_file():
            shutil.copymode(path, draft)
        os.replace(draft, path)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A folder to fill, which takes the place of `path` if the block succeeds."""
    with draft_beside(path) as draft, draft_beside(path) as old:
        draft.mkdir(0o700 if path.exists() else 0o777)
        yield draft
        sync(draft)
        try:
            if path.exists():
                shutil.copymode(path, draft)
                os.replace(path, old)
            os.replace(draft, path)
        except BaseException:
            if old.exists() and not path.exists():
                os.replace(old, path)
            raise


@contextmanager
def output_file(path: Path) -> Iterator[Path]:
    """`new_file` for a path that a user gave, which may be a link, a pipe or a device."""
    try:
        if path.exists() and not (path.is_file() or path.is_dir()):
            yield path
        else:
            with new_file(path.resolve()) as draft:
                yield draft
    except OSError as error:
        raise FileError(f"cannot write {path}: {(error.strerror or str(error)).lower()}") from error


def sync(draft: Path) -> None:
    """Put a file, or a folder's files, on the disk, so that a crash leaves no empty one."""
    for path in draft.iterdir() if draft.is_dir() else [draft]:
        with path.open("r+b") as file:
            os.fsync(file.fileno())
