"""Each rule fires where it should, holds back where it must, and keeps the model's outputs."""

import numpy as np
import onnx
import onnxruntime
import pytest

from loom import Graph
from loom.dialects.onnx import load, save
from loom.dialects.onnx.optimizer import RULES, optimize
from loom.engine import Runner
from loom.errors import ArgumentError, ArgumentTypeError
from tests.onnx_dialect.models import model


def outputs(proto):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    random, feeds = np.random.default_rng(0), {}
    for value in session.get_inputs():
        shape = [size if isinstance(size, int) else 4 for size in value.shape]
        if "int64" in value.type:
            feeds[value.name] = random.integers(0, 2, shape)
        else:
            feeds[value.name] = random.normal(size=shape).astype(np.float32)
    return dict(zip((v.name for v in session.get_outputs()), session.run(None, feeds), strict=True))


def checked(original, rtol=1e-4, atol=1e-4, checker=True, convert=True, **options):
    """Optimize, and see that the model is valid and computes the same."""
    result = optimize(original, convert=convert, **options)
    saved = save(result.graph)
    if checker:
        onnx.checker.check_model(saved)
    expected, found = outputs(original), outputs(saved)
    assert list(found) == list(expected)
    for name, array in expected.items():
        np.testing.assert_allclose(found[name], array, rtol, atol, strict=True)
    return result, [node.op_type for node in saved.graph.node if node.op_type != "Constant"]


def edited(text, edits):
    for old, new in edits.items():
        assert old in text
        text = text.replace(old, new)
    return text


GELU = """g (float[2,4] x) => (float[2,4] y)
    <float r = {1.4142135}, float one = {1}, float half = {0.5}> {
    d = Div(x, r) e = Erf(d) a = Add(e, one) m = Mul(x, a) y = Mul(m, half) }"""
NORM = """g (float[4,4] x) => (float[4,4] y)
    <float two = {2}, float eps = {0.01}, float[4] s = {1,2,3,4}, float[4] b = {4,3,2,1}> {
    m = ReduceMean<axes=[-1]>(x) c = Sub(x, m) p = Pow(c, two) v = ReduceMean<axes=[-1]>(p)
    e = Add(v, eps) r = Sqrt(e) n = Div(c, r) k = Mul(n, s) y = Add(k, b) }"""
GEMM = """g (float[2,3] a, float[3,4] b, float[4] c) => (float[2,4] y) {
    p = MatMul(a, b) y = Add(p, c) }"""
CONV = """g (float[1,2,3] x) => (float[1,2,3] y) <float[2,2,1] w = {1,2,3,4}, float[2] k = {7,8},
    float[2] s = {2,3}, float[2] b = {1,-1}, float[2] m = {0.5,4}, float[2] v = {4,9}> {
    c = Conv(x, w, k) y = BatchNormalization<epsilon=0.5>(c, s, b, m, v) }"""
DROPOUT = """g (float[8] x) => (float[8] y) <float r = {0}, bool t = {0}> {
    d, mask = Dropout(x, r, t) y = Neg(d) }"""
TRANSPOSES = """g (float[2,2,2] x) => (float[2,2,2] y) {
    a = Transpose<perm=[1,2,0]>(x) b = Transpose<perm=[0,2,1]>(a) y = Neg(b) }"""
SPLIT = {"float[2,4] x": "float[4,4] z", "d = Div": "other, x = Split(z) d = Div"}
CAPTURE = """top = ReduceMax<keepdims=0>(x) yes = Cast<to=9>(top) z = If(yes) <
    then_branch = t () => (float[2,4] o) { o = Neg(e) },
    else_branch = f () => (float[2,4] q) { q = Abs(e) }> m = Mul"""


