"""Keeps every command from writing over a file that it reads, or over a database."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from loom.cli._functions import registered
from loom.cli._inputs import Input, named_by_rules, named_by_source, parts_of_source
from loom.cli._paths import is_database
from loom.errors import FileError


def check_target(
    target: Path,
    *sources: Path,
    rules: Iterable[Path] = (),
    facts: Path | None = None,
    others: Iterable[Path] = (),
) -> None:
    """Called before the work, so that a slip in `-o` costs no time.

    `others` are further files that the command reads as they are.
    """
    for source in sources:
        _refuse_overlap(target, parts_of_source(source))
    if not (place := _resolved(target)).exists():  # so nothing is replaced, and nothing parsed
        return
    if is_database(place):
        raise FileError(f"cannot write {target}: it is a database")
    for source in sources:
        _refuse_overlap(target, named_by_source(source))
    for file in rules:
        _refuse_overlap(target, named_by_rules(file, facts))
    files = filter(Path.is_file, filter(None, [*others, registered().file]))
    _refuse_overlap(target, (Input(file, "a file that the command reads") for file in files))


def _refuse_overlap(target: Path, inputs: Iterable[Input]) -> None:
    place = _resolved(target)
    # Tables are written by replacing their folder, with whatever it held.
    held = list(place.iterdir()) if place.is_dir() else []
    for path, role in inputs:
        if _is_same(path, place):
            verb = "holds" if place.is_dir() else "is"
        elif any(_is_same(path, file) for file in held):
            verb = "holds"
        elif path.is_dir() and place.is_relative_to(_resolved(path)):
            verb = "would become part of"
        else:
            continue
        raise FileError(f"cannot write {target}: it {verb} {role}")


def _is_same(first: Path, second: Path) -> bool:
    """Whether they are one file, through any link, or would be if it were made."""
    if first.exists() and second.exists():
        return first.samefile(second)
    return _resolved(first) == _resolved(second)


def _resolved(path: Path) -> Path:
    """Where a write lands: `absent/../a` does not exist, and yet is written as `a`."""
    return Path(os.path.realpath(path))
