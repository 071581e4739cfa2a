"""From Parquet files to a first match, and to rewritten files, each in a new process."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq

from benchmarks.measure import Measurement, Trial
from benchmarks.options import Options
from benchmarks.real_models import model_file
from benchmarks.report import Ratio, Report, cell, outcome, peaks, ratio
from benchmarks.workload import FUSE_REWRITE, FUSE_SELECT, PATTERNS, Model, load_model

SIZE = 1_000_000
PROCESSES = 3
WORK = ("match", "fuse")
MODELS = ("first", "dinov2")
"""The first is the one that `--model` names."""
CHOICES = (*WORK, *MODELS)
NOTE = (
    f"The median of {PROCESSES} processes, each timed after its imports. match finds linear. The "
    "script reads with pyarrow into dicts, and backtracks or loops. sql is a query written by hand "
    "on the files, which builds no graph and checks nothing."
)

_LINEAR = """
WITH v AS (
    SELECT id, _type FROM '{0}/vertices.parquet' WHERE _type IN ('Initializer', 'MatMul', 'Add')
), e AS MATERIALIZED (
    SELECT src, dst, s._type AS s, d._type AS d FROM '{0}/edges.parquet'
    JOIN v s ON s.id = src JOIN v d ON d.id = dst
)
SELECT w.src, m.src, m.dst, b.src FROM e w JOIN e m ON m.src = w.dst JOIN e b ON b.dst = m.dst
WHERE w.s = 'Initializer' AND m.s = 'MatMul' AND m.d = 'Add' AND b.s = 'Initializer'
"""


def run(options: Options) -> Report:
    """Measure each engine on each kind of work."""
    size = options.size or SIZE
    report = Report(f"From files of about {size:,} vertices", NOTE, size == SIZE)
    for name in options.choose(MODELS):
        model = options.model if name == "first" else load_model(model_file(name))
        _measure(options, report, model, size)
    return report


def _measure(options: Options, report: Report, model: Model, size: int) -> None:
    with TemporaryDirectory(prefix="loom-cold-") as name:
        folder = Path(name, "in")
        folder.mkdir()
        tables = model.repeat(size).to_arrow()
        for file, table in zip(("vertices", "edges"), tables, strict=True):
            pq.write_table(table, folder / f"{file}.parquet")
        for work in options.choose(WORK):
            engines = {"loom": _loom, "script": _script} | (
                {"sql": _sql} if work == "match" else {}
            )
            results = {
                engine: _in_new_processes(
                    options,
                    report,
                    partial(_trial, call, folder, work),
                    model=model.name,
                    work=work,
                    engine=engine,
                )
                for engine, call in engines.items()
            }
            title, labels = f"{model.name}, {work}", {"Model": model.name, "Work": work}
            report.check_counts(
                title, {engine: result.counts for engine, result in results.items()}
            )
            loom, script = results["loom"], results["script"]
            row = {engine: outcome(result) for engine, result in results.items()}
            speed_up = ratio(script, loom)
            report.add_row("Time (ms)", {**labels, **row, "script / loom": cell(speed_up)})
            report.add_row("Peak memory of the process (MB)", labels | peaks(results))
            report.at_least(f"{title}: script / loom", speed_up, 10)
            if loom.peak and script.peak:
                report.at_most(
                    f"{title}: memory, loom / script", Ratio(loom.peak / script.peak), 0.5
                )


def _in_new_processes(
    options: Options, report: Report, set_up: Callable[[], Trial], **labels: str
) -> Measurement:
    results = [options.measure(report, set_up, 120, **labels) for _ in range(PROCESSES)]
    if all(result.median for result in results):
        results[0].times = [median(result.median for result in results)]
        results[0].peak = median(result.peak for result in results)
    return results[0]


def _trial(
    engine: Callable[[Path, Path, str], Callable[[], int]], folder: Path, work: str
) -> Trial:
    target = folder.with_name("out")
    shutil.rmtree(target, ignore_errors=True)
    call = engine(folder, target, work)

    def count(_: None, matches: int) -> dict[str, int]:
        files = sorted(target.glob("*.parquet"))
        return {"matches": matches} | {f.stem: pq.read_metadata(f).num_rows for f in files}

    return Trial(lambda _: call(), count, runs=1)


def _loom(folder: Path, target: Path, work: str) -> Callable[[], int]:
    from loom import read_graph, write_graph
    from loom.engine import Processor

    def fuse() -> int:
        result = Processor().run(graph := read_graph(folder), FUSE_SELECT, rewrite=FUSE_REWRITE)
        write_graph(graph, target, "parquet")
        return len(result["matches"])

    def match() -> int:
        return len(Processor().match(read_graph(folder), PATTERNS["linear"]))

    return fuse if work == "fuse" else match


def _script(folder: Path, target: Path, work: str) -> Callable[[], int]:
    import pyarrow.dataset  # noqa: F401 - or else the first read imports it, and pandas, timed

    from benchmarks.peers.script import Script

    kept = []  # so that freeing the graph is not timed

    def call() -> int:
        kept.append(script := Script(folder))
        if work == "match":
            return len(script.linear())
        count = script.fuse()
        script.write(target)
        return count

    return call


def _sql(folder: Path, target: Path, work: str) -> Callable[[], int]:
    import duckdb

    return lambda: len(duckdb.connect().sql(_LINEAR.format(folder)).to_arrow_table())
