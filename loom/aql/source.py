"""Errors that point at a place in a pattern's text."""

from __future__ import annotations

from lark import Token

from loom.errors import AQLError


def error_at(text: str, place: Token | int, reason: str) -> AQLError:
    """An error whose caret is under a token, or under the character at an offset."""
    offset = place if isinstance(place, int) else place.start_pos or 0
    line = text.count("\n", 0, offset) + 1
    column = offset - text.rfind("\n", 0, offset)
    return AQLError(reason, text, line, column)


def quote(word: str) -> str:
    """A piece of the text as a message shows it, cut short if it is long."""
    return repr(word if len(word) <= 40 else word[:40] + "...")
