"""Python's arithmetic, and its conversions between numbers and text."""

from __future__ import annotations

from dataclasses import replace

from loom.compile.expressions import sequences
from loom.compile.expressions.dynamic import (
    WIDEST,
    Dynamic,
    constant,
    enclosed,
    from_json,
    is_full,
)
from loom.compile.expressions.formula import (
    Maybe,
    both,
    each,
    either,
    exists,
    first,
    literal,
    make,
    op,
    some,
    when,
)

_WIDEST_POWER = 127
_EXACT_AS_FLOAT = 2**53
_PLAIN_TEXT = r"[ -&(-\[\]-~]*"
"""ASCII that `repr` leaves as it is."""
_DIGITS = "[0-9]+(_[0-9]+)*"
_WHOLE_TEXT = rf"\s*[+-]?{_DIGITS}\s*"
_REAL_TEXT = (
    rf"(?i)\s*[+-]?(({_DIGITS}\.?({_DIGITS})?|\.{_DIGITS})(e[+-]?{_DIGITS})?|inf(inity)?|nan)\s*"
)


def simple(name: str, left: Dynamic, right: Dynamic) -> Dynamic:
    """`add`, `subtract` or `multiply`."""
    real = _if_real(left, right, op(name, left.number, right.number))
    bits = left.bits + right.bits if name == "multiply" else max(left.bits, right.bits) + 1
    return Dynamic(whole=op(name, left.integer, right.integer), real=real, bits=min(bits, WIDEST))


def add(left: Dynamic, right: Dynamic) -> Dynamic:
    total = simple("add", left, right)
    string, items = op("concat", left.string, right.string), op("append", left.items, right.items)
    return replace(total, string=string, items=items)


def multiply(left: Dynamic, right: Dynamic) -> Dynamic:
    product = simple("multiply", left, right)
    one, other = sequences.repeated(left, right.integer), sequences.repeated(right, left.integer)
    string, items = first(one.string, other.string), first(one.items, other.items)
    return replace(product, string=string, items=items)


def divide(left: Dynamic, right: Dynamic) -> Dynamic:
    """Python divides integers before it rounds, which floats can do only for small ones."""
    are_small = (
        op("({0} BETWEEN -{1} AND {1})", side.integer, _EXACT_AS_FLOAT) for side in (left, right)
    )
    is_exact = some(exists(left.real), exists(right.real), both(*are_small))
    quotient = op("({0} / {1})", left.number, _divisor(right, right.number))
    return Dynamic(real=when(is_exact, quotient))


def modulo(left: Dynamic, right: Dynamic) -> Dynamic:
    """The result has the divisor's sign, also when it is the float zero."""

    def floored(dividend: Maybe, divisor: Maybe, *, is_real: bool) -> Maybe:
        rest = op("remainder", dividend, _divisor(right, divisor))
        size = op("abs({0})", rest) if is_real else rest
        if _is_positive(right):
            return when(op("({0} < 0)", rest), op("({0} + {1})", rest, divisor), size)
        kept = when(op("({0} < 0)", divisor), op("(-{0})", size), size) if is_real else rest
        return when(_borrows(rest, divisor), op("add", rest, divisor), kept)

    real = _if_real(left, right, floored(left.number, right.number, is_real=True))
    whole = floored(left.integer, right.integer, is_real=False)
    return Dynamic(whole=whole, real=real, bits=right.bits)


def floor_divide(left: Dynamic, right: Dynamic) -> Dynamic:
    divisor = _divisor(right, right.integer)
    borrows = _borrows(op("remainder", left.integer, divisor), divisor)
    whole = op("subtract", op("quotient", left.integer, divisor), op("whole", borrows))
    real = _floor_divide_reals(left.number, _divisor(right, right.number))
    return Dynamic(whole=whole, real=_if_real(left, right, real))


def _floor_divide_reals(dividend: Maybe, divisor: Maybe) -> Maybe:
    """In CPython's own steps, so that each rounding is the same."""
    rest = op("remainder", dividend, divisor)
    near = op("(({0} - {1}) / {2})", dividend, rest, divisor)
    near = when(_borrows(rest, divisor), op("({0} - 1)", near), near)
    floor = op("floor", near)
    snapped = when(op("({0} - {1} > 0.5)", near, floor), op("({0} + 1)", floor), floor)
    return when(op("({0} = 0)", near), op("({0} / {1} * 0)", dividend, divisor), snapped)


def power(left: Dynamic, right: Dynamic) -> Dynamic:
    base, exponent = left.integer, right.integer
    is_whole = both(exists(base), op("({0} >= 0)", exponent))
    # Past the widest power only 0, 1 and -1 fit, and for those only the exponent's parity counts.
    reduced = op("add", _WIDEST_POWER + 1, op("remainder", exponent, 2))
    times = op("small", when(is_whole, op("least({0}, {1})", exponent, reduced)))
    factors = each(op("range", 0, times, 1), lambda _: base)
    whole = op("product", factors, op("whole", 1))
    real = op("power", left.number, right.number)
    are_finite = both(op("is_finite", left.number), op("is_finite", right.number))
    real = when(are_finite, when(op("is_finite", real), real), real)
    return Dynamic(whole=whole, real=when(is_whole, None, real))


def shift(left: Dynamic, right: Dynamic, *, up: bool) -> Dynamic:
    distance = when(op("({0} >= 0)", right.integer), right.integer)
    factor = Dynamic(whole=power(constant(2), Dynamic(whole=distance)).whole)
    value = Dynamic(whole=left.integer)
    return simple("multiply", value, factor) if up else floor_divide(value, factor)


