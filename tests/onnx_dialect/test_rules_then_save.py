"""Users' rules in the situations that tend to break a model."""

import numpy as np
import pytest

from loom.dialects.onnx import load, save
from loom.errors import GraphError
from tests.onnx_dialect.models import find, load_text, model
from tests.onnx_dialect.running import BYPASS, GEMM, apply, calls, rewritten

SQUARES = "g (float[2,2] x, float[2,2] w, float[2,2] b)"
BRANCH = """z = If(c) <
    then_branch = t () => (float[2,2] r) { r = Neg(m) },
    else_branch = e () => (float[2,2] s) { s = Abs(m) }>"""
TRUE = {"c": np.array(True)}


@pytest.mark.parametrize("body", ["y = Mul(i, i)", "y = Mul(x, i)"])
def test_one_value_in_two_slots(body):
    saved = rewritten(
        model(f"g (float[2] x) => (float[2] y) {{ i = Identity(x) {body} }}"), **BYPASS
    )
    assert calls(saved) == [("Mul", "x", "x")]


def test_a_third_result_reaches_the_consumers_own_slot():
    text = """g (float[6] x, float[2] k) => (float[2] y) {
        a, b, c = Split<num_outputs = 3>(x) i = Identity(c) y = Sub(k, i) }"""
    assert calls(rewritten(model(text), **BYPASS))[1] == ("Sub", "k", "c")


def test_a_new_edge_from_several_results_must_say_which():
    graph = load_text(
        "g (float[4] x) => (float[2] y) { a, b = Split<num_outputs=2>(x) y = Neg(b) }"
    )
    graph.pmap[find(graph, "Split"), find(graph, "Neg")] = {}
    with pytest.raises(GraphError, match="several results"):
        save(graph)


@pytest.mark.parametrize(
    ("results", "more"),
    [(", float[2,2] z", "z = Neg(m)"), (", float[2,2] m", ""), (", float[2,2] z", BRANCH)],
    ids=["consumer", "output", "body"],
)
def test_no_fusion_over_a_value_with_another_use(results, more):
    text = f"""{SQUARES[:-1]}, bool c) => (float[2,2] y{results})
        {{ m = MatMul(x, w) y = Add(m, b) {more} }}"""
    assert rewritten(model(text), TRUE, **GEMM) == model(text)


def test_a_body_follows_a_bypass():
    text = f"g (float[2,2] x, bool c) => (float[2,2] z) {{ m = Identity(x) {BRANCH} }}"
    (node,) = rewritten(model(text), TRUE, **BYPASS).graph.node
    assert [a.g.node[0].input for a in node.attribute] == [["x"], ["x"]]


def test_a_loop_input_does_not_hide_a_renamed_value():
    text = """g (float[2] x) => (float[2] z) <int64 n = {2}> { m = Identity(x)
        z = Loop(n, "", x) <body = b (int64 i, bool c, float[2] x) => (bool d, float[2] r)
            { d = Identity(c) r = Add(x, m) }> }"""
    (node,) = rewritten(model(text), **BYPASS).graph.node
    assert node.attribute[0].g.node[1].input == ["x_1", "x"]


def test_outputs_fed_by_an_input_or_by_one_value():
    text = """g (float[2] x) => (float[2] a, float[2] b, float[2] c)
        { a = Identity(x) n = Neg(x) b = Identity(n) c = Identity(n) }"""
    graph = load(model(text))
    while apply(graph, **BYPASS)["modified"]:
        pass
    saved = save(graph, check=True)
    assert calls(saved) == [("Neg", "x"), ("Identity", "x"), ("Identity", "b")]
    assert saved.graph.output == model(text).graph.output


