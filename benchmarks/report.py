"""A suite's results, and how they are written as Markdown."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from benchmarks.measure import Measurement

ABSENT = "-"
MEGABYTE = 1_000_000


@dataclass(frozen=True)
class Ratio:
    """One time divided by another; only a lower bound if the first ran into its limit."""

    value: float
    is_bound: bool = False

    def __str__(self) -> str:
        return f"{'over ' if self.is_bound else ''}{number(self.value)}x"


def ratio(slow: Measurement | None, fast: Measurement | None) -> Ratio | None:
    """How many times as long `slow` takes as `fast`, if that is known."""
    if slow is None or fast is None or fast.median is None:
        return None
    if slow.median is not None:
        return Ratio(slow.median / fast.median)
    return Ratio(slow.limit / fast.median, is_bound=True) if slow.timed_out else None


@dataclass(frozen=True)
class Table:
    """Rows of cells by column heading."""

    title: str
    rows: list[dict[str, str]]

    def markdown(self) -> str:
        """The table under its title, without the columns that are empty."""
        headings = [
            heading
            for heading in dict.fromkeys(heading for row in self.rows for heading in row)
            if any(row.get(heading, ABSENT) != ABSENT for row in self.rows)
        ]
        lines = [headings, *([row.get(key, ABSENT) for key in headings] for row in self.rows)]
        widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        body = "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
        return f"### {self.title}\n\n{body}"


@dataclass
class Report:
    """Everything that one suite found."""

    title: str
    note: str = ""
    at_target_size: bool = True
    tables: list[Table] = field(default_factory=list)
    targets: list[dict[str, str]] = field(default_factory=list)
    measurements: list[dict[str, Any]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Failures and unequal counts. A missed target is no problem in this sense."""

    def add_row(self, title: str, row: dict[str, str]) -> None:
        """Add to the table of this title, starting it if need be."""
        if all(table.title != title for table in self.tables):
            self.tables.append(Table(title, []))
        next(table for table in self.tables if table.title == title).rows.append(row)

    def add_target(self, work: str, figure: str, target: str, met: bool | None) -> None:
        """Put a figure beside its target. `met` is None where a time limit leaves it open."""
        verdict = {True: "met", False: "missed", None: "unknown"}[met]
        if not self.at_target_size:
            verdict += " (at another size)"
        self.targets.append({"Work": work, "Figure": figure, "Target": target, "Result": verdict})

    def at_least(self, work: str, figure: Ratio | None, target: float) -> None:
        """A target for a speed-up, left out if one side was not measured."""
        if figure is not None:
            met = figure.value >= target or (None if figure.is_bound else False)
            self.add_target(work, str(figure), f"at least {target:g}x", met)

    def at_most(self, work: str, figure: Ratio | None, target: float) -> None:
        """A target for growth, left out if one side was not measured."""
        if figure is not None:
            met = figure.value <= target and (None if figure.is_bound else True)
            self.add_target(work, str(figure), f"at most {target:g}x", met)

    def check_counts(self, work: str, counts: Mapping[str, Mapping[str, float]]) -> None:
        """Note a problem unless all engines that finished, by name, give the same counts."""
        known = {engine: dict(found) for engine, found in counts.items() if found}
        if len({tuple(sorted(found.items())) for found in known.values()}) > 1:
            self.problems.append(f"{work}: counts differ: {known}")

    def markdown(self) -> str:
        """The whole report."""
        tables = [*self.tables, *([Table("Targets", self.targets)] if self.targets else [])]
        parts = [f"## {self.title}", self.note, *(table.markdown() for table in tables)]
        parts += [f"**Problem:** {problem}" for problem in self.problems]
        return "\n\n".join(filter(None, parts))


def number(value: float) -> str:
    """About three significant digits, without an exponent."""
    decimals = max(0, 2 - math.floor(math.log10(value))) if value > 0 else 0
    return f"{value:,.{decimals}f}"


def cell(value: object | None) -> str:
    """Any value that may be missing."""
    return ABSENT if value is None else str(value)


def milliseconds(seconds: float | None) -> str:
    """A time that may be missing."""
    return ABSENT if seconds is None else number(seconds * 1000)


def megabytes(size: float | None) -> str:
    """A number of bytes that may be missing."""
    return ABSENT if size is None else f"{size / MEGABYTE:,.0f}"


def outcome(measurement: Measurement) -> str:
    """The median in milliseconds, or why there is none."""
    if measurement.error:
        return "failed"
    if measurement.median is None:
        return f"over {measurement.limit:g} s"
    return milliseconds(measurement.median)


def peaks(results: Mapping[str, Measurement]) -> dict[str, str]:
    """Each engine's peak memory; a process that was stopped reports only what it had before."""
    return {
        engine: ("over " if result.timed_out else "") + megabytes(result.peak)
        for engine, result in results.items()
    }


def match_count(results: Sequence[Measurement]) -> str:
    """The number of matches, from the first engine that finished."""
    return next((f"{r.counts['matches']:,}" for r in results if r.counts), ABSENT)
