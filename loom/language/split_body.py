"""The shape of a body's text: its parts, the alternatives that `or` makes, and inner bodies."""

from __future__ import annotations

import keyword
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from loom.language.clauses import INNER_AGGREGATES, Datalog
from loom.language.read_expression import BUILT_INS
from loom.language.selection import Definitions
from loom.language.tokens import Span

MAX_ITEMS = 64
"""In a body, and in an atom."""
MAX_WAYS = 256
"""Of choosing among a body's alternatives."""


class Vocabulary(NamedTuple):
    """What a body may name."""

    program: Datalog
    definitions: Definitions
    functions: Collection[str]


def is_atom(span: Span) -> bool:
    is_call = len(span) == 2 and (span.kind(0), span.kind(1)) == ("name", "(")
    return is_call and span.word(0) != "not"


def is_variable(span: Span) -> bool:
    return len(span) == 1 and span.kind(0) == "name" and not keyword.iskeyword(span.text)


def is_group(span: Span) -> bool:
    return len(span) == 1 and span.kind(0) == "("


def is_assignment(span: Span) -> bool:
    return span.word(1) == "=" and span.kind(2) != "{"


def is_membership(span: Span) -> bool:
    """Whether it is `name in ...`, which gives the name its values if nothing else does."""
    is_whole = span.find("or", "and", "if") is None
    return is_variable(span[:1]) and span.word(1) == "in" and is_whole


def is_inner_aggregate(span: Span) -> bool:
    is_named = is_atom(span) and span.word(0) in INNER_AGGREGATES
    return is_named and span.inside(1).find(":") is not None


def has_edge(span: Span) -> bool:
    has_label = any(span.word(i) == "=" and span.kind(i + 1) == "{" for i in range(len(span)))
    return has_label or span.find("=>", "=>+") is not None


def levels(span: Span) -> Iterator[Span]:
    """The span and all that are in its brackets, but for braces and inner bodies."""
    yield span
    for position, token in enumerate(span.tokens):
        is_inner = position > 0 and is_inner_aggregate(span[position - 1 : position + 1])
        if token.kind in ("(", "[") and not is_inner:
            yield from levels(span.inside(position))


def calls_in(span: Span) -> Iterator[Span]:
    """All that look like an atom, outside inner bodies."""
    for level in levels(span):
        for position in range(len(level) - 1):
            is_method = position > 0 and level.word(position - 1) == "."
            if is_atom(call := level[position : position + 2]) and not is_method:
                yield call


def is_fragment(span: Span) -> bool:
    has_braces = any(span.kind(i) == "{" and span.word(i - 1) != "in" for i in range(1, len(span)))
    return has_braces or any(map(has_edge, levels(span)))


def is_condition(span: Span, vocabulary: Vocabulary) -> bool:
    """Whether a part is a plain expression."""
    if is_assignment(span):
        return False
    for word in ("or", "and"):
        if len(pieces := _split(span, word)) > 1:
            generates = word == "or" and all(map(is_membership, pieces))
            return not generates and all(is_condition(piece, vocabulary) for piece in pieces)
    if span.word(0) == "not":
        return is_condition(span[1:], vocabulary)
    if is_group(span):
        # Its commas mean "and". As an expression it would be a tuple, which is always true.
        parts = span.inside(0).split(",")
        return len(parts) < 2 and all(is_condition(own, vocabulary) for own in parts)
    if is_atom(span) and not is_inner_aggregate(span):
        is_call = span.word(0) in BUILT_INS or span.word(0) in vocabulary.functions
        return is_call and span.word(0) not in vocabulary.program.relations
    return span.find("as", ";") is None and not is_fragment(span)


def has_bracketed_parts(span: Span) -> bool:
    """Whether brackets hold several parts of a body, as in `not (a, b)` but not `x in (a, b)`."""
    for pieces in (span.split(","), _split(span, "or"), _split(span, "and")):
        if len(pieces) > 1:
            return any(map(has_bracketed_parts, pieces))
    if span.word(0) == "not":
        return has_bracketed_parts(span[1:])
    if not is_group(span):
        return False
    return span.inside(0).find(",") is not None or has_bracketed_parts(span.inside(0))


def conjuncts(span: Span, vocabulary: Vocabulary) -> list[Span]:
    """The parts between commas, and between `and`s where those bind most loosely."""
    parts = []
    for part in span.split(",") or [span]:
        has_or = part.find("or") is not None
        parts += [part] if has_or else _pieces(part, "and", vocabulary)
    if len(parts) > MAX_ITEMS:
        raise parts[MAX_ITEMS].error(f"a body has at most {MAX_ITEMS} parts")
    return parts


def alternatives(parts: Sequence[Span], vocabulary: Vocabulary) -> list[list[Span]]:
    """The parts without `or`, for each way to choose."""
    ways: list[list[Span]] = [[]]
    for part in parts:
        choices = _choices(part, vocabulary)
        check_ways(len(ways) * len(choices), part)
        ways = [[*way, *choice] for way in ways for choice in choices]
    return ways


def check_ways(count: int, place: Span) -> None:
    if count > MAX_WAYS:
        raise place.error(
            f"this body has over {MAX_WAYS} alternatives; give some a relation of their own"
        )


def _choices(part: Span, vocabulary: Vocabulary) -> list[list[Span]]:
    if is_condition(part, vocabulary):
        return [[part]]
    if is_group(part):
        pieces = [part.inside(0)]
    elif len(pieces := _pieces(part, "or", vocabulary)) == 1:
        first, *others = _pieces(part, "and", vocabulary)
        return alternatives([first, *others], vocabulary) if others else [[part]]
    return [way for own in pieces for way in alternatives(conjuncts(own, vocabulary), vocabulary)]


def _split(span: Span, word: str) -> list[Span]:
    """`a if b else c` binds more loosely than `and` and `or`."""
    return [span] if span.find("if") is not None else span.split(word) or [span]


def _pieces(span: Span, word: str, vocabulary: Vocabulary) -> list[Span]:
    """Split at `and` or `or`. In `x = a or b`, the word is part of the value."""
    pieces: list[Span] = []
    start = stop = 0
    for piece in _split(span, word):
        extends = pieces and is_condition(piece, vocabulary) and not is_membership(piece)
        if extends and is_assignment(_split(pieces[-1], "and")[-1]):
            pieces.pop()
        else:
            start = stop
        stop += len(piece) + 1
        pieces.append(span[start : stop - 1])
    return pieces
