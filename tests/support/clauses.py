"""What braces can say beyond `key: literal`, and what the oracle takes it to mean."""

import math
import operator
from copy import deepcopy
from dataclasses import dataclass

from tests.support.model import plain

MISSING = object()
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass
class Ref:
    node: str
    key: tuple


@dataclass
class Param:
    name: str
    value: object


@dataclass
class Clause:
    subject: tuple | str  # a key, or a word such as "@in"
    operator: str
    operands: list


def dig(value, key):
    for step in key:
        if not isinstance(value, dict if isinstance(step, str) else list | str):
            return MISSING
        try:
            value = value[step]
        except LookupError:
            return MISSING
    return value


def evaluate(model, match, operand):
    if isinstance(operand, Ref):
        return dig(model.vertices[match[operand.node]], operand.key)
    return operand.value if isinstance(operand, Param) else operand


def read(value, key):
    """As a test reads it: a missing key is None, and an index out of range is MISSING."""
    for step in key:
        value = dig(value, [step])
        if value is MISSING:
            if isinstance(step, int):
                return MISSING
            value = None
    return value


def passes(model, match, clause, value):
    """Whether the value of a clause's subject satisfies the clause."""
    others = [
        read(model.vertices[match[own.node]], own.key)
        if isinstance(own, Ref)
        else evaluate(model, match, own)
        for own in clause.operands
    ]
    if any(side is MISSING for side in (value, *others)):
        return False
    if clause.operator in _ORDERINGS:
        return any(_ordered(_ORDERINGS[clause.operator], value, other) for other in others)
    is_among = any(
        _can_equal(value, not isinstance(operand, Ref)) and plain(value) == plain(other)
        for operand, other in zip(clause.operands, others, strict=True)
    )
    return is_among == (clause.operator == ":")


def resolved(model, match, values):
    """The values that a right-hand side writes at one match."""
    found = {key: evaluate(model, match, value) for key, value in values.items()}
    return {key: value for key, value in found.items() if value is not MISSING}


def assign(props, values):
    for key, value in values.items():
        *way, last = steps(key)
        place = props
        for step in way:
            if not isinstance(place.get(step), dict):
                place[step] = {}
            place = place[step]
        place[last] = deepcopy(value)
    return props


def steps(key):
    return (key,) if isinstance(key, str) else key


def _can_equal(value, none_too):
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return all(_can_equal(item, none_too) for item in items)
    if isinstance(value, float):
        return not math.isnan(value)
    return none_too if value is None else isinstance(value, str | int)


def _ordered(compare, left, right):
    """Lists compare by their first difference, which must be between numbers or strings."""
    if isinstance(left, list) and isinstance(right, list):
        pairs = zip(left, right, strict=False)
        differences = (pair for pair in pairs if pair[0] != pair[1] or isinstance(pair[0], bytes))
        left, right = next(differences, (len(left), len(right)))
    kinds = {type(left), type(right)}
    return (kinds == {str} or kinds <= {int, float, bool}) and compare(left, right)
