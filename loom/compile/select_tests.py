"""A `Test` as a condition of a scan or a join, translated like any other expression."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sqlglot import exp

from loom.compile.expressions import formula
from loom.compile.expressions.comparison import holds_nan, roughly
from loom.compile.expressions.dynamic import Dynamic, constant, from_json
from loom.compile.expressions.formula import Maybe
from loom.compile.expressions.translate import translate
from loom.compile.layout import Layout, Value
from loom.compile.resolve_pattern import Field, Test
from loom.compile.syntax import Sql
from loom.language.braces import condition_of
from loom.language.expression import Expression, Given
from loom.language.pattern import Attribute, Operand, Parameter, Reference
from loom.language.tokens import Source, tokenize

_NOWHERE = tokenize(Source(""))
"""Only failures name a place, and braces have none."""


def condition_for(
    test: Test, subject: Value, layout: Layout, field: Callable[[Field], Value] | None = None
) -> Sql:
    """It is NULL or false where the test fails. `field` finds other nodes' properties."""
    constants: dict[Operand, Dynamic] = {}
    values: dict[Any, Value] = {test.subject: subject}
    operands: list[Operand] = []
    for operand in test.operands:
        if isinstance(operand, Field):
            assert field is not None
            operands.append(Reference(str(operand.node), operand.key))
            values[operands[-1]] = field(operand)
        else:
            operands.append(Parameter(operand))
            constants[operands[-1]] = _written(operand, layout)
    clause = Attribute(test.subject, test.operator, tuple(dict.fromkeys(operands)))
    expression = Expression(condition_of(clause, Given), "", _NOWHERE)

    def holds(known: dict[Any, Value], to_bind: list[Any]) -> Maybe:
        if to_bind:
            side, *later = to_bind
            return formula.let(
                known[side].text,
                lambda text: holds(known | {side: Value(text)}, later),
                always=layout.inlines_columns,
            )
        sides = {side: _read(value) for side, value in known.items()} | constants
        if isinstance(test.subject, str):
            sides[test.subject] = Dynamic(whole=subject.number, bits=64)
        return formula.as_filter(translate(expression, sides.__getitem__).truth)

    is_read_once = test.operator == ":" and len(clause.operands) == 1
    to_bind = [
        side
        for side, value in values.items()
        if not (is_read_once or isinstance(side, str))
        and (value.number is None or layout.inlines_columns)
    ]
    return as_sql(holds(values, to_bind), layout)


def as_sql(part: Maybe, layout: Layout) -> Sql:
    return exp.Var(this=formula.inline(part, layout.spellings))


def for_many_tests(value: Value) -> Value:
    """With all facets, which a scan computes once for a row and a join then compares often."""
    number = value.number or formula.let(value.text, lambda text: roughly(from_json(text)))
    string = formula.let(value.text, lambda text: from_json(text).string)
    return Value(value.text, number, string)


def _read(value: Value) -> Dynamic:
    dynamic = replace(from_json(value.text), canonical=value.text, rounded=value.number)
    return replace(dynamic, string=value.string) if value.string else dynamic


def _written(text: str, layout: Layout) -> Dynamic:
    dynamic = constant(json.loads(text))
    if holds_nan(text):  # which equals nothing, whatever its text
        return dynamic
    return replace(dynamic, canonical=layout.literal(text))
