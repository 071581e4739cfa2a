"""What snapshots add to the time of fuse."""

from __future__ import annotations

from functools import partial

from benchmarks import trials
from benchmarks.measure import Trial
from benchmarks.options import Options
from benchmarks.report import Report, cell, outcome, ratio
from benchmarks.workload import FUSE_REWRITE, FUSE_SELECT, Arrays

SIZE = 20_000
CHOICES = ("HGraph", "Graph")
NOTE = "Each run gets a new graph, so mirroring is included."


def run(options: Options) -> Report:
    """Measure fuse with and without snapshots on both hosts."""
    size = options.size or SIZE
    report = Report(f"Snapshots of fuse at about {size:,} vertices", NOTE, size == SIZE)
    for host in options.choose(CHOICES):
        results = {}
        for snapshot in (False, True):
            set_up = partial(trials.build, _fuse, options.model, size, "plain", host, snapshot)
            results[snapshot] = options.measure(report, set_up, 60, host=host, snapshot=snapshot)
        report.check_counts(host, {str(on): result.counts for on, result in results.items()})
        overhead = ratio(results[True], results[False])
        row = {"Without": outcome(results[False]), "With": outcome(results[True])}
        report.add_row("Median time (ms)", {"Host": host, **row, "Ratio": cell(overhead)})
        report.at_most(f"{host}: with snapshots / without", overhead, 1.1)
    return report


def _fuse(arrays: Arrays, host: str, snapshot: bool) -> Trial:
    from loom.engine import Processor

    return Trial(
        partial(Processor(snapshot=snapshot).run, select=FUSE_SELECT, rewrite=FUSE_REWRITE),
        lambda _, result: {"matches": len(result["matches"])},
        prepare=arrays.to_hgraph if host == "HGraph" else arrays.to_graph,
        warm_up=True,
    )
