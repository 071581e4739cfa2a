"""What a caller gives to expressions: registered functions and parameters."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from loom.errors import ArgumentError, ArgumentTypeError
from loom.graph.column import Column
from loom.graph.dialect import dialect_of
from loom.graph.host import Host

Functions: TypeAlias = Mapping[str, Callable[..., Any]]


@dataclass
class BulkFunction:
    """In place of a registered function: it is given the graph, the parameters and all rows."""

    of_columns: Callable[[Host, Mapping[str, Any], Sequence[Column]], Column]
    is_local: bool
    """Whether its result depends only on the properties of the vertex that it is given."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        raise ArgumentError("a relation can only be asked about a graph")


class Parameters(dict[str, Any]):
    """The caller's, and behind those the dialect's."""

    def __init__(self, host: Host | None, given: Mapping[str, Any] | None) -> None:
        if not isinstance(given, Mapping | None):
            raise ArgumentTypeError(f"params must be a dict, not {type(given).__name__}")
        dialect = dialect_of(host.graph) if host else None
        super().__init__({**(dialect.params() if dialect else {}), **(given or {})})

    def __missing__(self, name: str) -> Any:
        raise ArgumentError(f"an expression uses ${name}, but params has no {name!r}")


def checked_functions(functions: Functions | None) -> Functions:
    if functions is None:
        return {}
    if not isinstance(functions, Mapping):
        raise ArgumentTypeError(f"functions must be a dict, not {type(functions).__name__}")
    for name, function in functions.items():
        if not isinstance(name, str) or not callable(function):
            raise ArgumentTypeError(
                f"functions must map names to functions, not {name!r} to {function!r}"
            )
    return dict(functions)
