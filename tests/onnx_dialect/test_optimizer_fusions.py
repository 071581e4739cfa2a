"""Folding, and the fusions of transformers, as exporters spell them and as they nearly do."""

import numpy as np
import onnx
import pytest

from loom.dialects.onnx import optimize, save
from tests.onnx_dialect.models import model
from tests.onnx_dialect.test_optimizer_rules import CONV, GELU, checked, edited

TANH = """g (float[N,4] x) => (float[N,4] y) <float three = {3}, float a = {0.044715},
    float b = {0.7978846}, float one = {1}, float half = {0.5}> {
    c = Pow(x, three) d = Mul(c, a) e = Add(x, d) f = Mul(e, b) t = Tanh(f) u = Add(t, one)
    h = Mul(x, half) y = Mul(h, u) }"""
SILU = "g (float[N,4] x) => (float[N,4] y) { s = Sigmoid(x) y = Mul(x, s) }"
RMS = """g (float[N,4] x) => (float[N,4] y) <float two = {2}, float eps = {0.01},
    float[4] w = {1,2,3,4}> { p = Pow(x, two) m = ReduceMean<axes=[-1]>(p) e = Add(m, eps)
    r = Sqrt(e) n = Div(x, r) y = Mul(w, n) }"""
ROTARY = """g (float[B,2,T,4] x, float[1,T,2] f) => (float[B,2,T,4] y)
    <int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] end = {99},
    int64[1] last = {3}> {
    both = Concat<axis=-1>(f, f) c = Cos(both) s = Sin(both)
    cos = Unsqueeze(c, one) sin = Unsqueeze(s, one)
    low = Slice(x, zero, two, last) high = Slice(x, two, end, last) minus = Neg(high)
    turned = Concat<axis=-1>(minus, low) a = Mul(x, cos) b = Mul(turned, sin) y = Add(a, b) }"""
ATTENTION = """g (float[B,2,S,4] q, float[B,2,T,4] k, float[B,2,T,4] v, float[B,1,1,T] mask)
    => (float[B,2,S,4] y) <float root = {2}, float zero = {0}, float low = {-3.4028235e38}> {
    kt = Transpose<perm=[0,1,3,2]>(k) p = MatMul(q, kt) s = Div(p, root) m = Add(s, mask)
    w = Softmax<axis=-1>(m) y = MatMul(w, v) }"""
HEADS = """g (float[B,T,8] a, float[B,T,8] b, float[B,T,8] c) => (float[B,T,8] y)
    <int64[4] split = {0,0,2,4}, int64[3] join = {0,0,8}, float f = {0.7}> {
    a4 = Reshape(a, split) b4 = Reshape(b, split) c4 = Reshape(c, split)
    q = Transpose<perm=[0,2,1,3]>(a4) kt = Transpose<perm=[0,2,3,1]>(b4)
    v = Transpose<perm=[0,2,1,3]>(c4) qs = Mul(q, f) ks = Mul(kt, f) p = MatMul(qs, ks)
    w = Softmax<axis=3>(p) o = MatMul(w, v) t = Transpose<perm=[0,2,1,3]>(o)
    y = Reshape(t, join) }"""
GROUPS = """g (float[1,4,3,2] q, float[1,2,5,2] a, float[1,2,5,2] b) => (float[1,4,3,2] y)
    <int64[1] at = {2}, int64[5] wide = {1,2,2,5,2}, int64[4] flat = {1,4,5,2}> {
    a1 = Unsqueeze(a, at) a2 = Expand(a1, wide) k = Reshape(a2, flat)
    b1 = Unsqueeze(b, at) b2 = Expand(b1, wide) v = Reshape(b2, flat)
    kt = Transpose<perm=[0,1,3,2]>(k) p = MatMul(q, kt) w = Softmax<axis=-1>(p)
    y = MatMul(w, v) }"""
SWAP = """g (float[2,3,2,4] x) => (float[2,3,4,2] y)
    <int64[3] a = {6,2,4}, int64[4] b = {2,3,4,2}> {
    f = Reshape(x, a) t = Transpose<perm=[0,2,1]>(f) y = Reshape(t, b) }"""
AFFINE = edited(CONV, {"<f": "<float[2,1] f = {3,-2}, f", "y = B": "n = B", "v) }": "v) STEPS }"})
PAD = """g (float[1,1,4] x) => (float[1,1,L] y) <float[1,1,2] w = {1,2}, float fill = {0},
    int64[6] pads = {0,0,1,0,0,2}> { p = Pad(x, pads, fill) y = Conv<pads=[1,0]>(p, w) }"""
GUARDED = {"y = MatMul(w": "nan = IsNaN(w) safe = Where(nan, zero, w) y = MatMul(safe"}
ALL_MASKED = {"m = Add(s, mask)": "n = Mul(mask, zero) all = Add(n, low) m = Add(s, all)"}
NO_CONV = {"c = Conv(x, w, k)": "c = Neg(x)"}


