"""Python's comparisons, except that `True` equals no number, and `None` equals nothing."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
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
    let,
    literal,
    negation,
    op,
    some,
    when,
)
from loom.compile.expressions.sequences import each_row, positions
from loom.thresholds import FEW_CHOICES
from loom.values import ABSENT, OPAQUE

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_BIG_FLOAT = r"[0-9]{17}\.|e\+?[0-9]"
_BIG_INTEGER = r"(?:^|[\[,:-])[0-9]{17,}(?:[\],}]|$)"
_PIECE = rf'{_STRING}|[0-9][0-9.e+-]*|[^"0-9]+'
"""A string, a number without its sign, or what stands between those."""
_NOT_PLAIN = r"[.\\{]|null|NaN|[0-9]e"
"""JSON without any of these has one spelling for each value, and holds nothing unknown."""
_PLAIN_STRING = re.compile(r"[ !#-\[\]-~]*")
_SMALL = 10**15
"""Below this, a number compares with any other as it does with the other's nearest float."""


def equal(left: Dynamic, right: Dynamic, *, none_is_known: bool = False) -> Maybe:
    """Canonical texts with opaque parts may pass for equal: see `compile/select_tests.py`."""
    if left.canonical and right.canonical:
        same = op("({0} = {1})", left.canonical, right.canonical)
        return same if none_is_known else both(same, _equals_itself(left.canonical))
    for one, other in (left, right), (right, left):
        if one.source is not None and _has_one_spelling(other):
            return op("({0} = {1})", one.source, other.source)
    if _needs_json(left, right):
        return _same_json(left.json, right.json, none_is_known)
    return first(
        _numbers("=", *(replace(side, flag=None, rounded=None) for side in (left, right))),
        op("({0} = {1})", left.string, right.string),
        op("({0} = {1})", left.flag, right.flag),
        when(both(left.none, right.none), TRUE) if none_is_known else None,
        when(are_valid(left, right), FALSE),
    )


def ordered(sign: str, left: Dynamic, right: Dynamic) -> Maybe:
    """Lists compare by their first difference, which must be between numbers or strings."""
    if left.items is None or right.items is None:
        return _scalars(sign, left, right)
    if left.canonical and right.canonical:
        return _ordered_texts(sign, left, right)

    def are_alike(row: Sequence[Maybe]) -> Maybe:
        sides = list(map(from_json, row))
        return first(_numbers("=", *sides), equal(*sides, none_is_known=True))

    return first(_scalars(sign, left, right), _by_items(sign, left.items, right.items, are_alike))


def _ordered_texts(sign: str, left: Dynamic, right: Dynamic) -> Maybe:
    """The same in a quarter of the SQL. What is no list is compared as a list's only item."""
    texts = left.canonical, right.canonical
    are_lists = both(*(op("startswith", text, "[") for text in texts))
    own, other = (when(are_lists, op("items", text), op("single", text)) for text in texts)

    def are_alike(row: Sequence[Maybe]) -> Maybe:
        as_number = "CASE {0} WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE {0} END"
        has_nan = op("contains", op("substitute", row[0], _STRING, ""), "NaN")
        is_known = negation(some(has_nan, op("contains", row[0], OPAQUE)))
        return both(are_lists, is_known, op("({0} = {1})", *(op(as_number, text) for text in row)))

    floats = left.rounded, right.rounded
    are_apart = both(op("({0} <> {1})", *floats), *(negation(op("is_nan", f)) for f in floats))
    by_items = let(own, lambda one: let(other, lambda two: _by_items(sign, one, two, are_alike)))
    return first(when(are_apart, op(f"({{0}} {sign} {{1}})", *floats)), by_items)


def _by_items(
    sign: str, left: Maybe, right: Maybe, are_alike: Callable[[Sequence[Maybe]], Maybe]
) -> Maybe:
    def verdict(row: Sequence[Maybe]) -> Maybe:
        holds = either(_scalars(sign, *map(from_json, row)), literal("true"), literal("false"))
        return when(are_alike(row), literal("alike"), holds)

    sizes = op("size", left), op("size", right)
    shared = either(op("({0} < {1})", *sizes), *sizes)
    verdicts = each_row([op("before", side, shared) for side in (left, right)], verdict)
    by_size = either(op(f"({{0}} {sign} {{1}})", *sizes), literal("true"), literal("false"))
    differences = op("without", op("concatenate", verdicts, op("single", by_size)), "alike")
    return op("({0} = 'true')", op("at", differences, 0))


