"""Where an operation gives NULL although Python has a value. That is an error, and never "false".

Each test says where Python has a value. It need be right only where the SQL gave none.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from loom.compile.expressions.dynamic import FAILED, WIDEST, Dynamic, are_valid, from_json, is_full
from loom.compile.expressions.formula import TRUE, Maybe, both, each, exists, negation, op, some
from loom.compile.expressions.sequences import MAX_ITEMS
from loom.language.expression import Expression, Given
from loom.values import ABSENT, OPAQUE, expression_text

_NO_FORM = r'\{"\$opaque":0\.0\}|(?:^|[\[,:])-?[0-9]{39,}'
_SPACE = r"[\s\x0b\x1c-\x1f\x85\p{Z}]*"
_NUMBER_TEXT = _SPACE + r"[\p{Nd}_.eE+-]*\p{Nd}[\p{Nd}_.]*" + _SPACE
_LOOKS_INSIDE = ("sum", "prod", "min", "max", "sorted", "all", "any", "startswith", "endswith")
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_COMPARING = (
    *(Given, ast.Attribute, ast.Subscript, ast.Call, ast.expr_context),
    *(ast.Compare, ast.cmpop, ast.BoolOp, ast.boolop, ast.UnaryOp, ast.Not),
)

UNUSUAL = rf"{FAILED}|\$opaque|[0-9]{{17}}|[0-9]e|\[.*[\[{{]"
"""Found in a failure, and in JSON with an opaque value, a huge number or a nested list."""

UNREADABLE = "it reads bytes, an object or a huge integer, which only a registered function can"
NESTED = "nested lists have no order here"
_TOO_WIDE = "an integer has too many bits"
_TOO_LONG = f"the result would have over {MAX_ITEMS:,} items"


class Limit(NamedTuple):
    has_value: Maybe
    reason: str


def unreadable(value: Dynamic, *, inside: bool = False) -> Limit:
    """Python may do anything with a value that has no form in SQL."""
    if value.known is not ABSENT and not re.search(_NO_FORM, expression_text(value.known)):
        test = None
    elif inside:
        test = op("finds", value.json if value.items or value.source else None, _NO_FORM)
    else:
        test = op("fits", value.source, _NO_FORM)
    return Limit(test, UNREADABLE)


def only_compares(expression: Expression) -> bool:
    """If so, it passes no limit and has no failure unless an input's JSON fits `UNUSUAL`."""
    return all(map(_is_comparing, ast.walk(expression.tree)))


def _is_comparing(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant):
        return not re.search(UNUSUAL, expression_text(node.value))
    if isinstance(node, ast.Name):
        return node.id in ("any holds", "all exist", "is alike")
    return isinstance(node, _COMPARING)


def limits(operation: Any, operands: Sequence[Dynamic]) -> Iterator[Limit]:
    """`operation` is the class of an operator or a node, a function's name, or a format."""
    is_comparison = isinstance(operation, type) and issubclass(operation, ast.cmpop)
    for operand in operands:
        limit = unreadable(operand, inside=is_comparison or operation in _LOOKS_INSIDE)
        yield limit._replace(has_value=both(limit.has_value, _may_fit(operation, operands)))
    if operation in _ORDERINGS:
        yield from _ordering(*operands)
    elif is_comparison:
        yield from _equality(operation, *operands)
    elif operation in _LIMITS:
        yield from _LIMITS[operation](*operands)


def _may_fit(operation: Any, operands: Sequence[Dynamic]) -> Maybe:
    """Python too cannot index a huge integer, or order it with what is no number."""
    is_opaque = some(*(op("contains", value.source, OPAQUE) for value in operands))
    if operation is ast.Subscript:
        return is_opaque
    if operation in (ast.Eq, ast.NotEq):
        return are_valid(*operands)
    if operation not in _ORDERINGS:
        return TRUE
    numbers = (some(exists(value.number), exists(op("real", value.source))) for value in operands)
    lists = (exists(value.items) for value in operands)
    has_float = some(*(op("finds", value.json, "[0-9][.e]") for value in operands))
    return some(is_opaque, both(*numbers), both(*lists, has_float))


