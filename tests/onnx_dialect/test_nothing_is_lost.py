"""What a model or a rule states is kept, or else the user is told."""

import onnx
import pytest
from onnx import helper

from loom import Program
from loom.dialects.onnx import load, optimize, save
from tests.onnx_dialect.models import load_text, model
from tests.onnx_dialect.running import apply, assert_same_results, rewritten

GATE = "x => s {Sigmoid} => m {Mul}; x => m"
SPLIT = "g (float[4] x) => (float[2] y) {{ a, b = Split<num_outputs = 2>(x) {} }}"
SILU = "g (float[2] x) => (float[2] y) { s = Sigmoid(x) y = Mul(x, s) }"


@pytest.mark.parametrize(
    ("text", "select", "rewrite"),
    [
        ("s = Sigmoid(b) y = Mul(a, s)", GATE, "x => f {Swish, rewire_out: m}"),
        ("s = Sigmoid(b) y = Mul(a, s)", GATE, "x => f {Swish, rewire_in: s, rewire_out: m}"),
        ("s = Sigmoid(b) y = Mul(a, s)", GATE, "x => m {Swish}"),
        ("y = Max(a, b)", "x => m {Max}", "x => f {Identity, rewire_out: m}"),
        ("y = Max(a, b)", "x => m {Max}", "x {rewire_out: m}"),
        ("n = Neg(b) y = Max(a, n)", "x => s {Split}", "x {rewire_out: s}"),
    ],
)
def test_safe_skips_a_match_that_takes_two_results_for_one(text, select, rewrite):
    graph = load(original := model(SPLIT.format(text)))
    result = apply(graph, select=select, rewrite=rewrite)
    assert [skip.reason for skip in result.skipped] == [
        "it would take two different results of a vertex for one"
    ]
    assert save(graph) == original


@pytest.mark.parametrize(
    ("text", "select", "rewrite", "last"),
    [
        ("s = Sigmoid(b) y = Mul(b, s)", GATE, "x => f {Swish, rewire_out: m}", ["b"]),
        ("y = Add(a, b)", "x => m {Add}", "x => f {Sum, rewire: m}", ["a", "b"]),
    ],
)
def test_safe_allows_a_match_that_keeps_results_apart(text, select, rewrite, last):
    graph = load_text(SPLIT.format(text), opset=24)
    assert not apply(graph, select=select, rewrite=rewrite).skipped
    assert save(graph, check=True).graph.node[-1].input == last


def test_a_property_of_a_new_custom_operator_is_its_attribute():
    rule = 'x => f {QuickGelu, domain: "com.microsoft", alpha: 1.0, rewire_out: m}'
    (node,) = rewritten(model(SILU), select=GATE, rewrite=rule).graph.node
    assert list(node.attribute) == [helper.make_attribute("alpha", 1.0)]


def test_so_it_is_in_a_term_rule():
    rule = 'rule r: Mul(x, Sigmoid(x)) -> QuickGelu(x) {domain: "com.microsoft", alpha: 1.0}.'
    Program(rule).rewrite(graph := load_text(SILU))
    assert_same_results(model(SILU), save(graph))


def test_a_property_counts_even_if_it_equals_the_former_operators_default():
    graph = load_text("g (float[2] x) => (float[2] y) { y = Elu(x) }")
    apply(graph, select="e {Elu}", rewrite="e {LeakyRelu, alpha: 1.0}")
    assert list(save(graph).graph.node[0].attribute) == [helper.make_attribute("alpha", 1.0)]


@pytest.mark.parametrize(
    ("kind", "setting"),
    [
        ("Sigmoid", "alpha: 2"),
        ("Sigmoid", "value: 2"),
        ("Own", "alpha: 2"),
        ("Input", "attrs.alpha: 2"),
        ("Output", "value: 2"),
    ],
)
def test_a_property_without_a_place_is_reported(kind, setting):
    graph = load_text("g (float[2] x) => (float[2] y) { s = Sigmoid(x) y = custom.Own(s) }")
    apply(graph, select=f"v {{{kind}}}", rewrite=f"v {{{setting}}}")
    with pytest.warns(UserWarning, match=rf"'{setting[:5]}' of vertex \d \({kind}.* is not saved"):
        save(graph)


def test_a_model_in_training_keeps_its_weights_and_learning_rate():
    original = model("""g (float[2] x) => (float[2] y)
        <float[2] v = {1, 1}, float[2] w = {1, 1}, float rate = {0.1}>
        { a = Mul(x, v) y = Add(a, w) }""")
    step = original.training_info.add()
    step.algorithm.CopyFrom(onnx.parser.parse_graph("s () => (float[2] n) { n = Mul(w, rate) }"))
    step.update_binding.add(key="w", value="n")
    assert save(optimize(original).graph) == original


def test_values_that_a_quantization_note_names_stay():
    original = model("""g (float[2] x) => (float[2] y)
        <float scale = {0.5}, float same = {0.5}, uint8 zero = {0}>
        { i = Identity(x) a = Mul(i, same) y = Relu(a) }""")
    note = original.graph.quantization_annotation.add(tensor_name="i")
    note.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="scale")
    note.quant_parameter_tensor_names.add(key="ZERO_POINT_TENSOR", value="zero")
    saved = save(optimize(original).graph, check=True)
    assert list(saved.graph.quantization_annotation) == [note]
    assert {"scale", "zero"} <= {tensor.name for tensor in saved.graph.initializer}
    assert_same_results(original, saved)


@pytest.mark.parametrize(("operator", "left"), [("custom.Log", ["If", "Relu"]), ("Log", ["Relu"])])
def test_an_unread_if_stays_if_it_holds_a_custom_operator(operator, left):
    original = model(f"""g (float[2] x, bool k) => (float[2] y) {{
        unread = If(k) <
            then_branch = yes () => (float[2] t) {{ logged = {operator}(x) t = Neg(x) }},
            else_branch = no () => (float[2] e) {{ e = Abs(x) }}
        >
        y = Relu(x)
    }}""")
    nodes = save(optimize(original).graph, check=True).graph.node
    assert [node.op_type for node in nodes] == left
    if "If" in left:
        assert nodes[0].attribute[0].g.node[0].output == ["logged"]
