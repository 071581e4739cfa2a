"""The limits on a pattern's size, checked as its tokens arrive so that a refusal is quick."""

from __future__ import annotations

from lark import Token

from loom.aql.source import error_at

MAX_NODES = 256
MAX_NESTING = 64
MAX_BYTES = 1 << 20


class Limits:
    """Watches one text, and raises `AQLError` at the first place that is past a limit."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_BYTES or len(text.encode(errors="replace")) > MAX_BYTES:
            raise error_at(text, 0, "a pattern has at most 1 MB of text")
        self._text = text
        self._names: set[str] = set()
        self._depth = 0
        self._in_braces = False

    def count(self, token: Token) -> None:
        """Take the next token into account."""
        match token.type:
            case "_OPEN_NODE" | "OPEN_EDGE":
                self._in_braces = True
            case "_CLOSE_NODE" | "_CLOSE_EDGE" | "_CLOSE_PATH":
                self._in_braces = False
            case "_OPEN_GROUP" | "_OPEN_LIST":
                self._depth += 1
                if self._depth > MAX_NESTING:
                    reason = f"a pattern has at most {MAX_NESTING} levels of nesting"
                    raise error_at(self._text, token, reason)
            case "_CLOSE_GROUP" | "_CLOSE_LIST":
                self._depth -= 1
            case "NAME" if not self._in_braces:
                self._names.add(token.value)
                if len(self._names) > MAX_NODES:
                    raise error_at(self._text, token, f"a pattern has at most {MAX_NODES} nodes")
