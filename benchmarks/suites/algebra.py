"""Rule files on random DAGs: thirty of algebra, twelve on tensors, idle rules and a long chain."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import expression_dag, tensor_dag
from benchmarks.measure import Trial
from benchmarks.options import Options
from benchmarks.report import Report, cell, milliseconds, outcome, ratio

SIZE = 1_000_000
ENGINES = ("loom", "worklist", "xdsl_greedy")
PARTS = ("thirty", "tensors", "idle", "chain")
CHOICES = (*PARTS, *ENGINES)
RULES = Path(__file__).parent.parent / "algebra.loom"
WORKLOADS = {"algebra": expression_dag, "tensors": tensor_dag}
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
        measure = {"thirty": _thirty, "tensors": _tensors, "idle": _idle, "chain": _chain}[part]
        measure(options, report, size)
    return report


def _thirty(options: Options, report: Report, size: int) -> None:
    peers = {name: partial(_peer, name, "algebra") for name in ENGINES[1:]}
    engines = {"loom": partial(_loom, RULES.read_text(), "algebra"), **peers}
    _beside_peers(options, report, size, "Thirty rules of algebra", engines)


def _tensors(options: Options, report: Report, size: int) -> None:
    engines = {
        "loom": partial(_loom, RULES.with_name("tensors.loom").read_text(), "tensors"),
        "worklist": partial(_peer, "tensor_worklist", "tensors"),
    }
    _beside_peers(options, report, size, "Twelve rules on tensors", engines)


def _beside_peers(
    options: Options,
    report: Report,
    size: int,
    title: str,
    engines: dict[str, Callable[..., Trial]],
) -> None:
    results = {}
    for engine in filter(engines.__contains__, options.choose(ENGINES)):
        set_up = partial(engines[engine], size)
        result = results[engine] = options.measure(report, set_up, 150, engine=engine, work=title)
        row = {
            "Engine": engine,
            "Time (ms)": outcome(result),
            "First run (ms)": milliseconds(result.first),
        }
        report.add_row(title, row | {k: f"{v:,}" for k, v in result.facts.items()})
    report.check_counts(title, {engine: result.counts for engine, result in results.items()})
    speed = ratio(results.get("worklist"), results.get("loom"))
    report.at_least(f"{title}: worklist / loom", speed, 1)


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
        options.measure(report, partial(_loom, text, "algebra", size), 60, rules=count)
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


def _loom(text: str, workload: str, size: int) -> Trial:
    from loom import Program

    dag, facts = WORKLOADS[workload].random_dag(size), {}
    outputs = np.flatnonzero(dag.kinds == "Output").tolist()

    def count(graph: Any, result: Any) -> dict[str, int]:
        checksum, facts["In use"] = WORKLOADS[workload].evaluate(
            outputs, nodes_of(graph).__getitem__
        )
        facts["Rounds"] = result["iterations"]
        return {"checksum": checksum}

    return Trial(lambda g: Program(text).rewrite(g), count, dag.to_graph, runs=3, facts=facts.copy)


def nodes_of(graph: Any) -> dict[int, tuple[str, Any, list[int]]]:
    """Each vertex's type, the one other property that it may have, and its operands."""
    vertices, edges = (table.to_pydict() for table in graph.to_arrow())
    keys = [key for key in ("value", "seed", "perm", "to") if key in vertices]
    rows = zip(vertices["id"], vertices["_type"], *map(vertices.get, keys), strict=True)
    nodes = {
        vertex: (kind, next((_plain(v) for v in values if v is not None), None), [])
        for vertex, kind, *values in rows
    }
    further = edges.get("_also") or [None] * len(edges["src"])
    uses = []
    for source, target, slot, also in zip(
        edges["src"], edges["dst"], edges["index"], further, strict=True
    ):
        slots = [slot, *(use["index"] for use in _plain(also) or ())]
        uses += [(own, source, target) for own in slots]
    for _, source, target in sorted(uses):
        nodes[target][2].append(source)
    return nodes


def _plain(value: Any) -> Any:
    """A column that Arrow has no type for is JSON."""
    return json.loads(value) if isinstance(value, str) and value[0] in '["' else value


def _peer(name: str, workload: str, size: int) -> Trial:
    from loom.graph.bulk import collector_paused

    peer, facts = import_module(f"benchmarks.peers.{name}"), {}
    dag, evaluate = WORKLOADS[workload].random_dag(size), WORKLOADS[workload].evaluate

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
