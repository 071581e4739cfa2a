"""The manual's recipes, on models that are less handy than its own."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.onnx_dialect.models import model

RECIPES = Path(__file__).parents[2] / "docs" / "recipes.md"


@pytest.fixture(autouse=True)
def recipes(loom):
    for text, name in re.findall(r"```\w+\n(# (\S+)\n.*?)```", RECIPES.read_text(), re.DOTALL):
        Path(name).write_text(text)


def test_a_cut_ends_at_a_second_result_and_never_starts_at_the_wrong_one(loom):
    text = """g (float[4] x) => (float[2] y) <int64[2] halves = {2, 2}>
        { a, b = Split(x, halves) sum = Add(a, b) top, bottom = Split(x, halves) y = Neg(sum) }"""
    onnx.save(model(text), "m.onnx")
    for last in ("bottom", "y"):
        ends = "--param", "first=b", "--param", f"last={last}"
        assert loom("rewrite", "m.onnx", "--rules", "cut.loom", *ends, "-o", "cut.onnx")[0] == 0
        graph = onnx.load("cut.onnx").graph
        assert [value.name for value in (*graph.input, *graph.output)] == ["x", last]
        assert graph.node[-1].output[-1] == last


def test_large_weights_are_quantized(loom):
    dense = model("g (float[1, 5] x) => (float[1, 4] y) { y = MatMul(x, w) }")
    weights = np.arange(108, 128, dtype=np.float32).reshape(5, 4)
    dense.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(dense, "m.onnx")
    rules = "--rules", "quantize.loom", "--functions", "quantize.py"
    assert loom("rewrite", "m.onnx", *rules, "-o", "int8.onnx")[0] == 0
    rounded = onnx.numpy_helper.to_array(onnx.load("int8.onnx").graph.initializer[0])
    assert (rounded.dtype, rounded.tolist()) == (np.int8, weights.tolist())
