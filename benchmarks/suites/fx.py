"""A rule on an exported transformer, there and back, beside torch.fx's replace_pattern."""

from __future__ import annotations

import gc
import statistics
from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from itertools import product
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
            ) {attrs.dim: [-1], attrs.keepdim: True, @uses: 1}
        ) {attrs.alpha: 1, @uses: 1} as a) {@uses: 1}) {@uses: 1}, w)
        -> "aten.rms_norm.default"(x, w)
            {attrs.normalized_shape: w.shape, attrs.eps: a.attrs.other}.
    """,
    "single": """rule single: "aten.log.default"("aten.softmax.int"(x) {attrs.dim: -1, @uses: 1})
        -> "aten.log_softmax.int"(x) {attrs.dim: -1}.""",
}
STARTS = ("program", "module")
CHOICES = (*RULES, *STARTS)
NOTE = (
    "A decoder in the manner of Llama goes through torch.export. Both engines end with a module "
    "that is ready to run. Loom's time has load, the rule and to_module. From the ExportedProgram, "
    "replace_pattern's has the program's module(), which is most of it. From that module, it has "
    "no conversion: it works in place, on a copy that is not timed. Its pattern is traced "
    f"beforehand. Times are medians of {RUNS} runs, after a first that is shown apart. Both "
    "results are checked to have the same operators, and the model's outputs."
)


def run(options: Options) -> Report:
    """Time each rule in both engines, from both starting points."""
    import torch

    from benchmarks.transformer import exported

    size = options.size or SIZE
    report = Report("A rule on an exported transformer", NOTE, size == SIZE)
    program, tokens = exported(size)
    module = program.module()
    for start, name in product(options.choose(STARTS), options.choose(RULES)):
        medians, counts, work = {}, {}, f"{name}, from the {start}"
        for engine, steps in _engines(name, program if start == "program" else module).items():
            (first, *times), (result, matches) = _times(*steps)
            medians[engine] = statistics.median(times)
            calls = (str(node.target) for node in result.graph.nodes if node.op == "call_function")
            counts[engine] = {"matches": matches, **Counter(calls)}
            if not torch.allclose(result(tokens), module(tokens), atol=1e-4):
                report.problems.append(f"{work}: {engine} changed the outputs")
            report.measurements.append({"work": work, "by": engine, "first": first, "times": times})
            row = {"From": start, "Rule": name, "Engine": engine, "Matches": f"{matches:,}"}
            row |= {"Time (ms)": milliseconds(medians[engine]), "First (ms)": milliseconds(first)}
            report.add_row(f"{len(module.graph.nodes):,} nodes", row)
        report.check_counts(work, counts)
        speed = Ratio(medians["replace_pattern"] / medians["loom"])
        report.at_least(f"{work}: replace_pattern / loom", speed, 1)
    return report


def _engines(name: str, given: Any) -> dict[str, tuple[Callable[[Any], Any], Callable[[], Any]]]:
    """Each one's timed work, and what prepares its argument."""
    from torch.fx import GraphModule, symbolic_trace
    from torch.fx.subgraph_rewriter import replace_pattern

    from benchmarks.peers.fx_patterns import PATTERNS
    from loom import Program
    from loom.dialects.fx import load

    rules, sides = Program(RULES[name]), list(map(symbolic_trace, PATTERNS[name]))
    is_module = isinstance(given, GraphModule)

    def with_loom(own: Any) -> tuple[Any, int]:
        result = rules.rewrite(graph := load(own))
        return graph.to_module(), result.rules[name].matches

    def with_torch(own: Any) -> tuple[Any, int]:
        module = own if is_module else own.module()
        return module, len(replace_pattern(module, *sides))

    return {
        "loom": (with_loom, lambda: given),
        "replace_pattern": (with_torch, lambda: deepcopy(given) if is_module else given),
    }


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
