"""fuse on a Graph, beside a hand-written loop that makes the same edits."""

from __future__ import annotations

from functools import partial
from typing import Any

from benchmarks import trials
from benchmarks.measure import Trial
from benchmarks.options import Options
from benchmarks.report import Report, cell, match_count, outcome, ratio
from benchmarks.workload import FUSE_REWRITE, FUSE_SELECT, VARIANTS, Arrays

SIZE = 1_000_000
ENGINES = ("loom", "loom-unmirrored", "loop", "loop-and-search")
CHOICES = (*VARIANTS, *ENGINES)
NOTE = (
    "Each run gets a new graph. For loom it is mirrored already, and for loom-unmirrored it is "
    "not. The loop is given the pairs, and edits through `Graph`'s methods, keeping ports and "
    "edge properties, with the cycle collector off; loop-and-search also finds the pairs. None "
    "updates a mirror afterwards."
)


def run(options: Options) -> Report:
    """Measure Loom and the loop on every variant."""
    size = options.size or SIZE
    report = Report(f"fuse on a Graph of about {size:,} vertices", NOTE, size == SIZE)
    for variant in options.choose(VARIANTS):
        results = {}
        for engine in options.choose(ENGINES):
            set_up = partial(trials.build, _trial, options.model, size, variant, engine)
            results[engine] = options.measure(report, set_up, 60, variant=variant, engine=engine)
        report.check_counts(variant, {engine: r.counts for engine, r in results.items()})
        speed_up = ratio(results.get("loop"), results.get("loom"))
        row = {"Variant": variant, "Matches": match_count([*results.values()])}
        row |= {engine: outcome(result) for engine, result in results.items()}
        report.add_row("Median time (ms)", row | {"loop / loom": cell(speed_up)})
        if variant == "plain":
            report.at_least("loop / loom", speed_up, 1)
    return report


def _trial(arrays: Arrays, engine: str) -> Trial:
    from loom.engine import Processor

    processor = Processor(snapshot=False)

    def prepare() -> Any:
        graph = arrays.to_graph()
        if engine == "loom":
            processor.match(graph, FUSE_SELECT, max_n=1)
        return graph

    def with_loom(graph: Any) -> int:
        return len(processor.run(graph, select=FUSE_SELECT, rewrite=FUSE_REWRITE)["matches"])

    def count(graph: Any, matches: int) -> dict[str, int]:
        return {"matches": matches, "vertices": graph.num_vx, "edges": graph.num_edges}

    fused = [arrays.type_names.index(name) for name in ("MatMul", "Add")]
    is_pair = (arrays.types[arrays.src] == fused[0]) & (arrays.types[arrays.dst] == fused[1])
    pairs = list(zip(arrays.src[is_pair].tolist(), arrays.dst[is_pair].tolist(), strict=True))
    loops = {"loop": partial(_by_hand, pairs), "loop-and-search": partial(_by_hand, None)}
    return Trial(loops.get(engine, with_loom), count, prepare, runs=3)


def _by_hand(pairs: list[tuple[int, int]] | None, graph: Any) -> int:
    from loom.graph.bulk import collector_paused

    pmap = graph.pmap
    with collector_paused():
        pairs = pairs or [
            (m, a)
            for m in graph.vertices
            if pmap[m].get("_type") == "MatMul"
            for a in graph.out_vx(m)
            if pmap[a].get("_type") == "Add"
        ]
        for m, a in pairs:
            inputs = graph.in_vx(m)
            graph.add_edge(inputs, a)
            graph.in_vx(a, order=inputs, anchor=m)
            for source in inputs:
                graph.out_vx(source, order=[a], anchor=m)
                if props := pmap[source, m]:
                    pmap[source, a] = props
            pmap[a]["_type"] = "Gemm"
            graph.rm_vx(m)
    return len(pairs)
