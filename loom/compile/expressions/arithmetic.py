"""Python's arithmetic, and its conversions between numbers and text."""

from __future__ import annotations

from loom.compile.expressions import sequences
from loom.compile.expressions.dynamic import (
    Dynamic,
    as_real,
    chosen,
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
    negation,
    op,
    when,
)

_WIDEST_POWER = 127
_DIGITS = "[0-9]+(_[0-9]+)*"
_WHOLE_TEXT = rf"\s*[+-]?{_DIGITS}\s*"
_REAL_TEXT = (
    rf"(?i)\s*[+-]?(({_DIGITS}\.?({_DIGITS})?|\.{_DIGITS})(e[+-]?{_DIGITS})?|inf(inity)?)\s*"
)


def simple(name: str, left: Dynamic, right: Dynamic) -> Dynamic:
    """`add`, `subtract` or `multiply`."""
    real = as_real(op(name, left.number, right.number))
    return Dynamic(whole=op(name, left.integer, right.integer), real=_if_real(left, right, real))


def add(left: Dynamic, right: Dynamic) -> Dynamic:
    total = simple("add", left, right)
    string, items = op("concat", left.string, right.string), op("append", left.items, right.items)
    return Dynamic(whole=total.whole, real=total.real, string=string, items=items)


def multiply(left: Dynamic, right: Dynamic) -> Dynamic:
    product = simple("multiply", left, right)
    one, other = sequences.repeated(left, right.integer), sequences.repeated(right, left.integer)
    string, items = first(one.string, other.string), first(one.items, other.items)
    return Dynamic(whole=product.whole, real=product.real, string=string, items=items)


def divide(left: Dynamic, right: Dynamic) -> Dynamic:
    return Dynamic(real=as_real(op("({0} / {1})", left.number, _nonzero(right.number))))


def modulo(left: Dynamic, right: Dynamic) -> Dynamic:
    real = as_real(_floored(left.number, right.number)[1])
    return Dynamic(whole=_floored(left.integer, right.integer)[1], real=_if_real(left, right, real))


def floor_divide(left: Dynamic, right: Dynamic) -> Dynamic:
    def floored(truncated: Maybe, borrows: Maybe) -> Maybe:
        return op("subtract", truncated, either(borrows, literal(1), literal(0)))

    divisor, dividend = _nonzero(right.number), left.number
    exact = op("({0} / {1})", op("subtract", dividend, op("remainder", dividend, divisor)), divisor)
    real = as_real(floored(op("round_even", exact), _floored(dividend, divisor)[0]))
    whole = op("quotient", left.integer, _nonzero(right.integer))
    whole = floored(whole, _floored(left.integer, right.integer)[0])
    return Dynamic(whole=whole, real=_if_real(left, right, real))


def power(left: Dynamic, right: Dynamic) -> Dynamic:
    base, exponent = left.integer, right.integer
    is_whole = both(exists(base), op("({0} >= 0)", exponent))
    # Past the widest power only 0, 1 and -1 fit, and for those only the exponent's parity counts.
    reduced = op("add", _WIDEST_POWER + 1, op("remainder", exponent, 2))
    times = op("small", when(is_whole, op("least({0}, {1})", exponent, reduced)))
    factors = each(op("range", 0, times, 1), lambda _: base)
    whole = when(op("({0} = 0)", times), op("whole", 1), op("product", factors))
    real = op("power", left.number, right.number)
    are_finite = both(op("is_finite", left.number), op("is_finite", right.number))
    real = as_real(when(are_finite, when(op("is_finite", real), real), real))
    return Dynamic(whole=whole, real=when(is_whole, None, real))


def shift(left: Dynamic, right: Dynamic, *, up: bool) -> Dynamic:
    distance = when(op("({0} >= 0)", right.integer), right.integer)
    factor = Dynamic(whole=power(constant(2), Dynamic(whole=distance)).whole)
    value = Dynamic(whole=left.integer)
    return simple("multiply", value, factor) if up else floor_divide(value, factor)


