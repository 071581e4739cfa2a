"""A Python value in SQL, whose kind may differ from row to row."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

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
    make,
    negation,
    op,
    some,
    when,
)
from loom.values import ABSENT, OPAQUE, expression_text

WIDEST = 127
"""The bits of an integer, besides its sign."""
FAILED = "\x7f"
"""Encloses the text of a failure, which no JSON can be mistaken for."""

_WHOLES = range(-(2**WIDEST), 2**WIDEST)
_KINDS = ("none", "flag", "whole", "real", "string", "items", "mapping")


@dataclass(frozen=True)
class Dynamic:
    """A formula for each kind that it may have, which is NULL unless it has that kind.

    Where Python would have raised, all are NULL.
    """

    none: Maybe = None
    flag: Maybe = None
    whole: Maybe = None
    real: Maybe = None
    string: Maybe = None
    items: Maybe = None
    """A list of JSON texts."""
    mapping: Maybe = None
    """A dict's JSON."""
    source: Maybe = None
    """Its JSON, if that is where it came from."""
    failure: Maybe = None
    """Where it has no value, the text of an error if that is no fault of the expression."""
    bits: int = WIDEST
    """No integer that it has is wider, so narrow ones need no test for overflow."""
    canonical: Maybe = None
    """Its JSON in a spelling that equal values share, where a scan has that at hand."""
    rounded: Maybe = None
    """Likewise the nearest float, if it is a number or a bool."""

    @cached_property
    def is_valid(self) -> Maybe:
        """True where the value could be computed. Elsewhere it may be either false or NULL."""
        if self.source is not None:
            return exists(self.source)
        return some(*(exists(getattr(self, kind)) for kind in _KINDS))

    @cached_property
    def known(self) -> Any:
        """The value if it is a constant, or else `ABSENT`."""
        if self.source is None or self.source.operation != "string":
            return ABSENT
        return json.loads(str(self.source.datum))

    @cached_property
    def integer(self) -> Maybe:
        """As arithmetic sees it, where True is 1."""
        return first(self.whole, op("whole", self.flag))

    @cached_property
    def number(self) -> Maybe:
        """As a float. By way of text, since a direct cast may round a large integer twice."""
        if type(self.known) is int and self.whole is not None:
            return op("real", self.source)
        return first(self.real, op("real", op("text", self.integer)))

    @cached_property
    def truth(self) -> Maybe:
        return first(
            self.flag,
            when(self.none, FALSE),
            op("({0} <> 0)", self.whole),
            op("({0} <> 0)", self.real),
            op("({0} <> '')", self.string),
            op("({0} > 0)", op("size", self.items)),
            op("({0} <> {1})", self.mapping, "{}"),
        )

    @cached_property
    def real_text(self) -> Maybe:
        return op("replace({0}, '-nan', 'nan')", op("real_text", self.real))

    @cached_property
    def json(self) -> Maybe:
        return self.source or first(
            when(self.none, literal("null")),
            either(self.flag, literal("true"), literal("false")),
            op("text", self.whole),
            op("replace(replace({0}, 'inf', 'Infinity'), 'nan', 'NaN')", self.real_text),
            op("quote", self.string),
            enclosed("[", op("join", self.items, ","), "]"),
            self.mapping,
        )

    @cached_property
    def elements(self) -> Maybe:
        """What a loop over it gives."""
        texts = first(op("characters", self.string), op("keys", self.mapping))
        return first(self.items, each(texts, lambda text: op("quote", text)))


def from_json(text: Maybe) -> Dynamic:
    """JSON in which a float has a point or an exponent. What is opaque is of no kind."""

    def starting(character: str) -> Maybe:
        return when(op("startswith", text, character), text)

    is_whole = op("fits", text, "-?[0-9]+")
    return Dynamic(
        when(op("({0} = 'null')", text), TRUE),
        op("CASE {0} WHEN 'true' THEN TRUE WHEN 'false' THEN FALSE END", text),
        op("whole", when(is_whole, text)),
        op("real", when(negation(is_whole), text)),
        op("unquote", starting('"')),
        op("items", starting("[")),
        when(both(op("startswith", text, "{"), op("({0} <> {1})", text, OPAQUE)), text),
        text,
    )


def from_outcome(text: Maybe) -> Dynamic:
    """JSON, or the text of a failure."""
    failure = when(op("startswith", text, FAILED), text)
    return replace(from_json(when(exists(failure), None, text)), failure=failure)


def constant(value: Any) -> Dynamic:
    source = literal(text := expression_text(value))
    match plain := json.loads(text):
        case None:
            return Dynamic(none=TRUE, source=source)
        case bool():
            return Dynamic(flag=literal(plain), source=source)
        case int():
            whole = op("whole", text) if plain in _WHOLES else None
            return Dynamic(whole=whole, source=source, bits=min(plain.bit_length(), WIDEST))
        case float():
            return Dynamic(real=op("real", text), source=source)
        case str():
            return Dynamic(string=literal(plain), source=source)
        case list():
            return Dynamic(items=op("items", source) if plain else make("no_items"), source=source)
    return Dynamic(mapping=None if text == OPAQUE else source, source=source)


def chosen(condition: Maybe, then: Dynamic, otherwise: Dynamic) -> Dynamic:
    """`then if condition else otherwise`."""
    names = [*_KINDS, "source"] if then.source and otherwise.source else _KINDS
    facets = {n: either(condition, getattr(then, n), getattr(otherwise, n)) for n in names}
    return Dynamic(**facets, bits=max(then.bits, otherwise.bits))


def from_items(texts: Maybe) -> Dynamic:
    """A list, unless one of its items is NULL."""
    return Dynamic(items=when(is_full(texts), texts))


def is_full(items: Maybe) -> Maybe:
    return op("({0} = {1})", op("count", items), op("size", items))


def is_unset(formula: Maybe) -> Maybe:
    """True where a test is false or NULL."""
    return TRUE if formula is None else negation(first(formula, FALSE))


def all_hold(tests: Sequence[Dynamic]) -> Maybe:
    """Whether each is true. A failure raises, unless another test refuses the row anyway."""
    failure = first(*(test.failure for test in tests))
    may_hold = may_all_hold(tests)
    outcome = when(exists(failure), op("raise", failure), TRUE)
    return first(may_hold if failure is None else when(may_hold, outcome), FALSE)


def may_all_hold(tests: Sequence[Dynamic]) -> Maybe:
    """True where each is true or has failed."""
    return both(*(some(test.truth, exists(test.failure)) for test in tests))


def are_valid(*values: Dynamic) -> Maybe:
    return both(*(value.is_valid for value in values))


def enclosed(opening: str, text: Maybe, closing: str) -> Maybe:
    return op("concat", op("concat", opening, text), closing)
