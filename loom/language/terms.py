"""Terms: `Type(operands) {attributes} as name`, as both sides of a rule write them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from loom.language.pattern import MAX_NODES
from loom.language.read_operands import read_string
from loom.language.tokens import Span

MAX_OUTPUT = 1 << 16
MAX_LEVELS = 160
"""Of operators and suffixes together, so that what walks a term cannot run out of stack."""


@dataclass(frozen=True, eq=False)
class Variable:
    place: Span
    name: str
    """`_` for one that has no name."""


@dataclass(frozen=True, eq=False)
class Rest:
    """`*name`, or with no name `...`: all the operands that the others leave."""

    place: Span
    name: str | None


@dataclass(frozen=True, eq=False)
class Operator:
    place: Span
    types: tuple[str, ...]
    """Empty for any."""
    operands: tuple[Term | Rest, ...]
    may_be_pattern: bool
    """Whether the type is one bare name, which a named pattern may have."""


@dataclass(frozen=True, eq=False)
class Suffixed:
    """A term and one thing after it: braces, `as name`, `[output]` or `?`."""

    place: Span
    term: Term
    braces: Span | None = None
    name: str | None = None
    output: int | None = None
    is_optional: bool = False


Term: TypeAlias = Variable | Operator | Suffixed


def has_term(span: Span) -> bool:
    """Whether something is applied to operands, which AQL never does."""
    return any(
        part.kind(i) == "(" and part.kind(i - 1) in ("name", "string")
        for part in span.walk()
        for i in range(1, len(part))
    )


def read_terms(span: Span) -> tuple[Term, ...]:
    if len(roots := span.split(",") or [span]) > MAX_NODES:
        raise roots[MAX_NODES].error(f"a rule has at most {MAX_NODES} roots")
    terms = tuple(map(_term, roots))
    level: list[Term | Rest] = list(terms)
    for _ in range(MAX_LEVELS):
        level = [part for term in level for part in _inner(term)]
    if level:
        raise level[0].place.error(f"a term has at most {MAX_LEVELS} levels")
    for term in filter(is_optional, terms):
        raise term.place.error("only an operand can be optional")
    return terms


def is_optional(term: Term | Rest) -> bool:
    return isinstance(term, Suffixed) and (term.is_optional or is_optional(term.term))


def parts_of(term: Term | Rest) -> Iterator[Term | Rest]:
    """The term and all that it holds, each after what it holds, and so as their names stand."""
    for part in _inner(term):
        yield from parts_of(part)
    yield term


def names_in(terms: tuple[Term, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names of values, and the starred names, in order of first appearance."""
    values: dict[str, None] = {}
    starred: dict[str, None] = {}
    for part in (part for term in terms for part in parts_of(term)):
        if not isinstance(part, Operator) and part.name not in (None, "_"):
            own, other = (starred, values) if isinstance(part, Rest) else (values, starred)
            if part.name in other:
                raise part.place.error(f"{part.name!r} is starred in one place and not in another")
            own[str(part.name)] = None
    return tuple(values), tuple(starred)


def read_type(span: Span) -> str:
    if len(span) == 1 and span.kind(0) == "name":
        return span.text
    if len(span) == 1 and span.text.startswith('"'):
        return read_string(span)
    raise (span[1:] if span.kind(0) == "name" else span).expected("a name or a quoted string")


def _inner(term: Term | Rest) -> tuple[Term | Rest, ...]:
    if isinstance(term, Suffixed):
        return (term.term,)
    return term.operands if isinstance(term, Operator) else ()


def _output(span: Span) -> int:
    if not re.fullmatch("[0-9]{1,5}", span.text) or int(span.text) >= MAX_OUTPUT:
        raise span.expected("the number of an output")
    return int(span.text)


def _term(span: Span) -> Term:
    term, rest = _head(span)
    for _ in range(8):
        if not rest.tokens:
            return term
        if rest.kind(0) == "{":
            term, rest = Suffixed(rest, term, braces=rest[:1]), rest[1:]
        elif rest.kind(0) == "[":
            term, rest = Suffixed(rest, term, output=_output(rest.inside(0))), rest[1:]
        elif rest.word(0) == "?":
            term, rest = Suffixed(rest, term, is_optional=True), rest[1:]
        elif rest.word(0) == "as":
            term, rest = Suffixed(rest[1:], term, name=_name(rest[1:2])), rest[2:]
        else:
            break
    raise rest.expected("',' or the end of the term")


def _head(span: Span) -> tuple[Term, Span]:
    if span.kind(0) == "(":
        return _term(span.inside(0)), span[1:]
    if span.kind(0) not in ("name", "string"):
        raise span.expected("a term, such as x or Add(x, y)")
    stop = 1
    while span.word(stop) == "|":
        stop += 2
    if span.kind(stop) != "(":
        if stop > 1 or span.kind(0) == "string":
            raise span[stop:].expected("'(' and the operands")
        return Variable(span, span.word(0) if span.word(0) == "_" else _name(span[:1])), span[1:]
    types = span[:stop].split("|")
    names = () if any(part.text == "_" for part in types) else tuple(map(read_type, types))
    if sum(token.text == "," for token in span.tokens[stop].inner) >= MAX_NODES:
        raise span.error(f"a term lists at most {MAX_NODES} operands")
    operands = tuple(map(_operand, span.inside(stop).split(",")))
    return Operator(span, names, operands, stop == 1 and span.kind(0) == "name"), span[stop + 1 :]


def _operand(span: Span) -> Term | Rest:
    if span.text == "...":
        return Rest(span, None)
    if span.word(0) == "*":
        return Rest(span, None if span[1:].text == "_" else _name(span[1:]))
    return _term(span)


def _name(span: Span) -> str:
    if span.kind(0) != "name" or span.word(0).startswith("_") or span.word(0) in ("as", "if"):
        raise span.expected("a name that starts with a letter")
    if len(span) > 1:
        raise span[1:].expected("',' or ')'")
    return span.text
