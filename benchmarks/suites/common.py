"""`common.loom` where merges follow one another, and where very many operators are equal."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from benchmarks.measure import Trial
from benchmarks.options import Options
from benchmarks.report import Report, megabytes, outcome, ratio

DEPTH = 1000
WIDTH = 20_000
CHOICES = ("deep", "wide")
NOTE = (
    "deep has two copies of a chain of `Neg`s on one input, so each merge enables the next. "
    "In wide, equal `Neg`s each feed an `Output`. Each figure is one run in a new process."
)


def run(options: Options) -> Report:
    """Measure each shape."""
    report = Report("Common subexpressions", NOTE, options.size is None)

    def measure(shape: Any, size: int) -> Any:
        result = options.measure(report, partial(_trial, shape, size), 100, size=size)
        row = {"Graph": f"{shape.__name__[1:]}, {size:,}", "Time (ms)": outcome(result)}
        report.add_row("common.loom", row | {"Peak memory": megabytes(result.peak)})
        return result

    for part in options.choose(CHOICES):
        if part == "wide":
            few, many = (measure(_wide, n * (options.size or WIDTH)) for n in (1, 10))
            report.at_most("Ten times as wide", ratio(many, few), 12)
        elif seconds := measure(_deep, options.size or DEPTH).median:
            report.add_target("deep", f"{seconds:.1f} s", "at most 5 s", seconds <= 5)
    return report


def _trial(shape: Any, size: int) -> Trial:
    from loom import Graph, Program

    types, sources = shape(size)
    ids = np.arange(len(types))
    tables = {"id": ids, "_type": types}, {"src": sources, "dst": ids[1:]}
    return Trial(
        lambda graph: Program('use "loom/common.loom".').rewrite(graph),
        lambda graph, _: {"vertices": graph.num_vx},
        lambda: Graph.from_arrow(*tables),
        runs=1,
    )


def _deep(depth: int) -> tuple[list[str], list[int]]:
    """The types, and the operand of each vertex but the first."""
    copy = [*["Neg"] * depth, "Output"]
    return ["Input", *copy, *copy], [*range(depth + 1), 0, *range(depth + 2, 2 * depth + 2)]


def _wide(width: int) -> tuple[list[str], list[int]]:
    return ["Input", *["Neg"] * width, *["Output"] * width], [*[0] * width, *range(1, width + 1)]
