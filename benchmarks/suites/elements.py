"""Building a Graph, and reading it, one vertex and one edge at a time."""

from __future__ import annotations

from functools import partial
from typing import Any

from benchmarks import trials
from benchmarks.measure import Trial
from benchmarks.options import Options
from benchmarks.report import Report, outcome
from benchmarks.workload import Arrays

SIZE = 1_000_000
WORK = ("build", "read", "load-and-read")
CHOICES = WORK
NOTE = (
    "build calls `add_vx`, `add_edge` and `pmap`. read calls `in_vx` and `pmap` for each vertex "
    "of that graph. load-and-read does so after `from_arrow`."
)


def run(options: Options) -> Report:
    """Measure each kind of work."""
    size = options.size or SIZE
    report = Report(f"Single elements, at about {size:,} vertices", NOTE, size == SIZE)
    for work in options.choose(WORK):
        set_up = partial(trials.build, _trial, options.model, size, "plain", work)
        result = options.measure(report, set_up, 120, work=work)
        report.add_row("Median time (ms)", {"Work": work, "loom": outcome(result)})
    return report


def _trial(arrays: Arrays, work: str) -> Trial:
    from loom import Graph

    types, origins, tables = arrays.type_list(), arrays.origins.tolist(), arrays.to_arrow()
    edges = list(zip(arrays.edge_list(), arrays.index.tolist(), strict=True))

    def build(_: Any = None) -> Any:
        graph = Graph()
        for kind, origin in zip(types, origins, strict=True):
            graph.pmap[graph.add_vx()] = {"_type": kind, **arrays.described[origin]}
        for edge, index in edges:
            graph.add_edge(*edge)
            graph.pmap[edge] = {"index": index}
        return graph

    def read(graph: Any) -> int:
        return sum(len(graph.in_vx(v)) + (graph.pmap[v]["_type"] == "Add") for v in graph.vertices)

    if work == "build":
        return Trial(build, lambda _, graph: {"edges": graph.num_edges}, runs=2)
    call = read if work == "read" else lambda _: read(Graph.from_arrow(*tables))
    prepare = build if work == "read" else lambda: None
    return Trial(call, lambda _, total: {"total": total}, prepare, runs=2)