def bits(name: str, left: Dynamic, right: Dynamic) -> Dynamic:
    are_flags = both(exists(left.flag), exists(right.flag))
    whole = op(name, left.integer, right.integer)
    return Dynamic(
        flag=when(are_flags, op("({0} <> 0)", whole)), whole=when(are_flags, None, whole)
    )


def negative(value: Dynamic) -> Dynamic:
    return Dynamic(whole=op("subtract", 0, value.integer), real=op("(-{0})", value.real))


def absolute(value: Dynamic) -> Dynamic:
    whole = when(op("({0} < 0)", value.integer), negative(value).whole, value.integer)
    return Dynamic(whole=whole, real=op("abs({0})", value.real))


def fold(name: str, values: Dynamic, start: Dynamic) -> Dynamic:
    """`sum` or `product`, from left to right: in integers, and from the first float in floats."""
    is_empty = some(op("({0} = '')", values.string), op("({0} = {1})", values.mapping, "{}"))
    items = first(values.items, when(is_empty, make("no_items")))
    wholes = each(items, lambda text: from_json(text).integer)
    turn = op("first_null", wholes)
    leading = op(name, op("before", wholes, first(turn, op("size", wholes))), start.integer)
    # `rest` has the items to combine as floats. If `start` is a float, that is all of them.
    rest = op("onwards", items, when(exists(start.real), literal(0), turn))
    numbers = each(rest, lambda text: from_json(text).number)
    real = op(name, numbers, Dynamic(whole=leading, real=start.real).number)
    return Dynamic(whole=when(exists(turn), None, leading), real=real)


def rounded(value: Dynamic, digits: Dynamic | None = None) -> Dynamic:
    nearest = first(value.integer, op("whole_of_real", op("round_even", value.real)))
    if digits is None:
        return Dynamic(whole=nearest)
    places = when(op("({0} BETWEEN 0 AND 99)", digits.integer), digits.integer)
    fixed = op("format_real", value.real, enclosed("{:.", op("text", places), "f}"))
    real = either(
        _may_have_fraction(value.real), op("real", fixed), when(exists(places), value.real)
    )
    whole = when(op("({0} >= 0)", digits.integer), value.integer)
    if not _is_positive(digits):
        unit = power(constant(10), Dynamic(whole=negative(digits).whole)).whole
        whole = first(whole, _nearest_multiple(value.integer, unit), when(digits.none, nearest))
    return Dynamic(whole=whole, real=real)


def _nearest_multiple(number: Maybe, unit: Maybe) -> Maybe:
    """Round to a multiple of `unit`. A tie goes to the even multiple, as in Python."""
    sides = Dynamic(whole=number), Dynamic(whole=unit)
    times, rest = floor_divide(*sides).whole, modulo(*sides).whole
    gap, is_odd = op("subtract", unit, rest), op("({0} <> 0)", op("remainder", times, 2))
    goes_up = op("({0} > {1} OR ({0} = {1} AND {2}))", rest, gap, is_odd)
    return op("multiply", op("add", times, op("whole", goes_up)), unit)


def to_int(value: Dynamic) -> Dynamic:
    parsed = op("whole", _bare(value.string, _WHOLE_TEXT))
    return Dynamic(
        whole=first(value.integer, op("whole_of_real", op("truncate", value.real)), parsed)
    )


def to_float(value: Dynamic) -> Dynamic:
    return Dynamic(real=first(value.number, op("real", _bare(value.string, _REAL_TEXT))))


def to_str(value: Dynamic, layout: str = "") -> Dynamic:
    if layout:
        name, number = ("whole", value.integer) if layout[-1] == "d" else ("real", value.number)
        if layout[-1] == "f":  # DuckDB gets the last digits of a larger float wrong
            number = when(_may_have_fraction(number), number)
        text = op(f"format_{name}", number, f"{{:{layout}}}")
        is_nan = op("is_nan", value.real) if name == "real" else None
        return Dynamic(string=when(is_nan, literal("nan"), text))

    def item(text: Maybe) -> Maybe:
        inner = from_json(text)
        is_plain = op("fits", inner.string, _PLAIN_TEXT)
        return first(when(is_plain, enclosed("'", inner.string, "'")), _scalar_text(inner))

    items = each(value.items, item)
    listed = enclosed("[", op("join", when(is_full(items), items), ", "), "]")
    return Dynamic(string=first(value.string, _scalar_text(value), listed))


def _scalar_text(value: Dynamic) -> Maybe:
    flag = either(value.flag, literal("True"), literal("False"))
    numbers = op("text", value.whole), value.real_text
    return first(*numbers, flag, when(value.none, literal("None")))


def _bare(text: Maybe, form: str) -> Maybe:
    return when(op("fits", text, form), op("substitute", text, r"[\s_]", ""))


def _if_real(left: Dynamic, right: Dynamic, result: Maybe) -> Maybe:
    return when(exists(first(left.real, right.real)), result)


def _may_have_fraction(number: Maybe) -> Maybe:
    """Whether a float is small enough to have room for one."""
    return op("(abs({0}) < {1})", number, _EXACT_AS_FLOAT)


def _is_positive(value: Dynamic) -> bool:
    return isinstance(value.known, int | float) and value.known > 0


def _divisor(value: Dynamic, number: Maybe) -> Maybe:
    return number if _is_positive(value) else when(op("({0} <> 0)", number), number)


def _borrows(rest: Maybe, divisor: Maybe) -> Maybe:
    """Whether SQL's division, which truncates, is one higher than Python's."""
    return op("({0} <> 0 AND ({0} < 0) <> ({1} < 0))", rest, divisor)
