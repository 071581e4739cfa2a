"""An expression: Python's syntax, in which names stand for what a match binds. Nothing is run."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from loom.language.tokens import Span

CONTENT_KEY = "_content"
"""No property, but a text that Python makes of all that tells one operator from another."""
INPUTS_KEY = "_inputs"
"""Nor is this: the sorted IDs of all of a vertex's inputs, whether or not they are operands."""
DERIVED_KEYS = (CONTENT_KEY, INPUTS_KEY)


class Read(NamedTuple):
    """What an expression takes from a match.

    That is a property at `key`, or with an empty key the ID; for a starred name, a list of those.
    Other kinds are a degree, named by `key`, and how many operands a starred name has.
    """

    name: str
    key: tuple[str, ...] = ()
    kind: Literal["value", "degree", "count"] = "value"


class Parameter(NamedTuple):
    name: str


class FunctionCall(NamedTuple):
    """Of a registered function, which runs in Python before the expression does in SQL."""

    function: str
    arguments: tuple[Expression, ...]


Input = Read | Parameter | FunctionCall


class Given(ast.expr):
    """A leaf of the tree, for an input."""

    _fields = ()

    def __init__(self, input: Any = None) -> None:
        self.input: Input = input


@dataclass(frozen=True, eq=False)
class Expression:
    """Its tree has only what `read_expression` allows. Other names are comprehensions' own."""

    tree: ast.expr
    text: str
    place: Span

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        given = (node.input for node in ast.walk(self.tree) if isinstance(node, Given))
        # Tuples of different classes may be equal, so each goes with its class.
        return tuple({(type(input), input): input for input in given}.values())

    @property
    def whole_input(self) -> Input | None:
        """The input that is all of the expression, whose value then need not pass through SQL."""
        return self.tree.input if isinstance(self.tree, Given) else None

    @cached_property
    def calls_python(self) -> bool:
        is_call = any(isinstance(input, FunctionCall) for input in self.inputs)
        return is_call or any(read.key[:1] and read.key[0] in DERIVED_KEYS for read in self.reads)

    @cached_property
    def calls_function(self) -> bool:
        """Whether it calls a registered one, and does not only ask about relations."""
        calls = (input for input in self.all_inputs() if isinstance(input, FunctionCall))
        return any(call.function.isidentifier() for call in calls)

    @cached_property
    def shape(self) -> str:
        """Equal for expressions that do the same with their inputs, whatever those are."""
        numbers = {(type(input), input): number for number, input in enumerate(self.inputs)}
        leaves = (node.input for node in ast.walk(self.tree) if isinstance(node, Given))
        order = [(type(input).__name__, numbers[type(input), input]) for input in leaves]
        return f"{ast.dump(self.tree)} {order}"

    def all_inputs(self) -> Iterator[Input]:
        """Those of registered functions' arguments too."""
        for input in self.inputs:
            yield input
            for argument in input.arguments if isinstance(input, FunctionCall) else ():
                yield from argument.all_inputs()

    @cached_property
    def reads(self) -> tuple[Read, ...]:
        return tuple(input for input in self.all_inputs() if isinstance(input, Read))

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(read.name for read in self.reads)
