"""Paths between two bound nodes, on a chain of residual blocks with ordered and shuffled IDs."""

from __future__ import annotations

from functools import partial
from itertools import product
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks.options import Options
from benchmarks.report import Report, milliseconds
from benchmarks.timing import timed

SIZES = (10_000, 100_000, 1_000_000)
BLOCK = "x {Add} => a {Add}; x => c {Conv}"
QUESTIONS: dict[str, dict[str, Any]] = {
    "yes": {"select": f"{BLOCK}; c =>+ a"},
    "no": {"select": "x {Add} => a {Add}; x => t {Tap}; t =>+ a"},
    "unless": {"select": BLOCK, "unless": "c =>+ a"},
    "cycles": {"select": "a =>+ a"},
}
ORDERS = ("ordered", "shuffled")
CHOICES = (*QUESTIONS, "rewrite", *ORDERS)
NOTE = (
    "A block is Conv, Relu and Add, and a Tap that feeds the next block's Add. For `cycles`, one "
    "block in 100 has an edge back. `rewrite` marks each block's Conv, and is timed once."
)


def run(options: Options) -> Report:
    """Measure each question at each size, in this process."""
    from loom.engine import Processor

    report, processor = Report("Paths between bound nodes", NOTE), Processor(snapshot=False)
    sizes = [options.size] if options.size else SIZES
    for name, order in product(options.choose([*QUESTIONS, "rewrite"]), options.choose(ORDERS)):
        row = {"Question": name, "IDs": order}
        for size in sizes:
            graph = _blocks(size // 4, shuffled=order == "shuffled", cycles=name == "cycles")
            if name == "rewrite":
                select, start = QUESTIONS["yes"]["select"], perf_counter()
                marked = "x => a; x => c {residual: True}"
                processor.run(graph, select=select, rewrite=marked, overlap="skip")
                seconds = perf_counter() - start
            else:
                seconds, _ = timed(partial(processor.match, graph, **QUESTIONS[name]))
            row[f"{size:,} vertices"] = milliseconds(seconds)
        report.add_row("Median time (ms)", row)
    return report


def _blocks(count: int, *, shuffled: bool, cycles: bool) -> Any:
    from loom import Graph

    conv, relu, tap, add = np.arange(4 * count).reshape(count, 4).T
    edges = [(conv, relu), (relu, add), (tap[:-1], add[1:])]
    edges += [(add[:-1], reader[1:]) for reader in (conv, tap, add)]
    edges += [(add[::100], conv[::100])] * cycles
    ids = np.random.default_rng(0).permutation(4 * count) if shuffled else np.arange(4 * count)
    sources, targets = (ids[np.concatenate(ends)] for ends in zip(*edges, strict=True))
    types = ["Conv", "Relu", "Tap", "Add"] * count
    return Graph.from_arrow({"id": ids, "_type": types}, {"src": sources, "dst": targets})
