"""Dependent rounds of one rule, which should cost the same on a small graph and a large one."""

from __future__ import annotations

from functools import partial
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import trials
from benchmarks.measure import Trial
from benchmarks.options import Options
from benchmarks.report import Report, cell, outcome, ratio
from benchmarks.workload import VARIANTS, Arrays

SIZE = 1_000_000
SMALL = 10_000
ROUNDS = 200
STORED_ROUNDS = 20
STORED_RULES = {
    "stored-term": "rule move: Add(Mul(x) {token: True}) -> Mul(Add(x)) {token: True}.",
    "stored-aql": "rule move: a {Mul, token: True} => b {Add} "
    "-> a {Add, token: False} => x {Mul, token: True, rewire: b}.",
}
CHOICES = (*VARIANTS, *STORED_RULES)

NOTE = (
    f"A `Runner` moves a token along a chain of {ROUNDS} vertices, which hangs on the workload's "
    "mirrored `Graph` and has its commonest types. Each round deletes a vertex and makes one, and "
    "enables the next round. Snapshots are on. "
    f"The stored variants run a rule file for {STORED_ROUNDS} rounds on a graph in a database "
    "file, with the commit. Their chain's IDs lie in the middle of the graph's."
)


def run(options: Options) -> Report:
    """Measure both sizes on every variant."""
    size = options.size or SIZE
    report = Report(f"{ROUNDS} dependent rounds", NOTE, size == SIZE)
    for variant in options.choose(CHOICES):
        results = {}
        for vertices in (SMALL, size):
            set_up = partial(trials.build, _token, options.model, vertices, variant)
            if variant in STORED_RULES:
                trial = partial(_stored_token, STORED_RULES[variant])
                set_up = partial(trials.build, trial, options.model, vertices, "plain")
            results[vertices] = options.measure(report, set_up, 60, variant=variant, size=vertices)
        report.check_counts(variant, {str(n): result.counts for n, result in results.items()})
        growth = ratio(results[size], results[SMALL])
        times = {f"{n:,} vertices": outcome(result) for n, result in results.items()}
        report.add_row("Median time (ms)", {"Variant": variant, **times, "Growth": cell(growth)})
        if variant in STORED_RULES:
            report.at_most(f"{variant}: time at {size:,} vertices over {SMALL:,}", growth, 1.5)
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


def _stored_token(rules: str, arrays: Arrays) -> Trial:
    from loom import Database, Program

    folder = TemporaryDirectory(prefix="loom-rounds-")
    graph, program = arrays.to_graph(), Program(rules)
    # The chain takes the place of old vertices, so that its rows lie among all the others.
    middle = graph.num_vx // 2
    chain = list(range(middle, middle + STORED_ROUNDS + 3))
    for vertex in chain:
        for source in graph.in_vx(vertex):
            graph.rm_edge((source, vertex))
        for target in graph.out_vx(vertex):
            graph.rm_edge((vertex, target))
        graph.pmap[vertex] = {"_type": "Add"}
    for source, target in pairwise(chain):
        graph.add_edge(source, target)
    graph.pmap[chain[1]] = {"_type": "Mul", "token": True}
    graph.pmap[chain[-1]] = {"_type": "Output"}
    opened: list[Database] = []

    def store() -> Any:
        if opened:
            opened.pop().close()
        path = Path(folder.name, "graph.duckdb")
        path.unlink(missing_ok=True)
        opened.append(Database(path))
        return opened[0].add("graph", graph)

    return Trial(
        program.rewrite,
        lambda _, result: {"rewrites": result.rules["move"].matches},
        prepare=store,
        warm_up=True,
    )
