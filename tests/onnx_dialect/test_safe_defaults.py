"""With its defaults the optimizer keeps a model's versions, its size and the inputs it takes."""

import sys

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from loom import Program
from loom.dialects.onnx import load, optimize, save
from loom.errors import GraphError
from tests.onnx_dialect.facts import feeds_for, run, session
from tests.onnx_dialect.models import model
from tests.onnx_dialect.test_optimizer_fusions import ATTENTION, GROUPS, GUARDED, RMS
from tests.onnx_dialect.test_optimizer_rules import GELU, NORM, edited

SILU = "rule silu: Mul(x, Sigmoid(x)) -> Swish(x)."
STATIC = {"B,": "2,", ",S,": ",3,", ",T": ",5"}


def agreeing(original, sizes=None, given=None, **options):
    """The result, once it has run as the original did."""
    result = optimize(original, **options)
    feeds = feeds_for(original, sizes or {}) | (given or {})
    expected, found = (run(session(own), feeds) for own in (original, save(result.graph)))
    for name, array in expected.items():
        np.testing.assert_allclose(found[name], array, rtol=1e-3, atol=1e-3, strict=True)
    return result


def with_weights(text, opset=18, **arrays):
    given = model(text, opset)
    given.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in arrays.items())
    return given


def test_the_versions_stay_and_the_gain_is_told():
    result = agreeing(model(GELU, opset=11, ir_version=6))
    saved = save(result.graph)
    assert (saved.ir_version, saved.opset_import[0].version, result.converted) == (6, 11, None)
    assert (result.gain.opset, result.gain.nodes, result.gain.fusions) == (20, 1, {"fuse-gelu": 1})
    assert optimize(model(GELU, opset=20)).gain is None


@pytest.mark.parametrize("opset", [8, 9])
@pytest.mark.parametrize("body", ["t = Neg(w)", "s = Shape(x) t = Reshape(w, s)"])
def test_ir_version_3_stays_when_a_body_is_folded(opset, body):
    text = f"""g (float[2] x, bool k) => (float[2] y) {{ y = If(k) <
        then_branch = a () => (float[2] u) {{
            w = Constant<value = float[2] {{1, 2}}>() {body} f = Flatten(x) n = Shape(x)
            r = Reshape(f, n) z = Shape(f) o = Reshape(t, z) p = Mul(o, r) u = ReduceSum<
            axes = [0], keepdims = 0>(p) }},
        else_branch = b () => (float[2] e) {{ e = Abs(x) }}> }}"""
    result = agreeing(model(text, opset, ir_version=3), given={"k": np.array(True)})
    assert save(result.graph, check=True).ir_version == 3


def test_a_users_rule_converts_only_if_asked(tmp_path):
    (path := tmp_path / "extra.loom").write_text(SILU)
    original = model("g (float[2] x) => (float[2] y) { s = Sigmoid(x) y = Mul(x, s) }")
    with pytest.raises(GraphError, match=r"Swish needs opset 24.*--convert"):
        optimize(original, rules=path)
    assert agreeing(original, rules=path, convert=True).converted == (18, 24)
    Program(SILU).rewrite(graph := load(original))
    assert save(optimize(graph).graph).opset_import[0].version == 24


UNCONVERTIBLE = [
    (10, "float16[2] a", "float16[2] b", "b = Clip<min = 0.0, max = 1.0>(a)"),
    (10, "float16[2] a", "float16[4] b", "b = Pad<pads = [1, 1]>(a)"),
    (9, "float[2] a", "float[2] b", "c, b = Dropout(a)"),
    (10, "float[2] a", "float[2] b", "c, k = Dropout(a) b = Cast<to = 1>(k)"),
    (17, "float[2] a", "int64[1] b", "c = RandomNormalLike(a) b = NonZero(c)"),
    (17, "float[1,1,2,2] a, float[0,4] r, int64[0] i", "float[0,1,1,1] b", "b = RoiAlign(a, r, i)"),
]


