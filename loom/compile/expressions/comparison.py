"""Python's comparisons, except that `True` equals no number, and `None` equals nothing."""

from __future__ import annotations

from dataclasses import replace

from loom.compile.expressions.dynamic import Dynamic, are_valid, constant, from_json, is_full
from loom.compile.expressions.formula import (
    FALSE,
    TRUE,
    Maybe,
    both,
    each,
    either,
    exists,
    first,
    literal,
    negation,
    op,
    when,
)
from loom.compile.expressions.sequences import positions
from loom.values import OPAQUE

_STRING = r'"(?:[^"\\]|\\.)*"'
_EXACT_DIGITS = 15


def equal(left: Dynamic, right: Dynamic, *, none_is_known: bool = False) -> Maybe:
    numbers = (replace(side, flag=None) for side in (left, right))
    same = op("({0} = {1})", _normal(left.container), _normal(right.container))
    is_known = negation(op("contains", left.container, OPAQUE[:11]))
    if not none_is_known:
        unquoted = op("substitute", left.container, _STRING, "")
        is_known = both(is_known, negation(op("contains", unquoted, "null")))
    return first(
        _numbers("=", *numbers),
        op("({0} = {1})", left.string, right.string),
        op("({0} = {1})", left.flag, right.flag),
        when(both(same, is_known), TRUE),
        when(both(left.none, right.none), TRUE) if none_is_known else None,
        when(are_valid(left, right), FALSE),
    )


def ordered(sign: str, left: Dynamic, right: Dynamic) -> Maybe:
    """Lists compare by their first difference, which must be between numbers or strings."""
    if left.items is None or right.items is None:
        return _scalars(sign, left, right)

    def pair(position: Maybe) -> tuple[Dynamic, Dynamic]:
        return from_json(op("at", left.items, position)), from_json(op("at", right.items, position))

    def alike(position: Maybe) -> Maybe:
        return first(_numbers("=", *pair(position)), equal(*pair(position), none_is_known=True))

    sizes = op("size", left.items), op("size", right.items)
    shared = op(
        "range", 0, when(op("({0} < {1})", *sizes), sizes[0], when(exists(sizes[0]), sizes[1])), 1
    )
    at = op("position", each(shared, alike), False)
    lists = when(exists(at), _scalars(sign, *pair(at)), op(f"({{0}} {sign} {{1}})", *sizes))
    return first(_scalars(sign, left, right), lists)


def contains(whole: Dynamic, part: Dynamic) -> Maybe:
    items = first(whole.items, Dynamic(mapping=whole.mapping).elements)
    found = each(items, lambda text: equal(part, from_json(text)))
    among = when(
        both(part.is_valid, exists(items)), first(exists(op("position", found, True)), FALSE)
    )
    return first(op("contains", whole.string, part.string), among)


def is_singleton(value: Dynamic, singleton: bool | None) -> Maybe:
    same = value.none if singleton is None else op("({0} = {1})", value.flag, singleton)
    return first(same, when(value.is_valid, FALSE))


def is_close(
    left: Dynamic, right: Dynamic, rel_tol: Dynamic | None = None, abs_tol: Dynamic | None = None
) -> Dynamic:
    relative, absolute = (rel_tol or constant(1e-9)).number, (abs_tol or constant(0)).number
    near = "(abs({0} - {1}) <= greatest({2} * greatest(abs({0}), abs({1})), {3}))"
    are_finite = both(op("is_finite", left.number), op("is_finite", right.number))
    same = op("({0} = {1})", left.number, right.number)
    flag = when(are_finite, op(near, left.number, right.number, relative, absolute), same)
    return Dynamic(flag=when(op("({0} >= 0 AND {1} >= 0)", relative, absolute), flag))


def in_order(values: Dynamic, reverse: Dynamic | None = None) -> Dynamic:
    """`sorted`, for numbers or for strings."""
    items, backwards = values.elements, FALSE if reverse is None else reverse.truth

    def by(kind: str) -> Maybe:
        def entry(position: Maybe) -> Maybe:
            item = from_json(op("at", items, position))
            keys = (item.number, _exact(item)) if kind == "number" else (item.string, 0)
            # Equal items keep their order, also once the list is turned round.
            return op("entry", *keys, either(backwards, op("(-{0})", position), position))

        can_sort = is_full(each(items, lambda text: getattr(from_json(text), kind)))
        entries = op("sort", each(positions(when(can_sort, items)), entry))
        return each(entries, lambda found: op("at", items, op("abs({0}.position)", found)))

    result = first(by("number"), by("string"), when(op("({0} < 2)", op("size", items)), items))
    return Dynamic(items=either(backwards, op("reverse", result), result))


def extreme(values: Dynamic, *, greatest: bool) -> Dynamic:
    return from_json(op("at", in_order(values, constant(greatest)).items, literal(0)))


def _scalars(sign: str, left: Dynamic, right: Dynamic) -> Maybe:
    strings = op(f"({{0}} {sign} {{1}})", left.string, right.string)
    return first(_numbers(sign, left, right), strings)


def _numbers(sign: str, left: Dynamic, right: Dynamic) -> Maybe:
    """Large integers can differ and still round to one float."""
    template = f"({{0}} {sign} {{1}})"
    if left.real is None and right.real is None:
        return op(template, left.integer, right.integer)
    roughly = op(template, left.number, right.number)
    if _is_short_literal(left) or _is_short_literal(right):
        return roughly
    are_alike = op("({0} = {1})", left.number, right.number)
    return first(when(are_alike, op(template, _exact(left), _exact(right))), roughly)


def _is_short_literal(value: Dynamic) -> bool:
    text = value.source.datum if value.source and value.source.operation == "string" else None
    return isinstance(text, str) and len(text) <= _EXACT_DIGITS and "e" not in text


def _exact(value: Dynamic) -> Maybe:
    return first(value.integer, op("whole", value.real))


def _normal(text: Maybe) -> Maybe:
    """With `1.0` as `1` and `-0.0` as `0`, outside strings."""
    text = op("normal", text)
    for number in (r"-(0)\.0\b", r"([0-9])\.0\b"):
        text = op("substitute", text, f"({_STRING})|{number}", op("groups_1_2"))
    return text