@pytest.mark.parametrize("ir_version", [3, 10])
def test_others_keep_a_shared_initializer(ir_version):
    listed = ", float k" * (ir_version == 3)
    text = f"""g (float[2] x{listed}) => (float[2] y, float[2] z) <float k = {{2}}>
        {{ y = Div(x, k) z = Add(x, k) }}"""
    saved = rewritten(
        model(text, opset=8, ir_version=ir_version),
        select="k {Initializer, value: 2} ={index: 1}> d {Div}",
        rewrite='k; h {Initializer, value: 0.5, dtype: "float32"} => d {Mul}',
    )
    assert calls(saved) == [("Mul", "x", "constant"), ("Add", "x", "k")]


def test_an_overridable_initializer_is_no_constant():
    before = model("g (float[2] x, float k) => (float[2] y) <float k = {1}> { y = Mul(x, k) }")
    rule = {"select": "k {value: 1} => m {Mul}", "rewrite": "m {Identity}"}
    assert rewritten(before, {"k": np.array(3, "float32")}, **rule) == before


def test_absent_operands_and_results_keep_later_positions():
    text = """g (float[2] x) => (float[2] y, int64[N] n) <float top = {0.1}> {
        i = Identity(top) y = Clip(x, "", i) u, "", "", n = Unique(y) }"""
    saved = rewritten(model(text), **BYPASS)
    assert calls(saved)[0] == ("Clip", "x", "", "top")
    assert saved.graph.node[1].output == ["u", "", "", "n"]


def test_names_are_unique_and_repeatable():
    before = model("g (float[2] x) => (float[2] y) { a = Neg(x) b = Abs(a) c = Neg(b) y = Abs(c) }")
    rule = {"select": "n {Neg}", "rewrite": 'f {Neg, name: "same", rewire: n}'}
    saved = rewritten(before, **rule)
    assert [node.name for node in saved.graph.node] == ["same", "", "same_1", ""]
    assert saved == rewritten(before, **rule)


def test_a_default_matches_and_is_not_passed_on_to_another_operator():
    graph = load_text("g (float[2] x) => (float[2] y) { y = LeakyRelu(x) }")
    apply(graph, select="r {LeakyRelu, attrs.alpha: 0.01}", rewrite="r {Elu}")
    (node,) = save(graph, check=True).graph.node
    assert (node.op_type, list(node.attribute)) == ("Elu", [])


@pytest.mark.parametrize("operands", ["m, b", "b, m"])
def test_a_new_node_inherits_operands_in_the_rules_order(operands):
    before = model(f"{SQUARES} => (float[2,2] y) {{ m = MatMul(x, w) y = Add({operands}) }}")
    rewrite = "f {Gemm, alpha: 1, rewire_in: m | a, rewire_out: a}"
    saved = rewritten(before, select=GEMM["select"], rewrite=rewrite)
    assert calls(saved) == [("Gemm", "x", "w", "b")]
    assert saved.graph.node[0].attribute[0].f == 1


@pytest.mark.parametrize(
    "body", ["m = MatMul(x, w) y = Add(b, m)", "m = MatMul(x, w) y = Add(m, x)"]
)
def test_an_ambiguous_order_is_refused(body):
    graph = load_text(f"{SQUARES} => (float[2,2] y) {{ {body} }}")
    apply(graph, **GEMM)
    with pytest.raises(GraphError, match=r"vertex 4 \(Gemm\).*ambiguous"):
        save(graph)


def test_a_very_deep_chain():
    body = " ".join(f"v{i + 1} = Neg(v{i})" for i in range(100_000))
    graph = load_text(f"g (float[2] x) => (float[2] v100000) {{ v0 = Identity(x) {body} }}")
    apply(graph, **BYPASS)
    assert len(save(graph).graph.node) == 100_000


def test_densely_connected_layers():
    layers = (f"v{i} = Mean({', '.join(f'v{j}' for j in range(i))})" for i in range(1, 41))
    text = f"g (float[2] x) => (float[2] v40) {{ v0 = Identity(x) {' '.join(layers)} }}"
    assert len(rewritten(model(text), **BYPASS).graph.node) == 40
