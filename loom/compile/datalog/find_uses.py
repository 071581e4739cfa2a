"""What a program does with its inputs' columns. That tells how to read a file without types."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, TypeAlias

from loom.compile.datalog.groups import Groups
from loom.language.clauses import Assignment, Clause, Column, Datalog
from loom.language.expression import Given, Read

_TEXT_KEYS = {("_type",), ("name",)}

_Meeting: TypeAlias = tuple[Hashable, Hashable]
"""A column or a clause's variable, and either another with the same values or a `Mark`."""


class Mark(Enum):
    MEETS_TEXT = auto()
    MEETS_NUMBER = auto()
    COMPUTED_WITH = auto()
    ORDERED = auto()
    MEETS_VERTEX = auto()


@dataclass
class Use:
    """Of a group of columns whose values meet, in a join or a comparison."""

    inputs: list[Column] = field(default_factory=list)
    marks: set[Mark] = field(default_factory=set)


def uses_of_inputs(program: Datalog) -> dict[Column, Use]:
    return _uses(program, _declared(program))


def columns_of_vertices(program: Datalog, asked: Iterable[str]) -> set[Column]:
    """Those of inputs that meet vertices. The `asked` relations have the vertices of matches."""
    uses = _uses(program, _vertices(program, asked))
    return {column for column, use in uses.items() if Mark.MEETS_VERTEX in use.marks}


def _vertices(program: Datalog, asked: Iterable[str]) -> Iterator[_Meeting]:
    for key in asked:
        for position in range(len(program.relations[key].columns)):
            yield (key, position), Mark.MEETS_VERTEX
    for clause in program.all_clauses():
        patterns = (atom for atom in clause.atoms if not isinstance(atom.relation, str))
        names = [name for atom in patterns for name in atom.variables]
        inputs = (input for own in clause.expressions for input in own.all_inputs())
        names += [input.name for input in inputs if isinstance(input, Read) and input.key]
        yield from (((clause, name), Mark.MEETS_VERTEX) for name in names)


def _uses(program: Datalog, known: Iterable[_Meeting]) -> dict[Column, Use]:
    alike = Groups()
    leader = alike.leader
    meetings = list(known)
    meetings += (own for clause in program.all_clauses() for own in _meetings(program, clause))
    for member, other in meetings:
        if not isinstance(other, Mark):
            alike.join(member, other)
    groups = defaultdict[Hashable, Use](Use)
    for member, other in meetings:
        if isinstance(other, Mark):
            groups[leader(member)].marks.add(other)
    for key, relation in program.relations.items():
        for position in range(len(relation.columns)) if relation.is_input else ():
            groups[leader((key, position))].inputs.append((relation.name, position))
    return {column: use for use in groups.values() for column in use.inputs}


def _declared(program: Datalog) -> Iterator[_Meeting]:
    for key, relation in program.relations.items():
        for position, declared in relation.types.items():
            if declared != "bool":
                yield (key, position), Mark.MEETS_TEXT if declared == "str" else Mark.MEETS_NUMBER
        for row in relation.facts:
            yield from (((key, n), mark) for n, value in enumerate(row) for mark in _marks(value))


def _meetings(program: Datalog, clause: Clause) -> Iterator[_Meeting]:
    for atom in clause.atoms:
        for position, name in enumerate(atom.variables if isinstance(atom.relation, str) else ()):
            yield (atom.relation, position), (clause, name)
    aggregates = program.relations[clause.relation].aggregates
    for position, (name, own) in enumerate(zip(clause.head.variables, aggregates, strict=True)):
        if own not in ("count", "sum", "list"):
            yield (clause.relation, position), (clause, name)
        if own in ("sum", "min", "max"):
            yield (clause, name), Mark.MEETS_NUMBER if own == "sum" else Mark.ORDERED
    if program.relations[clause.relation].is_of_graph:
        yield (clause, clause.head.variables[-2]), (clause, clause.head.variables[-1])
    for item in clause.body:
        if type(item) is Assignment:
            sides = _sides(clause, item.expression.tree)
            yield from (((clause, item.variable), side) for side in sides)
    for node in (node for own in clause.expressions for node in ast.walk(own.tree)):
        operands, are_alike, mark = _operation(node)
        met = [side for operand in operands for side in _sides(clause, operand)]
        for variable in (side for side in met if not isinstance(side, Mark)):
            yield from ((variable, side) for side in met if are_alike)
            if mark:
                yield variable, mark


def _operation(node: ast.AST) -> tuple[list[ast.expr], bool, Mark | None]:
    """Its operands, whether they are of one kind, and what it says of each."""
    match node:
        case ast.Compare(left, [ast.In() | ast.NotIn()], [ast.List(items) | ast.Tuple(items)]):
            return [left, *items], True, None
        case ast.Compare(left, [ast.Eq() | ast.NotEq()], [right]):
            return [left, right], True, None
        case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE(), *_], others):
            return [left, *others], True, Mark.ORDERED
        case ast.Call(ast.Name("min" | "max"), [first, second, *others]):
            return [first, second, *others], True, Mark.ORDERED
        case ast.BinOp(left, sign, right):
            return [left, right], isinstance(sign, ast.Add), Mark.COMPUTED_WITH
        case ast.UnaryOp(ast.USub(), operand) | ast.Call(ast.Name("abs" | "round"), [operand, *_]):
            return [operand], False, Mark.MEETS_NUMBER
    return [], False, None


def _sides(clause: Clause, tree: ast.expr) -> Iterator[Hashable]:
    """The variables whose kind the value has, and the marks of its constants."""
    match tree:
        case ast.Constant(value) | ast.UnaryOp(ast.USub(), ast.Constant(value)):
            yield from _marks(value)
        case ast.JoinedStr():
            yield Mark.MEETS_TEXT
        case ast.IfExp(_, one, other) | ast.BinOp(one, ast.Add(), other):
            yield from (*_sides(clause, one), *_sides(clause, other))
        case Given(input=Read(name, key, "value")) if not key or key in _TEXT_KEYS:
            yield Mark.MEETS_TEXT if key else (clause, name)


def _marks(value: Any) -> list[Mark]:
    if isinstance(value, str):
        return [Mark.MEETS_TEXT]
    return [Mark.MEETS_NUMBER] if type(value) in (int, float) else []
