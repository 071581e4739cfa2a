"""What validation finds, and how it is printed."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum

from loom.values import Element

_SHOWN = 10
_WIDTH = 300


class Severity(StrEnum):
    """Errors make a graph invalid; warnings are only reported."""

    ERROR = "error"
    WARNING = "warning"


@dataclass(frozen=True, slots=True)
class Issue:
    """One finding, at a location such as `graph`, `vertex 3` or `edge (1, 2)`."""

    severity: Severity
    location: str
    message: str

    def __post_init__(self) -> None:
        # A misspelt severity would otherwise count as neither kind, and pass.
        if type(self.severity) is not Severity:
            object.__setattr__(self, "severity", Severity(self.severity))

    def __str__(self) -> str:
        return f"{self.severity}: {self.location}: {self.message}"


@dataclass(repr=False)
class ValidationReport:
    """Every issue of a graph. It is true if `ok`, and prints a summary of bounded length."""

    issues: list[Issue] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether there are no errors."""
        return not any(issue.severity is Severity.ERROR for issue in self.issues)

    @property
    def errors(self) -> list[Issue]:
        return [issue for issue in self.issues if issue.severity is Severity.ERROR]

    @property
    def warnings(self) -> list[Issue]:
        return [issue for issue in self.issues if issue.severity is Severity.WARNING]

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"<ValidationReport: {self._counts()}>"

    def __str__(self) -> str:
        shown = (self.errors[:_SHOWN] + self.warnings[:_SHOWN])[:_SHOWN]
        lines = [self._counts(), *(f"  {_shortened(str(issue))}" for issue in shown)]
        if hidden := len(self.issues) - len(shown):
            lines.append(f"  ... and {hidden:,} more")
        return "\n".join(lines)

    def _counts(self) -> str:
        if not self.issues:
            return "no issues"
        errors = len(self.errors)
        return f"{counted(errors, 'error')}, {counted(len(self.issues) - errors, 'warning')}"


def location_of(element: Element) -> str:
    return f"{'edge' if isinstance(element, tuple) else 'vertex'} {element}"


def error_at(element: Element, message: str) -> Issue:
    return Issue(Severity.ERROR, location_of(element), message)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _shortened(text: str) -> str:
    return text if len(text) <= _WIDTH else text[: _WIDTH - 3] + "..."