def beside_silu(opset, inputs, output, nodes):
    output = output.replace("int64[1]", "int64[1,?]")
    body = f"s = Sigmoid(x) y = Mul(x, s) {nodes}"
    return model(f"g (float[2] x, {inputs}) => (float[2] y, {output}) {{ {body} }}", opset)


@pytest.mark.parametrize("case", UNCONVERTIBLE, ids=lambda case: case[-1])
def test_a_conversion_that_breaks_the_model_is_left_out(case):
    result = agreeing(beside_silu(*case), convert=True)
    assert result.converted is None
    assert "cannot be converted" in result.left_out["fuse-silu"]
    Program(SILU).rewrite(graph := load(beside_silu(*case)))
    with pytest.raises(GraphError, match="cannot be converted"):
        save(graph)


def test_without_onnxruntime_the_checker_still_verifies(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert optimize(beside_silu(*UNCONVERTIBLE[0]), convert=True).converted is None
    assert optimize(model(GELU, opset=13), convert=True).converted == (13, 20)


def test_a_conversion_stops_at_the_last_opset_that_works():
    extra = "r = RandomNormalLike(x) z = Sub(r, r) s = Sigmoid(x) w = Mul(x, s) d = Div(x, root)"
    edits = {"float r =": "float root =", "d = Div(x, r)": extra}
    text = edited(GELU, edits | {"4] y": "4] y, float[2,4] z, float[2,4] w"})
    result = agreeing(model(text, opset=17), convert=True)
    assert (result.converted, list(result.left_out)) == ((17, 20), ["fuse-silu"])


@pytest.mark.parametrize(("count", "size"), [(8, 384), (40, 16), (1, 64)])
def test_quantized_weights_stay_small_while_the_rest_is_folded(count, size):
    random = np.random.default_rng(0)
    weights = {f"w{i}": random.integers(-9, 9, (size, size), np.int8) for i in range(count)}
    layers = " ".join(
        f"c{i} = Cast<to = 1>(w{i}) m{i} = Mul(c{i}, s) x{i + 1} = MatMul(x{i}, m{i})"
        for i in range(count)
    )
    original = with_weights(
        f"""g (float[1,{size}] x0) => (float[1,{size}] x{count}) <float v = {{0.0001}}>
        {{ s = Sqrt(v) {layers} }}""",
        **weights,
    )
    saved = save(agreeing(original).graph)
    assert saved.ByteSize() <= original.ByteSize()
    assert "Sqrt" not in {node.op_type for node in saved.graph.node}


def test_listed_integers_do_not_become_a_larger_array():
    original = model("g (int64[50,50] x) => (int64[50,50] y) { t = Transpose(w) y = Add(x, t) }")
    original.graph.initializer.append(onnx.helper.make_tensor("w", 7, [50, 50], [1] * 2500))
    assert save(agreeing(original).graph).ByteSize() <= original.ByteSize()


def test_bodies_share_the_budget():
    original = model("""g (float[1] x, bool k) => (float[9000] y) { y = If(k) <
        then_branch = a () => (float[9000] t) <int64[1] n = {9000}> {
            c = ConstantOfShape(n) t = Add(x, c) },
        else_branch = b () => (float[9000] e) <int64[1] m = {9000}> { e = Expand(x, m) }> }""")
    assert save(agreeing(original).graph).ByteSize() < 1000


def test_a_shared_weight_is_not_copied_for_each_reader():
    layers = " ".join(f"c{i} = Conv(x{i}, w) x{i + 1} = Mul(c{i}, k{i})" for i in range(4))
    factors = {f"k{i}": np.array(i + 2, np.float32) for i in range(4)}
    text = f"g (float[1,64,2] x0) => (float[1,64,2] x4) {{ {layers} }}"
    original = with_weights(text, w=np.full((64, 64, 1), 0.01, np.float32), **factors)
    assert save(agreeing(original).graph).ByteSize() <= original.ByteSize()


def test_a_normalization_brings_no_large_scale_of_ones():
    edits = {"[4,4]": "[4,9000]", "k = Mul(n, s) y = Add(k, b)": "y = Neg(n)"}
    assert save(agreeing(model(edited(NORM, edits), opset=17)).graph).ByteSize() < 1000


@pytest.mark.parametrize("empty", "BST")
def test_attention_is_not_fused_where_it_may_be_empty(empty):
    edits = {old: new for old, new in STATIC.items() if empty not in old}
    result = agreeing(original := model(edited(ATTENTION, edits), opset=23), {empty: 0})
    assert result.rewrites["fuse-attention"] == 0
    assert "empty" in result.left_out["fuse-attention"]
    assert agreeing(original, {empty: 2}, convert=True).rewrites["fuse-attention"] == 1


@pytest.mark.parametrize("guard", [{}, GUARDED])
@pytest.mark.parametrize("shape", [(2, 1, 1, 5), (2, 3, 5), (3, 5), (3, 1), (5,)])
def test_a_fused_attention_treats_a_fully_masked_row_as_before(guard, shape):
    edits = {"[B,1,1,T]": str(list(shape)).replace(" ", "")} | STATIC | guard
    mask = np.zeros(shape, np.float32)
    mask[0] = -np.inf
    result = agreeing(model(edited(ATTENTION, edits), opset=23), given={"mask": mask})
    assert result.rewrites["fuse-attention"] == 1


def test_an_attention_that_states_its_heads_stays_right():
    start = GROUPS.index("kt =")
    text = GROUPS[:start] + "y = Attention<q_num_heads = 4, kv_num_heads = 4>(q, k, v) }"
    result = agreeing(model(text, opset=23))
    (node,) = save(result.graph).graph.node
    assert "kv_num_heads" not in {attribute.name for attribute in node.attribute}


def test_a_normalization_over_an_axis_that_may_be_empty_is_not_fused():
    edits = {"[N,4] x": "[2,M] x, float[M] w", "[N,4] y": "[2,M] y", ",\n    float[4] w": " "}
    text = edited(RMS, edits | {"= {1,2,3,4}": "", "<axes=[-1]>(p)": "(p, last)"})
    text = text.replace("<float two", "<int64[1] last = {-1}, float two")
    assert agreeing(model(text, opset=23), {"M": 0}).rewrites["fuse-rms-norm"] == 0


@pytest.mark.parametrize("library", ["dead", "common"])
def test_the_library_keeps_what_notes_name(library):
    original = model("""g (float[2] x) => (float[2] y)
        <float scale = {0.5}, float rate = {0.1}, float[2] momentum = {0, 0}, float unused = {1}>
        { a = Neg(x) noted = Neg(x) loss = Abs(x) y = Relu(a) }""")
    note = original.graph.quantization_annotation.add(tensor_name="noted")
    note.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="scale")
    step = original.training_info.add()
    step.algorithm.CopyFrom(onnx.parser.parse_graph("s () => (float[2] n) { n = Mul(loss, rate) }"))
    step.update_binding.add(key="momentum", value="n")
    Program(f'use "loom/{library}.loom".').rewrite(graph := load(original))
    saved = save(graph).graph
    kept = ["scale", "rate", "momentum"] + (["unused"] if library == "common" else [])
    assert [tensor.name for tensor in saved.initializer] == kept
    assert (saved.node, list(saved.quantization_annotation)) == (original.graph.node, [note])


def test_a_reshape_of_a_tensor_that_is_empty_twice_keeps_its_sizes():
    text = """g (float[N,4,M] x) => (int64[1] y) <int64[1] four = {4}> {
        n = Shape<end = 1>(x) m = Shape<start = 2>(x) s = Concat<axis = 0>(n, m, four)
        r = Reshape(x, s) y = Shape<start = 1, end = 2>(r) }"""
    agreeing(model(text), {"N": 0, "M": 0})
