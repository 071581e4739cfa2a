"""Validating every vertex and edge of a typed graph."""

from __future__ import annotations

from functools import partial
from typing import Any, Literal

from pydantic import Field, create_model

from benchmarks import trials
from benchmarks.measure import Trial
from benchmarks.options import Options
from benchmarks.report import Report, cell, outcome, ratio
from benchmarks.workload import Arrays

SIZE = 100_000
LIMIT = 45.0
ENGINES = ("loom-graph", "loom-hgraph", "graphite-ir")
CHOICES = ENGINES

NOTE = (
    "Each operator has a model with a name and a shape, and each edge has an index. One vertex in"
    " a thousand is invalid. There are no structural rules. The second and third rows validate the"
    " same HGraph."
)


def run(options: Options) -> Report:
    """Measure every engine on the plain variant."""
    size = options.size or SIZE
    report = Report(f"validate on about {size:,} vertices", NOTE, size == SIZE)
    results = {
        engine: options.measure(
            report,
            partial(trials.build, _trial, options.model, size, "plain", engine),
            LIMIT,
            size=size,
            engine=engine,
        )
        for engine in options.choose(ENGINES)
    }
    report.check_counts("validate", {engine: r.counts for engine, r in results.items()})
    for engine, result in results.items():
        speed_up = None if engine == "graphite-ir" else ratio(results.get("graphite-ir"), result)
        row = {"Engine": engine, "Time": outcome(result), "graphite-ir / this": cell(speed_up)}
        report.add_row("Median time (ms)", row)
        report.at_least(f"graphite-ir / {engine}", speed_up, 3)
    return report


def _trial(arrays: Arrays, engine: str) -> Trial:
    if engine == "graphite-ir":
        from graphite import GraphSchema as Schema
    else:
        from loom import IRSchema as Schema

    schema = Schema(
        name="model",
        vertex={name: _model(name, name=str, shape=list[int]) for name in arrays.type_names},
        edge={"data": _model("data", index=int)},
    )
    graph = arrays.to_graph() if engine == "loom-graph" else arrays.to_hgraph()
    graph.pmap["_type"] = "model"
    for vertex, name in enumerate(arrays.type_list()):
        shape = [1, 128, 384] if vertex % 1000 else None
        graph.pmap[vertex] = {"_type": name, "name": f"node{vertex}", "shape": shape}
    for edge in arrays.edge_list():
        graph.pmap[edge] = {"_type": "data", "index": 0}
    return Trial(lambda _: schema.validate(graph), _invalid, warm_up=True)


def _model(type_name: str, /, **fields: Any) -> Any:
    return create_model(type_name, kind=(Literal[type_name], Field(alias="_type")), **fields)


def _invalid(_: None, report: Any) -> dict[str, int]:
    return {"errors": len(report.errors)}
