"""Rules: transformations of a graph that say whether they changed it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from loom.engine.choose_kind import new_pass, new_search
from loom.engine.policy import MatchPolicy, checked_policy
from loom.engine.semi_naive import Step
from loom.errors import ArgumentTypeError, RewriteError
from loom.graph.host import host_of


class Rule:
    """The base of rules. A subclass defines `apply`."""

    def __init__(self, name: str | None = None, description: str = "") -> None:
        self.name = type(self).__name__ if name is None else name
        self.description = description

    def apply(self, graph: Any) -> bool:
        """Transform the graph in place, and return whether it changed."""
        raise NotImplementedError(f"{type(self).__name__} must define apply(graph)")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {name_of(self)!r}>"


class RuleFn(Rule):
    """A function from a graph to a bool, as a rule."""

    def __init__(
        self, fn: Callable[[Any], bool], name: str | None = None, description: str = ""
    ) -> None:
        if not callable(fn):
            raise ArgumentTypeError(f"RuleFn needs a function, not {type(fn).__name__}")
        super().__init__(getattr(fn, "__name__", None) if name is None else name, description)
        self._function = fn

    def apply(self, graph: Any) -> bool:
        return checked_result(self, self._function(graph))


class RewriteRule(Rule):
    """A rewrite as a rule, with the options of `Processor.run`. It is checked when made.

    Applied to a graph again, it looks only at what has changed since, wherever that is known to
    give the same result.
    """

    def __init__(
        self,
        name: str,
        select: Any,
        rewrite: Any,
        *,
        where: Callable[..., Any] | str | None = None,
        finalize: Callable[..., bool] | None = None,
        unless: Any = None,
        params: Mapping[str, Any] | None = None,
        max_n: int = 0,
        deduplicate: bool = True,
        overlap: str = "skip",
        safe: bool | None = None,
        match_policy: MatchPolicy | None = None,
        description: str = "",
        functions: Mapping[str, Callable[..., Any]] | None = None,
    ) -> None:
        super().__init__(name, description)
        try:
            search = new_search(
                select,
                checked_policy(match_policy),
                where=where,
                unless=unless,
                params=params,
                max_n=max_n,
                deduplicate=deduplicate,
                functions=functions,
            )
            rule = new_pass(search, rewrite, finalize=finalize, overlap=overlap, safe=safe)
        except Exception as error:
            error.add_note(f"in rule {name!r}")
            raise
        self._step = Step([rule])

    def apply(self, graph: Any) -> bool:
        return self._step.apply(host_of(graph))[0].modified


def name_of(rule: Rule) -> str:
    """The rule's name, even if its class never called `Rule.__init__`."""
    return str(getattr(rule, "name", type(rule).__name__))


def checked_result(rule: Rule, result: Any) -> bool:
    if type(result) is not bool:
        raise RewriteError(
            f"rule {name_of(rule)!r} must return a bool, but returned {type(result).__name__}"
        )
    return result
