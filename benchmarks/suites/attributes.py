"""Patterns that test properties, on a Graph that was read from columns."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow.parquet as pq

from benchmarks import trials
from benchmarks.measure import Trial
from benchmarks.options import Options
from benchmarks.report import Report, cell, match_count, milliseconds, outcome, ratio
from benchmarks.workload import Arrays

SIZE = 1_000_000
PATTERNS = {
    "nested": "t {Transpose, attrs.perm: [0, 2, 1, 3]} => m {MatMul}",
    "operand": "w {Initializer, shape[-1] >= 1024} ={index: 1}> m {MatMul}",
    "reference": "a {Add} => m {Mul, dtype: a.dtype}",
}
CHOICES = tuple(PATTERNS)
NOTE = "Loom's time includes taking in a small edit. The loop runs over dicts that are loaded."


def run(options: Options) -> Report:
    """Measure Loom and a loop on each pattern."""
    size = options.size or SIZE
    report = Report(f"Properties, at about {size:,} vertices", NOTE, size == SIZE)
    for name in options.choose(PATTERNS):
        engines = {"loom": (trials.loom_after_edit, PATTERNS[name]), "loop": (_loop, name)}
        results = {}
        for engine, (trial, argument) in engines.items():
            set_up = partial(trials.build, trial, options.model, size, "plain", argument)
            results[engine] = options.measure(report, set_up, 60, pattern=name, engine=engine)
        report.check_counts(name, {engine: result.counts for engine, result in results.items()})
        row = {"Pattern": name, "Matches": match_count([*results.values()])}
        row["loom, first call"] = milliseconds(results["loom"].first)
        row |= {engine: outcome(result) for engine, result in results.items()}
        row["loop / loom"] = cell(ratio(results["loop"], results["loom"]))
        report.add_row("Median time (ms)", row)
    return report


def _loop(arrays: Arrays, name: str) -> Trial:
    from benchmarks.peers.script import Script

    with TemporaryDirectory() as folder:
        for file, table in zip(("vertices", "edges"), arrays.to_arrow(), strict=True):
            pq.write_table(table, Path(folder, f"{file}.parquet"))
        graph = Script(Path(folder))
    props, index = graph.props, graph.index
    first, second, holds = {
        "nested": ("Transpose", "MatMul", lambda t, m: props[t]["attrs"]["perm"] == [0, 2, 1, 3]),
        "operand": (
            "Initializer",
            "MatMul",
            lambda w, m: index[w, m] == 1 and props[w]["shape"][-1] >= 1024,
        ),
        "reference": ("Add", "Mul", lambda a, m: (props[a]["dtype"] or 0) == props[m]["dtype"]),
    }[name]
    starts = graph.of_type(props, first)

    def search(_: None) -> list[Any]:
        return [(a, b) for a in starts for b in graph.of_type(graph.outs[a], second) if holds(a, b)]

    return Trial(search, lambda _, rows: {"matches": len(rows)}, warm_up=True)
