"""Raising a model's opset keeps what it computes."""

import numpy as np
import onnx
import pytest

from loom import Program
from loom.dialects.onnx import load, save
from loom.errors import GraphError
from tests.onnx_dialect.models import model
from tests.onnx_dialect.running import assert_same_results


def with_silu(text, shape="2, 3, N", rest="", **options):
    return model(
        f"""g (float[{shape}] x, float[2] u) => (float[{shape}] y, float[2] v) {{
            s = Sigmoid(u) v = Mul(u, s) {text}
        }} {rest}""",
        **{"opset": 11} | options,
    )


def converted(original):
    graph = load(original)
    Program("rule silu: Mul(x, Sigmoid(x)) -> Swish(x).").rewrite(graph)
    return save(graph, check=True)


def operators(saved):
    return [node.op_type for node in saved.graph.node if node.op_type != "Swish"]


def sample(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("float32")


@pytest.mark.parametrize("operator", ["Softmax", "LogSoftmax"])
@pytest.mark.parametrize("axis", ["", "<axis = 0>", "<axis = 1>", "<axis = -2>"])
def test_a_softmax_over_several_axes_survives_an_empty_one(operator, axis):
    saved = converted(original := with_silu(f"y = {operator}{axis}(x)"))
    for size in (0, 4):
        assert_same_results(original, saved, x=sample(2, 3, size))


@pytest.mark.parametrize("axis", [2, -1])
def test_a_softmax_over_the_last_axis_stays_one_node(axis):
    saved = converted(original := with_silu(f"r = Relu(x) y = Softmax<axis = {axis}>(r)"))
    assert operators(saved) == ["Relu", "Softmax"]
    assert_same_results(original, saved, x=sample(2, 3, 4))


def test_a_stale_rank_does_not_decide_the_axis():
    original = with_silu("r = Relu(x) m = Softmax<axis = 1>(r) y = Neg(m)")
    stale = onnx.ModelProto.FromString(original.SerializeToString())
    stale.graph.value_info.append(onnx.helper.make_tensor_value_info("r", 1, [2, 3]))
    graph = load(stale)
    Program("rule silu: Mul(x, Sigmoid(x)) -> Swish(x).").rewrite(graph)
    del (saved := save(graph)).graph.value_info[:]
    assert_same_results(original, saved, x=sample(2, 3, 4))


def test_attributes_that_become_operands_are_initializers():
    saved = converted(original := with_silu("m = ReduceMean<axes = [1]>(x) y = Sub(x, m)"))
    assert operators(saved) == ["ReduceMean", "Sub"]
    assert_same_results(original, saved, x=sample(2, 3, 4))


def test_a_large_constant_node_keeps_its_data():
    original = with_silu("c = Constant<value = float {0}>() y = Add(x, c)", "5000")
    original.graph.node[2].attribute[0].t.CopyFrom(onnx.numpy_helper.from_array(sample(5000)))
    assert_same_results(original, converted(original))


def test_leaving_ir_version_3_unlists_a_bodys_initializers():
    original = with_silu(
        """k = Constant<value = bool {1}>()
        y = If(k) <
            then_branch = yes (float[2] w) => (float[2] t) <float[2] w = {1, 2}> { t = Add(x, w) },
            else_branch = no () => (float[2] e) { e = Abs(x) }
        >""",
        "2",
        opset=9,
        ir_version=3,
    )
    saved = converted(original)
    (body,) = (a.g for n in saved.graph.node for a in n.attribute if a.name == "then_branch")
    assert (len(body.input), len(body.initializer)) == (0, 1)
    assert_same_results(
        with_silu("w = Constant<value = float[2] {1, 2}>() y = Add(x, w)", "2"), saved
    )


def test_a_function_is_converted_with_the_model():
    function = """<domain: "custom", opset_import: ["": 11]>
        F (p) => (q) { a = Softmax(p) m = ReduceSum<axes = [1]>(a) q = Sub(a, m) }"""
    original = with_silu("y = custom.F(x)", rest=function)
    assert_same_results(original, converted(original), x=sample(2, 3, 4))


def test_an_attribute_from_the_caller_cannot_become_an_operand():
    function = """<domain: "custom", opset_import: ["": 11]>
        F <over> (p) => (q) { m = ReduceSum<axes: ints = @over>(p) q = Sub(p, m) }"""
    with pytest.raises(GraphError, match="in the function F, ReduceSum takes an attribute from"):
        converted(with_silu("y = custom.F<over = [1]>(x)", rest=function))


@pytest.mark.parametrize(
    ("text", "opset"),
    [
        ("y = NoSuchOperator(x)", 11),
        ("y = Pad(x)", 10),
        ("y, a, b, c, d = BatchNormalization(x, u, u, u, u)", 11),
    ],
)
def test_a_refusal_is_in_plain_words(text, opset):
    with pytest.raises(GraphError, match=r"cannot be converted: \w") as caught:
        converted(with_silu(text, opset=opset))
    assert not any(word in str(caught.value) for word in ("Assertion", ".cc", ".h:", "::", "%"))
