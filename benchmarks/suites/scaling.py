"""Time against size for every engine; `python -m benchmarks.plot` draws it from `--json`."""

from __future__ import annotations

from functools import partial
from itertools import product

from benchmarks import trials
from benchmarks.options import Options
from benchmarks.report import Report, outcome
from benchmarks.workload import PATTERNS

SIZES = (1_000, 10_000, 100_000, 1_000_000)
SHOWN = ("gelu", "chain")
LIMIT = 30.0
# Each engine's trial, and the largest size at which it is run.
ENGINES = {
    "loom": (trials.loom_after_edit, SIZES[-1]),
    "loom-hgraph": (trials.loom_on_hgraph, 100_000),
    "backtracker": (trials.backtracker, SIZES[-1]),
    "ladybug": (trials.ladybug, SIZES[-1]),
    "rustworkx": (trials.rustworkx, 100_000),
    "graphite-ir": (trials.graphite_ir, 10_000),
}
CHOICES = (*SHOWN, *ENGINES)
NOTE = "loom has a mirrored `Graph` after a small edit; loom-hgraph has a new HGraph each time."


def run(options: Options) -> Report:
    """Measure the plain variant at each size."""
    report = Report("Time against size", NOTE)
    for pattern, size in product(options.choose(SHOWN), [options.size] if options.size else SIZES):
        vertices, results = len(options.model.repeat(size)), {}
        for engine in options.choose(ENGINES):
            trial, largest = ENGINES[engine]
            if size <= largest:
                work = partial(trials.build, trial, options.model, size, "plain", PATTERNS[pattern])
                results[engine] = options.measure(
                    report, work, LIMIT, pattern=pattern, size=vertices, engine=engine
                )
        induced = {engine: r.counts for engine, r in results.items() if engine != "ladybug"}
        report.check_counts(f"{pattern} at {vertices:,}", induced)
        times = {engine: outcome(result) for engine, result in results.items()}
        report.add_row("Median time (ms)", {"Pattern": pattern, "Size": f"{vertices:,}"} | times)
    return report
