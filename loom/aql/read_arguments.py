"""From the syntax tree of one pair of braces to positional values and attributes."""

from __future__ import annotations

import json
from typing import Any

from lark import Token, Tree

from loom.aql.pattern import Attribute, Constant, Element, Operand
from loom.aql.source import error_at, quote

_KEYWORDS = {"True": True, "False": False, "None": None}


def read_arguments(text: str, arguments: Tree[Any]) -> Element:
    """The contents of the braces. Of a repeated key the last value counts, as in `QGraph`."""
    positional = []
    attributes = {}
    for argument in arguments.children:
        if argument.data == "operands":
            positional.append(_operands(text, argument))
        else:
            attribute = _attribute(text, argument)
            attributes[attribute.subject, attribute.operator] = attribute
    return Element(positional=tuple(positional), attributes=tuple(attributes.values()))


def _attribute(text: str, attribute: Tree[Any]) -> Attribute:
    subject, operator, operands = attribute.children
    key = tuple(str(step) for step in subject.children)
    symbol: Any = operator.children[0]
    return Attribute(key, symbol.value, _operands(text, operands))


def _operands(text: str, operands: Tree[Any]) -> tuple[Operand, ...]:
    return tuple(Constant(_literal(text, *operand.children)) for operand in operands.children)


def _literal(text: str, token: Any) -> Any:
    if token.type == "STRING":
        return _string(text, token)
    if token.type == "NUMBER":
        return _number(text, token)
    return _KEYWORDS.get(token.value, token.value)


def _string(text: str, token: Token) -> str:
    try:
        value: str = json.loads(token.value, strict=False)
    except json.JSONDecodeError as error:
        start = token.value.rfind("\\", 0, error.pos + 1)
        letter = token.value[start + 1]
        if letter == "u":
            reason = "expected four hexadecimal digits after \\u"
        else:
            reason = f'expected one of " \\ / b f n r t u after a backslash, found {quote(letter)}'
        raise error_at(text, (token.start_pos or 0) + start, reason) from None
    try:
        value.encode()
    except UnicodeEncodeError:
        reason = "this string holds half of a surrogate pair, which is not a character"
        raise error_at(text, token, reason) from None
    return value


def _number(text: str, token: Token) -> int | float:
    if not token.value.lstrip("+-").isdigit():
        return float(token.value)
    try:
        return int(token.value)
    except ValueError:  # Python refuses to convert thousands of digits
        raise error_at(text, token, "this integer has too many digits") from None
