"""Rules inside `If`, `Loop` and `Scan` bodies and local functions."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from loom import Program
from loom.dialects.onnx import load, optimize, save, visit_bodies
from loom.dialects.onnx._scopes import all_nodes
from loom.errors import GraphError
from tests.onnx_dialect.models import find, model, props
from tests.onnx_dialect.running import assert_same_results

TWICE = "rule twice: Neg(Neg(x)) -> x."
SWISH = "rule silu: Mul(x, Sigmoid(x)) -> Swish(x)."

NESTED = """
g (float[2] x, bool k) => (float[2] y) <int64 n = {3}, float[2] w = {2, 3}> {
    r = Relu(x)
    y = Loop(n, , x) <body = each (int64 i, bool go, float[2] v) => (bool on, float[2] next) {
        on = Identity(go)
        a = Neg(v)
        b = Neg(a)
        next = If(k) <
            then_branch = yes () => (float[2] t) { c = Neg(r) d = Neg(c) t = Add(d, b) },
            else_branch = no () => (float[2] e) { c = Neg(w) d = Neg(c) e = Mul(d, b) }
        >
    }>
}
"""
SCAN = """
g (float[2] x, float[3, 2] rows, bool k) => (float[2] y, float[3, 2] all) {
    y, all = Scan(x, rows) <num_scan_inputs = 1,
        body = each (float[2] sum, float[2] row) => (float[2] next, float[2] seen) {
            a = Neg(sum) next = Neg(a) b = Neg(row) seen = Neg(b)
        }>
}
"""
FUNCTIONS = """
g (float[2] x, bool k) => (float[2] y) { a = custom.Outer<slope = 0.5>(x) y = custom.Inner(a) }
<domain: "custom", opset_import: ["": 13, "custom": 1]>
Outer <slope> (p) => (q) {
    a = Neg(p) b = Neg(a)
    c = LeakyRelu<alpha: float = @slope>(b)
    d = LeakyRelu<alpha = 0.0>(b)
    e = Add(c, d)
    q = custom.Inner(e)
}
<domain: "custom", opset_import: ["": 13]>
Inner (p) => (q) {
    s = Sigmoid(p) m = Mul(p, s) r = ReduceMean<axes = [0]>(m) q = Add(m, r)
}
"""


def branch(text, before="", constants="", **options):
    return model(
        f"""g (float[2] x, bool k) => (float[2] y) {constants} {{
            {before}
            y = If(k) <
                then_branch = yes () => (float[2] t) {{ {text} }},
                else_branch = no () => (float[2] e) {{ e = Abs(x) }}
            >
        }}""",
        **options,
    )


def checked(original, graph):
    saved = save(graph, check=True)
    for k in (True, False):
        assert_same_results(original, saved, k=np.array(k))
    return saved


def in_bodies(original, rules):
    graph, program = load(original), Program(rules)
    visit_bodies(graph, lambda _, body: program.rewrite(body))
    return checked(original, graph)


def operators(owner):
    return [node.op_type for node in all_nodes(owner)]


@pytest.mark.parametrize(
    ("original", "expected"),
    [
        (model(NESTED), ["y.body/next.then_branch", "y.body/next.else_branch", "y.body"]),
        (model(FUNCTIONS, opset=13), ["custom.Outer", "custom.Inner"]),
    ],
)
def test_looking_gives_paths_and_changes_nothing(original, expected):
    graph, paths = load(original), []
    visit_bodies(graph, lambda path, _: paths.append(path))
    assert paths == expected
    assert save(graph) == original


def test_captured_values_have_their_outer_types_and_constants_their_data():
    seen = {}
    visit_bodies(load(model(NESTED)), seen.__setitem__)
    no, yes = seen["y.body/next.else_branch"], seen["y.body/next.then_branch"]
    assert props(no, "Initializer")["value"] == [2, 3]
    inputs = [yes.pmap[v] for v in yes.vertices if yes.pmap[v]["_type"] == "Input"]
    assert {own["name"]: own["shape"] for own in inputs} == {"r": [2], "b": [None]}


def test_nested_bodies_are_rewritten():
    saved = in_bodies(model(NESTED), TWICE)
    assert operators(saved.graph) == ["Relu", "Loop", "Identity", "If", "Add", "Mul"]


def test_an_output_that_becomes_an_input_or_a_captured_value_is_copied():
    assert operators(in_bodies(model(SCAN), TWICE).graph) == ["Scan", "Identity", "Identity"]
    saved = in_bodies(branch("a = Neg(x) t = Neg(a)"), TWICE)
    assert operators(saved.graph) == ["If", "Identity", "Abs"]


def test_a_constant_that_no_body_reads_any_more_goes():
    original = branch("t = Mul(x, one)", constants="<float one = {1}>")
    saved = in_bodies(original, "rule one: Mul(x, c) if c.value == 1 -> x.")
    assert not saved.graph.initializer


def test_a_new_name_in_a_body_hides_no_outer_one():
    original = branch("t = Sub(x, x)", "Neg_output_0 = Relu(x)")
    assert "Neg" in operators(in_bodies(original, "rule r: Sub(x, y) -> Add(x, Neg(y)).").graph)


def test_a_rewritten_body_follows_outer_rewrites_before_and_after():
    original = branch(
        "c = Neg(b) d = Neg(c) t = Add(d, j)", "a = Neg(x) b = Neg(a) i = Exp(x) j = Identity(i)"
    )
    graph, twice = load(original), Program(TWICE)
    twice.rewrite(graph)
    visit_bodies(graph, lambda _, body: twice.rewrite(body))
    Program("rule idle: Identity(x) -> x.").rewrite(graph)
    assert operators(checked(original, graph).graph) == ["Exp", "If", "Add", "Abs"]


def test_a_copy_and_a_failed_visit_leave_the_graph_as_it_was():
    graph, twice = load(original := model(NESTED)), Program(TWICE)
    visit_bodies(graph.copy(), lambda _, body: twice.rewrite(body))

    def fail_last(path, body):
        twice.rewrite(body)
        if path == "y.body":
            body.pmap[body.vertices[0]]["name"] = "other"

    with pytest.raises(GraphError, match="input cannot be added, renamed or removed") as caught:
        visit_bodies(graph, fail_last)
    assert caught.value.__notes__ == ["in y.body"]
    assert save(graph) == original


def test_a_function_keeps_its_references_and_gets_constants_as_nodes():
    rules = """rule relu: LeakyRelu(x) as r if r.attrs.alpha == 0
        -> Max(x, Initializer() {value: 0.0, dtype: float32})."""
    outer, _ = in_bodies(model(FUNCTIONS, opset=13), TWICE + "\n" + rules).functions
    assert operators(outer) == ["Constant", "LeakyRelu", "Max", "Add", "Inner"]
    assert outer.node[1].attribute[0].ref_attr_name == "slope"


@pytest.mark.parametrize(
    "original", [branch("s = Sigmoid(x) t = Mul(x, s)", opset=13), model(FUNCTIONS, opset=13)]
)
def test_a_later_operator_in_a_body_converts_the_whole_model(original):
    graph, found = load(original), []
    visit_bodies(graph, lambda _, body: Program(SWISH).rewrite(body))
    visit_bodies(graph, lambda _, body: Program(TWICE).rewrite(body))
    visit_bodies(graph, lambda _, body: found.extend(body.pmap[v] for v in body.vertices))
    assert [own["domain"] for own in found if own["_type"] == "Swish"] == [""]
    saved = checked(original, graph)
    for owner in (saved, *saved.functions):
        assert {e.domain: e.version for e in owner.opset_import if e.domain != "custom"} == {"": 24}


@pytest.mark.parametrize(
    "original", [model(NESTED), model(SCAN), model(FUNCTIONS, opset=13)], ids=["loop", "scan", "f"]
)
def test_optimize_reaches_bodies(original):
    text = onnx.printer.to_text(original).replace("Neg", "Identity")
    result = optimize(idle := onnx.parser.parse_model(text))
    saved = checked(idle, result.graph)
    before, after = (
        sum(operators(own).count("Identity") for own in (m.graph, *m.functions))
        for m in (idle, saved)
    )
    assert before - after >= result.rewrites["remove-identity"] >= 2


@pytest.mark.parametrize(("ir_version", "opset"), [(10, 18), (3, 8)])
def test_optimize_folds_a_branch_to_a_constant(ir_version, opset):
    before = "w = Constant<value = float[2] {1, 2}>()"
    original = branch("a = Neg(w) t = Add(a, a)", before, ir_version=ir_version, opset=opset)
    original.graph.node[1].attribute[0].g.output[0].ClearField("type")
    saved = checked(original, optimize(original).graph)
    constants = ["Constant"] if ir_version < 4 else []
    assert (operators(saved.graph), saved.ir_version) == (["If", *constants, "Abs"], ir_version)


def test_a_body_shares_large_weights_with_the_model():
    original = branch("a = Neg(w) b = Neg(a) s = ReduceMax(b) t = Add(x, s)")
    weights = np.arange(10_000, dtype="float32")
    original.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    saved = in_bodies(original, TWICE)
    assert saved.graph.initializer == original.graph.initializer
    assert saved.ByteSize() < original.ByteSize()


def test_optimize_does_not_fold_a_copy_of_large_outer_weights_into_a_body():
    original = branch("n = Neg(w) m = Mul(n, x) s = ReduceMax<keepdims = 0>(m) t = Add(x, s)")
    original.graph.initializer.append(numpy_helper.from_array(np.ones((300_000, 1), "f"), "w"))
    original.graph.output.append(onnx.helper.make_tensor_value_info("w", 1, [300_000, 1]))
    assert checked(original, optimize(original).graph).ByteSize() < 1.1 * original.ByteSize()


def test_an_outer_name_that_moves_up_does_not_clash_with_a_bodys_own():
    original = model("""
        g (float[2] x, bool k) => (float[2] y, float[2] z) {
            r = Relu(x)
            z = If(k) <
                then_branch = yes () => (float[2] t) { y = Neg(r) t = Exp(y) },
                else_branch = no () => (float[2] y) { y = Abs(r) }
            >
            y = Identity(r)
        }""")
    onnx.checker.check_model(original, full_check=True)
    graph = optimize(original).graph
    assert graph.num_out_vx(find(graph, "Relu")) == 2
    saved = save(graph, check=True)
    reference = model(
        """g (float[2] x, bool k) => (float[2] y, float[2] z) {
            y = Relu(x) n = Neg(y) t = Exp(n) z = Where(k, t, y)
        }"""
    )
    for k in (True, False):
        assert_same_results(reference, saved, k=np.array(k))
