"""Which vertices and edges a model becomes."""

import onnx
import pytest
from onnx import helper

from loom.dialects.onnx import load
from tests.onnx_dialect.models import LIGHT, find, load_text, model, props, reads


@pytest.mark.parametrize("path", sorted(LIGHT.glob("*.onnx")), ids=lambda path: path.stem)
def test_every_operand_of_a_real_model_is_an_edge(path):
    nodes, graph = onnx.load(path).graph.node, load(path)
    vertices = {graph.pmap[v]["_origin"]: v for v in graph.vertices}
    assert nodes
    for position, node in enumerate(nodes):
        vertex = vertices[f"node/{position}"]
        assert graph.pmap[vertex]["_type"] == node.op_type
        assert reads(graph, vertex) == dict(enumerate(node.input))


def test_ports_are_in_operand_order():
    graph = load_text("g (float[2] a, float[2] b) => (float[2] y) { y = Sub(b, a) }")
    assert [graph.pmap[v]["_type"] for v in graph.vertices] == ["Input", "Input", "Sub", "Output"]
    assert graph.in_vx(2) == [1, 0]
    assert graph.pmap[0, 2] == {"index": 1, "output": 0}


def test_a_value_in_two_slots_is_one_edge_with_also():
    graph = load_text("g (float[2] x) => (float[2] y) { y = Mul(x, x) }")
    assert graph.pmap[0, 1] == {"index": 0, "output": 0, "_also": [{"index": 1, "output": 0}]}


def test_each_use_says_which_result_it_reads():
    graph = load_text("""g (float[6] x) => (float[6] y) {
        a, b, c = Split<num_outputs = 3>(x)
        y = Concat<axis = 0>(c, a, c)
    }""")
    assert reads(graph, find(graph, "Concat")) == {0: "c", 1: "a", 2: "c"}


def test_absent_operands_and_results_keep_later_positions():
    graph = load_text("""g (float[2] x, float top) => (float[2] y) {
        a, , c = custom.Three(x)
        y = Clip(c, , top)
    }""")
    assert reads(graph, find(graph, "Clip")) == {0: "c", 2: "top"}
    assert props(graph, "Three")["outputs"] == ["a", "", "c"]


def test_values_read_in_nested_bodies_are_edges():
    graph = load_text("""g (bool flag, float[2] x) => (float[2] y) {
        deep = Neg(x)
        y = If(flag) <
            then_branch = t () => (float[2] r) { own = Abs(x) r = Relu(own) },
            else_branch = e () => (float[2] s) {
                s = If(flag) <
                    then_branch = t2 () => (float[2] u) { u = Abs(deep) },
                    else_branch = e2 () => (float[2] v) { v = Abs(x) }
                >
            }
        >
    }""")
    assert reads(graph, find(graph, "If")) == {0: "flag", "flag": "flag", "x": "x", "deep": "deep"}
    assert props(graph, "If")["attrs"]["then_branch"] == {"name": "t", "nodes": 2}


def test_a_body_input_hides_the_outer_value_of_its_name():
    graph = load_text("""g (int64 n, float[2] x, float[2] start) => (float[2] y) {
        y = Loop(n, , start) <body = b (int64 i, bool go, float[2] x) => (bool on, float[2] r) {
            on = Identity(go)
            r = Neg(x)
        }>
    }""")
    assert reads(graph, find(graph, "Loop")) == {0: "n", 2: "start"}


@pytest.mark.parametrize(("ir_version", "kind"), [(3, "Initializer"), (4, "Input")])
def test_an_initializer_that_callers_may_override_is_no_constant(ir_version, kind):
    text = "g (float[1] w) => (float[1] y) <float[1] w = {2.0}> { y = Neg(w) }"
    graph = load_text(text, opset=9, ir_version=ir_version)
    assert graph.num_vx == 3
    assert props(graph, kind).get("value") == ([2.0] if kind == "Initializer" else None)
    assert props(graph, kind).get("has_default", False) == (kind == "Input")


def test_an_input_may_be_an_output():
    graph = load_text("g (float[2] x) => (float[2] x) {}")
    assert graph.edges == [(find(graph, "Input"), find(graph, "Output"))]


def test_a_custom_operator_is_not_taken_for_a_boundary():
    graph = load_text("g (float[2] x) => (float[2] y) { y = custom.Output(x) }")
    assert props(graph, "custom.Output")["domain"] == "custom"


def test_nodes_need_not_be_sorted():
    graph = load_text("g (float[2] x) => (float[2] y) { y = Neg(a) a = Abs(x) }")
    assert graph.in_vx(find(graph, "Neg")) == [find(graph, "Abs")]


def test_a_chain_100000_deep_loads():
    depth = 100_000
    chain = model(f"g (float[2] v0) => (float[2] v{depth}) {{}}")
    # In reverse, so that the search for cycles runs too.
    chain.graph.node.extend(
        helper.make_node("Neg", [f"v{i}"], [f"v{i + 1}"]) for i in reversed(range(depth))
    )
    assert load(chain).num_edges == depth + 1
