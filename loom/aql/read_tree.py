"""From text to a syntax tree, with errors in plain words."""

from __future__ import annotations

import re

from lark import ParseTree, UnexpectedCharacters, UnexpectedToken

from loom.aql.grammar import END, TOKEN_WORDS, lalr_parser
from loom.aql.limits import Limits
from loom.aql.source import error_at, quote
from loom.errors import AQLError

_WORD = re.compile(r'"(?:[^"\\\n]|\\.)*+"|[@$]?\w+|=>\+?|=\{|\}>\+?|->|[<>!=]=|.', re.DOTALL)


def read_tree(text: str) -> ParseTree:
    """The syntax tree of a text that is grammatical and within the limits."""
    limits = Limits(text)
    parser = lalr_parser().parse_interactive(text)
    try:
        for token in parser.iter_parse():
            limits.count(token)
        tree: ParseTree = parser.feed_eof()  # type: ignore[no-untyped-call]
    except UnexpectedCharacters as error:
        raise _unexpected(text, error.pos_in_stream or 0) from None
    except UnexpectedToken as error:
        offset = len(text.rstrip()) if error.token.type == END else error.token.start_pos
        raise _unexpected(text, offset or 0) from None
    return tree


def _unexpected(text: str, offset: int) -> AQLError:
    word = _WORD.match(text[offset:].strip())
    if word and word[0] == '"':
        return error_at(text, offset, "this string has no closing quote on its line")
    found = quote(word[0]) if word else TOKEN_WORDS[END]
    return error_at(text, offset, f"expected {_continuations(text[:offset])}, found {found}")


def _continuations(prefix: str) -> str:
    # The parser that failed may have reduced on the bad token, and so forgotten some choices.
    parser = lalr_parser().parse_interactive(prefix)
    parser.exhaust_lexer()
    accepted = parser.accepts()  # type: ignore[no-untyped-call]
    *others, last = (words for name, words in TOKEN_WORDS.items() if name in accepted)
    return f"{', '.join(others)} or {last}" if others else last
