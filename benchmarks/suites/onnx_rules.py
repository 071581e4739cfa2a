"""Thirty rules on one ONNX model of about 1,000 nodes, beside onnxscript's rewriter."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnx.version_converter

from benchmarks.measure import Trial
from benchmarks.options import Options
from benchmarks.report import Report, outcome, ratio
from benchmarks.workload import MODEL_FILE, MODEL_REPOSITORY

SIZE = 1000
MODELS = ("generated", "minilm")
ENGINES = ("loom", "onnxscript")
CHOICES = (*MODELS, *ENGINES)
RULES = Path(__file__).parent.parent / "onnx_rules.loom"
NOTE = (
    "Each run takes a newly loaded model with inferred shapes to a fixed point. The first run of "
    "a process is shown apart, as it compiles the rules. The operators that remain are checked "
    "to be the same. Every rule fires on the generated model. "
    f"minilm is {MODEL_REPOSITORY}, converted to opset 20, and few rules fire on it."
)

# Each block makes O of the matrices X and Y, and is there for one rule.
_BLOCKS = """
    O = Identity(X)
    Oa = Neg(X) O = Neg(Oa)
    Oa = Reciprocal(X) O = Reciprocal(Oa)
    Oa = Exp(X) O = Log(Oa)
    Oa = Relu(X) O = Relu(Oa)
    Oa = Abs(X) O = Abs(Oa)
    Oa = Neg(X) O = Abs(Oa)
    Oa = Relu(X) O = Abs(Oa)
    Oa = Neg(X) O = Cos(Oa)
    Oa = Neg(Y) O = Add(Oa, X)
    Oa = Neg(Y) O = Sub(X, Oa)
    Oa = Sub(X, Y) O = Neg(Oa)
    Oa = Neg(X) Ob = Neg(Y) O = Mul(Oa, Ob)
    Oa = Reciprocal(Y) O = Mul(X, Oa)
    Oa = Exp(X) Ob = Exp(Y) O = Mul(Oa, Ob)
    O = Max(X, X)
    Oa = Abs(X) Ob = Add(one, Oa) O = Div(X, Ob)
    Oa = Exp(X) Ob = Add(Oa, one) O = Log(Ob)
    Oa = Exp(X) Ob = Add(Oa, one) Oc = Log(Ob) Od = Tanh(Oc) O = Mul(X, Od)
    O = Add(X, zero)
    O = Mul(one, X)
    O = Div(X, one)
    O = Max(X, zero)
    O = Pow(X, two)
    O = Pow(X, half)
    Oa = Div(X, root) Ob = Erf(Oa) Oc = Add(Ob, one) Od = Mul(X, Oc) O = Mul(Od, half)
    O = Cast<to=1>(X)
    Oa = Softmax<axis=0>(X) O = Log(Oa)
    Oa = Transpose<perm=[1,0]>(X) O = Transpose<perm=[1,0]>(Oa)
    Oa = MatMul(X, Y) O = Add(Oa, Y)
""".strip().splitlines()
_HEADER = """<ir_version: 10, opset_import: ["": 20]> g (float[4,4] v0) => (float[4,4] y)
    <float zero = {0}, float half = {0.5}, float one = {1}, float two = {2},
    float root = {1.4142135}>"""


def run(options: Options) -> Report:
    """Run both engines on both models."""
    size = options.size or SIZE
    report = Report("Thirty rules on an ONNX model", NOTE, size == SIZE)
    for name in options.choose(MODELS):
        results = {}
        for engine in options.choose(ENGINES):
            set_up = partial(_loom if engine == "loom" else _onnxscript, name, size)
            result = results[engine] = options.measure(report, set_up, 60, model=name, by=engine)
            row = {"Model": name, "Engine": engine, "Time (ms)": outcome(result)}
            row["First run (ms)"] = f"{result.first * 1000:,.0f}" if result.first else ""
            row["Nodes left"] = f"{sum(result.counts.values()):,}"
            report.add_row("To a fixed point", row | {k: f"{v:,}" for k, v in result.facts.items()})
        report.check_counts(name, {engine: result.counts for engine, result in results.items()})
        speed = ratio(results.get("onnxscript"), results.get("loom"))
        report.at_least(f"{name}: onnxscript / loom", speed, 1)
        firsts = [results[engine].first for engine in ("onnxscript", "loom") if engine in results]
        if len(firsts) == 2 and all(firsts):
            speed = firsts[0] / firsts[1]
            report.add_target(
                f"{name}: the same, first run", f"{speed:.2f}x", "at least 2x", speed >= 2
            )
    return report


def _model(name: str, size: int) -> onnx.ModelProto:
    if name == "generated":
        model = _generated(size)
    else:
        from huggingface_hub import hf_hub_download

        model = onnx.load(hf_hub_download(MODEL_REPOSITORY, MODEL_FILE))
        model = onnx.version_converter.convert_version(model, 20)
    return onnx.shape_inference.infer_shapes(model)


def _generated(size: int) -> onnx.ModelProto:
    """Blocks in a seeded order. A `Sin` after each keeps the result the same in any rule order."""
    random, lines, nodes = np.random.default_rng(0), list[str](), 0
    while nodes < size:
        if not (last := len(lines)) % len(_BLOCKS):
            order = random.permutation(len(_BLOCKS))
        block = _BLOCKS[order[last % len(_BLOCKS)]] + f" v{last + 1} = Sin(O)"
        block = block.replace("X", f"v{last}").replace("Y", f"v{random.integers(last + 1)}")
        lines.append(block.replace("O", f"t{last}"))
        nodes += block.count(" = ")
    return onnx.parser.parse_model(f"{_HEADER} {{ {' '.join(lines)} y = Sin(v{len(lines)}) }}")


def _trial(
    model: onnx.ModelProto,
    load: Callable[[onnx.ModelProto], Any],
    rewrite: Callable[[Any], Any],
    save: Callable[[Any], onnx.ModelProto],
) -> Trial:
    def count(loaded: Any, _: Any) -> dict[str, int]:
        nodes = save(loaded).graph.node
        return dict(Counter(node.op_type for node in nodes if node.op_type != "Constant"))

    facts = {"Nodes at first": sum(node.op_type != "Constant" for node in model.graph.node)}
    return Trial(rewrite, count, partial(load, model), warm_up=True, facts=facts.copy)


def _loom(name: str, size: int) -> Trial:
    from loom import Program
    from loom.dialects.onnx import load, save

    return _trial(_model(name, size), load, Program.read(RULES).rewrite, save)


def _onnxscript(name: str, size: int) -> Trial:
    from onnxscript import ir

    from benchmarks.peers import onnxscript_rules as peer

    rewrite = partial(peer.rewrite, peer.rule_set())
    return _trial(_model(name, size), ir.from_proto, rewrite, ir.to_proto)
