"""What braces mean: conditions on a left side, and values on a right side."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeAlias

from loom.language.expression import Expression, Given, Parameter, Read
from loom.language.pattern import (
    TYPE_KEY,
    Attribute,
    Constant,
    Key,
    Operand,
    Pattern,
    Reference,
    split_at_index,
)
from loom.language.pattern import Parameter as Placeholder
from loom.language.read_aql import read_aql
from loom.language.read_braces import Entry, plain_operands, read_braces
from loom.language.read_expression import Scope, read_expression
from loom.language.read_operands import read_operands
from loom.language.tokens import Span

Side: TypeAlias = Key | str | Operand
"""What a test compares: its subject, which is a key or a degree, or one of its operands."""

SUBJECT = "_"
"""In a test from braces, the name of the value that they follow."""

_SIGNS = {"<": ast.Lt, "<=": ast.LtE, ">": ast.Gt, ">=": ast.GtE}


class Tests(NamedTuple):
    types: tuple[str, ...] | None
    conditions: list[Expression]


def condition_of(clause: Attribute, tree_of: Callable[[Side], ast.expr]) -> ast.expr:
    """The meaning of a test, in AQL and in a term. `tree_of` says how each side is read."""
    subject = tree_of(clause.subject)
    choices: list[ast.expr] = []
    for operand in clause.operands:
        value = tree_of(operand)
        if clause.operator in _SIGNS:
            choices.append(ast.Compare(subject, [_SIGNS[clause.operator]()], [value]))
        elif isinstance(operand, Reference):
            choices.append(ast.Compare(subject, [ast.Eq()], [value]))
        else:  # a None that is written out asks for None
            choices.append(_call("is alike", subject, value))
    test = _call("any holds", *choices)
    if clause.operator == "!=":
        test = ast.UnaryOp(ast.Not(), test)
    elif len(choices) == 1:
        return test
    # As in any condition, an index that is out of range makes the whole test false.
    indexed = [tree_of(side) for side in (clause.subject, *clause.operands) if _has_index(side)]
    return ast.BoolOp(ast.And(), [_call("all exist", *indexed), test]) if indexed else test


def condition_on(name: str, clause: Attribute, place: Span, scope: Scope) -> Expression:
    """A test from braces, as a condition on what has this name."""

    def tree_of(side: Side) -> ast.expr:
        return _property(name, side) if isinstance(side, tuple) else _tree_of(place, scope, side)

    return Expression(condition_of(clause, tree_of), "", place)


def read_tests(braces: Span, scope: Scope) -> Tests:
    """The braces of a term on a left side."""
    types = None
    conditions = []
    for entry in _term_entries(braces):
        clause = Attribute(entry.subject or TYPE_KEY, entry.operator, read_operands(entry.value))
        if names := _type_names(clause):
            types = names
        else:
            tree = condition_of(clause, partial(_tree_of, entry.place, scope))
            conditions.append(Expression(tree, entry.place.one_line, entry.place))
    return Tests(types, conditions)


def read_values(braces: Span, scope: Scope) -> list[tuple[tuple[str, ...], Expression]]:
    """The braces of a term on a right side: each key, with an expression for its value."""
    values = []
    for entry in _term_entries(braces):
        key = entry.subject or TYPE_KEY
        operands = _written_operands(entry.value, scope) or ()
        if entry.operator != ":" or isinstance(key, str) or _has_index(key) or len(operands) > 1:
            raise entry.place.error(
                "a right side takes only `key: value`, and sets a list as a whole"
            )
        if operands and isinstance(operands[0], Constant):
            tree = ast.Constant(operands[0].with_lists())
            expression = Expression(tree, entry.value.one_line, entry.value)
        else:
            expression = read_expression(entry.value, scope)
        values.append((tuple(map(str, key)), expression))
    return values


def read_rewrite(
    span: Span, scope: Scope, spare_names: Iterator[str] | None
) -> tuple[Pattern, dict[str, Expression]]:
    """AQL in which values may be expressions. Each of those becomes a parameter, of these names."""
    computed: dict[str, Expression] = {}

    def read_value(entry: Entry) -> tuple[Operand, ...]:
        if operands := _written_operands(entry.value, scope):
            return operands
        name = f"#{len(computed)}"
        computed[name] = read_expression(entry.value, scope)
        return (Placeholder(name),)

    return read_aql(span, spare_names, read_value), computed


def _term_entries(braces: Span) -> list[Entry]:
    entries = read_braces(braces.inside(0), "node")
    positional = [entry.place for entry in entries if entry.subject is None]
    if len(positional) > 1:
        choice = " | ".join(place.one_line for place in positional)
        raise positional[1].error(f"a vertex has one type; to match either, write `{choice}`")
    return entries


def _type_names(clause: Attribute) -> tuple[str, ...]:
    """Empty unless the clause only lists types by name."""
    if clause.subject != TYPE_KEY or clause.operator != ":":
        return ()
    values = (operand.value for operand in clause.operands if isinstance(operand, Constant))
    names = tuple(value for value in values if isinstance(value, str))
    return names if len(names) == len(clause.operands) else ()


def _written_operands(value: Span, scope: Scope) -> tuple[Operand, ...] | None:
    """None for an expression. A bare word is a string, unless a relation has bound it."""
    if not scope.values.keys().isdisjoint(value.names()):
        return None
    operands = plain_operands(value) or ()
    # `rewire_in: a | b` is a choice, and `flags: a.flags | 4` is arithmetic.
    is_choice = len(operands) > 1 and all(isinstance(operand, Constant) for operand in operands)
    return operands if is_choice or len(operands) == 1 else None


def _tree_of(place: Span, scope: Scope, side: Side) -> ast.expr:
    if isinstance(side, str):
        return Given(Read(SUBJECT, (side,), "degree"))
    if isinstance(side, tuple):
        return _property(SUBJECT, side)
    if isinstance(side, Constant):
        return ast.Constant(side.with_lists())
    if isinstance(side, Placeholder):
        return Given(Parameter(side.name))
    if side.node not in scope.names:
        raise place.error(f"{side.node!r} is not bound")
    return _property(side.node, side.key)


def _property(name: str, key: Key) -> ast.expr:
    names, steps = split_at_index(key)
    tree: ast.expr = Given(Read(name, names))
    for step in steps:
        if isinstance(step, str):
            tree = ast.Attribute(tree, step)
        else:
            tree = ast.Subscript(tree, ast.Constant(step))
    return tree


def _has_index(side: Side) -> bool:
    key = side.key if isinstance(side, Reference) else side
    return isinstance(key, tuple) and any(isinstance(step, int) for step in key)


def _call(function: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(function), list(arguments), [])
