"""Writes files whole or not at all, and never over a command's input."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from loom.cli._paths import files_of, is_database, reason
from loom.errors import FileError


def check_target(target: Path, source: Path) -> None:
    """Called before the work, so that a slip in `-o` costs no time."""
    if not target.exists():
        return
    # Tables are written by replacing their folder, with whatever it held.
    lost = [path for path in target.iterdir() if path.exists()] if target.is_dir() else [target]
    if any(file.exists() and any(map(file.samefile, lost)) for file in files_of(source)):
        raise FileError(
            f"cannot write {target}: it {'holds' if target.is_dir() else 'is'} the input"
        )
    if is_database(target):
        raise FileError(f"cannot write {target}: it is a database")


@contextmanager
def drafting(target: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `target` if the block succeeds."""
    try:
        if target.exists() and not (target.is_file() or target.is_dir()):
            yield target  # a pipe or a device must not be replaced
            return
        real = target.resolve()
        with TemporaryDirectory(prefix=".loom-", dir=real.parent) as folder:
            yield (draft := Path(folder, "draft"))
            if real.is_file():
                shutil.copymode(real, draft)
            draft.replace(real)
    except OSError as error:
        raise FileError(f"cannot write {target}: {reason(error)}") from error