def bits(name: str, left: Dynamic, right: Dynamic) -> Dynamic:
    are_flags, whole = (
        both(exists(left.flag), exists(right.flag)),
        op(name, left.integer, right.integer),
    )
    return Dynamic(
        flag=when(are_flags, op("({0} <> 0)", whole)), whole=when(are_flags, None, whole)
    )


def negative(value: Dynamic) -> Dynamic:
    return Dynamic(whole=op("subtract", 0, value.integer), real=op("(-{0})", value.real))


def absolute(value: Dynamic) -> Dynamic:
    whole = when(op("({0} < 0)", value.integer), negative(value).whole, value.integer)
    return Dynamic(whole=whole, real=op("abs({0})", value.real))


def fold(name: str, values: Dynamic, neutral: int) -> Dynamic:
    """`sum` or `product`."""
    wholes = each(values.elements, lambda text: from_json(text).integer)
    numbers = each(values.elements, lambda text: from_json(text).number)
    whole = when(op("({0} = 0)", op("size", wholes)), op("whole", neutral), op(name, wholes))
    real = as_real(op(name, numbers))
    return Dynamic(whole=whole, real=when(negation(is_full(wholes)), real))


def rounded(value: Dynamic, digits: Dynamic | None = None) -> Dynamic:
    if digits is None:
        return Dynamic(whole=first(value.integer, op("whole", op("round_even", value.real))))
    places = digits.integer
    unit = power(constant(10), Dynamic(whole=negative(digits).whole))
    scaled = divide(value, unit)
    coarse = multiply(Dynamic(real=op("round_even", scaled.real)), unit).real
    layout = enclosed("{:.", op("text", when(op("({0} BETWEEN 0 AND 99)", places), places)), "f}")
    fine = first(op("real", op("format_real", value.real, layout)), value.real)
    exact = Dynamic(whole=value.integer, real=fine)
    near = Dynamic(
        whole=when(exists(value.integer), op("whole", coarse)),
        real=when(exists(value.real), coarse),
    )
    return chosen(op("({0} >= 0)", places), exact, near)


def to_int(value: Dynamic) -> Dynamic:
    parsed = op("whole", _bare(value.string, _WHOLE_TEXT))
    return Dynamic(whole=first(value.integer, op("whole", op("truncate", value.real)), parsed))


def to_float(value: Dynamic) -> Dynamic:
    return Dynamic(real=first(value.number, op("real", _bare(value.string, _REAL_TEXT))))


def to_str(value: Dynamic, layout: str = "") -> Dynamic:
    if layout:
        name, number = ("whole", value.integer) if layout[-1] == "d" else ("real", value.number)
        return Dynamic(string=op(f"format_{name}", number, f"{{:{layout}}}"))

    def item(text: Maybe) -> Maybe:
        inner = from_json(text)
        is_plain = op("fits", inner.string, r"[^'\\\pC\pZ]*( [^'\\\pC\pZ]*)*")
        return first(when(is_plain, enclosed("'", inner.string, "'")), _scalar_text(inner))

    items = each(value.items, item)
    listed = enclosed("[", op("join", when(is_full(items), items), ", "), "]")
    return Dynamic(string=first(value.string, _scalar_text(value), listed))


def _scalar_text(value: Dynamic) -> Maybe:
    flag = either(value.flag, literal("True"), literal("False"))
    numbers = op("text", value.whole), op("real_text", value.real)
    return first(*numbers, flag, when(value.none, literal("None")))


def _bare(text: Maybe, form: str) -> Maybe:
    return when(op("fits", text, form), op("substitute", text, r"[\s_]", ""))


def _if_real(left: Dynamic, right: Dynamic, result: Maybe) -> Maybe:
    return when(exists(first(left.real, right.real)), result)


def _nonzero(number: Maybe) -> Maybe:
    return op("nullif({0}, 0)", number)


def _floored(dividend: Maybe, divisor: Maybe) -> tuple[Maybe, Maybe]:
    """Whether SQL's division, which truncates, is one too high; and the remainder as in Python."""
    rest = op("remainder", dividend, _nonzero(divisor))
    borrows = op("({0} <> 0 AND ({0} < 0) <> ({1} < 0))", rest, divisor)
    return borrows, either(borrows, op("add", rest, divisor), rest)
