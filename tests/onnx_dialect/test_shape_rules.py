"""The rules of shapes.loom cut nodes, and keep the results at every input size."""

import numpy as np
import pytest

from loom import Program
from loom.dialects.onnx import save
from loom.dialects.onnx.optimizer._functions import FUNCTIONS
from tests.onnx_dialect.chains import END, SIZES, chain
from tests.onnx_dialect.facts import feeds_for, proven, run, session
from tests.onnx_dialect.models import model

RULES = Program('use "loom/onnx/shapes.loom". use "loom/dead.loom".', FUNCTIONS)
CONSTANTS = f"""int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] two = {{2}}, int64[1] four = {{4}},
    int64[1] last = {{-1}}, int64[1] end = {{{END}}}, int64[1] front = {{{-END}}}, int64 first = {{0}},
    int64[6] none = {{0, 0, 0, 0, 0, 0}}, int64[6] shift = {{0, 0, 1, 0, 0, -1}}"""
SIZES_OF_X = "s = Shape(x) n = Gather(s, zero) m = Gather(s, one)"


def rewritten(given):
    """The operators that are left."""
    RULES.rewrite(graph := proven(given))
    saved = save(graph)
    assert saved.opset_import == given.opset_import
    before, after, runs = session(given), session(saved), 0
    for sizes in SIZES:
        if old := run(before, feeds := feeds_for(given, sizes)):
            new, runs = run(after, feeds), runs + 1
            assert new, sizes
            for name, array in old.items():
                np.testing.assert_array_equal(new[name], array, strict=True)
    assert runs
    return " ".join(sorted(node.op_type for node in saved.graph.node))


def of(body, opset=18):
    text = f"g (float[N, M, 6] x) => (float[] y) <{CONSTANTS}> {{ {body} y = Neg(v) }}"
    return model(text, opset=opset)


@pytest.mark.parametrize(
    "body",
    [
        "s = Shape(x) v = Reshape(x, s)",
        "s = Shape(x) v = Expand(x, s)",
        "v = Slice(x, zero, end, one)",
        "v = Pad(x, none)",
        "v = Cast<to = 1>(x)",
        "v = Concat<axis = 0>(x)",
        "e = Slice(x, zero, zero, two) v = Concat<axis = 2>(x, e)",
        "u = Unsqueeze(x, one) v = Squeeze(u, one)",
        "d = Cast<to = 11>(x) v = Cast<to = 1>(d)",
    ],
)
def test_what_changes_nothing_goes(body):
    assert rewritten(of(body)) == "Neg"


@pytest.mark.parametrize(
    "body",
    [
        "v = Slice(x, last, front, two, last)",
        'v = Slice(x, last, front, "", last)',
        "v = Pad(x, shift)",
        "h = Cast<to = 10>(x) v = Cast<to = 1>(h)",
        "a = Slice(x, one, end, two) v = Slice(a, one, end, last)",
        "a = Slice(x, zero, two, two) b = Slice(x, four, end, two) v = Add(a, b)",
        'a = Slice(x, last, front, "", last) v = Slice(a, one, end, one)',
        # With allowzero, onnxruntime takes -1 beside a 0, and without it not.
        f"{SIZES_OF_X} t = Concat<axis = 0>(n, last) v = Reshape<allowzero = 1>(x, t)",
        # As [0, -1] it would fail on an empty batch.
        f"{SIZES_OF_X} c = Add(two, four) k = Mul(m, c) t = Concat<axis = 0>(n, k) v = Reshape(x, t)",
    ],
)
def test_what_only_looks_idle_or_mergeable_stays(body):
    given = of(body)
    moving = [node.op_type for node in given.graph.node if node.op_type not in ("Shape", "Gather")]
    assert [op for op in rewritten(given).split() if op not in ("Shape", "Gather")] == sorted(
        moving
    )


@pytest.mark.parametrize(
    ("body", "left"),
    [
        (f"{SIZES_OF_X} t = Concat<axis = 0>(n, m, two, last) v = Reshape(x, t)", "Reshape"),
        (
            f"{SIZES_OF_X} k = Mul(n, m) c = Gather(s, two) t = Concat<axis = 0>(k, c) v = Reshape(x, t)",
            "Reshape",
        ),
        ("a = Unsqueeze(x, one) v = Unsqueeze(a, last)", "Unsqueeze"),
        ("a = Unsqueeze(x, one) v = Reshape(a, last)", "Reshape"),
        ("a = Slice(x, one, end, one) v = Slice(a, last, front, two, last)", "Slice"),
        ("a = Concat<axis = 1>(x, x) v = Concat<axis = 1>(a, x)", "Concat"),
        (
            "a = Slice(x, zero, two, two) b = Slice(x, two, end, two) v = Concat<axis = 2>(b, a)",
            "Concat Split",
        ),
        (
            """a = Slice(x, zero, two, two) b = Slice(x, two, four, two) c = Slice(x, four, end, two)
            v = Sum(c, a, b)""",
            "Split Sum",
        ),
        (
            "s = Shape(x) n = Gather(s, first) u = Unsqueeze(n, zero) v = ConstantOfShape(u)",
            "ConstantOfShape Shape",
        ),
        (
            "s = Shape(x) a = ConstantOfShape(s) t = Shape(a) b = ConstantOfShape(t) v = Add(a, b)",
            "Add ConstantOfShape ConstantOfShape Shape",
        ),
    ],
)
def test_chains_shrink(body, left):
    assert rewritten(of(body)).split() == sorted([*left.split(), "Neg"])


def test_axes_merge_as_attributes_before_opset_13():
    body = "a = Unsqueeze<axes = [-1, 0]>(x) v = Unsqueeze<axes = [2]>(a)"
    assert rewritten(of(body, opset=11)) == "Neg Unsqueeze"


@pytest.mark.parametrize("seed", range(100, 108))
def test_random_chains_keep_their_results(seed):
    given = chain(seed)
    assert len(rewritten(given).split()) <= len(given.graph.node)
