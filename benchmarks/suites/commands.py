"""Whole `loom` processes: a match on ResNet-50, and statistics around a hub."""

from __future__ import annotations

import compileall
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

from benchmarks.measure import Trial
from benchmarks.options import Options
from benchmarks.real_models import model_file
from benchmarks.report import Ratio, Report, megabytes, milliseconds, outcome

RUNS = 11
FAN = 20_000
CHOICES = ("match", "stats")
NOTE = (
    f"match: the median of {RUNS} processes, in turn with a Python that only imports onnx, duckdb, "
    "pyarrow and sqlglot and loads the model. stats: one vertex has that many inputs and readers."
)

_BASELINE = "import sys, onnx, duckdb, pyarrow, sqlglot; onnx.load(sys.argv[1])"
_PATTERNS = {
    "AQL": "c {Conv} => b {BatchNormalization}",
    "term": "BatchNormalization(Conv(...) as c, ...)",
}


def run(options: Options) -> Report:
    """Measure each command."""
    report = Report("Commands", NOTE, options.size is None)
    if "match" in options.choose(CHOICES):
        _match(report)
    if "stats" in options.choose(CHOICES):
        _stats(options, report)
    return report


def _match(report: Report) -> None:
    import loom

    compileall.compile_dir(Path(loom.__file__).parent, quiet=1)  # as an installation does
    model = str(model_file("resnet"))
    for kind, pattern in _PATTERNS.items():
        commands = ["-m", "loom", "match", model, pattern], ["-c", _BASELINE, model]
        turns = [[_seconds(command) for command in commands] for _ in range(RUNS)]
        ours, python = map(median, zip(*turns, strict=True))
        row = {"Pattern": kind, "loom match": milliseconds(ours), "Python": milliseconds(python)}
        report.add_row("ResNet-50 (ms)", row)
        report.at_most(f"match, {kind}: loom / Python", Ratio(ours / python), 1.2)


def _seconds(arguments: list[str]) -> float:
    start = perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return perf_counter() - start


def _stats(options: Options, report: Report) -> None:
    fan, peaks = options.size or FAN, []
    with TemporaryDirectory(prefix="loom-commands-") as folder:
        for size in (fan, 2 * fan):
            result = options.measure(report, partial(_hub, Path(folder), size), 120, size=size)
            row = {"Inputs": f"{size:,}", "Time (ms)": outcome(result)}
            report.add_row("loom stats", row | {"Peak memory (MB)": megabytes(result.peak)})
            peaks.append(result.peak)
    if all(peaks):
        report.at_most("stats: memory at twice the size", Ratio(peaks[1] / peaks[0]), 2)


def _hub(folder: Path, fan: int) -> Trial:
    from loom import Graph, write_graph
    from loom.cli._app import app

    inputs, hub, readers = np.arange(fan), np.full(fan, fan), np.arange(fan) + fan + 1
    vertices = {"id": np.arange(2 * fan + 1), "_type": ["Neg"] * fan + ["Sum"] + ["Abs"] * fan}
    edges = {"src": np.append(inputs, hub), "dst": np.append(hub, readers)}
    write_graph(Graph.from_arrow(vertices, edges), folder / "hub", "parquet")
    arguments = ["stats", str(folder / "hub"), "-o", str(folder / f"{fan}.csv")]
    return Trial(lambda _: app(arguments, standalone_mode=False), lambda *_: {}, runs=1)
