"""The optimizer with fixed sizes, constant conditions and a chosen opset."""

import numpy as np
import onnx
import pytest

from loom.dialects.onnx import load, optimize, save
from loom.dialects.onnx._scopes import all_nodes
from loom.errors import ArgumentError, ArgumentTypeError, GraphError
from tests.onnx_dialect.models import model
from tests.onnx_dialect.running import assert_same_results
from tests.onnx_dialect.test_optimizer_rules import GELU

X = np.arange(-3, 3, dtype="float32").reshape(2, 3)
FLATTEN = """g (float[batch, width] x) => (float[all] y, float[batch, width] z) {
    s = Shape(x) n = ReduceProd(s) y = Reshape(x, n) z = Neg(x) }"""
SQUARE_IF_WIDE = """g (float[batch, width] x) => (float[batch, width] y) <int64 two = {2}> {
    width = Shape<start=1>(x) wide = Greater(width, two)
    y = If(wide) <then_branch = a () => (float[?, ?] r) { r = Mul(x, x) },
        else_branch = b () => (float[?, ?] r) { r = Neg(x) }> }"""


def optimized(original, given=None, **options):
    saved = save(optimize(original, **options).graph)
    onnx.checker.check_model(saved, full_check=True)
    assert_same_results(original, saved, **(given or {}))
    return saved


def operators(saved):
    return [node.op_type for own in (saved.graph, *saved.functions) for node in all_nodes(own)]


def shapes(values):
    dims = (value.type.tensor_type.shape.dim for value in values)
    return [[dim.dim_param or dim.dim_value for dim in own] for own in dims]


def test_outputs_follow_the_sizes_and_shapes_fold():
    saved = optimized(model(FLATTEN), {"x": X}, sizes={"batch": 2, "width": 3})
    assert operators(saved) == ["Reshape", "Neg"]
    assert shapes([*saved.graph.input, *saved.graph.output]) == [[2, 3], [6], [2, 3]]


