"""What commands print. Text from a model or a user is never markup or a terminal code."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence

_UNLIMITED_WIDTH = 1_000_000


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Fit a table to the terminal. In a pipe or a file, each row stays on one line."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in header:
        table.add_column(Text(title), overflow="fold")
    for row in rows:
        table.add_row(*(Text(_printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH).print(table)


def print_error(message: str) -> None:
    print("error:", "\n".join(map(_printable, message.split("\n"))), file=sys.stderr)


def _printable(text: str) -> str:
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)
