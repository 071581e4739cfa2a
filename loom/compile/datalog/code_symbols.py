"""Strings that a program only joins, copies and compares can be numbered in their order.

Those are far quicker to hash, to compare and to sort.
"""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace

from loom.compile.datalog.groups import Groups
from loom.compile.datalog.kinds import Kind
from loom.language.clauses import (
    Assignment,
    Atom,
    Clause,
    Column,
    Datalog,
    Generator,
    Item,
    mentions,
)
from loom.language.expression import Expression, Given, Read

_TEXT, _OTHER = "meets a string", "is not only a symbol"
_COMPARISONS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Is, ast.IsNot)


class Symbols:
    def __init__(self, program: Datalog, given: Mapping[Column, Kind]) -> None:
        self._program, self._groups = program, Groups()
        marks: list[tuple[Hashable, str]] = [
            (column, _TEXT if kind == "string" else _OTHER)
            for column, kind in given.items()
            if kind != "none"
        ]
        for clause in program.all_clauses():
            marks += self._link(clause)
        leaders = [(self._groups.leader(member), mark) for member, mark in marks]
        self._coded = {leader for leader, mark in leaders if mark == _TEXT}
        self._coded -= {leader for leader, mark in leaders if mark == _OTHER}

    def is_coded(self, member: Column | tuple[Clause, str]) -> bool:
        return self._groups.leader(member) in self._coded

    def constants(self) -> list[str]:
        """Those in the clauses that need a number."""
        clauses = self._program.all_clauses()
        sides = (s for c in clauses for item in c.body for s in self._coded_sides(c, item))
        return [text for side in sides if (text := _text(side)) is not None]

    def coded_program(self, numbers: Mapping[str, int]) -> Datalog:
        result = Datalog(self._program.relations)
        for clause in self._program.all_clauses():
            body = (
                _with_numbers(item, numbers) if self._coded_sides(clause, item) else item
                for item in clause.body
            )
            result.add(replace(clause, body=tuple(body)))
        return result

    def _link(self, clause: Clause) -> Iterator[tuple[Hashable, str]]:
        """Join what meets in the clause. Gives the marks."""
        aggregates = self._program.relations[clause.relation].aggregates
        for position, name in enumerate(clause.head.variables):
            column = clause.relation, position
            if aggregates[position] in ("count", "sum", "list"):
                yield from ((column, _OTHER), ((clause, name), _OTHER))
            self._groups.join(column, (clause, name))
        if self._program.relations[clause.relation].is_of_graph:
            self._groups.join(*((clause, name) for name in clause.head.variables[-2:]))
        for item in clause.body:
            members = [(clause, name) for name in mentions(item)]
            if isinstance(item, Atom) and isinstance(item.relation, str):
                for position, member in enumerate(members):
                    self._groups.join((item.relation, position), member)
                continue
            sides = _sides(item) if members else []
            if sides:
                self._groups.join(*members)
                yield from ((members[0], _TEXT) for side in sides if _text(side) is not None)
            else:
                yield from ((member, _OTHER) for member in members)

    def _coded_sides(self, clause: Clause, item: Item) -> list[ast.expr]:
        is_coded = any(self.is_coded((clause, name)) for name in mentions(item))
        return _sides(item) if is_coded else []


def _sides(item: Item) -> list[ast.expr]:
    """Empty unless the item only copies or compares variables, strings and None."""
    match item:
        case Generator():
            sides = []
        case Assignment(_, expression):
            sides = [expression.tree]
        case Expression(ast.Compare(left, [sign], [right])) if isinstance(sign, _COMPARISONS):
            sides = [left, right]
        case _:
            sides = []
    return sides if all(map(_is_plain, sides)) else []


def _is_plain(side: ast.expr) -> bool:
    match side:
        case ast.Constant(str() | None) | Given(input=Read(_, (), "value")):
            return True
    return False


def _text(side: ast.expr) -> str | None:
    return side.value if isinstance(side, ast.Constant) and isinstance(side.value, str) else None


def _with_numbers(item: Item, numbers: Mapping[str, int]) -> Item:
    first, *others = (
        side if (text := _text(side)) is None else ast.Constant(numbers[text])
        for side in _sides(item)
    )
    if isinstance(item, Assignment):
        return replace(item, expression=replace(item.expression, tree=first))
    assert isinstance(item, Expression) and isinstance(item.tree, ast.Compare)
    return replace(item, tree=ast.Compare(first, item.tree.ops, others))
