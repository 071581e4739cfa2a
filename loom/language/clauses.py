"""Datalog in normal form: an atom holds only variables, and all else is an assignment or a test.

Names that the text did not give have a `#` in them.
"""

from __future__ import annotations

import ast
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

from loom.language.expression import Expression, Given, Parameter, Read
from loom.language.pattern import Pattern
from loom.language.selection import Selection
from loom.language.tokens import Span

EXTREMES = ("min", "max")
AGREED = "agreed"
MAY_RECURSE = (*EXTREMES, AGREED)
INNER_AGGREGATES = (*EXTREMES, "count", "sum", "list")
GRAPH_AGGREGATES = ("strong_component", "dominator")
"""These take each row for an edge between the last key and the value, and look at all edges."""
AGGREGATES = (*INNER_AGGREGATES, AGREED, *GRAPH_AGGREGATES)
INPUT_TYPES = ("int", "float", "str", "bool")


@dataclass(frozen=True)
class Uses:
    """All uses of all edges. A use is represented by a number of its own."""

    names: tuple[str, ...] = ("source", "target", "use")


USES = Uses()

Fragment: TypeAlias = Pattern | Selection | Uses
"""As a relation, it has a row for each match and a column for each name."""
Column: TypeAlias = tuple[str, int]
"""A relation's key, and a position in it."""


@dataclass(frozen=True, eq=False)
class Atom:
    relation: str | Fragment
    variables: tuple[str, ...]
    place: Span
    is_negated: bool = False


@dataclass(frozen=True, eq=False)
class Assignment:
    """If something else binds the variable too, the two must be equal."""

    variable: str
    expression: Expression

    @property
    def is_constant(self) -> bool:
        tree = self.expression.tree
        return isinstance(tree, ast.Constant) or isinstance(self.expression.whole_input, Parameter)

    @property
    def copied(self) -> str | None:
        """The variable that is all of the expression."""
        read = self.expression.whole_input
        return read.name if isinstance(read, Read) and not read.key else None


class Generator(Assignment):
    """`x in ...`: the variable takes each item of the expression's value."""

    is_constant = False
    copied = None


Item: TypeAlias = Atom | Assignment | Expression
Way: TypeAlias = tuple[Item, ...]
"""A body that has no `or`."""


@dataclass(frozen=True, eq=False)
class Clause:
    head: Atom
    body: tuple[Item, ...]
    place: Span

    @property
    def relation(self) -> str:
        return str(self.head.relation)

    @cached_property
    def atoms(self) -> list[Atom]:
        return [item for item in self.body if isinstance(item, Atom)]

    @cached_property
    def expressions(self) -> list[Expression]:
        others = (item for item in self.body if not isinstance(item, Atom))
        return [item.expression if isinstance(item, Assignment) else item for item in others]

    def calls(self, relations: Container[object]) -> list[Atom]:
        return [atom for atom in self.atoms if atom.relation in relations]


@dataclass(frozen=True)
class Relation:
    """One that has no clauses is given: its rows are `facts`, or the caller's for an input."""

    name: str
    """As the user knows it. Relations that stand in for it share the name."""
    columns: tuple[str, ...]
    aggregates: tuple[str, ...]
    """For each column; empty for a key."""
    place: Span
    is_input: bool = False
    facts: list[tuple[Any, ...]] = field(default_factory=list)
    types: Mapping[int, str] = field(default_factory=dict)
    """Of an input's columns, as far as it declares them."""
    counts_steps: bool = False
    """Whether its one aggregate is the least number of steps, which is sure to settle."""

    @property
    def keys(self) -> list[int]:
        return [column for column, aggregate in enumerate(self.aggregates) if not aggregate]

    @property
    def is_of_graph(self) -> bool:
        """Whether one key's row depends on what the clauses give for other keys."""
        return self.aggregates[-1] in GRAPH_AGGREGATES


@dataclass
class Datalog:
    relations: dict[str, Relation] = field(default_factory=dict)
    clauses: dict[str, list[Clause]] = field(default_factory=dict)
    """By the relation in their heads."""

    def copy(self) -> Datalog:
        return Datalog(dict(self.relations), {r: list(own) for r, own in self.clauses.items()})

    def add(self, clause: Clause) -> None:
        self.clauses.setdefault(clause.relation, []).append(clause)

    def declare(self, key: str, columns: Iterable[str], place: Span, name: str = "") -> None:
        """A relation without aggregates."""
        names = tuple(columns)
        self.relations[key] = Relation(name or key, names, ("",) * len(names), place)

    def all_clauses(self) -> Iterator[Clause]:
        return (clause for own in self.clauses.values() for clause in own)

    def needed_by(self, *goals: str) -> Datalog:
        """The part that these relations depend on."""
        part, waiting = Datalog(), list(goals)
        while waiting:
            if (key := waiting.pop()) not in part.relations:
                part.relations[key] = self.relations[key]
                for clause in self.clauses.get(key, ()):
                    part.add(clause)
                    waiting += (a.relation for a in clause.atoms if isinstance(a.relation, str))
        return part


def binds(item: Item) -> tuple[str, ...]:
    if isinstance(item, Atom):
        return () if item.is_negated else item.variables
    return (item.variable,) if isinstance(item, Assignment) else ()


def mentions(item: Item) -> list[str]:
    """Its variables, each as often as an atom has it."""
    if isinstance(item, Atom):
        return list(item.variables)
    return [*binds(item), *(item.expression if isinstance(item, Assignment) else item).names]


def computable(items: Sequence[Item], given: Iterable[str] = ()) -> Way:
    """The positive atoms, and the assignments and tests whose names those give values to."""
    atoms = [item for item in items if isinstance(item, Atom) and not item.is_negated]
    known = {*given, *(name for atom in atoms for name in atom.variables)}
    waiting = [item for item in items if isinstance(item, Assignment)]
    while ready := [item for item in waiting if item.expression.names <= known]:
        known.update(item.variable for item in ready)
        waiting = [item for item in waiting if item not in ready]

    def is_computable(item: Item) -> bool:
        if isinstance(item, Expression):
            return item.names <= known
        return item in atoms if isinstance(item, Atom) else item not in waiting

    return tuple(filter(is_computable, items))


def name_at(place: Span, role: str = "") -> str:
    """A variable for what stands there. It is the same in all the alternatives of a body."""
    return f"#{role}{place.start}"


def constant(value: Any, place: Span) -> Expression:
    return Expression(ast.Constant(value), repr(value), place)


def variable(name: str) -> ast.expr:
    return Given(Read(name))
