"""What commands print. Text from a model or a user is never markup or a terminal code."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO, TypeVar

T = TypeVar("T")

_UNLIMITED_WIDTH = 1_000_000


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], file: TextIO) -> None:
    """Fit a table to the terminal. In a pipe or a file, each row stays on one line."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in header:
        table.add_column(Text(printable(title)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(file=file, width=None if file.isatty() else _UNLIMITED_WIDTH).print(table)


def with_progress(items: Sequence[T], title: str) -> Iterator[T]:
    """The items, while a bar counts them on standard error if that is a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    with Progress(*columns, console=console, transient=True) as progress:
        yield from progress.track(items, description=title)


def described(error: Exception) -> str:
    """With its notes, which say in which rule it arose."""
    return "\n".join([str(error), *getattr(error, "__notes__", ())])


def print_error(message: str, kind: str = "error") -> None:
    print(f"{kind}:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def printable(text: str) -> str:
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)
