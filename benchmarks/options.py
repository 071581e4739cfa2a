"""What the command line asks of a suite, and measuring accordingly."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass

from benchmarks.measure import Measurement, Trial, measure
from benchmarks.report import Report, outcome
from benchmarks.workload import Model


@dataclass(frozen=True)
class Options:
    """`size` and `limit` are None where each suite should use its own."""

    model: Model
    size: int | None = None
    limit: float | None = None
    only: frozenset[str] = frozenset()

    def choose(self, names: Iterable[str]) -> list[str]:
        """Those of the names that were asked for, or all if none of them was."""
        names = list(names)
        return [name for name in names if name in self.only] or names

    def measure(
        self, report: Report, set_up: Callable[[], Trial], limit: float, **labels: str | int
    ) -> Measurement:
        """Measure a trial, show progress, and keep the raw figures in the report."""
        name = " ".join(map(str, labels.values()))
        print(f"{name}: ", end="", file=sys.stderr, flush=True)
        result = measure(set_up, self.limit or limit)
        print(outcome(result) + (" ms" if result.median else ""), file=sys.stderr)
        report.measurements.append({**labels, "median": result.median, **asdict(result)})
        if result.error:
            report.problems.append(f"{name}: {result.error}")
        return result
