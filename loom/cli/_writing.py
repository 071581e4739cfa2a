"""Keeps a command from writing over its input or a database."""

from __future__ import annotations

from pathlib import Path

from loom.cli._paths import files_of, is_database
from loom.errors import FileError


def check_target(target: Path, source: Path) -> None:
    """Called before the work, so that a slip in `-o` costs no time."""
    if not target.exists():
        return
    # Tables are written by replacing their folder, with whatever it held.
    lost = [target, *filter(Path.exists, target.iterdir() if target.is_dir() else ())]
    if any(file.exists() and any(map(file.samefile, lost)) for file in files_of(source)):
        raise FileError(
            f"cannot write {target}: it {'holds' if target.is_dir() else 'is'} the input"
        )
    if is_database(target):
        raise FileError(f"cannot write {target}: it is a database")
