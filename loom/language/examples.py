"""A `test` statement: the graph that its terms spell, and what the rules should make of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from loom.language.braces import read_values
from loom.language.expression import Expression
from loom.language.read_expression import Scope
from loom.language.terms import Operator, Rest, Term, Variable, read_terms
from loom.language.tokens import Span

Values: TypeAlias = list[tuple[tuple[str, ...], Expression]]

_NO_NAMES = Scope(())


@dataclass(eq=False)
class Node:
    """A vertex. One without a `type` is a variable."""

    type: str | None
    operands: list[Value] = field(default_factory=list)
    values: Values = field(default_factory=list)
    name: str = ""
    stands_for: Node | None = None
    """On the right, the node of the left side whose name this repeats."""


class Value(NamedTuple):
    node: Node
    output: int = 0


class Example(NamedTuple):
    name: str
    place: Span
    values: Values
    """The graph's own properties."""
    nodes: list[Node]
    """Those of the left side, each after its operands."""
    before: list[Value]
    after: list[Value]
    expected: str


def read_example(name: str, place: Span, braces: Span | None, left: Span, right: Span) -> Example:
    first = _Side(None)
    before = list(map(first.read, read_terms(left)))
    after = list(map(_Side(first).read, read_terms(right)))
    if len(before) != len(after):
        roots = f"{len(before)} root{'s' * (len(before) > 1)}"
        raise right.error(f"the left side has {roots}, and this has {len(after)}")
    values = read_values(braces, _NO_NAMES) if braces else []
    return Example(name, place, values, first.nodes, before, after, right.one_line)


class _Side:
    def __init__(self, left: _Side | None) -> None:
        self._left = left
        self.nodes: list[Node] = []
        self.names: dict[str, Value] = {}

    def read(self, term: Term | Rest) -> Value:
        if isinstance(term, Rest):
            raise term.place.error("a test lists all of an operator's operands")
        if isinstance(term, Variable):
            return self._variable(term)
        if isinstance(term, Operator):
            if len(term.types) != 1:
                raise term.place.error("an operator in a test has one type")
            self.nodes.append(node := Node(term.types[0], list(map(self.read, term.operands))))
            return Value(node)
        value = self.read(term.term)
        if term.is_optional:
            raise term.place.error("a test has no optional operands")
        if term.braces is not None:
            value.node.values += read_values(term.braces, _NO_NAMES)
        if term.name is not None:
            if term.name in self.names or (self._left and term.name in self._left.names):
                raise term.place.error(f"{term.name!r} is bound already")
            self.names[term.name] = value
        return value if term.output is None else value._replace(output=term.output)

    def _variable(self, term: Variable) -> Value:
        if term.name == "_":
            raise term.place.error("a test names each of its values")
        if term.name not in self.names:
            node, output = Node(None, name=term.name), 0
            if self._left:
                if term.name not in self._left.names:
                    raise term.place.error(f"{term.name!r} is not bound")
                node.stands_for, output = self._left.names[term.name]
            self.nodes.append(node)
            self.names[term.name] = Value(node, output)
        return self.names[term.name]
