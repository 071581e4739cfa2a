"""Text as tokens, and runs of them that know their place."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from loom.aql.limits import MAX_BYTES, MAX_NESTING
from loom.aql.source import quote
from loom.errors import AQLError

T = TypeVar("T")

_TOKEN = re.compile(
    r"""(?P<space>\s+|\#[^\n]*)
    |(?P<string>[a-zA-Z]{0,2}(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'))
    |(?P<name>[^\W\d]\w*)
    |(?P<number>\d\w*(?:\.\d\w*)?)
    |(?P<symbol>\.\.\.|->|:-|=>\+?|[=!<>]=|.)""",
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

    def error(self, reason: str) -> AQLError:
        return self.source.error(self.start, reason)

    def expected(self, what: str) -> AQLError:
        found = quote(self.word(0)) if self.tokens else "nothing"
        return self.error(f"expected {what}, found {found}")

    def read_with(self, read: Callable[[str], T], text: str | None = None, before: str = "") -> T:
        """Hand the text, or one of its length, to AQL's parser, and move its errors here."""
        try:
            return read(before + (self.text if text is None else text))
        except AQLError as error:
            lines = error.source.split("\n")[: error.line - 1]
            offset = sum(len(line) + 1 for line in lines) + error.column - 1 - len(before)
            raise self.source.error(self.start + max(0, offset), error.reason) from None


def tokenize(source: Source) -> Span:
    text = source.text
    if len(text) > MAX_BYTES or len(text.encode(errors="replace")) > MAX_BYTES:
        raise source.error(0, "the text is longer than 1 MB")
    tokens: list[Token] = []
    opened: list[tuple[re.Match[str], list[Token]]] = []
    for match in _TOKEN.finditer(text):
        word, kind = match[0], match.lastgroup or ""
        if word in _CLOSERS:
            if len(opened) >= MAX_NESTING:
                raise source.error(match.start(), f"over {MAX_NESTING} levels of nesting")
            opened.append((match, tokens))
            tokens = []
        elif word in _CLOSERS.values():
            if not opened or _CLOSERS[opened[-1][0][0]] != word:
                wanted = (
                    f"expected {_CLOSERS[opened[-1][0][0]]!r}, found" if opened else "unmatched"
                )
                raise source.error(match.start(), f"{wanted} {word!r}")
            (opener, outer), inner = opened.pop(), tuple(tokens)
            tokens = outer
            tokens.append(Token(opener[0], opener[0], opener.start(), match.end(), inner))
        elif word in ("'", '"'):
            raise source.error(match.start(), "this string has no closing quote on its line")
        elif word == ":-" and opened:  # as in `{k:-1}`
            tokens += (
                Token(kind, word[i], match.start() + i, match.start() + i + 1) for i in (0, 1)
            )
        elif kind != "space":
            tokens.append(Token(kind, word, match.start(), match.end()))
    if opened:
        raise source.error(opened[-1][0].start(), f"this {opened[-1][0][0]!r} is never closed")
    return Span(source, tuple(tokens), len(text.rstrip()))
