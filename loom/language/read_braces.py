"""The one reader of braces: for nodes, edges, paths and terms, on either side of a rule."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias, cast, get_args

from loom.errors import AQLError
from loom.language.pattern import TYPE_KEY, Degree, Key, Operand, Operator, Reference
from loom.language.read_operands import read_key, read_operands
from loom.language.tokens import Span

Owner: TypeAlias = Literal["node", "edge", "path"]


class Entry(NamedTuple):
    """What stands between two commas. A positional value has no subject."""

    place: Span
    subject: Key | Degree | Literal["via"] | None
    operator: Operator
    value: Span
    """Still to be read, as a right side may have an expression there."""


def read_braces(inside: Span, owner: Owner) -> list[Entry]:
    entries = [_entry(span, owner) for span in inside.split(",") or [inside]]
    _refuse_two_values(entries)
    return entries


def plain_operands(value: Span) -> tuple[Operand, ...] | None:
    """None unless the value is made of literals, parameters and references alone."""
    try:
        return read_operands(value)
    except AQLError:
        return None


def _entry(span: Span, owner: Owner) -> Entry:
    at = span.find(*get_args(Operator))
    if span.kind(0) == "at":
        if at != 1:
            raise span[1:].expected("':' or a comparison")
        entry = Entry(span, _at_word(span, owner), cast(Operator, span.word(1)), span[2:])
    elif at is None:
        entry = Entry(span, None, ":", span)
    else:
        entry = Entry(span, read_key(span[:at]), cast(Operator, span.word(at)), span[at + 1 :])
    if owner == "path":
        _refuse_references(entry.value)
    return entry


def _at_word(span: Span, owner: Owner) -> Degree | Literal["via"]:
    word = span.word(0)[1:]
    if word == "via":
        if owner != "path":
            raise span.error("@via belongs on a path, as in `a ={@via: Relu}>+ b`")
        if span.word(1) not in (":", "!="):
            raise span[1:].error("@via takes ':' or '!=', as types have no order")
        return "via"
    if word not in get_args(Degree):
        raise span.expected("@in, @out, @operands, @uses or @via")
    if owner != "node":
        raise span.error(f"@{word} is a degree, and belongs on a node")
    return cast(Degree, word)


def _refuse_references(value: Span) -> None:
    for choice in value.split("|"):
        if isinstance(read_operands(choice)[0], Reference):
            raise choice.error("a path's braces cannot hold a reference to a node's property")


def _refuse_two_values(entries: Sequence[Entry]) -> None:
    """The first positional value is that of `_type`."""
    first_positional = next((entry for entry in entries if entry.subject is None), None)
    values: dict[object, Span] = {}
    for entry in entries:
        subject = TYPE_KEY if entry is first_positional else entry.subject
        if subject is None or entry.operator != ":":
            continue
        earlier = values.setdefault(subject, entry.value)
        if earlier is not entry.value and _meaning(earlier) != _meaning(entry.value):
            choice = f"{earlier.one_line} | {entry.value.one_line}"
            raise entry.place.error(
                f"this key already has another value; to match either, write `{choice}`"
            )


def _meaning(value: Span) -> object:
    return plain_operands(value) or value.one_line
