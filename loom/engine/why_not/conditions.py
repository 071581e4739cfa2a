"""Misses that have the right shape, and fail a condition or an `unless` that is matched apart."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import partial

import numpy as np

from loom.engine.bindings import Bindings
from loom.engine.evaluate import Evaluator
from loom.engine.request import Request
from loom.engine.why_not.faults import Faults, saying
from loom.engine.why_not.probe import Kind
from loom.engine.why_not.wording import key_text, label, value_text
from loom.language.braces import SUBJECT
from loom.language.expression import Expression, Given, Input, Parameter, Read
from loom.language.read_expression import LAZY_KEY
from loom.language.selection import Condition

_SIGNS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_SIGNS |= {ast.In: "in", ast.NotIn: "not in"}


def sifted(
    search: Request, evaluator: Evaluator, conditions: Sequence[Condition], found: Bindings
) -> tuple[Bindings, list[Faults]]:
    """The rows that pass, and the others. As in a search, Python sees only what passed the rest."""
    faults = []
    if (plain := [c for c in conditions if not c.expression.calls_python]) and len(found):
        fails = ~np.array([evaluator.holding([condition], found) for condition in plain])
        counts, firsts = fails.sum(0), fails.argmax(0)
        for number, condition in enumerate(plain):
            rows, reasons = (counts > 0) & (firsts == number), partial(_false, evaluator, condition)
            faults.append(Faults(Kind.CONDITION, found.take(rows), reasons, counts[rows]))
        found = found.take(counts == 0)
    for other in search.unless:
        (alone := copy(search)).unless = [other]
        is_vetoed, text = (
            alone.excluded(evaluator.host, found),
            " ".join(other.pattern.text.split()),
        )
        faults.append(Faults(Kind.UNLESS, found.take(is_vetoed), saying(f"unless {text} is found")))
        found = found.take(~is_vetoed)
    for condition in conditions:
        if condition.expression.calls_python and len(found):
            holds, reasons = (
                evaluator.holding([condition], found),
                partial(_false, evaluator, condition),
            )
            faults.append(Faults(Kind.FILTER, found.take(~holds), reasons))
            found = found.take(holds)
    return found, faults


def not_computable(evaluator: Evaluator, expression: Expression, found: Bindings) -> list[str]:
    heads = [f"{expression.text} cannot be computed"] * len(found)
    return _with_inputs(evaluator, Condition(expression, {}), found, heads)


def _false(evaluator: Evaluator, condition: Condition, found: Bindings) -> list[str]:
    expression, names = condition
    text = f"{{{expression.text}}}" if SUBJECT in names else expression.text
    fails = evaluator.computed(expression, found, names).fails
    heads = [
        f"{text} cannot be computed" if is_undefined else f"{text} fails{sides}"
        for is_undefined, sides in zip(fails, _sides(evaluator, condition, found), strict=True)
    ]
    return _with_inputs(evaluator, condition, found, heads)


def _sides(evaluator: Evaluator, condition: Condition, found: Bindings) -> list[str]:
    """What a comparison compares, unless its inputs show that already."""
    match condition.expression.tree:
        case ast.Compare(left, [sign], [right]) if type(sign) in _SIGNS and not all(
            isinstance(side, Given | ast.Constant | ast.List) for side in (left, right)
        ):
            ones, others = (_values(evaluator, side, condition, found) for side in (left, right))
            return [f" ({a} {_SIGNS[type(sign)]} {b})" for a, b in zip(ones, others, strict=True)]
    return [""] * len(found)


def _with_inputs(
    evaluator: Evaluator, condition: Condition, found: Bindings, heads: list[str]
) -> list[str]:
    inputs = {(type(input), input): input for input in condition.expression.all_inputs()}
    columns = [
        list(_facts(evaluator, input, condition, found))
        for input in inputs.values()
        if not (isinstance(input, Read) and input.key[:1] == (LAZY_KEY,))
    ]
    facts = [", and ".join(column[row] for column in columns) for row in range(len(found))]
    return [f"{head}: {own}" if own else head for head, own in zip(heads, facts, strict=True)]


def _facts(
    evaluator: Evaluator, input: Input, condition: Condition, found: Bindings
) -> Iterator[str]:
    if isinstance(input, Read | Parameter):
        values = _values(evaluator, Given(input), condition, found)
        subjects = _subjects(evaluator, input, condition.values, found)
        yield from (
            f"{subject} is {value}" for subject, value in zip(subjects, values, strict=True)
        )
        return
    for row in range(len(found)):  # one at a time, since each may raise an error of its own
        evaluator.last_decline = ""
        (value,) = _values(evaluator, Given(input), condition, found.take(slice(row, row + 1)))
        yield evaluator.last_decline or f"{input.function} gives {value}"


def _subjects(
    evaluator: Evaluator, input: Read | Parameter, names: Mapping[str, str], found: Bindings
) -> list[str]:
    if isinstance(input, Parameter):
        return [f"${input.name}"] * len(found)
    if input.name != SUBJECT:
        text = key_text((input.name, *input.key))
        return [f"len({text})" if input.kind == "count" else text] * len(found)
    key = f"@{input.key[0]}" if input.kind == "degree" else key_text(input.key)
    vertices = found.value(names[SUBJECT]).vertices.tolist()
    return [f"{key} of {label(evaluator.host, vertex)}" for vertex in vertices]


def _values(
    evaluator: Evaluator, tree: ast.expr, condition: Condition, found: Bindings
) -> list[str]:
    part = Expression(tree, condition.expression.text, condition.expression.place)
    return list(map(value_text, evaluator.computed(part, found, condition.values).values.to_list()))
