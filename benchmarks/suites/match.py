"""The four patterns on a mirrored Graph, after a small edit."""

from __future__ import annotations

from collections import defaultdict
from functools import partial
from itertools import product
from statistics import geometric_mean

from benchmarks import trials
from benchmarks.measure import Measurement
from benchmarks.options import Options
from benchmarks.peers.shape import Shape
from benchmarks.report import Ratio, Report, cell, match_count, milliseconds, outcome, peaks, ratio
from benchmarks.workload import PATTERNS, VARIANTS

SIZE = 1_000_000
LIMIT = 30.0
ENGINES = {
    "loom": trials.loom_after_edit,
    "backtracker": trials.backtracker,
    "ladybug": trials.ladybug,
    "rustworkx": trials.rustworkx,
    "graphite-ir": trials.graphite_ir,
}
# Their time grows with the square of the size, so on large graphs they only use up the limit.
QUADRATIC = ("rustworkx", "graphite-ir")
QUADRATIC_UP_TO = 20_000
CHOICES = (*VARIANTS, *PATTERNS, *ENGINES)

NOTE = (
    "Loom's time includes bringing its mirror up to date after a vertex and an edge were added and"
    " the previous ones removed. The peers' graphs are loaded and do not change. Ladybug's matches"
    " are not induced, and its typed queries are prepared once. rustworkx and graphite-ir run up"
    f" to {QUADRATIC_UP_TO:,} vertices, or when named with `--only`."
)


def run(options: Options) -> Report:
    """Measure every engine on every pattern and variant."""
    size = options.size or SIZE
    report = Report(f"match on a Graph of about {size:,} vertices", NOTE, size == SIZE)
    engines = [
        engine
        for engine in options.choose(ENGINES)
        if engine not in QUADRATIC or size <= QUADRATIC_UP_TO or engine in options.only
    ]
    speed_ups = defaultdict(list)
    for variant, pattern in product(options.choose(VARIANTS), options.choose(PATTERNS)):
        results = {
            engine: options.measure(
                report,
                partial(
                    trials.build, ENGINES[engine], options.model, size, variant, PATTERNS[pattern]
                ),
                LIMIT,
                variant=variant,
                size=size,
                pattern=pattern,
                engine=engine,
            )
            for engine in engines
        }
        _check(report, f"{pattern}, {variant}", results)
        _tabulate(report, {"Variant": variant, "Pattern": pattern}, results)
        if variant == "plain":
            _judge(report, pattern, results)
        speed_ups[variant].append(ratio(results.get("backtracker"), results.get("loom")))
    for variant, figures in speed_ups.items():
        if len(figures) == len(PATTERNS) and all(figures):
            mean = Ratio(geometric_mean(figure.value for figure in figures))
            target = 10 if variant == "plain" else 5
            report.at_least(f"{variant}: backtracker / loom, geometric mean", mean, target)
    return report


def _check(report: Report, work: str, results: dict[str, Measurement]) -> None:
    report.check_counts(work, {k: r.counts for k, r in results.items() if k != "ladybug"})
    if (ladybug := results.get("ladybug")) and ladybug.facts:
        reference = {"matches": ladybug.facts["expected"]}
        report.check_counts(work, {"ladybug": ladybug.counts, "not induced": reference})


def _tabulate(report: Report, labels: dict[str, str], results: dict[str, Measurement]) -> None:
    loom = results.get("loom")
    matches = match_count([result for name, result in results.items() if name != "ladybug"])
    times = {engine: outcome(result) for engine, result in results.items()}
    ratios = {f"{k} / loom": cell(ratio(r, loom)) for k, r in results.items() if r is not loom}
    report.add_row("Median time (ms)", labels | {"Matches": matches} | times | ratios)
    report.add_row(
        "First call (ms), in which Loom builds its mirror and Ladybug plans",
        labels | {engine: milliseconds(result.first) for engine, result in results.items()},
    )
    report.add_row(
        "Importing the engine and loading the graph (ms)",
        labels | {k: milliseconds(r.load) for k, r in results.items() if k != "graphite-ir"},
    )
    report.add_row("Peak memory of the process (MB)", labels | peaks(results))


def _judge(report: Report, pattern: str, results: dict[str, Measurement]) -> None:
    loom = results.get("loom")
    report.at_least(f"{pattern}: backtracker / loom", ratio(results.get("backtracker"), loom), 5)
    if any(Shape.parse(PATTERNS[pattern]).types):
        report.at_least(f"{pattern}: ladybug / loom", ratio(results.get("ladybug"), loom), 10)