@pytest.mark.parametrize(
    ("text", "edits", "operators"),
    [
        (GELU, {}, "Gelu"),
        (GELU, {"e, one": "one, e", "x, a": "a, x", "m, half": "half, m"}, "Gelu"),
        (GELU, {"x, a": "x, half", "m, half": "a, m"}, "Gelu"),
        (GELU, {"x, a": "half, a", "m, half": "m, x"}, "Gelu"),
        (GELU, {"Div(x, r)": "Mul(r, x)", "1.4142135": "0.70710678"}, "Gelu"),
        (GELU, {"float one": "float[1] one"}, "Gelu"),
        (GELU, SPLIT, "Split Gelu"),
        (NORM, {}, "LayerNormalization"),
        (NORM, {"v, eps": "eps, v", "n, s": "s, n", "k, b": "b, k"}, "LayerNormalization"),
        (NORM, {"Pow(c, two)": "Mul(c, c)", "[-1]": "[1]"}, "LayerNormalization"),
        (NORM, {"Add(k, b)": "Sub(k, b)"}, "LayerNormalization Sub"),
        (NORM, {"float[4] s": "float[4,1] s"}, "LayerNormalization Mul Add"),
        (NORM, {"[-1]": "[0,1]"}, "LayerNormalization Mul Add"),
        (NORM, {"k, b": "k, s"}, "LayerNormalization"),
        (NORM, {"x, m": "m, x"}, "ReduceMean Sub RMSNormalization Add"),
        (NORM, {"4] y": "4] y, float[4,4] n"}, "LayerNormalization Mul Add"),
        (NORM, {"4] y": "4] y, float[4,4] c"}, "ReduceMean Sub RMSNormalization Add"),
        (GEMM, {}, "Gemm"),
        (GEMM, {"p, c": "c, p", "[4] c": "[2,1] c"}, "Gemm"),
        (CONV, {}, "Conv"),
        (CONV, {"x, w, k": "x, w"}, "Conv"),
        (CONV, {"s, b, m, v": "s, s, s, s"}, "Conv"),
        (CONV, {"[2,2,1] w = {1,2,3,4}": "[2,1,1] w = {1,2}", "Conv": "Conv<group=2>"}, "Conv"),
        (CONV, {"3] y": "3] y, float[1,2,3] z", "c = C": "z = Conv(x, w, s) c = C"}, "Conv Conv"),
        (DROPOUT, {}, "Neg"),
        (TRANSPOSES, {}, "Transpose Neg"),
        (TRANSPOSES, {"[0,2,1]": "[2,0,1]"}, "Neg"),
        (TRANSPOSES, {"<perm=[1,2,0]>": "", "<perm=[0,2,1]>": ""}, "Neg"),
        (TRANSPOSES, {"Neg(b)": "Neg(x)"}, "Neg"),
        (GEMM, {"y = Add(p, c)": "i = Identity(p) j = Identity(i) y = Mul(j, p)"}, "MatMul Mul"),
        (GEMM, {"Add(p, c)": "Identity(p)"}, "MatMul"),
    ],
)
def test_what_is_rewritten(text, edits, operators):
    assert checked(model(edited(text, edits), opset=13))[1] == operators.split()


@pytest.mark.parametrize(
    ("text", "edits"),
    [
        (GELU, {"1.4142135": "1.41"}),
        (GELU, {"{1}": "{2}"}),
        (GELU, {"0.5": "0.25"}),
        (GELU, {"x, r": "r, x"}),
        (GELU, {"x, a": "a, a"}),
        (GELU, {"m, half": "m, m"}),
        (GELU, {"float one": "float[1,1,1] one", "[2,4] y": "[1,2,4] y"}),
        (GELU, {"4] x": "4] x, float half"}),
        (GELU, {"4] y": "4] y, float[2,4] e"}),
        (GELU, {"4] y": "4] y, float[2,4] z", "m = Mul": CAPTURE}),
        (GELU, SPLIT | {"x, a": "other, a"}),
        (NORM, {"[-1]": "[0]"}),
        (NORM, {"[-1]>(p)": "[0,1]>(p)"}),
        (NORM, {"[-1]": "[-1], keepdims=0"}),
        (NORM, {"{2}": "{4}"}),
        (NORM, {"c, r": "r, c"}),
        (NORM, {"4] x": "4] x, float eps"}),
        (GEMM, {"[2,3] a": "[5,2,3] a", "[2,4] y": "[5,2,4] y"}),
        (GEMM, {"[2,3] a": "[1,3] a", "[4] c": "[2,4] c"}),
        (GEMM, {"[4] c": "[1,1,4] c", "[2,4] y": "[1,2,4] y"}),
        (GEMM, {"float": "int64"}),
        (GEMM, {"4] y": "4] y, float[2,4] p"}),
        (CONV, {"3] x": "3] x, float[2,2,1] w"}),
        (CONV, {"3] x": "3] x, float[2] k"}),
        (CONV, {"3] y": "3] y, float[1,2,3] c"}),
        (CONV, {"{4,9}": "{4,-9}"}),
        (DROPOUT, {"t = {0}": "t = {1}"}),
        (DROPOUT, {"8] x": "8] x, bool t"}),
        (DROPOUT, {"8] y": "8] y, bool[8] mask"}),
        (TRANSPOSES, {"2] y": "2] y, float[2,2,2] a"}),
        ("g (float[2] x) => (float[2] y) { y = Identity(x) }", {}),
    ],
)
def test_what_is_left_alone(text, edits):
    original = model(edited(text, edits), opset=13)
    result, operators = checked(original)
    assert sorted(operators) == sorted(
        node.op_type for node in original.graph.node if node.op_type != "Constant"
    )
    assert (result.converted, result.left_out) == (None, {})


