"""What Python does with lists, strings and dicts."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from loom.compile.expressions.dynamic import Dynamic, from_json
from loom.compile.expressions.formula import (
    Maybe,
    both,
    each,
    either,
    exists,
    first,
    literal,
    op,
    when,
)

MAX_ITEMS = 100_000
"""A range or a repetition that is longer is an error."""


def length(value: Dynamic) -> Dynamic:
    size = op("size", first(value.items, op("keys", value.mapping)))
    return Dynamic(whole=op("whole", first(size, op("length", value.string))), bits=32)


def positions(items: Maybe) -> Maybe:
    return op("range", 0, op("size", items), 1)


def each_row(columns: Sequence[Maybe], function: Callable[[Sequence[Maybe]], Maybe]) -> Maybe:
    """The function of the items that lists of one length have at each position.

    A lambda that indexed a list would copy all of that list for each item.
    """
    rows = each(_paired(columns), lambda row: function(_unpaired(row, len(columns))))
    return rows if len(columns) == 1 else when(both(*map(exists, columns)), rows)


def _paired(columns: Sequence[Maybe]) -> Maybe:
    middle = len(columns) // 2
    if not middle:
        return columns[0]
    return op("pairs", _paired(columns[:middle]), _paired(columns[middle:]))


def _unpaired(row: Maybe, width: int) -> list[Maybe]:
    middle = width // 2
    if not middle:
        return [row]
    return _unpaired(op("{0}.head", row), middle) + _unpaired(op("{0}.tail", row), width - middle)


def item_at(value: Dynamic, index: Dynamic) -> Dynamic:
    def pick(items: Maybe) -> Maybe:
        if type(index.known) is int and abs(index.known) <= MAX_ITEMS:
            return op("from_end" if index.known < 0 else "at", items, index.known)
        return op("item", items, op("index", index.integer))

    character = op("quote", pick(op("characters", value.string)))
    return from_json(first(pick(value.items), character, _entry(value.mapping, index.string)))


def at_key(value: Dynamic, key: str) -> Dynamic:
    """`value.key`, which is None where there is no such key."""
    found = _entry(value.mapping, literal(key))
    return from_json(first(found, when(value.is_valid, literal("null"))))


def sliced(value: Dynamic, start: Dynamic, stop: Dynamic, step: Dynamic) -> Dynamic:
    items = first(value.items, op("characters", value.string))
    size, stride = op("size", items), first(when(step.none, literal(1)), step.integer)
    stride = op("small", op("nullif({0}, 0)", stride))
    is_forward = op("({0} > 0)", stride)
    least = either(is_forward, literal(0), literal(-1))
    most = op("({0} + {1})", size, least)

    def bound(given: Dynamic, if_forward: Maybe, if_backward: Maybe) -> Maybe:
        index = given.integer
        index = when(op("({0} < 0)", index), op("add", index, size), index)
        clamped = op("greatest({1}, least({2}, {0}))", index, least, most)
        index = when(both(exists(index), exists(size)), clamped)  # as `least` ignores a NULL
        return op(
            "small", first(when(given.none, either(is_forward, if_forward, if_backward)), index)
        )

    chosen = op("range", bound(start, least, most), bound(stop, most, least), stride)
    picked = when(exists(items), each(chosen, lambda position: op("at", items, position)))
    string = when(exists(value.string), op("join", picked, ""))
    return Dynamic(string=string, items=when(exists(value.items), picked))


def integers_from(start: Dynamic, stop: Dynamic, step: Dynamic) -> Dynamic:
    """`range`."""
    stride = op("nullif({0}, 0)", step.integer)
    count = op("quotient", op("subtract", stop.integer, start.integer), stride)
    start_, stop_, stride = (op("small", n) for n in (start.integer, stop.integer, stride))
    numbers = op("range", start_, when(op("({0} <= {1})", count, MAX_ITEMS), stop_), stride)
    return Dynamic(items=each(numbers, lambda number: op("text", number)))


def repeated(value: Dynamic, times: Maybe) -> Dynamic:
    size = first(op("size", value.items), op("length", value.string))
    total = op("multiply", op("greatest({0}, 1)", size), times)
    count = when(both(exists(size), op("({0} <= {1})", total, MAX_ITEMS)), times)
    turns = op("range", 0, op("small", count), 1)
    string = op("join", each(when(exists(value.string), turns), lambda _: value.string), "")
    items = op("flatten", each(when(exists(value.items), turns), lambda _: value.items))
    return Dynamic(string=string if value.string else None, items=items if value.items else None)


def decides(texts: Maybe, deciding: bool) -> Dynamic:
    """`any` if True decides, or else `all`. An item that is NULL raises only if it is reached."""
    marks = each(
        texts, lambda text: either(from_json(text).truth, literal("true"), literal("false"))
    )
    rest = op("without", marks, "false" if deciding else "true")
    decided = when(exists(op("at", rest, 0)), literal(deciding))
    return Dynamic(flag=either(op("({0} = 0)", op("size", rest)), literal(not deciding), decided))


def has_affix(name: str, text: Dynamic, affix: Dynamic) -> Dynamic:
    """`startswith` or `endswith`."""

    def fits(item: Maybe) -> Maybe:
        return Dynamic(flag=op(name, text.string, from_json(item).string)).json

    any_fits = when(exists(text.string), decides(each(affix.items, fits), True).flag)
    return Dynamic(flag=first(op(name, text.string, affix.string), any_fits))


def _entry(mapping: Maybe, key: Maybe) -> Maybe:
    return op("at", op("values", mapping), op("position", op("keys", mapping), key))
