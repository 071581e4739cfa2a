"""Loom's exceptions. Each is also the built-in type that a caller would expect."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

__all__ = [
    "AQLError",
    "ArgumentError",
    "ArgumentTypeError",
    "CycleError",
    "Decline",
    "FileError",
    "GraphError",
    "LoomError",
    "MissingExtraError",
    "QueryError",
    "RewriteError",
    "UnknownNameError",
]


class LoomError(Exception):
    """The base of every error that Loom raises."""


class AQLError(LoomError, SyntaxError):
    """A pattern, an expression or a rule file that is not valid. Places count from 1."""

    def __init__(
        self, reason: str, source: str = "", line: int = 1, column: int = 1, file: str = ""
    ) -> None:
        lines = source.split("\n")
        text = lines[line - 1] if 0 < line <= len(lines) else ""
        start = max(0, column - 1 - 60)  # a long line is cut to the part around the caret
        excerpt = "".join(c if c.isprintable() else " " for c in text[start : start + 100])
        super().__init__(reason, (file or "<aql>", line, column - start, excerpt))
        self.reason, self.source, self.line, self.column = reason, source, line, column
        self.file = file

    def __str__(self) -> str:
        caret = " " * ((self.offset or 1) - 1) + "^"
        place = f"{self.file}, " * bool(self.file) + f"line {self.line}, column {self.column}"
        return f"{self.reason} ({place})\n  {self.text}\n  {caret}"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.reason, self.source, self.line, self.column, self.file)


class ArgumentError(LoomError, ValueError):
    """An argument that Loom cannot use."""


class ArgumentTypeError(ArgumentError, TypeError):
    """An argument of the wrong type."""


class UnknownNameError(LoomError, KeyError):
    """A name that nothing goes by."""

    def __str__(self) -> str:
        # KeyError would put the whole message in quotes.
        return str(self.args[0])


def did_you_mean(name: object, known: Iterable[str]) -> str:
    """The end of a message, which suggests the nearest known name if there is one."""
    by_folded = {other.casefold(): other for other in known}
    nearest = get_close_matches(str(name).casefold(), by_folded, n=1)
    return f"; did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


class GraphError(LoomError, RuntimeError):
    """An operation that the graph refuses: a missing vertex, say, or a read-only graph."""


class CycleError(GraphError):
    """A graph has no order. Each vertex of `cycle` feeds the next, and the last feeds the first."""

    def __init__(self, message: str, cycle: Iterable[int] = ()) -> None:
        super().__init__(message)
        self.cycle = list(cycle)


class RewriteError(LoomError, RuntimeError):
    """A rewrite that cannot be applied. The graph is as it was."""


class QueryError(LoomError, RuntimeError):
    """A query that the SQL engine could not finish."""


class Decline(Exception):
    """Raised by a registered function that has no value for these arguments.

    The condition is then false, or the match is skipped. Any other exception is an error.
    """


class FileError(LoomError, ValueError):
    """A file that cannot be read or written as what it should be."""


class MissingExtraError(LoomError, ImportError):
    """An optional dependency that is not installed."""

    def __init__(self, purpose: str, extra: str, advice: str = "") -> None:
        super().__init__(
            f"{purpose} needs the '{extra}' extra: "
            f"run pip install '.[{extra}]' in Loom's folder{advice}"
        )
        self._arguments = (purpose, extra, advice)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments
