"""A rule with a condition and a computed value: as expressions, and as Python callbacks."""

from __future__ import annotations

from functools import partial
from math import prod
from typing import Any

from benchmarks import trials
from benchmarks.measure import Trial
from benchmarks.options import Options
from benchmarks.report import Report, cell, match_count, outcome, ratio
from benchmarks.workload import Arrays

SIZE = 1_000_000
ENGINES = ("expressions", "callbacks")
CHOICES = ENGINES
NOTE = "Each run gets a new graph, held in columns. Both sides make the same edits."

SELECT = "w {Initializer} => m {MatMul}"
WHERE = "len(w.shape) == 2 and w.shape[-1] % 8 == 0 and w.dtype == m.dtype"
REWRITE = 'w => m {Dense, name: f"{m.name}_dense", flops: 2 * prod(w.shape)}'


def run(options: Options) -> Report:
    """Measure both ways."""
    size = options.size or SIZE
    report = Report(f"A conditional rule on about {size:,} vertices", NOTE, size == SIZE)
    results = {}
    for engine in options.choose(ENGINES):
        set_up = partial(trials.build, _trial, options.model, size, "plain", engine)
        results[engine] = options.measure(report, set_up, 60, engine=engine)
    report.check_counts("rule", {engine: result.counts for engine, result in results.items()})
    speed_up = ratio(results.get("callbacks"), results.get("expressions"))
    row = {"Matches": match_count([*results.values()])}
    row |= {engine: outcome(result) for engine, result in results.items()}
    report.add_row("Median time (ms)", row | {"callbacks / expressions": cell(speed_up)})
    report.at_least("callbacks / expressions", speed_up, 20)
    return report


def _trial(arrays: Arrays, engine: str) -> Trial:
    import pyarrow.compute as pc

    from loom import Graph
    from loom.engine import RewriteRule

    def where(graph: Any, w: int, m: int) -> bool:
        weight = graph.pmap[w]
        shape = weight["shape"]
        return (
            len(shape) == 2 and shape[-1] % 8 == 0 and weight["dtype"] == graph.pmap[m].get("dtype")
        )

    def finalize(graph: Any, w: int, m: int) -> bool:
        props = graph.pmap[m]
        props.update(name=f"{props['name']}_dense", flops=2 * prod(graph.pmap[w]["shape"]))
        return True

    def apply(graph: Any) -> bool:
        if engine == "expressions":
            return RewriteRule("dense", SELECT, REWRITE, where=WHERE).apply(graph)
        return RewriteRule("dense", SELECT, "w => m {Dense}", where=where, finalize=finalize).apply(
            graph
        )

    def count(graph: Any, _: bool) -> dict[str, int]:
        vertices = graph.to_arrow()[0]
        renamed = pc.ends_with(vertices["name"].cast("string"), "_dense")
        return {"matches": pc.sum(renamed).as_py(), "flops": pc.sum(vertices["flops"]).as_py()}

    tables = arrays.to_arrow()
    return Trial(apply, count, lambda: Graph.from_arrow(*tables), runs=5)
