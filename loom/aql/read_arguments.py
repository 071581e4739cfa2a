"""From the syntax tree of one pair of braces to positional values and attributes."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias, get_args

from lark import Token, Tree

from loom.aql.pattern import (
    Attribute,
    Constant,
    Degree,
    Element,
    Key,
    Operand,
    Parameter,
    Reference,
)
from loom.aql.read_literal import read_literal
from loom.aql.source import error_at, quote

Owner: TypeAlias = Literal["node", "edge", "path"]


def read_arguments(text: str, arguments: Tree[Any], owner: Owner) -> Element:
    """The contents of the braces of a node, an edge or a path."""
    positional = []
    attributes: dict[object, Attribute] = {}
    for argument in arguments.children:
        if argument.data == "operands":
            positional.append(_operands(text, argument, owner))
        else:
            attribute = _attribute(text, argument, owner)
            # Of a repeated `key:` the last counts, as in `QGraph`; comparisons all have to hold.
            attributes[attribute.subject if attribute.operator == ":" else attribute] = attribute
    return Element(positional=tuple(positional), attributes=tuple(attributes.values()))


def _attribute(text: str, attribute: Any, owner: Owner) -> Attribute:
    head, operator, operands = attribute.children
    subject = _at_word(text, head, owner) if isinstance(head, Token) else _key(text, head.children)
    if subject == "via" and operator.value not in (":", "!="):
        raise error_at(text, operator, "@via takes ':' or '!=', as types have no order")
    return Attribute(subject, operator.value, _operands(text, operands, owner))


def _at_word(text: str, token: Token, owner: Owner) -> Degree | Literal["via"]:
    if token.value == "@via":
        if owner != "path":
            raise error_at(text, token, "@via belongs on a path, as in `a ={@via: Relu}>+ b`")
        return "via"
    if token.value[1:] not in get_args(Degree):
        words = "@in, @out, @operands, @uses or @via"
        raise error_at(text, token, f"expected {words}, found {quote(token.value)}")
    if owner != "node":
        raise error_at(text, token, f"{token.value} is a degree, and belongs on a node")
    degree: Degree = token.value[1:]
    return degree


def _key(text: str, steps: list[Token]) -> Key:
    key = []
    for token in steps:
        step = read_literal(text, token) if token.type in ("STRING", "NUMBER") else token.value
        if isinstance(step, float):
            raise error_at(text, token, f"expected an integer index, found {quote(token.value)}")
        key.append(step)
    return tuple(key)


def _operands(text: str, operands: Tree[Any], owner: Owner) -> tuple[Operand, ...]:
    return tuple(_operand(text, operand, owner) for operand in operands.children)


def _operand(text: str, operand: Any, owner: Owner) -> Operand:
    if isinstance(operand, Token) and operand.type == "PARAMETER":
        return Parameter(operand.value[1:])
    if isinstance(operand, Token) or operand.data == "list":
        return Constant(read_literal(text, operand))
    head, *steps = operand.children
    if not steps:
        if head.type == "RESERVED_KEY":
            raise error_at(text, head, "a value that starts with an underscore needs quotes")
        return Constant(read_literal(text, head))
    if head.type != "NAME" or steps[0].type == "NUMBER":
        raise error_at(text, head, "a reference is a node's name and a key, as in `a.shape[0]`")
    if owner == "path":
        raise error_at(text, head, "a path's braces cannot hold a reference to a node's property")
    return Reference(head.value, _key(text, steps))