def contains(whole: Dynamic, part: Dynamic) -> Maybe:
    if isinstance(whole.known, list) and 0 < len(whole.known) <= FEW_CHOICES:
        return some(*(equal(part, constant(choice)) for choice in whole.known))
    found = each(when(part.is_valid, whole.items), lambda text: equal(part, from_json(text)))
    among = when(exists(op("position", found, True)), TRUE, when(is_full(found), FALSE))
    # Python cannot look for a list or a dict among keys.
    is_hashable = some(part.none, exists(part.number), exists(part.string))
    is_key = exists(op("position", op("keys", whole.mapping), part.string)) or FALSE
    keyed = when(both(exists(whole.mapping), is_hashable), is_key)
    return first(op("contains", whole.string, part.string), among, keyed)


def is_singleton(value: Dynamic, singleton: bool | None) -> Maybe:
    same = value.none if singleton is None else op("({0} = {1})", value.flag, singleton)
    return first(same, when(value.is_valid, FALSE))


def is_close(
    left: Dynamic, right: Dynamic, rel_tol: Dynamic | None = None, abs_tol: Dynamic | None = None
) -> Dynamic:
    relative, absolute = (rel_tol or constant(1e-9)).number, (abs_tol or constant(0)).number
    gap = op("abs({0} - {1})", left.number, right.number)
    scaled = op("({0} * greatest(abs({1}), abs({2})))", relative, left.number, right.number)
    near = some(*(_numbers("<=", Dynamic(real=gap), Dynamic(real=r)) for r in (scaled, absolute)))
    are_finite = both(op("is_finite", left.number), op("is_finite", right.number))
    same = op("({0} = {1} AND NOT {2})", left.number, right.number, op("is_nan", left.number))
    flag = when(are_finite, some(same, near), same)
    are_tolerances = op("({0} >= 0 AND {1} >= 0)", relative, absolute)
    return Dynamic(flag=when(both(exists(left.number), exists(right.number), are_tolerances), flag))


def in_order(values: Dynamic, reverse: Dynamic | None = None) -> Dynamic:
    """`sorted`, for numbers or for strings."""
    items, backwards = values.elements, FALSE if reverse is None else reverse.truth

    def by(kind: str) -> Maybe:
        def entry(row: Sequence[Maybe]) -> Maybe:
            text, position = row
            item = from_json(text)
            keys = (item.number, _exact(item)) if kind == "number" else (item.string, 0)
            # Equal items keep their order, also once the list is turned round.
            return op("entry", *keys, either(backwards, op("(-{0})", position), position), text)

        known = op("without", items, "NaN")
        keys = each(known, lambda text: getattr(from_json(text), kind))
        can_sort = op("({0} = {1})", op("count", keys), op("size", items))
        entries = when(can_sort, each_row([items, positions(items)], entry))
        return each(op("sort", entries), lambda found: op("{0}.item", found))

    result = first(by("number"), by("string"), when(op("({0} < 2)", op("size", items)), items))
    return Dynamic(items=either(backwards, op("reverse", result), result))


def extreme(values: Dynamic, *, greatest: bool) -> Dynamic:
    return from_json(op("at", in_order(values, constant(greatest)).items, literal(0)))


def _scalars(sign: str, left: Dynamic, right: Dynamic) -> Maybe:
    strings = op(f"({{0}} {sign} {{1}})", left.string, right.string)
    return first(strings, _numbers(sign, left, right))


def _numbers(sign: str, left: Dynamic, right: Dynamic) -> Maybe:
    """SQL takes NaN for the greatest number, and Python for unequal to all."""
    result = _compared(sign, left, right)
    greater = right if "<" in sign or (sign == "=" and _is_small(right)) else left
    if _is_small(greater):
        return result
    if _is_small(right if greater is left else left) and greater.real is not None:
        return op("({0} AND NOT {1})", result, op("is_nan", roughly(greater)))
    return when(both(op("is_nan", greater.real), exists(result)), FALSE, result)


def _compared(sign: str, left: Dynamic, right: Dynamic) -> Maybe:
    """Large integers can differ and still round to one float."""
    template = f"({{0}} {sign} {{1}})"
    integers = op(template, left.integer, right.integer)
    if left.real is None and right.real is None:
        return first(integers, _wide(sign, left, right))
    if _is_small(left) or _is_small(right):
        return op(template, roughly(left), roughly(right))
    are_alike = op("({0} = {1})", left.number, right.number)
    exactly = op(template, _exact(left), _exact(right))
    mixed = when(are_alike, exactly, op(template, left.number, right.number))
    rounded = left.rounded, right.rounded
    clearly = when(op("({0} <> {1})", *rounded), op(template, *rounded))
    reals = op(template, left.real, right.real)
    return first(clearly, integers, reals, mixed, _wide(sign, left, right))


