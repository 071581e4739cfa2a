"""Fusing MatMul and Add in an HGraph, and how that grows with the graph."""

from __future__ import annotations

from functools import partial

from benchmarks import trials
from benchmarks.measure import Measurement
from benchmarks.options import Options
from benchmarks.report import Report, cell, match_count, outcome, peaks, ratio
from benchmarks.workload import FUSE_REWIRE, FUSE_REWRITE, FUSE_SELECT, VARIANTS, set_gemm

SIZE = 20_000
GROWTH = 10
LIMIT = 45.0
WITH_FINALIZE = {"rewrite": FUSE_REWIRE, "finalize": set_gemm}
ENGINES = {
    "loom": (trials.loom_on_hgraph, WITH_FINALIZE),
    "loom-literal": (trials.loom_on_hgraph, {"rewrite": FUSE_REWRITE}),
    "graphite-ir": (trials.graphite_ir, WITH_FINALIZE),
}
CHOICES = (*VARIANTS, *ENGINES)
LARGE = f"loom, {GROWTH}x the graph"

NOTE = (
    "Each run gets a new HGraph, so mirroring is included. loom and graphite-ir set the type in a"
    " `finalize`; loom-literal sets it on the right-hand side. The vertices of each type and the"
    " edges that remain are counted and compared."
)


def run(options: Options) -> Report:
    """Measure every engine on every variant, and Loom again on a larger graph."""
    size = options.size or SIZE
    report = Report(f"fuse on an HGraph of about {size:,} vertices", NOTE, size == SIZE)
    for variant in options.choose(VARIANTS):
        measure = partial(_measure, options, report, variant)
        results = {engine: measure(engine, size) for engine in options.choose(ENGINES)}
        report.check_counts(variant, {engine: r.counts for engine, r in results.items()})
        row = {"Variant": variant, "Matches": match_count([*results.values()])}

        loom = results.get("loom")
        if loom:
            # Whole copies are rounded down, so growing `size` itself would overshoot.
            results[LARGE] = measure("loom", GROWTH * len(options.model.repeat(size, variant)))
        speed_up = ratio(results.get("graphite-ir"), loom)
        growth = ratio(results.get(LARGE), loom)

        row |= {engine: outcome(result) for engine, result in results.items()}
        row |= {"graphite-ir / loom": cell(speed_up), "Growth": cell(growth)}
        report.add_row("Median time (ms)", row)
        report.add_row("Peak memory of the process (MB)", {"Variant": variant} | peaks(results))
        if variant == "plain":
            report.at_least("graphite-ir / loom", speed_up, 200)
            report.at_most(f"Time for {GROWTH} times the graph", growth, 13)
    return report


def _measure(options: Options, report: Report, variant: str, engine: str, size: int) -> Measurement:
    trial, rewrite = ENGINES[engine]
    set_up = partial(trials.build, trial, options.model, size, variant, FUSE_SELECT, rewrite)
    return options.measure(
        report, set_up, LIMIT, variant=variant, size=size, pattern="fuse", engine=engine
    )
