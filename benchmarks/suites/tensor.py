"""Sharding a tensor program, whose time should grow in step with the program."""

from __future__ import annotations

from functools import partial

from benchmarks.measure import Trial
from benchmarks.options import Options
from benchmarks.report import Report, cell, outcome, ratio

SIZE = 10_000
SHARDS = 4
CHOICES = ("shard",)

NOTE = (
    f"One chain of operations that share a signature, each cut {SHARDS} ways. A `Runner` without "
    "snapshots reaches the fixed point, which includes loading the program into DuckDB."
)


def run(options: Options) -> Report:
    """Measure the rule at a size and at a tenth of it."""
    size = options.size or SIZE
    report = Report("Tensor sharding", NOTE, size == SIZE)
    results = {
        n: options.measure(report, partial(_trial, n), 120, rule="shard", size=n)
        for n in (size // 10, size)
    }
    growth = ratio(results[size], results[size // 10])
    times = {f"{n:,} operations": outcome(result) for n, result in results.items()}
    report.add_row("Median time (ms)", {"Rule": "shard", **times, "Growth": cell(growth)})
    report.at_most("shard: time for 10 times the program", growth, 13)
    return report


def _trial(size: int) -> Trial:
    from loom.dialects.tensor import POLYSIG, PolySig, Shard, TensorProgram
    from loom.engine import Runner

    runner = Runner(snapshot=False)
    runner.add_rule(Shard("batch", SHARDS))
    polysig = PolySig.parse("batch out -> batch out", inputs=["x"], results=["y"])

    def chain() -> TensorProgram:
        program = TensorProgram()
        relu = program.new_signature("example.org/relu", ext={POLYSIG: polysig})
        last = program.new_input("x", [10, 8], "float32")
        for _ in range(size):
            result = program.new_tensor([10, 8], "float32")
            program.new_operation(relu, {"x": last}, {"y": result})
            last = result
        program.declare_output("y", last)
        return program

    return Trial(
        runner.execute, lambda program, _: {"vertices": program.graph.num_vx}, prepare=chain
    )
