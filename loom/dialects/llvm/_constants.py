"""The parts of constants and the initializers of globals, read from their text."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from loom.dialects.llvm._spelling import NAME, top_level

_KEYWORDS = ("global", "constant", "alias", "ifunc")


class Typed(NamedTuple):
    type: str
    text: str


class Symbol(NamedTuple):
    """What the line of a global variable or an alias says."""

    spelling: str
    is_alias: bool
    linkage: str
    value: Typed | None


def read_symbol(line: str, linkages: Mapping[str, object]) -> Symbol:
    declaration, *options = top_level(line, ", ")
    words = top_level(declaration, " ")
    at = next(position for position, word in enumerate(words) if word in _KEYWORDS)
    is_alias = words[at] in ("alias", "ifunc")
    value = _typed(options[0] if is_alias else " ".join(words[at + 1 :]))
    if is_alias and not value.text.startswith("@"):  # an expression, which has no type before it
        value = Typed("ptr", options[0].removeprefix("ptr "))
    linkage = next((word for word in words[2:at] if word in linkages), "external")
    return Symbol(words[0], is_alias, linkage, value if value.text else None)


class Constants:
    """Numbers each constant once. Only one that names a global is taken apart."""

    def __init__(
        self, known: Mapping[Typed, int], symbols: Mapping[str, int], next_id: int
    ) -> None:
        self._ids, self._symbols, self._next_id = dict(known), symbols, next_id
        self.added: list[Typed] = []
        self.uses: list[tuple[int, int, int]] = []
        """Rows of a part, what it is part of, and its place there."""
        for constant, vertex in known.items():
            self._take_apart(constant, vertex)

    def add_use(self, value: Typed, user: int, place: int) -> None:
        vertex = self._symbols.get(value.text, self._ids.get(value))
        if vertex is None:
            vertex = self._ids[value] = self._next_id + len(self.added)
            self.added.append(value)
            self._take_apart(value, vertex)
        self.uses.append((vertex, user, place))

    def _take_apart(self, constant: Typed, vertex: int) -> None:
        text = constant.text
        if "@" not in text or text.startswith('c"'):
            return
        if text.startswith(("blockaddress", "dso_local_equivalent", "no_cfi")):
            parts = [Typed("ptr", re.findall(f"@{NAME}", text)[0])]
        else:
            brackets = top_level(text, " ")[-1]
            inside = brackets[2:-2] if brackets.startswith("<{") else brackets[1:-1]
            parts = [_typed(top_level(own, " to ")[0]) for own in top_level(inside.strip(), ", ")]
        # The first part of a getelementptr is only a type.
        for place, part in enumerate(part for part in parts if part.text):
            self.add_use(part, vertex, place)


def _typed(text: str) -> Typed:
    words = top_level(text, " ")
    length = 1 + (words[1:2] != [] and words[1].startswith("addrspace("))
    return Typed(" ".join(words[:length]), " ".join(words[length:]))