def _are_integers(*values: Dynamic) -> Maybe:
    return both(*(exists(value.integer) for value in values))


def _are_numbers(*values: Dynamic) -> Maybe:
    return both(*(some(exists(value.integer), exists(value.real)) for value in values))


def _is_sequence(value: Dynamic) -> Maybe:
    return some(exists(value.string), exists(value.items))


def _all_items(values: Dynamic, facet: str) -> Maybe:
    return is_full(each(values.items, lambda text: getattr(from_json(text), facet)))


def _linear(*values: Dynamic) -> Iterator[Limit]:
    if max(value.bits for value in values) >= WIDEST:
        yield Limit(_are_integers(*values), _TOO_WIDE)


def _product(left: Dynamic, right: Dynamic) -> Iterator[Limit]:
    if left.bits + right.bits > WIDEST:
        yield Limit(_are_integers(left, right), _TOO_WIDE)
    for items, times in (left, right), (right, left):
        yield Limit(both(_is_sequence(items), _are_integers(times)), _TOO_LONG)


def _division(left: Dynamic, right: Dynamic) -> Iterator[Limit]:
    reason = "`/` is exact only for integers up to 2**53; use `//`, or float() on one side"
    yield Limit(both(_are_integers(left, right), right.truth), reason)


def _floored(left: Dynamic, right: Dynamic) -> Iterator[Limit]:
    if left.bits >= WIDEST:
        yield Limit(both(_are_integers(left, right), right.truth), _TOO_WIDE)


def _modulo(left: Dynamic, right: Dynamic) -> Iterator[Limit]:
    yield from _floored(left, right)
    takes_right = some(op("contains", left.string, "%"), exists(right.items), exists(right.mapping))
    yield Limit(both(exists(left.string), takes_right), "`%` formats no text; use an f-string")


def _power(base: Dynamic, exponent: Dynamic) -> Iterator[Limit]:
    yield from _shift(base, exponent)
    is_fraction = op("({0} <> floor({0}))", exponent.real)
    yield Limit(both(op("({0} < 0)", base.number), is_fraction), "the result is a complex number")


def _shift(left: Dynamic, right: Dynamic) -> Iterator[Limit]:
    yield Limit(both(_are_integers(left), op("({0} >= 0)", right.integer)), _TOO_WIDE)


def _bitwise(left: Dynamic, right: Dynamic) -> Iterator[Limit]:
    if max(left.bits, right.bits) > 64:  # where Spark's bit operations end
        yield Limit(_are_integers(left, right), _TOO_WIDE)


def _union(left: Dynamic, right: Dynamic) -> Iterator[Limit]:
    yield from _bitwise(left, right)
    yield Limit(both(exists(left.mapping), exists(right.mapping)), "`|` joins no dicts")


def are_nested(*values: Dynamic) -> Maybe:
    """Whether each is a list that may hold a list or a dict."""
    return both(*(op("finds", value.items and value.json, r"^\[.*[\[{]") for value in values))


def _ordering(left: Dynamic, right: Dynamic) -> Iterator[Limit]:
    yield Limit(are_nested(left, right), NESTED)
    are_open = left.known is ABSENT and right.known is ABSENT
    if are_open and (left.real or right.real):
        yield Limit(_are_numbers(left, right), _TOO_WIDE)


def _equality(operation: type, left: Dynamic, right: Dynamic) -> Iterator[Limit]:
    reason = "it compares huge floats with huge integers inside lists"
    if not (left.source or left.items or left.real):
        return
    if operation in (ast.Eq, ast.NotEq):
        yield Limit(are_valid(left, right), reason)
    elif operation in (ast.In, ast.NotIn):
        yield Limit(both(left.is_valid, exists(right.items)), reason)


def _slice(value: Dynamic, start: Dynamic, stop: Dynamic, step: Dynamic) -> Iterator[Limit]:
    is_huge = both(_are_integers(step), op("({0} IS NULL)", op("small", step.whole)))
    yield Limit(both(_is_sequence(value), exists(step.whole), is_huge), _TOO_WIDE)


