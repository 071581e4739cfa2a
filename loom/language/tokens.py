"""Text as tokens, and runs of them that know their place."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from loom.errors import AQLError

MAX_NESTING = 64
MAX_BYTES = 1 << 20

_TOKEN = re.compile(
    r"""(?P<space>\s+|\#[^\n]*)
    |(?P<string>[a-zA-Z]{0,2}(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'))
    |(?P<name>[^\W\d]\w*)
    |(?P<parameter>\$[^\W\d]\w*)
    |(?P<at>@\w+)
    |(?P<number>\d\w*(?:\.\d\w*)?)
    |(?P<symbol>\.\.\.|<?->|:-|=>\+?|[=!<>]=|.)""",
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


@dataclass(frozen=True)
class Source:
    text: str
    file: str = ""

    def error(self, offset: int, reason: str) -> AQLError:
        line = self.text.count("\n", 0, offset) + 1
        column = offset - self.text.rfind("\n", 0, offset)
        return AQLError(reason, self.text, line, column, self.file)


class Token(NamedTuple):
    """A pair of brackets is one token, of the opening one's kind, and holds those between them."""

    kind: str
    text: str
    start: int
    stop: int
    inner: tuple[Token, ...] = ()


@dataclass(frozen=True)
class Span:
    """Tokens that follow one another. `end` is where a missing one would stand."""

    source: Source
    tokens: tuple[Token, ...]
    end: int

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, part: slice) -> Span:
        stop = part.indices(len(self))[1]
        end = self.tokens[stop].start if stop < len(self) else self.end
        return Span(self.source, self.tokens[part], end)

    @property
    def start(self) -> int:
        return self.tokens[0].start if self.tokens else self.end

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.tokens[-1].stop] if self.tokens else ""

    @property
    def one_line(self) -> str:
        """The text for a message, without comments and line breaks."""
        pieces = (" " if m.lastgroup == "space" else m[0] for m in _TOKEN.finditer(self.text))
        return re.sub("  +", " ", "".join(pieces))

    @property
    def line(self) -> str:
        """Where it starts, for a message."""
        number = self.source.text.count("\n", 0, self.start) + 1
        return f"{self.source.file}, line {number}" if self.source.file else f"line {number}"

    def kind(self, position: int) -> str:
        return self.tokens[position].kind if -len(self) <= position < len(self) else ""

    def word(self, position: int) -> str:
        return self.tokens[position].text if -len(self) <= position < len(self) else ""

    def find(self, *words: str) -> int | None:
        return next((i for i, token in enumerate(self.tokens) if token.text in words), None)

    def inside(self, position: int) -> Span:
        token = self.tokens[position]
        return Span(self.source, token.inner, token.stop - 1)

    def split(self, word: str) -> list[Span]:
        """An empty span has no parts."""
        marks = [i for i, token in enumerate(self.tokens) if token.text == word]
        bounds = zip([-1, *marks], [*marks, len(self)], strict=True)
        return [self[before + 1 : after] for before, after in bounds] if self.tokens else []

    def walk(self) -> Iterator[Span]:
        """This span, and all that are in its brackets, but for braces."""
        yield self
        for position, token in enumerate(self.tokens):
            if token.kind in ("(", "["):
                yield from self.inside(position).walk()

    def names(self) -> Iterator[str]:
        """The names that may be variables, which those after a dot are not."""
        for part in self.walk():
            for position, token in enumerate(part.tokens):
                is_key = position > 0 and part.word(position - 1) == "."
                if token.kind == "name" and not is_key:
                    yield token.text

    def error(self, reason: str) -> AQLError:
        return self.source.error(self.start, reason)

    def expected(self, what: str) -> AQLError:
        token = _TOKEN.match(self.source.text, self.start)
        found = quote(token[0]) if token and token[0].strip() else "the end of the text"
        return self.error(f"expected {what}, found {found}")


def quote(word: str) -> str:
    """A piece of the text as a message shows it, cut short if it is long."""
    return repr(word if len(word) <= 40 else word[:40] + "...")


def tokenize(source: Source) -> Span:
    text = source.text
    if len(text) > MAX_BYTES or len(text.encode(errors="replace")) > MAX_BYTES:
        raise source.error(0, "the text is longer than 1 MB")
    tokens: list[Token] = []
    opened: list[tuple[Token, list[Token]]] = []  # each bracket, and the tokens before it
    for match in _TOKEN.finditer(text):
        if match.lastgroup == "space":
            continue
        word, start = match[0], match.start()
        if word in _CLOSERS:
            opened.append((Token(word, word, start, match.end()), tokens))
            has_braces = any(bracket.kind == "{" for bracket, _ in opened)  # they are no level
            if len(opened) - has_braces > MAX_NESTING:
                raise source.error(start, f"over {MAX_NESTING} levels of nesting")
            tokens = []
        elif word in _CLOSERS.values():
            if not opened:
                raise source.error(start, f"unmatched {word!r}")
            bracket, outer = opened.pop()
            if word != _CLOSERS[bracket.text]:
                raise source.error(start, f"expected {_CLOSERS[bracket.text]!r}, found {word!r}")
            outer.append(bracket._replace(stop=match.end(), inner=tuple(tokens)))
            tokens = outer
        elif word in ("'", '"'):
            raise source.error(start, "this string has no closing quote on its line")
        elif word == ":-" and opened:  # as in `{k:-1}`
            tokens.append(Token("symbol", ":", start, start + 1))
            tokens.append(Token("symbol", "-", start + 1, start + 2))
        else:
            tokens.append(Token(match.lastgroup or "", word, start, match.end()))
    if opened:
        bracket, _ = opened[-1]
        raise source.error(bracket.start, f"this {bracket.text!r} is never closed")
    return Span(source, tuple(tokens), len(text.rstrip()))
