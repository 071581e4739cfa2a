"""Matching and fusing on a stored graph, under a memory limit."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.measure import Measurement, Trial
from benchmarks.options import Options
from benchmarks.report import Report, cell, match_count, megabytes, outcome, peaks, ratio
from benchmarks.workload import FUSE_REWRITE, FUSE_SELECT, PATTERNS, Model

SIZE = 50_000_000
GROWTH = 10
FUSE_SIZE = 1_000_000
TIGHT_SIZE = 10_000_000
PEAK_PER_LIMIT = 1.5
LIMIT = 1800.0
BATCH = 1_000_000
NAME = "workload"
WORK = ("linear", "gelu", "layernorm", "fuse")
CHOICES = WORK

NOTE = (
    "Each database is built once from streams. Its `memory_limit` is 1 GB up to "
    f"{TIGHT_SIZE:,} vertices, and 2 GB above. "
    "Every figure comes from a new process. A pattern is matched once before it is timed. Each "
    "fuse gets a new copy of the file, has snapshots off, and includes its commit. Files go in "
    "the temporary folder, which TMPDIR chooses."
)


def run(options: Options) -> Report:
    """Measure a size beside a tenth of it, and fuse beside linear on a smaller graph."""
    large = options.size or SIZE
    small, fuse_size = max(1, large // GROWTH), min(large, FUSE_SIZE)
    report = Report(f"A stored graph of about {large:,} vertices", NOTE, large == SIZE)
    chosen = options.choose(WORK)
    plan = {small: chosen, large: chosen}
    if "fuse" in chosen:
        plan[fuse_size] = list(dict.fromkeys([*plan.get(fuse_size, []), "linear", "fuse"]))
    results = {size: _measure(options, report, size, plan[size]) for size in sorted(plan)}

    for work in ("import", *chosen):
        if work not in results[small] or work not in results[large]:
            continue
        pair = {f"{size:,} vertices": results[size][work] for size in (small, large)}
        result = results[large][work]
        growth = ratio(result, results[small][work])
        row = {"Work": work} | {heading: outcome(each) for heading, each in pair.items()}
        row["Growth"] = cell(growth)
        if work != "import":
            row["Matches"] = match_count([result])
            report.at_most(f"{work}: time for {GROWTH} times the graph", growth, 15)
            most = int(PEAK_PER_LIMIT * _memory_limit(large))
            met = result.median is not None and (result.peak or 0) <= most
            figure = f"{megabytes(result.peak)} MB"
            report.add_target(f"{work}: peak memory", figure, f"at most {megabytes(most)} MB", met)
        report.add_row("Median time (ms)", row)
        report.add_row("Peak memory of the process (MB)", {"Work": work} | peaks(pair))

    if "fuse" in (found := results.get(fuse_size, {})):
        cost = ratio(found["fuse"], found["linear"])
        row = {work: outcome(found[work]) for work in ("linear", "fuse")}
        report.add_row(f"At {fuse_size:,} vertices (ms)", row | {"fuse / linear": cell(cost)})
        report.at_most(f"fuse / linear at {fuse_size:,} vertices", cost, 8)
    return report


def _measure(
    options: Options, report: Report, size: int, chosen: list[str]
) -> dict[str, Measurement]:
    def measure(work: str, set_up: Callable[[], Trial]) -> Measurement:
        return options.measure(report, set_up, LIMIT, size=size, work=work)

    runs = 5 if size <= FUSE_SIZE else 1
    with TemporaryDirectory(prefix="loom-stored-") as folder:
        path = Path(folder, "graph.duckdb")
        results = {"import": measure("import", partial(_import, path, options.model, size))}
        if results["import"].median is None:
            return results
        report.add_row("Files", {"Vertices": f"{size:,}", "MB": megabytes(path.stat().st_size)})
        for work in chosen:
            trial = _fuse if work == "fuse" else partial(_match, PATTERNS[work])
            results[work] = measure(work, partial(trial, path, runs, _memory_limit(size)))

    # The copies are disjoint, so one of them tells how many matches all of them have.
    from benchmarks.peers.backtracker import Backtracker

    one, copies = Backtracker(options.model.graph), _copies(options.model, size)
    for work in chosen:
        expected = copies * len(one.match(FUSE_SELECT if work == "fuse" else PATTERNS[work]))
        counts = {"loom": results[work].counts, "backtracker": {"matches": expected}}
        report.check_counts(f"{work} at {size:,}", counts)
    return results


def _memory_limit(size: int) -> int:
    return 10**9 if size <= TIGHT_SIZE else 2 * 10**9


def _copies(model: Model, size: int) -> int:
    return max(1, size // len(model.graph))


def _stream(model: Model, size: int, edges: bool) -> Any:
    """The vertices or edges of `model.repeat(size)`, of which only a batch exists at a time."""
    import pyarrow as pa

    step = len(model.graph)
    total, batch = _copies(model, size) * step, _copies(model, BATCH) * step

    def batches() -> Iterator[pa.RecordBatch]:
        for start in range(0, total, batch):
            part = model.repeat(min(batch, total - start))
            yield from part.to_arrow(start)[edges].to_batches()

    first = next(rest := batches())
    return pa.RecordBatchReader.from_batches(first.schema, chain([first], rest))


def _import(path: Path, model: Model, size: int) -> Trial:
    from loom import Database

    def build(_: None) -> int:
        with Database(path, memory_limit=_memory_limit(size)) as db:
            vertices, edges = _stream(model, size, edges=False), _stream(model, size, edges=True)
            return db.add_arrow(NAME, vertices, edges).num_vx

    return Trial(build, lambda _, vertices: {"vertices": vertices}, runs=1)


def _match(select: str, path: Path, runs: int, memory_limit: int) -> Trial:
    from loom import Database
    from loom.engine import Processor

    db = Database(path, read_only=True, memory_limit=memory_limit)
    processor = Processor(snapshot=False)
    return Trial(
        lambda _: processor.match(db[NAME], select),
        lambda _, table: {"matches": len(table)},
        warm_up=True,
        runs=runs,
    )


def _fuse(path: Path, runs: int, memory_limit: int) -> Trial:
    from loom import Database
    from loom.engine import Processor

    processor, copy = Processor(snapshot=False), path.with_name("copy.duckdb")
    opened: list[Database] = []

    def open_copy() -> Any:
        if opened:
            opened.pop().close()
        shutil.copyfile(path, copy)
        opened.append(Database(copy, memory_limit=memory_limit))
        return opened[0][NAME]

    fuse = partial(processor.run, select=FUSE_SELECT, rewrite=FUSE_REWRITE)

    def count(graph: Any, result: dict[str, Any]) -> dict[str, int]:
        matches = len(result["matches"])
        fused = opened[0].sql("SELECT count(*) FROM vertices WHERE type = 'Gemm'").fetchall()[0][0]
        if fused < matches:
            raise RuntimeError(f"{matches} matches left only {fused} Gemm vertices")
        return {"matches": matches}

    return Trial(fuse, count, prepare=open_copy, runs=runs)
