"""Dependent rounds of one rule, which should cost the same on a small graph and a large one."""

from __future__ import annotations

from functools import partial

from benchmarks import trials
from benchmarks.measure import Trial
from benchmarks.options import Options
from benchmarks.report import Report, cell, outcome, ratio
from benchmarks.workload import VARIANTS, Arrays

SIZE = 1_000_000
SMALL = 10_000
ROUNDS = 200
CHOICES = VARIANTS

NOTE = (
    f"A `Runner` moves a token along a chain of {ROUNDS} vertices, which hangs on the workload's "
    "mirrored `Graph` and has its commonest types. Each round deletes a vertex and makes one, and "
    "enables the next round. Snapshots are on."
)


def run(options: Options) -> Report:
    """Measure both sizes on every variant."""
    size = options.size or SIZE
    report = Report(f"{ROUNDS} dependent rounds", NOTE, size == SIZE)
    for variant in options.choose(VARIANTS):
        results = {}
        for vertices in (SMALL, size):
            set_up = partial(trials.build, _token, options.model, vertices, variant)
            results[vertices] = options.measure(report, set_up, 60, variant=variant, size=vertices)
        report.check_counts(variant, {str(n): result.counts for n, result in results.items()})
        growth = ratio(results[size], results[SMALL])
        times = {f"{n:,} vertices": outcome(result) for n, result in results.items()}
        report.add_row("Median time (ms)", {"Variant": variant, **times, "Growth": cell(growth)})
        if variant == "plain":
            report.at_most(f"Time at {size:,} vertices over time at {SMALL:,}", growth, 3)
            if seconds := results[size].median:
                each = seconds / ROUNDS * 1000
                report.add_target("One round", f"{each:.1f} ms", "at most 5 ms", each <= 5)
    return report


def _token(arrays: Arrays) -> Trial:
    from loom.engine import RewriteRule, Runner

    graph = arrays.to_graph()

    def lay_chain() -> Runner:
        vertices = graph.add_vx(ROUNDS + 1)
        for previous, vertex in zip([0, *vertices], vertices, strict=False):
            graph.pmap[vertex]["_type"] = "Add"
            graph.add_edge(previous, vertex)
        graph.pmap[vertices[0]] = {"_type": "Mul", "token": True}
        runner = Runner()
        moved = "a {Add, token: False} => x {Mul, token: True, rewire: b}"
        runner.add_rule(RewriteRule("move", "a {Mul, token: True} => b {Add}", moved))
        return runner

    return Trial(
        lambda runner: runner.execute(graph),
        lambda _, result: {"rewrites": result.rules["move"].matches},
        prepare=lay_chain,
        warm_up=True,
    )
