"""The keys and values in braces: literals, parameters and references."""

from __future__ import annotations

import json
import re
from typing import Any

from loom.language.pattern import Constant, Key, Operand, Parameter, Reference
from loom.language.tokens import Span, quote

_KEYWORDS = {"True": True, "False": False, "None": None}
_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_A_VALUE = "a name, a number, a quoted string or a $parameter"
_AN_ITEM = "a name, a number, a quoted string or a list"
_AN_END = "',' or a closing bracket"


def read_operands(span: Span) -> tuple[Operand, ...]:
    """One value, or several with `|` between them."""
    return tuple(_operand(part) for part in span.split("|") or [span])


def read_key(span: Span) -> Key:
    """As in `attrs."a b"[0]`."""
    key: list[str | int] = [_key_name(span[:1])]
    position = 1
    while position < len(span):
        if span.kind(position) == "[":
            key.append(_index(span.inside(position)))
            position += 1
        elif span.word(position) == ".":
            key.append(_key_name(span[position + 1 : position + 2]))
            position += 2
        else:
            raise span[position:].expected(f"':', a comparison, {_AN_END}")
    return tuple(key)


def read_string(span: Span) -> str:
    """One token in double quotes, with JSON's escapes."""
    text = span.text
    try:
        value: str = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        start = text.rfind("\\", 0, error.pos + 1)
        letter = text[start + 1]
        if letter == "u":
            reason = "expected four hexadecimal digits after \\u"
        else:
            reason = f'expected one of " \\ / b f n r t u after a backslash, found {quote(letter)}'
        raise span.source.error(span.start + start, reason) from None
    try:
        value.encode()
    except UnicodeEncodeError:
        reason = "this string holds half of a surrogate pair, which is not a character"
        raise span.error(reason) from None
    return value


def _operand(span: Span) -> Operand:
    if span.kind(0) == "parameter":
        _require_end(span[1:])
        return Parameter(span.word(0)[1:])
    has_steps = span.word(1) == "." or span.kind(1) == "["
    if not has_steps or span.kind(0) not in ("name", "string"):
        return Constant(_literal(span, _A_VALUE))
    if not _is_word(span) or span.word(1) != ".":
        raise span.error("a reference is a node's name and a key, as in `a.shape[0]`")
    return Reference(span.word(0), read_key(span[2:]))


def _literal(span: Span, expected: str) -> Any:
    """A list is a tuple, so that a pattern stays immutable."""
    if _NUMBER.fullmatch(span.text):
        return _number(span)
    value: Any
    if span.kind(0) == "[":
        value = tuple(_literal(item, _AN_ITEM) for item in span.inside(0).split(","))
    elif span.word(0).startswith('"'):
        value = read_string(span[:1])
    elif _is_word(span):
        value = _KEYWORDS.get(span.word(0), span.word(0))
    elif span.kind(0) == "name":
        raise span.error("a value that starts with an underscore needs quotes")
    elif _NUMBER.fullmatch(span.word(0)):
        raise span[1:].expected(_AN_END)
    else:
        raise span.expected(expected)
    _require_end(span[1:])
    return value


def _number(span: Span) -> int | float:
    if not span.text.lstrip("+-").isdigit():
        return float(span.text)
    try:
        return int(span.text)
    except ValueError:  # Python refuses to convert thousands of digits
        raise span.error("this integer has too many digits") from None


def _index(span: Span) -> int:
    index = _number(span) if _NUMBER.fullmatch(span.text) else None
    if not isinstance(index, int):
        raise span.expected("an integer index")
    return index


def _key_name(span: Span) -> str:
    if span.kind(0) == "name":
        return span.text
    if span.text.startswith('"'):
        return read_string(span)
    raise span.expected("a key: a name or a quoted string")


def _is_word(span: Span) -> bool:
    return span.kind(0) == "name" and not span.word(0).startswith("_")


def _require_end(rest: Span) -> None:
    if rest.tokens:
        raise rest.expected(_AN_END)
