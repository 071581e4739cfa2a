"""A list in an atom, such as `[_, y]`, as a test and assignments that take a value apart."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from loom.language.clauses import Assignment, Item, name_at, variable
from loom.language.expression import Expression
from loom.language.split_body import is_variable
from loom.language.tokens import Span


class Unread(NamedTuple):
    """An expression that is read once all the body's names are known."""

    span: Span
    variable: str | None = None
    """None for a condition."""


def names_in_list(span: Span) -> list[str]:
    """The bare names in a list, at any depth. Without any, it is a plain value."""
    if len(span) != 1 or span.kind(0) != "[" or span.inside(0).find("for") is not None:
        return []
    names = []
    for item in map(_without_star, _items(span)):
        names += [item.text] if is_variable(item) else names_in_list(item)
    return names


def take_apart(whole: str, span: Span) -> Iterator[Item | Unread]:
    items = _items(span)
    stars = [position for position, item in enumerate(items) if item.word(0) == "*"]
    if len(stars) > 1:
        raise items[stars[1]].error("a list has at most one starred name")

    length = ast.Call(ast.Name("len"), [variable(whole)], [])
    as_list = ast.Call(ast.Name("list"), [variable(whole)], [])
    sign = ast.GtE() if stars else ast.Eq()
    is_list = ast.Call(ast.Name("is alike"), [as_list, variable(whole)], [])
    fits = ast.Compare(length, [sign], [ast.Constant(len(items) - len(stars))])
    yield Expression(ast.BoolOp(ast.And(), [is_list, fits]), f"{span.one_line} fits", span)

    for position, written in enumerate(items):
        from_end = position - len(items)
        index: ast.expr = ast.Constant(from_end if stars and position > stars[0] else position)
        if position in stars:
            index = ast.Slice(ast.Constant(position), ast.Constant(from_end + 1 or None))
        text = f"its place in {span.one_line}"
        value = Expression(ast.Subscript(variable(whole), index), text, written)
        item = _without_star(written)
        if item.text == "None":
            yield Expression(ast.Compare(value.tree, [ast.Is()], [ast.Constant(None)]), "", item)
        elif not is_variable(item):
            yield Assignment(name := name_at(item), value)
            yield from take_apart(name, item) if names_in_list(item) else [Unread(item, name)]
        elif item.text != "_":
            yield Assignment(item.text, value)


def _items(span: Span) -> list[Span]:
    items = span.inside(0).split(",")
    has_last_comma = len(items) > 1 and not items[-1].tokens
    return items[:-1] if has_last_comma else items


def _without_star(item: Span) -> Span:
    return item[1:] if item.word(0) == "*" else item
