"""Equality saturation beside egglog; how good extraction is; and rules that never saturate."""

from __future__ import annotations

import os
import random
import statistics
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks import small_egraphs
from benchmarks.expression_dag import Dag, evaluate, random_dag
from benchmarks.measure import Measurement, Trial
from benchmarks.options import Options
from benchmarks.report import MEGABYTE, Report, megabytes, milliseconds, outcome, ratio
from benchmarks.suites.algebra import RULES, nodes_of

SIZE = 100_000
ADDENDS = 12
CASES = 200
PARTS = ("sums", "algebra", "term", "extraction", "endless")
ENGINES = ("loom", "egglog", "egglog_threads")
CHOICES = (*PARTS, *ENGINES)
NOTE = (
    "Each run gets the graph in the engine's own form, reads the rules, saturates and extracts. "
    "Loom also builds its e-graph and writes the result back. egglog runs on one thread and on "
    "all, and the quicker counts. Its extractor counts a shared value for each use. The e-graphs' "
    "sizes and the outputs' values are checked to be equal. Of the thirty rules of algebra, the "
    "two that join constants are left out: they make new constants without end, until egglog "
    "fails on an overflow. They are among the rules that never saturate."
)
SUMS = ("Add(x, y) -> Add(y, x)", "Add(Add(x, y), z) -> Add(x, Add(y, z))")
ENDLESS = {
    "a counter": "rule up: c {Var} -> Sub(Var() {value: c.value + 1}, Const() {value: 1}).",
    "doubling": "rule wrap: Add(x, y) -> Add(Neg(x), Add(y, Add(x, x))).",
    "a ring": small_egraphs.rule_file(small_egraphs.IDENTITIES, {}),
    "thirty rules of algebra": RULES.read_text(),
}
_NO_LIMIT = 10**8
_ROUNDS = 100
_MOST_FOR_BRUTE_FORCE = 80


class Work(NamedTuple):
    dag: Dag
    rule_file: str
    rules: Sequence[str]
    """The same, for egglog."""
    commutative: Sequence[str] = ()


def run(options: Options) -> Report:
    """Measure each part."""
    size = options.size or SIZE
    report = Report("Equality saturation", NOTE, size == SIZE)
    parts = options.choose(PARTS)
    if "sums" in parts:
        _beside_egglog(options, report, f"All sums of {ADDENDS} inputs", _sums, 2)
    if "algebra" in parts:
        _beside_egglog(options, report, f"Algebra on {size:,} vertices", partial(_algebra, size), 2)
    if "term" in parts:
        title = "A term of ten operators"
        loom = _beside_egglog(options, report, title, _term, None).get("loom")
        if loom and loom.median:
            report.add_target(title, f"{outcome(loom)} ms", "under 200 ms", loom.median < 0.2)
    if "extraction" in parts:
        _extraction(report)
    if "endless" in parts:
        _endless(options, report)
    return report


def _sums() -> Work:
    vertices: list[tuple[str, list[int]]] = [("Var", [])]
    for _ in range(ADDENDS - 1):
        vertices += [("Var", []), ("Add", [len(vertices) - 1, len(vertices)])]
    dag = small_egraphs.dag_of([*vertices, ("Output", [len(vertices) - 1])])
    return Work(dag, small_egraphs.rule_file(SUMS, {}), SUMS)


def _algebra(size: int) -> Work:
    return _with_algebra(random_dag(size))


def _with_algebra(dag: Dag) -> Work:
    from benchmarks.peers import egglog_terms

    lines = [line for line in RULES.read_text().splitlines() if not line.startswith("rule join-")]
    return Work(dag, "\n".join(lines), egglog_terms.ALGEBRA, egglog_terms.COMMUTATIVE)


def _term() -> Work:
    """-(-((a + b) - b)) * |-(c * 1)| + (a - a)"""
    leaves = [("Var", []), ("Var", []), ("Var", []), ("Const", [])]
    left = [("Add", [0, 1]), ("Sub", [4, 1]), ("Neg", [5]), ("Neg", [6])]
    right = [("Mul", [2, 3]), ("Neg", [8]), ("Abs", [9])]
    top = [("Mul", [7, 10]), ("Sub", [0, 0]), ("Add", [11, 12]), ("Output", [13])]
    dag = small_egraphs.dag_of([*leaves, *left, *right, *top])
    dag.values[3] = 1
    return _with_algebra(dag)