def test_other_sizes_stay_open():
    saved = optimized(model(FLATTEN), {"x": X}, sizes={"width": 3})
    assert shapes([*saved.graph.input, *saved.graph.output]) == [
        ["batch", 3],
        ["all"],
        ["batch", 3],
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": {"all": 6}}, "no size 'all'; their sizes are 'batch', 'width'"),
        ({"sizes": {"batch": -1}}, "'batch' must be from 0"),
        ({"sizes": {"batch": "2"}}, "whole number"),
        ({"sizes": ["batch"]}, "maps names to numbers"),
        ({"opset": 1000}, "opset must be a number from 1 to"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((ArgumentError, ArgumentTypeError), match=message):
        optimize(model(FLATTEN), **options)


@pytest.mark.parametrize(("width", "left"), [(3, ["Mul"]), (2, ["Neg"])])
def test_a_size_decides_an_if(width, left):
    saved = optimized(model(SQUARE_IF_WIDE), {"x": X[:, :width]}, sizes={"width": width})
    assert operators(saved) == left


def test_an_if_stays_if_it_is_open_or_skipped():
    assert "If" in operators(optimized(model(SQUARE_IF_WIDE), {"x": X}))
    options = {"sizes": {"width": 3}, "skip": "inline-branches"}
    assert "If" in operators(optimized(model(SQUARE_IF_WIDE), {"x": X}, **options))


def branch(condition, then, otherwise="r = Cos(x)", constants=""):
    return f"""If({condition}) <then_branch = a () => (float[2, 3] r) {constants} {{ {then} }},
        else_branch = b () => (float[2, 3] r) {{ {otherwise} }}>"""


def test_a_default_is_no_constant_condition():
    text = f"""g (float[2, 3] x, bool k) => (float[2, 3] y) <bool k = {{1}}>
        {{ y = {branch("k", "r = Neg(x)")} }}"""
    assert operators(optimized(model(text))).count("If") == 1


@pytest.mark.parametrize("k", [True, False])
def test_inlined_names_do_not_collide(k):
    inner = branch("k", "r = Add(t, c)", "r = Sub(t, x)").replace(" r", " q")
    text = f"""g (float[2, 3] x, bool k) => (float[2, 3] y) <bool yes = {{1}}> {{
        u = {branch("yes", "[same] t = Sin(x) r = Mul(t, c)", constants="<float c = {2}>")}
        v = {branch("yes", f"[same] t = Exp(u) r = {inner}", constants="<float c = {3}>")}
        w = {branch("k", "t = Abs(v) r = Add(t, u)")}
        y = Add(v, w) }}"""
    saved = optimized(model(text), {"k": np.array(k)})
    assert operators(saved).count("If") == 2


def test_ifs_in_loops_and_functions_and_in_turn():
    nested = branch("no", "r = Neg(x)", "r = Sin(x)").replace(" r", " q")
    text = f"""g (float[2, 3] x, int64 n) => (float[2, 3] y) <bool yes = {{1}}> {{
        first = custom.f(x)
        y = Loop(n, yes, first) <body = b (int64 i, bool go, float[2, 3] s)
            => (bool on, float[2, 3] next) {{
            on = Identity(go)
            step = {branch("yes", f"no = Not(yes) r = {nested}")}
            next = Add(s, step) }}> }}
        <domain: "custom", opset_import: ["": 18]>
        f (x) => (y) {{ k = Constant<value = bool {{1}}>()
            y = {branch("k", "r = Mul(x, c)", constants="<float c = {2}>")} }}"""
    saved = optimized(model(text), {"n": np.array(3)})
    assert operators(saved) == ["f", "Loop", "Identity", "Sin", "Add", "Constant", "Mul"]


def test_a_large_branch_does_not_count_as_growth():
    then = "w = Neg(c) t = ReduceMax(w) r = Add(x, t)"
    constants = f"<float[2000] c = {{{', '.join(map(str, range(2000)))}}}>"
    text = f"""g (float[2, 3] x) => (float[2, 3] y, float[100] z)
        <bool yes = {{1}}, int64[1] n = {{100}}>
        {{ y = {branch("yes", then, constants=constants)} z = ConstantOfShape(n) }}"""
    assert operators(optimized(model(text))) == ["ReduceMax", "Add"]


@pytest.mark.parametrize(("opset", "count"), [(11, 5), (13, 5), (19, 5), (20, 1), (22, 1)])
def test_the_opset_is_exact_and_allows_its_fusions(opset, count):
    for convert in (False, True):
        saved = optimized(model(GELU, opset=13), opset=opset, convert=convert)
        assert (saved.opset_import[0].version, len(saved.graph.node)) == (opset, count)


@pytest.mark.parametrize("opset", [11, 13, 17])
def test_lowering_turns_operands_into_attributes(opset):
    text = """g (float[2, 4] x, bool k) => (float[1, 2, 1] y)
        <int64[1] last = {-1}, int64[1] first = {0}, int64[2] sizes = {4, 2}> {
        r = Reshape<allowzero=1>(x, sizes) a, b = Split<num_outputs=2>(r) d = Sub(a, b)
        u = Unsqueeze(d, first) s = Softmax(u)
        y = If(k) <then_branch = a () => (float[1, 2, 1] m) { m = ReduceMax(s, last) },
            else_branch = b () => (float[1, 2, 1] m) { m = ReduceSum(s, last) }> }"""
    saved = optimized(model(text, opset=21), {"k": np.array(True)}, opset=opset)
    assert saved.opset_import[0].version == opset


@pytest.mark.parametrize(
    ("nodes", "own", "opset", "message"),
    [
        ("g = Gelu(x) y = Mish(g)", 20, 17, r"Gelu \(new in opset 20\), Mish \(new in opset 18\)"),
        ("y = Softmax<axis=0>(x)", 13, 12, r"Softmax \(not along the last axis"),
        ("y = ReduceMean(x, n)", 18, 17, r"ReduceMean \(its operand axes is no constant"),
        ("y = Reshape<allowzero=1>(x, n)", 14, 13, r"Reshape \(its attribute allowzero"),
        ('y = Pad<mode="wrap">(x, n)', 19, 18, r"Pad \(its mode wrap"),
        ("y = Gather(x, n)", 13, 10, r"Gather \(changed in opset 11"),
        ("r = Relu(n) y = Cast<to=1>(r)", 14, 13, "Relu"),
        ("y = Mod(x, x)", 28, 20, r"Mod \(of floats"),
        ("s = Shape<end=1>(x) y = ConstantOfShape(s)", 15, 14, r"Shape \(its attribute end"),
        ("y = Hardmax(x)", 11, 17, "Hardmax changed in opset 13"),
        ("y = Softmax<axis=0>(x)", 11, 13, "Softmax .* needs opset 14"),
    ],
)
def test_a_refusal_names_the_operators(nodes, own, opset, message):
    text = f"g (float[a, 3] x, int64[k] n) => (float[?, ?] y) {{ {nodes} }}"
    with pytest.raises(GraphError, match=f"cannot be converted to opset {opset}: .*{message}"):
        optimize(model(text, opset=own), opset=opset)


@pytest.mark.parametrize("opset", [18, 19])
def test_a_rule_cannot_pass_the_opset(tmp_path, opset):
    (rules := tmp_path / "r.loom").write_text("rule later: Erf(x) -> Gelu(x).")
    with pytest.raises(GraphError, match="a rule's Gelu needs opset 20"):
        optimize(model(GELU, opset=18), rules=rules, opset=opset)


def test_the_result_knows_its_file_unless_a_body_changed(tmp_path):
    onnx.save(model(FLATTEN), path := tmp_path / "m.onnx")
    assert optimize(path).graph.pmap["_checksum"] == load(path).pmap["_checksum"] is not None
    onnx.save(model(SQUARE_IF_WIDE.replace("r = Neg(x)", "i = Identity(x) r = Neg(i)")), path)
    assert optimize(path).graph.pmap["_checksum"] is None