def _wide(sign: str, left: Dynamic, right: Dynamic) -> Maybe:
    """An order for integers that only their text holds: by their floats, or else by digits."""
    if sign == "=" or not (_may_be_wide(left) or _may_be_wide(right)):
        return None
    template = f"({{0}} {sign} {{1}})"
    floats = [first(op("real", side.source), side.number) for side in (left, right)]
    texts = [_digits_of(side) for side in (left, right)]
    width = op("greatest({0}, {1})", *(op("length", text) for text in texts))
    digits = [op("padded", op("replace({0}, '-', '')", text), width) for text in texts]
    is_negative = op("startswith", texts[0], "-")
    by_digits = when(is_negative, op(template, *reversed(digits)), op(template, *digits))
    are_integers = both(*(op("fits", text, "-?[0-9]+") for text in texts))
    # An integer that is too large for a float is still nearer to 0 than infinity.
    ranks = [first(op("sign({0})", side.real), literal(0)) for side in (left, right)]
    is_infinite = some(*(negation(op("is_finite", side.real)) for side in (left, right)))
    tied = when(are_integers, by_digits, when(is_infinite, op(template, *ranks)))
    return when(op("({0} = {1})", *floats), tied, op(template, *floats))


def _digits_of(value: Dynamic) -> Maybe:
    """For a huge number. A float's own text has only its first digits."""
    if value.canonical:
        return value.canonical
    return first(op("digits", value.real), value.source or op("text", value.whole))


def _may_be_wide(value: Dynamic) -> bool:
    if value.known is ABSENT:
        return value.source is not None
    return type(value.known) is int and value.whole is None


def _equals_itself(text: Maybe) -> Maybe:
    """None and NaN equal nothing, and nor does a list or a dict that has one."""
    has_unknown = op("finds", op("substitute", text, _STRING, ""), "NaN|null")
    is_container = some(op("startswith", text, "["), op("startswith", text, "{"))
    return when(is_container, negation(has_unknown), op("({0} NOT IN ('NaN', 'null'))", text))


def holds_nan(text: str) -> bool:
    return "NaN" in re.sub(_STRING, "", text)


def roughly(value: Dynamic) -> Maybe:
    """The nearest float, where True is 1."""
    if value.rounded is not None:
        return value.rounded
    if value.source is None or value.real is None:
        return value.number
    return first(op("real", value.source), op("real", value.flag))


def _is_small(value: Dynamic) -> bool:
    return type(value.known) in (int, float) and abs(value.known) < _SMALL


def _has_one_spelling(value: Dynamic) -> bool:
    if isinstance(value.known, str):
        return bool(_PLAIN_STRING.fullmatch(value.known))
    return isinstance(value.known, bool)


def _needs_json(left: Dynamic, right: Dynamic) -> bool:
    """Whether the two may be equal as containers, or with an integer that only its text holds."""
    if _is_small(left) or _is_small(right):
        return False
    if (left.items or left.mapping) and (right.items or right.mapping):
        return True
    return bool((left.source and (right.source or right.real)) or (right.source and left.real))


def _same_json(left: Maybe, right: Maybe, none_is_known: bool) -> Maybe:
    pair = op("concat", op("concat", left, ","), right)
    needs_care = op("finds", pair, _NOT_PLAIN)
    outside_strings = op("substitute", when(needs_care, pair), _STRING, "")

    def has(pattern: str) -> Maybe:
        return op("finds", outside_strings, pattern)

    same_text = op("({0} = {1})", left, right)
    has_big_numbers = both(has(_BIG_FLOAT), has(_BIG_INTEGER), negation(same_text))
    texts = [
        normal_json(when(has_big_numbers, _with_all_digits(when(has_big_numbers, text)), text))
        for text in (left, right)
    ]
    same = op("({0} = {1})", *texts)
    result = when(both(same, op("contains", left, OPAQUE)), None, same)
    result = when(has("NaN" if none_is_known else "NaN|null"), FALSE, result)
    return when(needs_care, result, same_text)


def _with_all_digits(text: Maybe) -> Maybe:
    """JSON in which each big float is spelt as the integer that it equals."""

    def spelt(piece: Maybe) -> Maybe:
        is_big_float = op("finds", piece, f"^[0-9.]*(?:{_BIG_FLOAT})")
        return when(is_big_float, op("digits", op("real", piece)), piece)

    pieces = each(op("find_all", text, _PIECE), spelt)
    return when(is_full(pieces), op("join", pieces, ""))


def _exact(value: Dynamic) -> Maybe:
    return first(value.integer, op("whole_of_real", value.real))


def normal_json(text: Maybe) -> Maybe:
    """With keys in order, `1.0` as `1` and `-0.0` as `0`."""
    return without_zero_fractions(op("normal", text))


def without_zero_fractions(text: Maybe) -> Maybe:
    return op("substitute", text, rf"({_STRING})|-(0)\.0\b|\.0\b", op("groups_1_2"))
