"""Errors that wait in a column, and are raised only if Python would have got as far as them.

SQL computes `f(x)` in `x is None or f(x)` for every row. So a failure is a value, as a text that
starts with `FAILED`, until it is known that the expression's result depends on it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from loom.compile.expressions.dynamic import FAILED
from loom.errors import Decline, QueryError
from loom.values import ABSENT


@dataclass(frozen=True, eq=False)
class Failure:
    """In place of a value."""

    error: Exception
    is_limit: bool = False
    """Whether it is one of the limits of expressions, and not what a function raised."""


class FailedExpression(QueryError):
    """A statement has raised an expression's failure."""

    @staticmethod
    def within(error: Exception) -> FailedExpression | None:
        """If an SQL engine's own error tells of one."""
        _, *quoted = str(error).split(FAILED)
        return FailedExpression(quoted[0]) if len(quoted) > 1 else None


class Failures:
    """Gives exceptions texts with which they can pass through SQL."""

    def __init__(self) -> None:
        self._failures: list[Failure] = []

    def text(self, failure: Failure) -> str:
        self._failures.append(failure)
        return f"{FAILED}{len(self._failures) - 1}{FAILED}"

    def of(self, text: str) -> Failure:
        """For a text from `text`, or one in which an expression has put its own message."""
        message = text.strip(FAILED)
        if message.isdigit():
            return self._failures[int(message)]
        return Failure(QueryError(message), is_limit=True)


def called(name: str, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """A registered function's result: a `Decline` if it declines, and a `Failure` if it raises."""
    try:
        return function(*(None if argument is ABSENT else argument for argument in arguments))
    except Decline as decline:
        return decline
    except MemoryError:
        raise
    except Exception as error:
        error.add_note(
            f"in the registered function {name}; to refuse a match, raise loom.errors.Decline"
        )
        return Failure(error)
