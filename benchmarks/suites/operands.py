"""Comprehensions over the operands of one very wide operator, and how their cost grows."""

from __future__ import annotations

from functools import partial
from typing import Any

from benchmarks.measure import Trial
from benchmarks.options import Options
from benchmarks.report import Report, outcome

SIZE = 30_000
CONDITIONS = {
    "one-key": 'all(x._type == "Neg" for x in xs)',
    "three-keys": 'all(x._type == "Neg" and x.low < x.high for x in xs)',
    "first": "all(x._type == xs[0]._type for x in xs)",
    "greatest": "max(x.high for x in xs) == len(xs)",
}
CHOICES = tuple(CONDITIONS)
NOTE = "Each condition is tested on `Concat(*xs)`. Memory is the peak of the whole process."


def run(options: Options) -> Report:
    """Measure each condition at one size, and at four times that."""
    size = options.size or SIZE
    report = Report(f"Conditions on {size:,} operands", NOTE, size == SIZE)
    for name in options.choose(CONDITIONS):
        row = {"Condition": name}
        for count in (size, 4 * size):
            set_up = partial(_trial, CONDITIONS[name], count)
            result = options.measure(report, set_up, 60, condition=name, operands=count)
            row[f"{count:,} operands (ms)"] = outcome(result)
            row[f"{count:,} operands (MB)"] = f"{result.peak / 1e6:,.0f}" if result.peak else ""
        report.add_row("Median time and peak memory", row)
    return report


def _trial(condition: str, count: int) -> Trial:
    import pyarrow as pa

    from loom import Graph
    from loom.engine import Processor

    vertices = {
        "id": range(count + 1),
        "_type": ["Neg"] * count + ["Concat"],
        "low": range(count + 1),
        "high": range(1, count + 2),
    }
    edges = {"src": range(count), "dst": [count] * count}
    graph = Graph.from_arrow(pa.table(vertices), pa.table(edges))

    def match(_: None) -> Any:
        # With a new parameter, no earlier answer can be remembered.
        params = {"run": next(runs)}
        where = f"$run < 0 or {condition}"
        return Processor().match(graph, "Concat(*xs)", where=where, params=params)

    runs = iter(range(100))
    return Trial(match, lambda _, rows: {"matches": len(rows)}, runs=3)
