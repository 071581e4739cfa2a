"""Liveness, depth and a bound query in Datalog, beside NetworkX, on wide and deep graphs."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks import trials
from benchmarks.measure import Trial
from benchmarks.options import Options
from benchmarks.report import Report, cell, outcome, ratio
from benchmarks.workload import Arrays

SIZE = 1_000_000
ENGINES = ("loom", "networkx")
PARTS = ("corpus", "deep")
CHOICES = (*PARTS, *ENGINES)
NOTE = (
    "Each engine has its graph loaded. Loom gets a new one for each run, and reads its program. "
    "The deep graph is a chain in which each link has a constant and a shortcut."
)

PROGRAM = """
live(v) :- v {Output}.
live(v) :- v => w, live(w).
depth(v, max(d)) :- v {@in: 0}, d = 0.
depth(v, max(d)) :- u => v, depth(u, e), d = e + 1.
reach(a, b) :- a => b.
reach(a, c) :- reach(a, b), b => c.
"""
START = 17
GOALS = {"live": "live", "depth": "depth", "reach": f"reach({START}, v)"}


def run(options: Options) -> Report:
    """Measure each analysis on each graph."""
    size = options.size or SIZE
    report = Report(f"Analyses of about {size:,} vertices", NOTE, size == SIZE)
    if "corpus" in options.choose(PARTS):
        corpus = partial(trials.build, _with_outputs, options.model, size, "plain")
        results = {goal: _compare(options, report, "corpus", corpus, goal) for goal in GOALS}
        for goal in ("live", "depth"):
            gain = ratio(results[goal].get("networkx"), results[goal].get("loom"))
            report.at_least(f"{goal}: networkx / loom", gain, 3)
        share = ratio(results["reach"].get("loom"), results["live"].get("loom"))
        report.at_most(f"{GOALS['reach']} / live", share, 0.1)
    for goal in ("live", "depth") if "deep" in options.choose(PARTS) else ():
        short, long = (
            _compare(options, report, f"{depth:,} deep", partial(_deep, depth), goal)
            for depth in (size // 40, size // 10)
        )
        report.at_most(f"{goal}: four times as deep", ratio(long.get("loom"), short.get("loom")), 5)
        gain = ratio(long.get("networkx"), long.get("loom"))
        report.at_least(f"{goal}, deep: networkx / loom", gain, 3 if goal == "live" else 1)
    return report


def _compare(options: Options, report: Report, name: str, set_up: Any, goal: str) -> dict[str, Any]:
    results = {
        engine: options.measure(
            report, partial(set_up, engine, goal), 60, graph=name, work=goal, engine=engine
        )
        for engine in options.choose(ENGINES)
    }
    report.check_counts(f"{name} {goal}", {engine: own.counts for engine, own in results.items()})
    row = {"Graph": name, "Query": GOALS[goal]} | {e: outcome(own) for e, own in results.items()}
    gain = ratio(results.get("networkx"), results.get("loom"))
    report.add_row("Median time (ms)", row | {"networkx / loom": cell(gain)})
    return results


def _with_outputs(arrays: Arrays, engine: str, goal: str) -> Trial:
    """Nine in ten of the models' last operators become outputs. The other models are dead."""
    lasts = np.flatnonzero(np.bincount(arrays.src, minlength=len(arrays)) == 0)
    types = arrays.types.copy()
    types[lasts[np.arange(len(lasts)) % 10 < 9]] = len(arrays.type_names)
    return _trial(
        replace(arrays, type_names=(*arrays.type_names, "Output"), types=types), engine, goal
    )


def _deep(depth: int, engine: str, goal: str) -> Trial:
    links = np.arange(1, 2 * depth, 2)
    types = np.tile([0, 1], depth)
    types[-1] = 2
    src = np.concatenate([links - 1, links[:-1], links[:-2]])
    dst = np.concatenate([links, links[1:], links[2:]])
    return _trial(Arrays(("Constant", "Add", "Output"), types, src, dst), engine, goal)


def _trial(arrays: Arrays, engine: str, goal: str) -> Trial:
    if engine == "networkx":
        return _networkx(arrays, goal)
    from loom import Graph, Program

    def count(_: Any, rows: Any) -> dict[str, int]:
        return {"rows": len(rows), "sum": int(rows.columns[-1].to_numpy().sum())}

    tables = arrays.to_arrow()
    return Trial(
        lambda g: Program(PROGRAM).query(g, GOALS[goal]), count, lambda: Graph.from_arrow(*tables)
    )


def _networkx(arrays: Arrays, goal: str) -> Trial:
    import networkx as nx

    graph = nx.DiGraph()
    graph.add_nodes_from((vertex, {"type": name}) for vertex, name in enumerate(arrays.type_list()))
    graph.add_edges_from(arrays.edge_list())

    def live(_: None) -> list[int]:
        outputs = [vertex for vertex, name in graph.nodes(data="type") if name == "Output"]
        return [v for layer in nx.bfs_layers(graph.reverse(copy=False), outputs) for v in layer]

    def depth(_: None) -> list[int]:
        return [d for d, layer in enumerate(nx.topological_generations(graph)) for _ in layer]

    work = {"live": live, "depth": depth, "reach": lambda _: nx.descendants(graph, START)}[goal]
    return Trial(work, lambda _, values: {"rows": len(values), "sum": sum(values)})
