"""A `Test` as a condition of a scan or a join, translated like any other expression.

A test that passes a limit of expressions is *undecided*. A scan cannot raise for it, because the
vertex may be in no match. So a node's test lets the row through, and the finished match raises.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from sqlglot import exp

from loom.compile.expressions import formula
from loom.compile.expressions.comparison import holds_nan, roughly
from loom.compile.expressions.dynamic import FAILED, Dynamic, constant, from_json
from loom.compile.expressions.formula import (
    Maybe,
    both,
    exists,
    first,
    literal,
    negation,
    op,
    some,
    when,
)
from loom.compile.expressions.limits import NESTED, UNREADABLE, are_nested
from loom.compile.expressions.translate import translate
from loom.compile.layout import UNREAD_ITEM, Layout, Value
from loom.compile.resolve_pattern import Field, Subject, Test
from loom.compile.syntax import Sql, column, select, subquery
from loom.language.braces import condition_of
from loom.language.expression import Expression, Given
from loom.language.pattern import (
    Attribute,
    Operand,
    Parameter,
    Reference,
    spelt_steps,
    up_to_last_index,
)
from loom.language.tokens import Source, tokenize
from loom.values import ABSENT, OPAQUE

_NOWHERE = tokenize(Source(""))
"""A `Test` has no place in a text."""


Fields: TypeAlias = Callable[[Field], Value] | None
"""Finds other nodes' properties."""


class _Verdict(NamedTuple):
    holds: Maybe
    """Where it is undecided: NULL for an order, and for an equality as if the sides were equal."""
    is_opaque: Maybe
    is_nested: Maybe
    is_unread: Maybe = None
    """Whether it reads an item of what is opaque."""


def may_fail(test: Test) -> bool:
    """Whether some values leave it undecided."""
    if isinstance(test.subject, str):
        return False
    return _is_order(test) or bool(test.fields) or _is_indexed(test.subject)


def node_condition(test: Test, subject: Value, layout: Layout, field: Fields = None) -> Sql:
    """True where the test holds or is undecided."""

    def passes(verdict: _Verdict) -> Maybe:
        if _is_order(test):
            return first(verdict.holds, some(verdict.is_opaque, verdict.is_nested))
        if test.operator == "!=":
            return _unequal(verdict)
        # Only a bare `=` between two nodes is hashed.
        return verdict.holds if test.fields else some(verdict.holds, verdict.is_unread)

    return as_sql(_from_verdict(test, subject, layout, field, passes), layout)


def node_failure(
    name: str, test: Test, subject: Value, layout: Layout, field: Fields = None
) -> Maybe:
    """For a row that has passed `node_condition`: the error's text if the test is undecided."""
    assert isinstance(test.subject, tuple)
    key = spelt_steps(test.subject)

    def message(reason: str) -> Maybe:
        return literal(f"{FAILED}the test of {name}{key} cannot be computed: {reason}{FAILED}")

    def failure(verdict: _Verdict) -> Maybe:
        reason = when(
            verdict.is_opaque, message(UNREADABLE), when(verdict.is_nested, message(NESTED))
        )
        if _is_order(test):
            return when(exists(reason), when(exists(verdict.holds), None, reason))
        if test.operator == "!=":
            reason = when(verdict.holds, None, reason) if reason else None
        return when(verdict.is_unread, message(UNREADABLE), reason)

    return _from_verdict(test, subject, layout, field, failure)


def raising(rows: exp.Select, failure: Maybe, layout: Layout) -> exp.Select:
    """The same rows, unless one has a failure."""
    columns = {name: column(name) for name in rows.named_selects}
    rows.append("expressions", exp.alias_(as_sql(failure, layout), "failure"))
    text = formula.column("failure")
    is_decided = as_sql(when(exists(text), op("raise_in_place", text), formula.TRUE), layout)
    tested = select(columns | {"is_decided": is_decided}, subquery(rows, "own"))
    # An engine would leave out a column that nothing reads.
    return select(list(columns), subquery(tested, "tested"), where=[column("is_decided")])


def edge_condition(test: Test, subject: Value, layout: Layout, field: Fields = None) -> Sql:
    """An edge's values that leave a test undecided count as unequal and unordered."""

    def passes(verdict: _Verdict) -> Maybe:
        if test.operator == "!=":
            return when(verdict.is_unread, formula.FALSE, _unequal(verdict))
        if test.operator == ":" and verdict.is_opaque:
            return both(verdict.holds, negation(verdict.is_opaque))
        return verdict.holds

    return as_sql(_from_verdict(test, subject, layout, field, passes), layout)


def _unequal(verdict: _Verdict) -> Maybe:
    """For `!=`, where what is opaque equals nothing."""
    return when(verdict.is_opaque, exists(verdict.holds), verdict.holds)


def _is_indexed(side: Subject | str | Field) -> bool:
    key = side.key if isinstance(side, Field) else side
    return isinstance(key, tuple) and bool(up_to_last_index(key))


def _is_order(test: Test) -> bool:
    return test.operator not in (":", "!=")


def _verdict(test: Test, holds: Maybe, subject: Dynamic, operands: list[Dynamic]) -> _Verdict:
    if not may_fail(test):
        return _Verdict(holds, None, None)
    if not _is_order(test):
        written = (test.subject, *dict.fromkeys(test.operands))
        sides = zip(written, (subject, *operands), strict=True)
        items = (value.source for side, value in sides if _is_indexed(side))
        is_unread = some(*(op("({0} = {1})", item, UNREAD_ITEM) for item in items))
        is_opaque = op("contains", subject.source, OPAQUE) if test.fields else None
        return _Verdict(holds, is_opaque, None, is_unread)
    read = [side for side in (subject, *operands) if side.known is ABSENT]
    is_opaque = some(*(op("contains", side.source, OPAQUE) for side in read))
    is_nested = some(*(are_nested(subject, operand) for operand in operands))
    exist = [side.is_valid for side in read]
    return _Verdict(holds, both(is_opaque, *exist), is_nested)


def _from_verdict(
    test: Test, subject: Value, layout: Layout, field: Fields, result: Callable[[_Verdict], Maybe]
) -> Maybe:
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
        truth = translate(expression, sides.__getitem__).truth
        others = [sides[operand] for operand in clause.operands]
        return result(_verdict(test, truth, sides[test.subject], others))

    is_read_once = test.operator == ":" and len(clause.operands) == 1
    if not test.fields and _is_indexed(test.subject):
        is_read_once = False
    to_bind = [
        side
        for side, value in values.items()
        if not (is_read_once or isinstance(side, str))
        and (value.number is None or layout.inlines_columns)
    ]
    return holds(values, to_bind)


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