@pytest.mark.parametrize(
    ("text", "edits", "operators"),
    [
        (TANH, {}, "Gelu"),
        (TANH, {"c = Pow(x, three)": "q = Mul(x, x) c = Mul(x, q)"}, "Gelu"),
        (SILU, {}, "Swish"),
        (RMS, {}, "RMSNormalization"),
        (HEADS, {}, "Attention"),
        (GROUPS, {}, "Attention"),
        (SWAP, {}, "Transpose"),
        (SWAP, {"{6,2,4}": "{6,4,2}"}, "Reshape Transpose Reshape"),
        (AFFINE, {"STEPS": "p = Mul(n, f) y = Add(f, p)"}, "Conv"),
        (AFFINE, {"STEPS": "p = Add(n, f) y = Mul(p, f)"} | NO_CONV, "Neg BatchNormalization"),
        (AFFINE, {"STEPS": "y = Mul(c, f)", "x, w, k": "x, w"}, "Conv"),
        (AFFINE, {"STEPS": "y = Add(c, f)", "x, w, k": "x, w"}, "Conv"),
        (AFFINE, {"STEPS": "y = Mul(n, f)", "Conv": "ConvTranspose"}, "ConvTranspose"),
        (AFFINE, {"STEPS": "y = Mul(n, f)", "[2,1] f = {3,-2}": "[3] f = {1,2,3}"}, "Conv Mul"),
        (PAD, {}, "Conv"),
        (PAD, {", fill)": ")"}, "Conv"),
        (PAD, {"fill = {0}": "fill = {1}"}, "Pad Conv"),
        (PAD, {"0,0,1,0": "0,0,-1,0"}, "Pad Conv"),
        (PAD, {"Pad(": 'Pad<mode="edge">('}, "Pad Conv"),
        (SILU, {"s = Sigmoid(x)": "a = Exp(x) b = Exp(x) s = Sub(a, b)"}, "Exp Sub Mul"),
        (GELU, {"d = Div(x, r) e = Erf(d)": "d = Div(one, r) e = Erf(d)"}, "Mul Mul"),
    ],
)
def test_the_operators_that_are_left(text, edits, operators):
    assert checked(model(edited(text, edits), opset=13))[1] == operators.split()


@pytest.mark.parametrize(
    ("text", "edits", "rule", "count"),
    [
        (TANH, {"0.044715": "0.045"}, "fuse-gelu", 0),
        (ROTARY, {}, "fuse-rotary", 1),
        (ROTARY, {"(f, f)": "(f, g)", "both =": "g = Neg(f) both ="}, "fuse-rotary", 0),
        (ROTARY, {"(minus, low)": "(low, minus)"}, "fuse-rotary", 0),
        (ATTENTION, {}, "fuse-attention", 1),
        (ATTENTION, GUARDED, "fuse-attention", 1),
        (ATTENTION, ALL_MASKED, "fuse-attention", 1),
        (ATTENTION, {"axis=-1": "axis=2"}, "fuse-attention", 0),
        (ATTENTION, {"root = {2}": "root = {-2}"}, "fuse-attention", 0),
        (ATTENTION, {"[B,2,T,4] v": "[1,2,T,4] v"}, "fuse-attention", 0),
        (ATTENTION, {"[B,2,S,4] y": "[B,2,S,4] y, float[B,2,S,T] w"}, "fuse-attention", 0),
        (GROUPS, {"at = {2}": "at = {1}"}, "simplify-attention", 0),
    ],
)
def test_how_often_a_fusion_fires(text, edits, rule, count):
    result, _ = checked(model(edited(text, edits), opset=13))
    assert result.rewrites[rule] == count


def test_random_operators_are_neither_merged_nor_folded():
    text = """g (float[2] x) => (float[2] y) <float[2] c = {1,2}> {
        a = RandomNormalLike(c) b = RandomNormalLike(c) y = Sum(x, a, b) }"""
    nodes = save(optimize(model(text)).graph).graph.node
    assert [node.op_type for node in nodes].count("RandomNormalLike") == 2


def test_adding_zero_stays_for_floats_and_goes_for_integers():
    text = "g (float[2] x) => (float[2] y) <float c = {0}> { a = Add(x, c) y = Neg(a) }"
    assert checked(model(text))[1] == ["Add", "Neg"]
    assert checked(model(text.replace("float", "int64")))[1] == ["Neg"]


def test_a_large_result_is_not_folded():
    text = """g (float[1] x) => (float[1] y) <int64[2] size = {2000, 2000}> {
        big = ConstantOfShape<value=float[1] {2}>(size) wide = Mul(big, x)
        top = ReduceMax<keepdims=0>(wide) y = Add(x, top) }"""
    result, operators = checked(model(text))
    assert "ConstantOfShape" in operators
    assert save(result.graph).ByteSize() < 1000


def test_a_users_rules_run_beside_the_optimizers(tmp_path):
    (path := tmp_path / "extra.loom").write_text("rule twice: Neg(Neg(x)) -> x.")
    text = edited(SILU, {"s = Sigmoid(x)": "a = Neg(x) i = Identity(a) b = Neg(i) s = Sigmoid(b)"})
    result, operators = checked(model(text), rules=path)
    assert (operators, result.rewrites["twice"]) == (["Swish"], 1)
    assert "Neg" in checked(model(text), rules=[path], skip="twice")[1]


def test_the_same_bytes_on_every_run():
    first, second = (save(optimize(model(ROTARY, opset=13), convert=True).graph) for _ in range(2))
    assert first.SerializeToString() == second.SerializeToString()


def test_weights_that_would_overflow_are_not_folded():
    proto = model(edited(AFFINE, {"STEPS": "y = Mul(c, f)"}))
    huge = onnx.numpy_helper.from_array(np.full((2, 1), 3e38, np.float32), "f")
    proto.graph.initializer[0].CopyFrom(huge)
    assert optimize(proto).rewrites["fold-affine"] == 0
