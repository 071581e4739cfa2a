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


def dig(value, key, sequences=list):
    for step in key:
        if not isinstance(value, dict if isinstance(step, str) else sequences):
            return MISSING
        try:
            value = value[step]
        except LookupError:
            return MISSING
    return value


def evaluate(model, match, operand, sequences=list):
    if isinstance(operand, Ref):
        return dig(model.vertices[match[operand.node]], operand.key, sequences)
    return operand.value if isinstance(operand, Param) else operand


def passes(model, match, clause, value):
    """Whether the value of a clause's subject satisfies the clause."""
    others = [evaluate(model, match, operand) for operand in clause.operands]
    if clause.operator in _ORDERINGS:
        compare = _ORDERINGS[clause.operator]
        return any(_have_order(value, other) and compare(value, other) for other in others)
    is_among = _is_json(value) and any(plain(value) == plain(other) for other in others)
    return is_among == (clause.operator == ":")


def resolved(model, match, values):
    """The values that a right-hand side writes at one match."""
    found = {key: evaluate(model, match, value, list | str) for key, value in values.items()}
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


def _is_json(value):
    if isinstance(value, dict | list):
        return all(map(_is_json, value.values() if isinstance(value, dict) else value))
    if isinstance(value, float):
        return math.isfinite(value)
    return value is None or isinstance(value, str | int)


def _have_order(*values):
    kinds = {type(value) for value in values}
    return all(map(_is_json, values)) and (kinds == {str} or kinds <= {int, float})
