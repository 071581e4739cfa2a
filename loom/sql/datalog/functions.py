"""Lets the SQL of a program call its registered functions."""

from __future__ import annotations

import json
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import pyarrow as pa

from loom.errors import Decline
from loom.language.clauses import Datalog
from loom.language.expression import FunctionCall
from loom.sql.failures import Failure, Failures, called
from loom.sql.session import Session
from loom.values import expression_text


@contextmanager
def calling(
    session: Session,
    program: Datalog,
    functions: Mapping[str, Callable[..., Any]],
    failures: Failures,
) -> Iterator[dict[str, str]]:
    """Gives the SQL name of each function that the program calls."""
    expressions = (own for clause in program.all_clauses() for own in clause.expressions)
    inputs = (input for expression in expressions for input in expression.all_inputs())
    calls = {input.function for input in inputs if isinstance(input, FunctionCall)}
    names = {name: f"registered_{uuid.uuid4().hex}" for name in calls}
    with ExitStack() as stack:
        for name, own in names.items():
            stack.enter_context(session.function(own, _on_json(name, functions[name], failures)))
        yield names


def _on_json(
    name: str, function: Callable[..., Any], failures: Failures
) -> Callable[[pa.ChunkedArray], pa.Array]:
    """For a column of lists of arguments. The result is null where the function declines."""

    @cache
    def call(*arguments: str | None) -> str | None:
        if None in arguments:  # one cannot be computed
            return None
        result = called(name, function, [json.loads(str(text)) for text in arguments])
        if isinstance(result, Failure):
            return failures.text(result)
        return None if isinstance(result, Decline) else expression_text(result)

    return lambda rows: pa.array([call(*row) for row in rows.to_pylist()], pa.string())
