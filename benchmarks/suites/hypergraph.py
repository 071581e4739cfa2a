"""Two hypergraph rules, whose time should grow in step with the program."""

from __future__ import annotations

from functools import partial

from benchmarks.measure import Trial
from benchmarks.options import Options
from benchmarks.report import Report, cell, outcome, ratio

SIZE = 100_000
CHOICES = ("add-neg", "fuse-maps")

NOTE = (
    "One chain of blocks of two operations that match and two that do not. A `Runner` without "
    "snapshots reaches the fixed point, which includes loading the encoded program into DuckDB."
)


def run(options: Options) -> Report:
    """Measure each rule at a size and at a tenth of it."""
    size = options.size or SIZE
    report = Report("Hypergraph rewriting", NOTE, size == SIZE)
    for rule in options.choose(CHOICES):
        results = {
            n: options.measure(report, partial(_trial, rule, n), 120, rule=rule, size=n)
            for n in (size // 10, size)
        }
        growth = ratio(results[size], results[size // 10])
        times = {f"{n:,} operations": outcome(result) for n, result in results.items()}
        report.add_row("Median time (ms)", {"Rule": rule, **times, "Growth": cell(growth)})
        report.at_most(f"{rule}: time for 10 times the program", growth, 13)
    return report


def _trial(name: str, size: int) -> Trial:
    from loom.dialects.hypergraph import HypergraphRule, Map, MapFusion, OpenHypergraph
    from loom.engine import Runner

    def op(label: str, arity: int) -> OpenHypergraph:
        return OpenHypergraph.singleton(label, ["f32"] * arity, ["f32"])

    runner = Runner(snapshot=False)
    if name == "add-neg":
        lhs = (OpenHypergraph.identity(["f32"]) @ op("neg", 1)) >> op("add", 2)
        runner.add_rule(HypergraphRule(name, lhs, op("sub", 2)))
    else:
        runner.add_rule(MapFusion())
    add, neg = Map(op("add", 2)), Map(op("neg", 1))

    def program() -> OpenHypergraph:
        host = OpenHypergraph()
        last = host.new_node("f32")
        host.sources = [last]
        for _ in range(size // 4):
            a, b, c, d = (host.new_node("f32") for _ in range(4))
            host.new_edge("sort", [last], [a])
            if name == "add-neg":
                host.new_edge("neg", [a], [b])
                host.new_edge("add", [last, b], [c])
            else:
                host.new_edge(add, [last, a], [b])
                host.new_edge(neg, [b], [c])
            host.new_edge("cumsum", [c], [d])
            last = d
        host.targets = [last]
        host.__loom_graph__()
        return host

    return Trial(
        runner.execute,
        lambda host, _: {"rewrites": size // 4 * 4 - len(host.edges)},
        prepare=program,
    )
