"""What stands in braces: tests on a term's left side, and values on any right side."""

from __future__ import annotations

import ast
from typing import Any, NamedTuple

from loom.aql import Pattern, parse
from loom.aql.pattern import TYPE_KEY, Attribute, Constant, Operand, Reference
from loom.errors import AQLError
from loom.language.expression import Expression, Given, Parameter, Read
from loom.language.read_expression import Scope, read_expression
from loom.language.tokens import Span

SUBJECT = "_"
"""In a test from braces, the name of the value that they follow."""

_SIGNS = {"<": ast.Lt, "<=": ast.LtE, ">": ast.Gt, ">=": ast.GtE}


class Tests(NamedTuple):
    types: tuple[str, ...] | None
    conditions: list[Expression]


def read_tests(braces: Span, scope: Scope) -> Tests:
    """AQL's attributes, as conditions that mean the same."""
    types, conditions = None, []
    for span in braces.inside(0).split(",") or [braces.inside(0)]:
        for clause in _clauses(span):
            names = [getattr(operand, "value", None) for operand in clause.operands]
            is_named = all(isinstance(name, str) for name in names)
            if (clause.subject, clause.operator) == (TYPE_KEY, ":") and is_named and types is None:
                types = tuple(map(str, names))
            else:
                conditions.append(Expression(_test(clause, span, scope), span.one_line, span))
    return Tests(types, conditions)


def read_values(braces: Span, scope: Scope) -> list[tuple[tuple[str, ...], Expression]]:
    """Each key, with an expression for its value. As in AQL, a bare name is a string."""
    values = []
    for span in braces.inside(0).split(","):
        colon = span.find(":")
        (clause,) = _clauses(
            span if colon is None else span[: colon + 1], "0" * (colon is not None)
        )
        key = clause.subject
        if clause.operator != ":" or isinstance(key, str) or not all(type(s) is str for s in key):
            raise span.error("a right side takes only `key: value`, and sets a list as a whole")
        value = span if colon is None else span[colon + 1 :]
        if not _reads_bound(value, scope) and isinstance(operand := _operand(value), Constant):
            expression = Expression(_value(operand, value, scope), value.one_line, value)
        else:
            expression = read_expression(value, scope)
        values.append((tuple(map(str, key)), expression))
    return values


def read_rewrite(span: Span, scope: Scope) -> tuple[Pattern, dict[str, Expression]]:
    """AQL in which values may be expressions. Each of those becomes a parameter, of these names."""
    text, computed = list(span.text), dict[str, Expression]()
    for part in span.walk():
        for position in (i for i in range(len(part)) if part.kind(i) == "{"):
            for item in part.inside(position).split(","):
                colon = item.find(":")
                value = item[len(item) if colon is None else colon + 1 :]
                is_aql = not value.tokens or _operand(value) is not None or _is_choice(value)
                if _reads_bound(value, scope) or not is_aql:
                    computed[name := f"_{len(computed)}"] = read_expression(value, scope)
                    first, size = value.start - span.start, len(value.text)
                    text[first : first + size] = [f"${name}".ljust(size), *[""] * (size - 1)]
    return span.read_with(parse, "".join(text)), computed


def _reads_bound(value: Span, scope: Scope) -> bool:
    """Whether it has a name that a relation binds, which AQL would take for a string."""
    return any(token.text in scope.values for part in value.walk() for token in part.tokens)


def _clauses(span: Span, ending: str = "") -> list[Attribute]:
    if not span.tokens:
        raise span.expected("a type or `key: value`")
    return list(span.read_with(parse, f"{span.text} {ending}}}", "n {").nodes[0].clauses())


def _operand(span: Span) -> Operand | None:
    """What AQL takes the text for, if it is one value there."""
    try:
        operands = parse(f"n {{k: {span.text}}}").nodes[0].attributes[0].operands
    except AQLError:
        return None
    return operands[0] if len(operands) == 1 else None


def _is_choice(span: Span) -> bool:
    """As in `rewire_in: a | b`."""
    return all(len(part) == 1 and part.kind(0) == "name" for part in span.split("|"))


def _test(clause: Attribute, span: Span, scope: Scope) -> ast.expr:
    if isinstance(clause.subject, str):
        subject: ast.expr = Given(Read(SUBJECT, (clause.subject,), "degree"))
    else:
        subject = _property(SUBJECT, clause.subject)
    choices: list[ast.expr] = []
    for operand in clause.operands:
        value = _value(operand, span, scope)
        if clause.operator in _SIGNS or isinstance(operand, Reference):
            test: ast.expr = ast.Compare(subject, [_SIGNS.get(clause.operator, ast.Eq)()], [value])
        else:
            test = ast.Call(ast.Name("is alike"), [subject, value], [])
        choices.append(ast.Call(ast.Name("is true"), [test], []))
    either = ast.BoolOp(ast.Or(), choices)
    return ast.UnaryOp(ast.Not(), either) if clause.operator == "!=" else either


def _value(operand: Operand, span: Span, scope: Scope) -> ast.expr:
    if isinstance(operand, Constant):
        return ast.Constant(_as_lists(operand.value))
    if not isinstance(operand, Reference):
        return Given(Parameter(operand.name))
    if operand.node not in scope.names:
        raise span.error(f"{operand.node!r} is not bound")
    return _property(operand.node, operand.key)


def _property(name: str, key: tuple[str | int, ...]) -> ast.expr:
    count = next((i for i, step in enumerate(key) if isinstance(step, int)), len(key))
    tree: ast.expr = Given(Read(name, tuple(map(str, key[:count]))))
    for step in key[count:]:
        tree = (
            ast.Attribute(tree, step)
            if isinstance(step, str)
            else ast.Subscript(tree, ast.Constant(step))
        )
    return tree


def _as_lists(value: Any) -> Any:
    return [_as_lists(item) for item in value] if isinstance(value, tuple) else value
