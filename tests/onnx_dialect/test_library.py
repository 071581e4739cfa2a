"""The rule files that ship with Loom keep a model's results."""

from collections import Counter
from itertools import product

import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download

from tests.onnx_dialect.models import model
from tests.onnx_dialect.running import ruled

RMS_NORM, MERGE_QKV = 'use "loom/rms_norm.loom".', 'use "loom/merge_qkv.loom".'
SQUARES = ["Mul(X, X)", "Pow(X, two)"]
DIVISIONS = ["Div(X, Or)", "Mul(X, Oi)", "Mul(Oq, X)"]
CONSTANTS = """<float two = {2}, float three = {3}, float one = {1}, float eps = {0.01},
    float[1,1,1] deep = {0.01}, int64[1] last = {-1}, int64[1] first = {0},
    float[4] w = {1,2,-3,4}, float[1] single = {2}, float[2,1,4] wide = {1,2,3,4,5,6,7,8}>"""


def norm(out, square=SQUARES[0], division=DIVISIONS[0], cast=False, mean="ReduceMean(Os, last)"):
    inverse = {"Oi": "Oi = Reciprocal(Or)", "Oq": "Oq = Div(one, Or)"}
    text = f"Os = {square} Om = {mean} Oe = Add(Om, eps) Or = Sqrt(Oe) "
    text += "".join(line for name, line in inverse.items() if name in division)
    text += f" On = {division} "
    if cast:
        text = f"""Oh = Cast<to=10>(x) Ow = Cast<to=10>(w) Of = Cast<to=1>(Oh) {text}
            Ob = Cast<to=10>(On) Oy = Mul(Ow, Ob) O = Cast<to=1>(Oy)"""
    else:
        text += "O = Mul(On, w)"
    return text.replace("X", "Of" if cast else "x").replace("O", out)


def norms(bodies, opset=18, shape="4,4"):
    outputs = ", ".join(f"float[{shape}] y{n}" for n in range(len(bodies)))
    return model(f"g (float[4,4] x) => ({outputs}) {CONSTANTS} {{ {' '.join(bodies)} }}", opset)


def operators(saved):
    return Counter(node.op_type for node in saved.graph.node)


@pytest.mark.parametrize(
    ("opset", "mean"), [(18, "ReduceMean(Os, last)"), (14, "ReduceMean<axes=[1]>(Os)")]
)
def test_each_of_a_dozen_spellings_of_rms_norm_is_fused(opset, mean):
    spellings = enumerate(product(SQUARES, DIVISIONS, [False, True]))
    original = norms([norm(f"y{n}", *spelling, mean) for n, spelling in spellings], opset)
    saved = ruled(original, RMS_NORM, atol=1e-2)  # half of them are in float16
    assert operators(saved) == {"RMSNormalization": 12, "Cast": 18}
    assert [
        tensor.name for tensor in saved.graph.initializer if tensor.name in ("two", "eps")
    ] == []


def test_a_fused_norm_gives_the_same_numbers():
    assert operators(ruled(norms([norm("y0")]), RMS_NORM)) == {"RMSNormalization": 1}


def test_what_only_looks_like_rms_norm_is_left():
    changes = [
        ("Mul(x, x)", "Pow(x, three)"),
        ("Mul(x, x)", "Mul(x, w)"),
        ("last", "first"),
        ("ReduceMean", "ReduceMean<keepdims=0>"),
        ("eps", "w"),
        ("Div(x,", "Div(w,"),
        (", w)", ", single)"),
    ]
    bodies = [norm(f"y{n}").replace(*change) for n, change in enumerate(changes)]
    bodies.append(norm(f"y{len(bodies)}", division=DIVISIONS[2]).replace("one", "two"))
    broadcast = [norm("y0").replace("eps", "deep"), norm("y1").replace(", w)", ", wide)")]
    for original in (norms(bodies), norms(broadcast, shape="?,4,4")):
        assert ruled(original, RMS_NORM) == original


def test_projections_of_unequal_widths_are_merged_three_at_a_time():
    widths = dict(enumerate([4, 2, 1, 3]))
    outputs = ", ".join(f"float[2,5,{width}] y{n}" for n, width in widths.items())
    body = " ".join(f"y{n} = MatMul(x, w{n})" for n in widths)
    original = model(f"g (float[2,5,3] x) => ({outputs}) {{ {body} }}")
    for n, width in widths.items():
        weight = np.random.default_rng(n).normal(size=(3, width)).astype("float32")
        original.graph.initializer.append(onnx.numpy_helper.from_array(weight, f"w{n}"))
    assert operators(ruled(original, MERGE_QKV)) == {"MatMul": 2, "Concat": 1, "Split": 1}


def test_minilms_projections_are_merged():
    original = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    ids = np.random.default_rng(0).integers(1000, 2000, (2, 7))
    feeds = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    after = operators(ruled(original, MERGE_QKV, **feeds))
    assert (after["Split"], after["MatMul"]) == (6, operators(original)["MatMul"] - 12)
