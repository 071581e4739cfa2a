"""A `Test` as a SQL condition. Values of different kinds are unequal and unordered."""

from __future__ import annotations

from collections.abc import Callable

from sqlglot import exp

from loom.compile.layout import Layout, Value
from loom.compile.resolve_pattern import Field, Test
from loom.compile.syntax import (
    Sql,
    all_of,
    any_of,
    call,
    cast,
    compare,
    negate,
    one_of,
    string,
    when,
)

_EXACT_DOUBLES = 2**53


def predicate(
    test: Test, subject: Value, layout: Layout, field: Callable[[Field], Value] | None = None
) -> Sql:
    """The condition, which is NULL or false where the test fails."""
    operands = [
        _literal(operand, layout) if isinstance(operand, str) else field(operand)  # type: ignore[misc]
        for operand in test.operands
    ]
    if test.operator in (":", "!="):
        if isinstance(test.subject, str) and not test.fields:  # a degree: compare as numbers
            equal = one_of(subject.number.copy(), [operand.number for operand in operands])
        else:
            equal = one_of(subject.text.copy(), [operand.text for operand in operands])
        return equal if test.operator == ":" else negate(call("coalesce", equal, exp.false()))
    return any_of(
        _ordering(subject, test.operator, value, operand, layout)
        for value, operand in zip(operands, test.operands, strict=True)
    )


def _ordering(
    left: Value, operator: str, right: Value, operand: str | Field, layout: Layout
) -> Sql:
    as_numbers = compare(left.number.copy(), operator, right.number.copy())
    if isinstance(operand, str) and _is_number(operand) and abs(float(operand)) < _EXACT_DOUBLES:
        return as_numbers
    # Large integers can differ and still round to one double.
    rounded_alike = all_of(
        [
            compare(left.number.copy(), "=", right.number.copy()),
            compare(left.text.copy(), "<>", right.text.copy()),
        ]
    )
    exact = [layout.exact_integer(side.text.copy()) for side in (left, right)]
    numeric = when(rounded_alike, compare(exact[0], operator, exact[1]), as_numbers)
    strings = [side.string or layout.unquoted(side.text.copy()) for side in (left, right)]
    textual = compare(strings[0], operator, strings[1])
    if isinstance(operand, Field):
        return any_of([numeric, textual])
    return numeric if _is_number(operand) else textual


def _literal(text: str, layout: Layout) -> Value:
    if not _is_number(text):
        return Value(layout.literal(text), cast(exp.Null(), "DOUBLE"))
    if text.isdigit() and len(text) < 10:
        return Value(layout.literal(text), exp.Literal.number(text))
    return Value(layout.literal(text), cast(string(repr(float(text))), "DOUBLE"))


def _is_number(text: str) -> bool:
    return text[0] in "-0123456789"