@pytest.mark.parametrize(
    ("text", "edits", "opset"),
    [
        (GELU, {"Erf": "custom.Erf"}, 20),
        (CONV, {"epsilon=0.5": "training_mode=1"}, 15),
        (CONV, {"y = B": "y, o1, o2, o3, o4 = B"}, 9),
        ("g (float[2] x) => (float[2] y) { d = Dropout(x) y = Neg(d) }", {}, 6),
        ("g (float[2] x) => (float[2] y) { d = custom.Print(x) y = Neg(x) }", {}, 18),
    ],
)
def test_training_and_other_domains_are_left_alone(text, edits, opset):
    assert not any(
        optimize(model(edited(text, edits), opset=opset), convert=True).rewrites.values()
    )


def test_axes_may_be_an_operand():
    edits = {"<axes=[-1]>(x)": "(x, last)", "<axes=[-1]>(p)": "(p, last)"}
    result, operators = checked(model(edited(NORM, edits | {"<f": "<int64[1] last = {-1}, f"})))
    assert (operators, result.converted) == (["LayerNormalization"], None)


def test_only_constants_of_equal_bytes_and_shape_are_merged():
    text = """g (float[2] x, float[1] open) => (float[2] y, float[1] out) <float[1] a = {2},
        float[1] b = {2}, float c = {2}, float[1] open = {2}, float p = {0.0}, float n = {-0.0}> {
        d = Constant<value=float[1] {2}>() out = Constant<value=float[1] {2}>()
        y = Sum(x, a, b, c, d, open, p, n) }"""
    result, _ = checked(model(text))
    assert result.rewrites["merge-constants"] == 2
    assert not any("_kept_as" in result.graph.pmap[vertex] for vertex in result.graph.vertices)


def test_a_body_still_finds_a_value_that_was_bypassed():
    text = "g (float[2,4] x) => (float[2,4] y) { e = Identity(x) " + CAPTURE + "(z, x) y = Neg(m) }"
    assert checked(model(text))[0].rewrites["remove-identity"] == 1


def test_the_opset_rises_only_as_far_as_needed():
    assert checked(model(NORM, opset=11, ir_version=6))[0].converted == (11, 17)
    assert checked(model(GELU, opset=11, ir_version=6))[0].converted == (11, 20)
    assert checked(model(GELU, opset=11), skip="fuse-gelu")[0].converted is None


@pytest.mark.parametrize(
    ("edits", "convert", "reason"),
    [
        ({}, False, "turned off"),
        ({"y = Mul(m, half)": "h = Mul(m, half) y = Hardmax(h)"}, True, "Hardmax"),
    ],
)
def test_a_rule_is_left_out_without_its_opset(edits, convert, reason):
    result, operators = checked(model(edited(GELU, edits), opset=11), convert=convert)
    assert "Erf" in operators
    assert result.converted is None
    assert reason in result.left_out["fuse-gelu"]


@pytest.mark.parametrize(("opset", "fires"), [(13, False), (20, True)])
def test_the_rules_mind_the_opset_under_any_runner(opset, fires):
    runner = Runner(snapshot=False)
    for rule in RULES:
        runner.add_rule(rule)
    assert runner.execute(load(model(GELU, opset=opset)))["modified"] is fires


def test_the_given_graph_is_unchanged():
    graph = load(model(CONV))
    before = save(graph)
    assert optimize(graph).rewrites["fold-batch-norm"] == 1
    assert save(graph) == before


def test_bad_arguments():
    with pytest.raises(ArgumentError, match=r"no rule 'gelu'.*fuse-gelu"):
        optimize(model(GELU), skip=["gelu"])
    with pytest.raises(ArgumentError, match="no ONNX model"):
        optimize(Graph())
    with pytest.raises(ArgumentTypeError, match="not int"):
        optimize(3)


def test_external_weights_are_not_read(tmp_path):
    proto = model(CONV)
    for tensor in proto.graph.initializer:
        array = onnx.numpy_helper.to_array(tensor)
        tensor.CopyFrom(onnx.numpy_helper.from_array(array, tensor.name))
    path = tmp_path / "model.onnx"
    onnx.save(proto, path, save_as_external_data=True, size_threshold=0, location="weights")
    (tmp_path / "weights").unlink()
    assert not any(optimize(path).rewrites.values())
