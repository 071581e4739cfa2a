"""Reads the rule file that a command is given."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from loom.cli._functions import registered

if TYPE_CHECKING:
    from loom import Program


def read_program(path: Path) -> Program:
    from loom import Program

    return Program.read(rule_path(path), registered().functions)


def rule_path(path: Path) -> Path:
    """As in `use`, `loom/NAME.loom` is the library's, unless there is such a file here."""
    from loom.language.statements import LIBRARY

    shipped = LIBRARY.joinpath(*path.parts[1:])
    is_shipped = path.parts[:1] == ("loom",) and not path.exists() and shipped.is_file()
    return shipped if is_shipped else path
