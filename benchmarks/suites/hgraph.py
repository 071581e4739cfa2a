"""Finding gelu in an HGraph, mirroring included."""

from __future__ import annotations

from functools import partial

from benchmarks import trials
from benchmarks.options import Options
from benchmarks.report import Report, cell, match_count, milliseconds, outcome, peaks, ratio
from benchmarks.workload import PATTERNS, VARIANTS

SIZE = 100_000
LIMIT = 45.0
ENGINES = {
    "loom": trials.loom_on_hgraph,
    "graphite-ir": trials.graphite_ir,
    "rustworkx": trials.rustworkx,
    "backtracker": trials.backtracker,
}
CHOICES = (*VARIANTS, *ENGINES)

NOTE = (
    "Loom and graphite-ir get a new HGraph for each run, so Loom builds its mirror every time;"
    " its first call also starts DuckDB. rustworkx and the backtracker search structures of their"
    " own, built beforehand."
)


def run(options: Options) -> Report:
    """Measure every engine on every variant."""
    size = options.size or SIZE
    report = Report(f"run of gelu on an HGraph of about {size:,} vertices", NOTE, size == SIZE)
    select = PATTERNS["gelu"]
    for variant in options.choose(VARIANTS):
        results = {
            engine: options.measure(
                report,
                partial(trials.build, ENGINES[engine], options.model, size, variant, select),
                LIMIT,
                variant=variant,
                size=size,
                pattern="gelu",
                engine=engine,
            )
            for engine in options.choose(ENGINES)
        }
        report.check_counts(variant, {engine: r.counts for engine, r in results.items()})

        loom = results.get("loom")
        row = {"Variant": variant, "Matches": match_count([*results.values()])}
        row |= {engine: outcome(result) for engine, result in results.items()}
        row |= {"loom, first call": milliseconds(loom.first if loom else None)}
        row |= {f"{k} / loom": cell(ratio(r, loom)) for k, r in results.items() if r is not loom}
        report.add_row("Median time (ms)", row)
        report.add_row("Peak memory of the process (MB)", {"Variant": variant} | peaks(results))
        if variant == "plain":
            report.at_least("graphite-ir / loom", ratio(results.get("graphite-ir"), loom), 300)
    return report
