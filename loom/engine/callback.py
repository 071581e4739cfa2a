"""Calls a user's function with the graph and the bindings that it asks for."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from loom.errors import ArgumentError, ArgumentTypeError


class Callback:
    """A `where` or `finalize` function, checked against the names that it could be given."""

    def __init__(self, role: str, function: Callable[..., Any], names: Sequence[str]) -> None:
        if not callable(function):
            raise ArgumentTypeError(f"{role} must be a function, not {type(function).__name__}")
        self.role, self._function, self._names = role, function, names
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except ValueError:  # a built-in that does not say
            parameters = [inspect.Parameter("graph", inspect.Parameter.POSITIONAL_ONLY)]
        if not parameters or parameters[0].kind >= inspect.Parameter.KEYWORD_ONLY:
            raise ArgumentError(f"{role} must take the graph as its first argument")
        first, *others = parameters
        self._positional: list[int] = []
        wanted = []
        for parameter in others:
            if parameter.kind is parameter.VAR_KEYWORD:
                taken = first.name if first.kind is first.POSITIONAL_OR_KEYWORD else None
                wanted = [name for name in names if name != taken]
            elif parameter.name not in names:
                self._require_optional(parameter)
            elif parameter.kind is parameter.POSITIONAL_ONLY:
                self._positional.append(names.index(parameter.name))
            elif parameter.kind is not parameter.VAR_POSITIONAL:
                wanted.append(parameter.name)
        self._keywords = [(name, names.index(name)) for name in wanted]

    @property
    def nodes(self) -> set[int]:
        """Those whose vertices it is given."""
        return {*self._positional, *(node for _, node in self._keywords)}

    def __call__(self, graph: Any, vertices: Sequence[int]) -> Any:
        try:
            keywords = {name: vertices[node] for name, node in self._keywords}
            if self._positional:
                return self._function(graph, *(vertices[n] for n in self._positional), **keywords)
            return self._function(graph, **keywords)
        except Exception as error:
            error.add_note(f"in {self.role}, for the match {self.describe(vertices)}")
            raise

    def describe(self, vertices: Sequence[int]) -> dict[str, int]:
        return dict(zip(self._names, vertices, strict=True))

    def _require_optional(self, parameter: inspect.Parameter) -> None:
        if parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL:
            raise ArgumentError(
                f"{self.role} takes {parameter.name!r}, which is not a node of the pattern; "
                f"the nodes are {', '.join(self._names) or 'none'}"
            )
