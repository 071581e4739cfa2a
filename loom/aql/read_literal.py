"""From the syntax of a literal to its Python value."""

from __future__ import annotations

import json
from typing import Any

from lark import Token, Tree

from loom.aql.source import error_at, quote

_KEYWORDS = {"True": True, "False": False, "None": None}


def read_literal(text: str, token: Token | Tree[Any]) -> Any:
    """A string, number, bool or None. A list is a tuple, so that a pattern stays immutable."""
    if isinstance(token, Tree):
        return tuple(read_literal(text, item) for item in token.children)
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
