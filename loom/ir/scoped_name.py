"""Names that cannot clash, because each lies in its owner's scope."""

from __future__ import annotations

import re
from dataclasses import dataclass

from loom.errors import ArgumentError, ArgumentTypeError

_PART = re.compile(r"[\w-]+(\.[\w-]+)*", re.ASCII)


@dataclass(frozen=True, slots=True, order=True)
class ScopedName:
    """A name within a scope, usually a web domain. It prints as `scope/name`."""

    scope: str
    name: str

    def __post_init__(self) -> None:
        for role, part in (("scope", self.scope), ("name", self.name)):
            if not isinstance(part, str):
                raise ArgumentTypeError(f"a {role} is a string, not {part!r}")
            if not _PART.fullmatch(part):
                raise ArgumentError(
                    f"{str(self)!r} is not a scoped name: its {role} must be words of "
                    "ASCII letters, digits, _ and -, joined by dots"
                )

    @classmethod
    def parse(cls, text: str | ScopedName) -> ScopedName:
        """Read `scope/name`. A `ScopedName` is returned as it is."""
        if isinstance(text, ScopedName):
            return text
        if not isinstance(text, str):
            raise ArgumentTypeError(f"a scoped name is a string or a ScopedName, not {text!r}")
        scope, slash, name = text.partition("/")
        if not slash:
            raise ArgumentError(f"{text!r} is not a scoped name, such as 'example.org/cost'")
        return cls(scope, name)

    def __str__(self) -> str:
        return f"{self.scope}/{self.name}"