def _beside_egglog(
    options: Options, report: Report, title: str, work: Any, target: float | None
) -> dict[str, Measurement]:
    engines = {
        "loom": partial(_loom, work),
        "egglog": partial(_egglog, work, 1),
        "egglog_threads": partial(_egglog, work, os.cpu_count() or 1),
    }
    results = {}
    for engine in options.choose(ENGINES):
        result = options.measure(report, engines[engine], 120, engine=engine, work=title)
        row = {
            "Engine": engine,
            "Time (ms)": outcome(result),
            "First run (ms)": milliseconds(result.first),
            "Peak (MB)": megabytes(result.peak),
            "Nodes": f"{result.counts.get('nodes', 0):,}",
        }
        report.add_row(title, row | {key: f"{n:,}" for key, n in result.facts.items()})
        results[engine] = result
    report.check_counts(title, {engine: result.counts for engine, result in results.items()})
    speeds = [ratio(results.get(peer), results.get("loom")) for peer in ENGINES[1:]]
    if target and any(speeds):
        least = min(filter(None, speeds), key=lambda speed: speed.value)
        report.at_least(f"{title}: egglog / loom", least, target)
    return results


def _loom(make_work: Any) -> Trial:
    from loom import Program

    work, facts = make_work(), {}
    outputs = np.flatnonzero(work.dag.kinds == "Output").tolist()

    def saturate(graph: Any) -> Any:
        return Program(work.rule_file).saturate(graph, max_nodes=_NO_LIMIT, max_iterations=_ROUNDS)

    def count(graph: Any, result: Any) -> dict[str, int]:
        checksum, facts["In use"] = evaluate(outputs, nodes_of(graph).__getitem__)
        is_saturated = result.stop == "saturated"
        return {"checksum": checksum, "nodes": result.nodes, "saturated": is_saturated}

    return Trial(saturate, count, work.dag.to_graph, facts=facts.copy)


def _egglog(make_work: Any, threads: int) -> Trial:
    from benchmarks.peers.egglog_terms import Saturation, operators

    work, facts = make_work(), {}

    def saturate(egraph: Saturation) -> tuple[bool, Any]:
        return egraph.saturate(work.rules, _ROUNDS, work.commutative), egraph.extract()

    def count(egraph: Saturation, result: tuple[bool, Any]) -> dict[str, int]:
        is_saturated, best = result
        outputs, parts = operators(best)
        checksum, facts["In use"] = evaluate(outputs, parts.__getitem__)
        return {"checksum": checksum, "nodes": egraph.nodes(), "saturated": is_saturated}

    return Trial(saturate, count, partial(Saturation, work.dag, threads), facts=facts.copy)


def _extraction(report: Report) -> None:
    """The optimum is sought in egglog's e-graph, so it owes nothing to Loom."""
    from benchmarks.peers.egglog_terms import Saturation
    from loom import Program

    chance, excesses = random.Random(0), []
    while len(excesses) < CASES:
        dag = small_egraphs.small_dag(chance, 8)
        rules = chance.sample(small_egraphs.IDENTITIES, 7)
        costs = {kind: chance.randint(1, 9) for kind in small_egraphs.ARITIES}
        costs |= {"Var": 0, "Output": 0}
        peer = Saturation(dag)
        if not peer.saturate(rules, 5) or peer.nodes() > _MOST_FOR_BRUTE_FORCE:
            continue
        optimum = small_egraphs.least_cost(peer.rows(), costs)
        if optimum == sum(costs[kind] for kind in dag.kinds):
            continue
        program = Program(small_egraphs.rule_file(rules, costs))
        _, cost = program.saturate(dag.to_graph()).cost
        if cost < optimum:
            report.problems.append(f"extraction: {cost} is below the optimum {optimum}: {rules}")
        excesses.append(cost / max(optimum, 1) - 1 if cost != optimum else 0)
    row = {
        "Cases that can be improved": str(CASES),
        "Optimal": str(excesses.count(0)),
        "Mean excess": f"{statistics.mean(excesses):.2%}",
        "Worst excess": f"{max(excesses):.1%}",
    }
    report.add_row("Extraction beside brute force, on eight operators", row)


def _endless(options: Options, report: Report) -> None:
    results = []
    for name, text in ENDLESS.items():
        result = options.measure(report, partial(_to_the_limits, text), 60, endless=name)
        row = {"Rules": name, "Time (ms)": outcome(result), "Peak (MB)": megabytes(result.peak)}
        row |= {key: f"{count:,}" for key, count in result.counts.items()}
        report.add_row("Rules that never saturate, on 1,000 vertices at the default limits", row)
        results.append(result)
    seconds = max(result.median or result.limit for result in results)
    peak = max(result.peak or 0 for result in results)
    report.add_target("The slowest stop", f"{seconds:.1f} s", "under 10 s", seconds < 10)
    is_small = peak < 2000 * MEGABYTE
    report.add_target("The largest stop", f"{megabytes(peak)} MB", "under 2,000 MB", is_small)


def _to_the_limits(text: str) -> Trial:
    from loom import Program

    def count(_: Any, result: Any) -> dict[str, int]:
        if result.stop == "saturated":
            raise RuntimeError("the rules were meant never to saturate")
        return {"Nodes": result.nodes, "Iterations": result.iterations}

    return Trial(Program(text).saturate, count, random_dag(1000).to_graph, runs=1)