def _fold(values: Dynamic, start: Dynamic | None = None) -> Iterator[Limit]:
    is_numeric = _all_items(values, "number")
    if start is None:
        yield Limit(is_numeric, _TOO_WIDE)
        return
    yield Limit(both(is_numeric, _are_numbers(start)), _TOO_WIDE)
    is_sum_of_nothing = both(negation(values.truth), start.is_valid)
    yield Limit(some(exists(start.items), is_sum_of_nothing), "sum adds only numbers")


def _prod(values: Dynamic) -> Iterator[Limit]:
    yield from _fold(values)
    sequences = each(values.items, lambda text: _is_sequence(from_json(text)))
    has_sequence = exists(op("position", sequences, True))
    has_text = both(exists(values.items), has_sequence)
    is_text = some(exists(values.string), exists(values.mapping))
    yield Limit(some(has_text, is_text), "prod multiplies only numbers")


def _sorted(values: Dynamic, *_: Dynamic) -> Iterator[Limit]:
    yield Limit(_all_items(values, "items"), "it sorts only numbers or strings, and no lists")
    yield Limit(_all_items(values, "number"), "NaN has no place in an order")


def _extreme(*values: Dynamic) -> Iterator[Limit]:
    if len(values) == 1:
        for limit in _sorted(*values):
            yield Limit(both(limit.has_value, values[0].truth), limit.reason)
        return
    yield Limit(both(*(exists(value.items) for value in values)), NESTED)
    yield Limit(_are_numbers(*values), "NaN and huge numbers have no place in an order")


def _range(*bounds: Dynamic) -> Iterator[Limit]:
    steps = (step.truth for step in bounds[2:])
    yield Limit(both(_are_integers(*bounds), *steps), f"{_TOO_LONG}, or ends past 64 bits")


def _round(value: Dynamic, digits: Dynamic | None = None) -> Iterator[Limit]:
    yield Limit(
        both(op("is_finite", value.real), digits.none if digits else exists(value.real)), _TOO_WIDE
    )
    if digits:
        reason = "round takes from 0 to 99 digits for a float, and no less than -38 for an integer"
        yield Limit(both(_are_numbers(value), _are_integers(digits)), reason)


def _float(value: Dynamic) -> Iterator[Limit]:
    is_unusual = op("finds", value.string, r"[^ -~\t\n\r\f]")
    yield Limit(
        both(is_unusual, op("fits", value.string, _NUMBER_TEXT)), "it reads only ASCII digits"
    )


def _int(value: Dynamic) -> Iterator[Limit]:
    yield from _float(value)
    has_many_digits = op("fits", value.string, r"\s*[+-]?[0-9_]{38,}\s*")
    yield Limit(some(op("is_finite", value.real), has_many_digits), _TOO_WIDE)


def _str(value: Dynamic) -> Iterator[Limit]:
    is_nested = some(exists(value.items), exists(value.mapping))
    yield Limit(is_nested, "only a flat list of numbers and plain ASCII becomes text")


def _whole_format(value: Dynamic) -> Iterator[Limit]:
    yield Limit(_are_integers(value), _TOO_WIDE)


def _real_format(value: Dynamic) -> Iterator[Limit]:
    yield Limit(_are_numbers(value), "the digits of this number cannot be given exactly")


_LIMITS: dict[Any, Callable[..., Iterator[Limit]]] = {
    **dict.fromkeys((ast.Add, ast.Sub, ast.USub, "abs"), _linear),
    **dict.fromkeys((ast.LShift, ast.RShift), _shift),
    **dict.fromkeys((ast.BitAnd, ast.BitXor), _bitwise),
    **dict.fromkeys(("min", "max"), _extreme),
    **dict.fromkeys(("format f", "format e"), _real_format),
    **dict.fromkeys(("str", "format "), _str),
    ast.Mult: _product,
    ast.Div: _division,
    ast.FloorDiv: _floored,
    ast.Mod: _modulo,
    ast.Pow: _power,
    ast.BitOr: _union,
    ast.Slice: _slice,
    "sum": _fold,
    "prod": _prod,
    "sorted": _sorted,
    "range": _range,
    "round": _round,
    "int": _int,
    "float": _float,
    "format d": _whole_format,
}
