"""The four patterns on one model in an HGraph, where fixed costs are all that counts."""

from __future__ import annotations

from functools import partial

from benchmarks import trials
from benchmarks.options import Options
from benchmarks.report import Report, cell, match_count, milliseconds, outcome, ratio
from benchmarks.workload import PATTERNS

ENGINES = {"loom": trials.loom_on_hgraph, "graphite-ir": trials.graphite_ir}
CHOICES = (*PATTERNS,)
NOTE = (
    "Each run gets a new HGraph, so mirroring is included. Loom's first call in a process also "
    "starts DuckDB and builds the parser."
)


def run(options: Options) -> Report:
    """Measure both engines on every pattern."""
    size = options.size or len(options.model.graph)
    report = Report(f"run on an HGraph of {size:,} vertices", NOTE, options.size is None)
    for name in options.choose(PATTERNS):
        results = {}
        for engine, trial in ENGINES.items():
            set_up = partial(trials.build, trial, options.model, size, "plain", PATTERNS[name])
            results[engine] = options.measure(report, set_up, 30, pattern=name, engine=engine)
        report.check_counts(name, {engine: r.counts for engine, r in results.items()})
        speed_up = ratio(results["graphite-ir"], results["loom"])
        row = {"Pattern": name, "Matches": match_count([*results.values()])}
        row |= {engine: outcome(result) for engine, result in results.items()}
        row |= {"loom, first call": milliseconds(results["loom"].first)}
        report.add_row("Median time (ms)", row | {"graphite-ir / loom": cell(speed_up)})
        report.at_least(f"{name}: graphite-ir / loom", speed_up, 3)
    return report
