"""The kinds of value that a column can hold, and the way between a column and an expression."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeAlias

from loom.compile.expressions.comparison import normal_json
from loom.compile.expressions.dynamic import Dynamic, from_json
from loom.compile.expressions.formula import TRUE, Maybe, exists, first, literal, op, some, when

Kind: TypeAlias = Literal["none", "whole", "real", "string", "flag", "json", "any"]
"""NULL is None. `json` has lists and dicts. Only a property can be of `any` kind, as JSON."""

SQL_TYPES: dict[Kind, str] = {
    "none": "BOOLEAN",
    "whole": "BIGINT",
    "real": "DOUBLE",
    "string": "VARCHAR",
    "flag": "BOOLEAN",
    "json": "VARCHAR",
    "any": "VARCHAR",
}
WORDS: dict[Kind, str] = {
    "whole": "integers",
    "real": "floats",
    "string": "strings",
    "flag": "booleans",
    "json": "lists or dicts",
}
NUMBERS = ("whole", "real")


class Table(NamedTuple):
    """Where a relation's rows are. The table's columns are `c0`, `c1` and so on."""

    name: str
    kinds: tuple[Kind, ...]
    rows: float
    slots: tuple[int, ...] | None = None
    """In a recursion, which of the table's columns it has. Column 0 then tells relations apart."""
    width: int = 0
    tag: int | None = None
    like: Table | None = None
    """For planning, a table with the rows that the recursion starts from."""


def common_kind(one: Kind, other: Kind) -> Kind | None:
    """The kind of a column that holds both; None if there is no such column."""
    if one == other or "none" in (one, other):
        return other if one == "none" else one
    return "real" if one in NUMBERS and other in NUMBERS else None


def value_of(column: Maybe, kind: Kind) -> Dynamic:
    if kind == "any":
        return from_json(first(column, literal("null")))
    none = TRUE if kind == "none" else when(op("({0} IS NULL)", column), TRUE)
    if kind == "json":
        parsed = from_json(column)
        return Dynamic(none, items=parsed.items, mapping=parsed.mapping)
    facets = {"whole": op("whole", column), "real": column, "string": column, "flag": column}
    return Dynamic(none, **{name: facet for name, facet in facets.items() if name == kind}, bits=64)


def facets(value: Dynamic) -> dict[Kind, Maybe]:
    """For each kind that the value may have, its form in such a column, or NULL."""
    is_nested = some(exists(value.items), exists(value.mapping))
    forms: dict[Kind, Maybe] = {
        "whole": small(value),
        "real": value.real,
        "string": value.string,
        "flag": value.flag,
        "json": normal_json(when(is_nested, value.json)),
    }
    return {kind: form for kind, form in forms.items() if form is not None}


def small(value: Dynamic) -> Maybe:
    """As an integer of 64 bits, or NULL."""
    if type(value.known) is int and abs(value.known) < 2**63:
        return literal(value.known)
    return op("small", value.whole)


def as_key(value: Dynamic, kind: Kind) -> Maybe:
    """What a column of this kind must hold to equal the value; NULL if nothing does."""
    if kind == "real":
        real = op("real", value.whole)
        is_exact = op("({0} = {1})", op("whole", real), value.whole)
        return first(value.real, when(is_exact, real))
    if kind == "whole":
        is_whole = op("({0} = floor({0}))", value.real)
        return first(small(value), op("small", when(is_whole, value.real)))
    return facets(value).get(kind)
