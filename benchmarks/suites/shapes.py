"""Shapes that make a naive matcher explode: hubs, symmetry, long patterns and huge results."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from time import perf_counter

import numpy as np

from benchmarks.options import Options
from benchmarks.report import Ratio, Report, milliseconds
from benchmarks.timing import timed
from benchmarks.workload import Arrays

SIZE = 100_000
CHOICES = ()
NOTE = (
    "Each shape is matched on a mirrored `Graph` of two sizes. Planning is the time of the first "
    "`to_sql`, which parses, plans and writes the query."
)


def _hub(size: int) -> Arrays:
    """One constant feeds every Mul and Add, and each Mul feeds one Add."""
    muls = np.arange(1, size + 1, 2)
    types = np.concatenate([[0], np.tile([1, 2], len(muls))])
    src = np.concatenate([np.zeros(2 * len(muls), np.int64), muls])
    return Arrays(
        ("Constant", "Mul", "Add"), types, src, np.concatenate([muls, muls + 1, muls + 1])
    )


def _hub_with_sinks(size: int) -> Arrays:
    """One constant feeds every Mul and Add. Each has a sink, and only one pair shares theirs."""
    ops = np.arange(1, size, 2)
    types = np.concatenate([[0], np.resize([1, 3, 2, 3], 2 * len(ops))])
    sinks = np.concatenate([[4], ops[1:] + 1])
    src, dst = np.concatenate([np.zeros_like(ops), ops]), np.concatenate([ops, sinks])
    return Arrays(("Constant", "Mul", "Add", "Sink"), types, src, dst)


def _stars(size: int) -> Arrays:
    ids = np.arange(size // 9 * 9)
    leaves = ids[ids % 9 > 0]
    return Arrays(("Op",), np.zeros(len(ids), np.int64), leaves // 9 * 9, leaves)


def _chain(size: int) -> Arrays:
    return Arrays(("Op",), np.zeros(size, np.int64), np.arange(size - 1), np.arange(1, size))


SHAPES: dict[str, tuple[Callable[[int], Arrays], str, Callable[[int], int]]] = {
    "hub, many matches": (_hub, "c => m => a; c => a", lambda n: (n + 1) // 2),
    "hub, one match": (_hub_with_sinks, "c => m {Mul} => s; c => a {Add} => s", lambda n: 1),
    "eight equal branches": (_stars, "q => (a | b | c | d | e | f | g | h)", lambda n: n // 9),
    "100 nodes": (_chain, " => ".join(f"n{i}" for i in range(100)), lambda n: n - 99),
}


def run(options: Options) -> Report:
    """Measure each shape's growth, and `max_n=1` beside all matches, in this process."""
    from loom.engine import Processor

    size, processor = options.size or SIZE, Processor(snapshot=False)
    report = Report(f"Hard shapes at {size:,} vertices", NOTE, size == SIZE)
    for name, (build, select, expected) in SHAPES.items():
        row, times = {"Shape": name}, []
        for vertices in (size // 10, size):
            graph = build(vertices).to_graph()
            processor.match(graph, "a => b", max_n=1)
            start = perf_counter()
            processor.to_sql(graph, select)
            planning = perf_counter() - start
            seconds, found = timed(partial(processor.match, graph, select))
            counts = {"loom": {"matches": found}, "by design": {"matches": expected(vertices)}}
            report.check_counts(name, counts)
            row.setdefault("Planning", milliseconds(planning))
            row[f"{vertices:,} vertices"] = milliseconds(seconds)
            times.append(seconds)
        report.add_row("Time (ms)", row | {"Matches": f"{found:,}"})
        report.at_most(f"{name}: time for 10 times the graph", Ratio(times[1] / times[0]), 13)

    # Layers of ten, fully joined: ten edges and a hundred two-step chains for each vertex.
    ids = np.arange(size // 10 * 10)
    src = np.repeat(ids[:-10], 10)
    dst = src // 10 * 10 + 10 + np.tile(np.arange(10), len(ids) - 10)
    graph = Arrays(("Op",), np.zeros(len(ids), np.int64), src, dst).to_graph()
    everything, found = timed(partial(processor.match, graph, "a => b => c"))
    first, _ = timed(partial(processor.match, graph, "a => b => c", max_n=1))
    row = {"Matches": f"{found:,}", "All": milliseconds(everything), "max_n=1": milliseconds(first)}
    report.add_row("The first match (ms)", row)
    report.at_least("All matches / max_n=1", Ratio(everything / first), 10)
    return report
