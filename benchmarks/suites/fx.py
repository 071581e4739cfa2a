"""A rule on an exported transformer, there and back, beside torch.fx's replace_pattern."""

from __future__ import annotations

import gc
import statistics
from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from time import perf_counter
from typing import Any

from benchmarks.options import Options
from benchmarks.report import Ratio, Report, milliseconds

SIZE = 5000
RUNS = 3
RULES = {
    "silu": """rule silu: "aten.mul.Tensor"(x, "aten.sigmoid.default"(x) {@uses: 1})
        -> "aten.silu.default"(x).""",
    "norm": """rule norm:
        "aten.mul.Tensor"("aten.mul.Tensor"(x, "aten.rsqrt.default"("aten.add.Tensor"(
            "aten.mean.dim"(
                "aten.pow.Tensor_Scalar"(x) {attrs.exponent: 2, @uses: 1}
            ) {attrs.dim: [-1], attrs.keepdim: true, @uses: 1}
        ) {attrs.alpha: 1, @uses: 1} as a) {@uses: 1}) {@uses: 1}, w)
        -> "aten.rms_norm.default"(x, w) {attrs.normalized_shape: w.shape, attrs.eps: a.attrs.other}.
    """,
    "single": """rule single: "aten.log.default"("aten.softmax.int"(x) {attrs.dim: -1, @uses: 1})
        -> "aten.log_softmax.int"(x) {attrs.dim: -1}.""",
}
CHOICES = tuple(RULES)
NOTE = (
    "A decoder in the manner of Llama goes through torch.export. Both engines start from the "
    "program's GraphModule, and end with a module that is ready to run. Loom's time has load, the "
    "rule and to_module. replace_pattern works in place; copying its module and tracing its "
    f"pattern are not timed. Times are medians of {RUNS} runs, after a first that is shown apart. "
    "Both results are checked to have the same operators, and the model's outputs."
)


def run(options: Options) -> Report:
    """Time each rule in both engines."""
    import torch
    from torch.fx.subgraph_rewriter import replace_pattern

    from benchmarks.peers.fx_patterns import PATTERNS
    from benchmarks.transformer import exported
    from loom import Program

    size = options.size or SIZE
    report = Report("A rule on an exported transformer", NOTE, size == SIZE)
    module, tokens = exported(size)

    def with_torch(pattern: Any, replacement: Any, own: Any) -> tuple[Any, int]:
        return own, len(replace_pattern(own, pattern, replacement))

    for name in options.choose(RULES):
        engines = {
            "loom": (partial(_with_loom, Program(RULES[name])), lambda: module),
            "replace_pattern": (
                partial(with_torch, *map(torch.fx.symbolic_trace, PATTERNS[name])),
                partial(deepcopy, module),
            ),
        }
        medians, counts = {}, {}
        for engine, (work, prepare) in engines.items():
            (first, *times), (result, matches) = _times(work, prepare)
            medians[engine] = statistics.median(times)
            calls = (str(node.target) for node in result.graph.nodes if node.op == "call_function")
            counts[engine] = {"matches": matches, **Counter(calls)}
            if not torch.allclose(result(tokens), module(tokens), atol=1e-4):
                report.problems.append(f"{name}: {engine} changed the outputs")
            report.measurements.append({"rule": name, "by": engine, "first": first, "times": times})
            row = {"Rule": name, "Engine": engine, "Matches": f"{matches:,}"}
            row |= {"Time (ms)": milliseconds(medians[engine]), "First (ms)": milliseconds(first)}
            report.add_row(f"{len(module.graph.nodes):,} nodes", row)
        report.check_counts(name, counts)
        speed = Ratio(medians["replace_pattern"] / medians["loom"])
        report.at_least(f"{name}: replace_pattern / loom", speed, 1)
    return report


def _with_loom(program: Any, module: Any) -> tuple[Any, int]:
    from loom.dialects.fx import load

    result = program.rewrite(graph := load(module))
    return graph.to_module(), sum(record.matches for record in result.rules.values())


def _times(work: Callable[[Any], Any], prepare: Callable[[], Any]) -> tuple[list[float], Any]:
    """The seconds of each run, and the last one's result."""
    times = []
    for _ in range(1 + RUNS):
        given, result = prepare(), None
        gc.collect()
        start = perf_counter()
        result = work(given)
        times.append(perf_counter() - start)
    return times, result
