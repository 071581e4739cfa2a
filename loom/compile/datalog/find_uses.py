"""What a program does with its inputs' columns. That tells how to read a file without types."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from loom.language.clauses import Assignment, Clause, Column, Datalog
from loom.language.expression import Given, Read

_TEXT, _COMPUTED = "text", "computed"
_TEXT_KEYS = {("_type",), ("name",)}


@dataclass
class Use:
    """Of a group of columns whose values meet, in a join or a comparison."""

    inputs: list[Column] = field(default_factory=list)
    meets_text: bool = False
    is_computed_with: bool = False


def uses_of_inputs(program: Datalog) -> dict[Column, Use]:
    leaders: dict[Hashable, Hashable] = {}

    def leader(member: Hashable) -> Hashable:
        while leaders.setdefault(member, member) != member:
            leaders[member] = leaders[leaders[member]]
            member = leaders[member]
        return member

    marks: list[tuple[Hashable, Hashable]] = list(_declared(program))
    for clause in program.all_clauses():
        for member, other in _meetings(program, clause):
            if other in (_TEXT, _COMPUTED):
                marks.append((member, other))
            else:
                leaders[leader(member)] = leader(other)
    marked = {(leader(member), mark) for member, mark in marks}
    groups: dict[Hashable, Use] = {}
    for key, relation in program.relations.items():
        for position in range(len(relation.columns)) if relation.is_input else ():
            own = leader((key, position))
            use = groups.setdefault(
                own, Use([], (own, _TEXT) in marked, (own, _COMPUTED) in marked)
            )
            use.inputs.append((relation.name, position))
    return {column: use for use in groups.values() for column in use.inputs}


def _declared(program: Datalog) -> Iterator[tuple[Column, str]]:
    for key, relation in program.relations.items():
        for position, declared in relation.types.items():
            yield (key, position), _TEXT if declared == "str" else _COMPUTED
        for row in relation.facts:
            yield from (((key, n), _TEXT) for n, value in enumerate(row) if isinstance(value, str))


def _meetings(program: Datalog, clause: Clause) -> Iterator[tuple[Hashable, Hashable]]:
    """Pairs of columns and variables that have the same values, or one with a mark."""
    for atom in clause.atoms:
        for position, name in enumerate(atom.variables if isinstance(atom.relation, str) else ()):
            yield (atom.relation, position), (clause, name)
    aggregates = program.relations[clause.relation].aggregates
    for position, (name, own) in enumerate(zip(clause.head.variables, aggregates, strict=True)):
        if own in ("", "min", "max"):
            yield (clause.relation, position), (clause, name)
        if own in ("sum", "min", "max"):
            yield (clause, name), _COMPUTED
    for item in clause.body:
        if isinstance(item, Assignment):
            sides = _sides(clause, item.expression.tree)
            yield from (((clause, item.variable), side) for side in sides)
    for node in (node for own in clause.expressions for node in ast.walk(own.tree)):
        yield from _meetings_in(clause, node)


def _meetings_in(clause: Clause, node: ast.AST) -> Iterator[tuple[Hashable, Hashable]]:
    match node:
        case ast.Compare(left, [ast.In() | ast.NotIn()], [ast.List(items) | ast.Tuple(items)]):
            operands, computes, are_alike = [left, *items], False, True
        case ast.Compare(left, [sign], [right]) if not isinstance(sign, ast.In | ast.NotIn):
            operands, are_alike = [left, right], True
            computes = isinstance(sign, ast.Lt | ast.LtE | ast.Gt | ast.GtE)
        case ast.BinOp(left, sign, right):
            operands, computes, are_alike = [left, right], True, isinstance(sign, ast.Add)
        case _:
            return
    sides = [side for operand in operands for side in _sides(clause, operand)]
    for variable in (side for side in sides if side != _TEXT):
        yield from ((variable, side) for side in sides if are_alike)
        if computes:
            yield variable, _COMPUTED


def _sides(clause: Clause, tree: ast.expr) -> Iterator[Hashable]:
    """The variable that an operand is, or the mark of text if it is text."""
    match tree:
        case ast.Constant(str()) | ast.JoinedStr():
            yield _TEXT
        case Given(input=Read(name, key, "value")) if not key or key in _TEXT_KEYS:
            yield _TEXT if key else (clause, name)
