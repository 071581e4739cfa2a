"""Rule files on an expression DAG: thirty rules, many idle rules, and one long chain."""

from __future__ import annotations

from functools import partial
from importlib import import_module
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.expression_dag import evaluate, random_dag
from benchmarks.measure import Trial
from benchmarks.options import Options
from benchmarks.report import Report, cell, outcome, ratio

SIZE = 1_000_000
ENGINES = ("loom", "worklist", "xdsl_greedy")
PARTS = ("thirty", "idle", "chain")
CHOICES = (*PARTS, *ENGINES)
RULES = Path(__file__).parent.parent / "algebra.loom"
NOTE = (
    "Each run gets a new DAG in the engine's own form, and reaches a fixed point. Loom's time "
    "includes reading the rules. The outputs' values are checked to be equal. The engines apply "
    "rules in different orders, so the vertices that remain in use differ a little. Of the idle "
    "rules, half name a type that the graph lacks, and half name only types that it has."
)


def run(options: Options) -> Report:
    """Measure each part."""
    size = options.size or SIZE
    report = Report(f"Rule files on about {size:,} vertices", NOTE, size == SIZE)
    for part in options.choose(PARTS):
        {"thirty": _thirty, "idle": _idle, "chain": _chain}[part](options, report, size)
    return report


def _thirty(options: Options, report: Report, size: int) -> None:
    results = {}
    for engine in options.choose(ENGINES):
        set_up = partial(_loom, RULES.read_text()) if engine == "loom" else partial(_peer, engine)
        result = results[engine] = options.measure(
            report, partial(set_up, size), 150, engine=engine
        )
        row = {"Engine": engine, "Time (ms)": outcome(result)}
        report.add_row("Thirty rules", row | {k: f"{v:,}" for k, v in result.facts.items()})
    report.check_counts("thirty", {engine: result.counts for engine, result in results.items()})
    report.at_least("worklist / loom", ratio(results.get("worklist"), results.get("loom")), 5)


def _idle(options: Options, report: Report, size: int) -> None:
    lines = RULES.read_text().splitlines()
    five = "\n".join([lines[1], *[line for line in lines if line.startswith("rule")][::6]])
    kinds = ("Add", "Sub", "Mul", "And", "Or", "Xor", "Max", "Min")
    lacking = [f"{a}(Shift{n}(x), y)" for n, a in product(range(13), kinds)][:98]
    # Nothing uses an Output, and no Var has an operand.
    forms = ("{}({}(Output(x), z), y)", "{}({}(z, Var(x)), y)")
    present = [form.format(a, b) for a, b, form in islice(product(kinds, kinds, forms), 97)]
    idle = "".join(f"\nrule idle{n}: {term} -> x." for n, term in enumerate(lacking + present))
    few, many = (
        options.measure(report, partial(_loom, text, size), 60, rules=count)
        for count, text in ((5, five), (200, five + idle))
    )
    report.check_counts("idle", {"5": few.counts, "200": many.counts})
    report.add_row("Idle rules (ms)", {"5 rules": outcome(few), "200 rules": outcome(many)})
    report.at_most("200 rules / the 5 that apply", ratio(many, few), 2)


def _chain(options: Options, report: Report, size: int) -> None:
    for length in (size // 1000, size // 100, size // 10):
        result = options.measure(report, partial(_negs, length), 60, chain=length)
        row = {"Negs": f"{length:,}", "Rounds": cell(result.counts.get("rounds"))}
        report.add_row("A chain of Negs", row | {"Time (ms)": outcome(result)})


def _loom(text: str, size: int) -> Trial:
    from loom import Program

    dag, facts = random_dag(size), {}
    outputs = np.flatnonzero(dag.kinds == "Output").tolist()

    def count(graph: Any, result: Any) -> dict[str, int]:
        vertices, edges = (table.to_pydict() for table in graph.to_arrow())
        rows = zip(vertices["id"], vertices["_type"], vertices["value"], strict=True)
        nodes = {vertex: (kind, value, []) for vertex, kind, value in rows}
        for _, source, target in sorted(
            zip(edges["index"], edges["src"], edges["dst"], strict=True)
        ):
            nodes[target][2].append(source)
        for kind, _, operands in nodes.values():
            operands *= (
                2 if len(operands) == 1 and kind not in ("Neg", "Not", "Abs", "Output") else 1
            )
        checksum, facts["In use"] = evaluate(outputs, nodes.__getitem__)
        facts["Rounds"] = result["iterations"]
        return {"checksum": checksum}

    return Trial(lambda g: Program(text).rewrite(g), count, dag.to_graph, runs=3, facts=facts.copy)


def _peer(name: str, size: int) -> Trial:
    from loom.graph.bulk import collector_paused

    peer, dag, facts = import_module(f"benchmarks.peers.{name}"), random_dag(size), {}

    def rewrite(nodes: Any) -> None:
        with collector_paused():
            peer.rewrite(nodes)

    def count(nodes: Any, _: None) -> dict[str, int]:
        outputs = [node for node in getattr(nodes, "ops", nodes) if node.kind == "Output"]
        checksum, facts["In use"] = evaluate(outputs, lambda n: (n.kind, n.value, n.args))
        return {"checksum": checksum}

    return Trial(
        rewrite, count, collector_paused()(lambda: peer.build(dag)), runs=3, facts=facts.copy
    )


def _negs(length: int) -> Trial:
    from loom import Graph, Program

    ids, program = np.arange(length + 2), Program("rule twice: Neg(Neg(x)) -> x.")
    tables = (
        {"id": ids, "_type": ["Var", *["Neg"] * length, "Output"]},
        {"src": ids[:-1], "dst": ids[1:]},
    )
    return Trial(
        program.rewrite,
        lambda graph, result: {"rounds": result["iterations"], "vertices": graph.num_vx},
        lambda: Graph.from_arrow(*tables),
    )
