"""What `why_not` returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Miss:
    """Vertices that nearly match. `match` lacks the nodes for which none was found."""

    match: dict[str, int]
    reason: str
    _labels: tuple[str, ...] = field(default=(), repr=False, compare=False)

    def __str__(self) -> str:
        labels = self._labels or tuple(f"#{vertex}" for vertex in self.match.values())
        bound = (f"{name} = {label}" for name, label in zip(self.match, labels, strict=True))
        return f"{self.reason}\n  at {', '.join(bound)}"


@dataclass(frozen=True, repr=False)
class WhyNot(Sequence[Miss]):
    """The misses, nearest first, and hints about the pattern as a whole."""

    _misses: tuple[Miss, ...]
    hints: tuple[str, ...]
    matched: bool
    """Whether a true match was found too."""

    def __getitem__(self, index: Any) -> Any:
        return self._misses[index]

    def __len__(self) -> int:
        return len(self._misses)

    def __repr__(self) -> str:
        verdict = "The pattern matches." if self.matched else "No match."
        heading = "Nearest misses:" if self._misses else "No near miss was found."
        hints = (f"Hint: {hint}" for hint in self.hints)
        return "\n".join([f"{verdict} {heading}", *map(str, self._misses), *hints])
