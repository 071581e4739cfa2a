"""Loaded models under the engine: operands stay in their slots."""

from tests.onnx_dialect.models import find, load_text, reads

BYPASS = {"select": "p => i {Identity}", "rewrite": "p {rewire_out: i}"}


def test_an_edge_pattern_finds_either_use_of_a_value(processor):
    graph = load_text("g (float[2] x) => (float[2] y) { y = Mul(x, x) }")
    counts = [processor.match(graph, f"x ={{index: {i}}}> m {{Mul}}").num_rows for i in range(3)]
    assert counts == [1, 1, 0]


def test_consumers_of_a_bypassed_node_read_its_producers_result(processor):
    graph = load_text("""g (float[6] x, float[2] z) => (float[2] y) {
        a, b, c = Split<num_outputs = 3>(x)
        same = Identity(c)
        y = Sub(z, same)
    }""")
    processor.run(graph, **BYPASS)
    assert reads(graph, find(graph, "Sub")) == {0: "z", 1: "c"}


def test_a_rewrite_may_put_one_value_in_two_slots(processor):
    graph = load_text("""g (float[2] x) => (float[2] y) {
        same = Identity(x)
        y = Mul(same, x)
    }""")
    processor.run(graph, **BYPASS)
    assert reads(graph, find(graph, "Mul")) == {0: "x", 1: "x"}


def test_both_uses_of_a_bypassed_node_read_its_producers_result(processor):
    graph = load_text("""g (float[6] x) => (float[2] y) {
        a, b, c = Split<num_outputs = 3>(x)
        same = Identity(c)
        y = Mul(same, same)
    }""")
    processor.run(graph, select="p => i {Identity} => m", rewrite="p => m")
    assert reads(graph, find(graph, "Mul")) == {0: "c", 1: "c"}


def test_a_body_follows_the_value_that_it_captured(processor):
    graph = load_text("""g (bool flag, float[2] x) => (float[2] y) {
        same = Identity(x)
        y = If(flag) <
            then_branch = t () => (float[2] r) { r = Abs(same) },
            else_branch = e () => (float[2] s) { s = Neg(same) }
        >
    }""")
    processor.run(graph, **BYPASS)
    assert reads(graph, find(graph, "If")) == {0: "flag", "same": "x"}
