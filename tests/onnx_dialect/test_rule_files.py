"""Rule files leave a valid model, and see what ONNX knows of each value."""

import numpy as np
import onnx
import pytest

from loom import Database, Program
from loom.dialects.onnx import SCHEMA, load, optimize, save
from loom.engine import Processor
from loom.errors import GraphError, RewriteError
from tests.onnx_dialect.models import load_text, model, props
from tests.onnx_dialect.running import assert_same_results, calls, ruled

IDENTITY = "rule identity: Identity(x) -> x."
TRUE = {"k": np.array(True)}


def count(graph, term, where=None):
    return Processor(snapshot=False).match(graph, term, where=where).num_rows


@pytest.mark.parametrize(
    ("outputs", "body", "expected"),
    [
        ("y", "r = Relu(x) y = Identity(r)", [("Relu", "x")]),
        ("y", "y = Identity(x)", [("Identity", "x")]),
        ("y z", "r = Relu(x) y = Identity(r) z = Identity(r)", [("Relu", "x"), ("Identity", "y")]),
        ("y z", "z = Relu(x) y = Identity(z)", [("Relu", "x"), ("Identity", "z")]),
    ],
)
def test_outputs_keep_their_names(outputs, body, expected):
    signature = ", ".join(f"float[2] {name}" for name in outputs.split())
    assert (
        calls(ruled(model(f"g (float[2] x) => ({signature}) {{ {body} }}"), IDENTITY)) == expected
    )


BRANCHING = """g (float[2] x, bool k) => (float[2] y, float[2] z) {
    r = Relu(x)
    i = Identity(r)
    z = If(k) <then_branch = t () => (float[2] a) { own = Neg(i) a = Abs(own) },
               else_branch = e () => (float[2] b) { b = Neg(x) }>
    y = Identity(r)
}"""


def test_a_name_that_moves_above_a_body_does_not_clash_with_the_bodys_own():
    shadowing = model(BRANCHING.replace("own", "y").replace("Neg(i)", "Neg(x)"))
    onnx.checker.check_model(shadowing)
    Program(IDENTITY).rewrite(graph := load(shadowing))
    for saved in (save(graph, check=True), save(optimize(shadowing).graph, check=True)):
        assert calls(saved) == [("Relu", "x"), ("If", "k")]
        assert_same_results(model(BRANCHING.replace("Neg(i)", "Neg(x)")), saved, **TRUE)


def test_a_captured_value_is_a_use_but_no_operand():
    graph = load_text(BRANCHING)
    assert (count(graph, "If(k)"), count(graph, "If(k, _, ...)")) == (1, 0)
    assert count(graph, "Identity(r) {@uses: 1}") == 2
    with Database() as db:
        db.add("m", graph)
        assert [db.match(term).num_rows for term in ("If(k)", "If(k, _, ...)")] == [1, 0]


def test_a_body_reads_what_replaced_the_value_that_it_captured():
    assert calls(ruled(model(BRANCHING), IDENTITY, **TRUE)) == [("Relu", "x"), ("If", "k")]
    saved = ruled(model(BRANCHING), "rule r: Identity(x) -> Max(x, x).", **TRUE)
    assert [node.op_type for node in saved.graph.node] == ["Relu", "Max", "If", "Max"]


def test_the_replacement_has_the_roots_names():
    text = "g (float[2] x) => (float[2] y) { n = Neg(x) [second] m = Abs(n) y = Relu(m) }"
    first, _ = ruled(model(text), "rule r: Abs(Neg(x)) -> Abs(x).").graph.node
    assert (first.name, list(first.input), list(first.output)) == ("second", ["x"], ["m"])


def test_the_next_round_knows_the_types_and_defaults_of_new_values():
    original = model("g (float[2,3] x, float[3,4] w) => (float[2,4] y) { y = MatMul(x, w) }")
    rules = """
        rule back: Transpose(Gemm(Transpose(w), Transpose(x)) as g) as t
            if g.shape == [4, 2] and g.dtype == "float32" and g.attrs.alpha == 1
                and t.attrs.perm == [1, 0] -> Gemm(x, w).
        rule there: MatMul(x, w) -> Transpose(Gemm(Transpose(w), Transpose(x))).
    """
    assert calls(ruled(original, rules)) == [("Gemm", "x", "w")]


def test_what_a_rule_reveals_or_changes_reaches_the_values_downstream():
    graph = load_text("""g (float[6] x) => (float[?,?] y) <int64[2] n = {-3, -4}> {
        s = BitwiseNot(n) r = Reshape(x, s) a = Abs(r) y = Cast<to=1>(a) }""")
    assert props(graph, "Abs").get("shape") != [2, 3]
    Program(
        "rule fold: BitwiseNot(c {Initializer}) -> Initializer() {value: [~n for n in c.value]}."
    ).rewrite(graph)
    assert props(graph, "Abs")["shape"] == [2, 3]
    Program("rule wide: Reshape(x {Input}, s) -> Reshape(Cast(x) {attrs.to: 11}, s).").rewrite(
        graph
    )
    assert (props(graph, "Abs")["dtype"], props(graph, "Abs")["shape"]) == ("float64", [2, 3])


def test_each_output_has_its_own_type():
    graph = load_text("""g (float[5] x) => (float[2] y, int64[2] z) <int64[1] k = {2}> {
        v, i = TopK(x, k) y = Neg(v) z = Neg(i) }""")
    assert count(graph, "Neg(x)", "x.dtype == 'int64' and x.shape == [2]") == 1
    split = "Split(x, Initializer() {value: [1, 3, 1]})[1]"
    Program(f"rule r: TopK(x {{Input}}, k) -> Abs({split}).").rewrite(graph)
    assert len(props(graph, "Split")["outputs"]) == 3
    assert count(graph, "Abs(x)", "x.shape == [3]") == 1


def test_a_value_serves_both_kinds_of_constant_but_no_default():
    original = model("""g (float[2] x, float d) => (float[2] y) <float i = {1}, float d = {1}> {
        c = Constant<value_float=1.0>() a = Mul(x, c) b = Mul(a, i) y = Mul(b, d) }""")
    saved = ruled(original, "rule one: Mul(x, c) if c.value == 1 -> x.")
    assert calls(saved) == [("Mul", "x", "d")]
    assert [tensor.name for tensor in saved.graph.initializer] == ["d"]


@pytest.mark.parametrize("kind", ["Initializer", "Constant"])
@pytest.mark.parametrize("size", [2, 40])
def test_a_function_of_tensors_makes_a_constant_that_the_next_round_reads(kind, size):
    numbers = ",".join(str(n / 7) for n in range(size))
    original = model(f"""g (float[{size}] x) => (float[{size}] y)
        <float[{size}] w = {{{numbers}}}> {{ a = Add(x, w) b = Add(a, w) y = Add(b, w) }}""")
    rule = f"rule r: Add(Add(x, a), b) -> Add(x, {kind}() {{value: add(a.tensor, b.tensor)}})."
    saved = ruled(original, rule, {"add": np.add})
    assert len(saved.graph.node) + len(saved.graph.initializer) == 2


def test_a_constant_without_a_value_is_an_error_and_is_undone():
    graph = load_text("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    with pytest.raises(RewriteError, match="cannot make this Initializer: it needs a value"):
        Program("rule r: Neg(x) -> Mul(x, Initializer() {value: x.value}).").rewrite(graph)
    assert calls(save(graph)) == [("Neg", "x")]


def test_inputs_and_outputs_are_fixed():
    original = model("g (float[2] x, float[2] u) => (float[2] y) { y = Neg(x) }")
    rules = "rule o: Output(v) -> v. rule i: Input() -> Initializer() {value: [0, 0]}."
    assert ruled(original, rules) == original


def test_an_operator_of_another_domain_matches_only_when_the_rule_asks():
    graph = load_text("g (float[2] x) => (float[2] y) { a = custom.Neg(x) y = custom.Own(a) }")
    terms = ["Neg(x)", "Own(Neg(x))", "Own(x)", "Neg(x) {domain: custom}"]
    assert [count(graph, term) for term in terms] == [0, 0, 1, 1]


OLD = """g (float[2,3] x) => (float[1,2,1] y) {
    s = Sigmoid(x) m = Mul(x, s) t = Softmax<axis=1>(m) r = ReduceMax<axes=[1]>(t)
    y = Unsqueeze<axes=[0]>(r) }"""
SWISH = "rule silu: Mul(x, Sigmoid(x)) -> Swish(x)."


@pytest.mark.parametrize(
    ("rules", "opset"),
    [
        (SWISH, 24),
        ("rule silu: Mul(x, Sigmoid(x)) if $opset >= 24 -> Swish(x).", 11),
        ("rule r: ReduceMax(x) -> ReduceMax(x, Initializer() {value: [1]}).", 18),
        (SWISH + " rule r: Unsqueeze(x) -> Unsqueeze(x, Initializer() {value: [0]}).", 24),
        (
            "rule r: Mul(x, Sigmoid(x)) -> "
            "Swish(ReduceMax(Unsqueeze(x) {axes: [0]}) {axes: [0], keepdims: 0}).",
            24,
        ),
    ],
)
def test_the_opset_is_raised_as_far_as_the_rules_operators_need(rules, opset):
    saved = ruled(model(OLD, opset=11), rules)
    assert [(e.domain, e.version) for e in saved.opset_import] == [("", opset), ("custom", 1)]


def test_a_model_that_cannot_be_converted_is_refused_with_the_reason():
    graph = load_text(OLD.replace("Softmax", "Hardmax"), opset=11)
    Program(SWISH).rewrite(graph)
    with pytest.raises(GraphError, match=r"Swish needs opset 24.*Hardmax changed in opset 13"):
        save(graph)


def test_a_misspelt_operator_gives_a_warning_and_an_absent_one_does_not():
    graph = load_text("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    with pytest.warns(UserWarning, match="'Sigmod'.*did you mean 'Sigmoid'") as caught:
        Program("rule a: Sigmod(x) -> x. rule b: Sigmoid(x) -> Sinh(x).").rewrite(graph)
    assert len(caught) == 1


def test_an_aql_rule_in_a_file_gets_types_too():
    graph = load_text(OLD, opset=11)
    Program(
        "rule r: x => s {Sigmoid} => m {Mul}; x => m -> x => f {Swish, rewire_out: m}."
    ).rewrite(graph)
    assert (props(graph, "Swish")["shape"], props(graph, "Swish")["outputs"]) == ([2, 3], ["m"])
    assert_same_results(model(OLD, opset=11), save(graph, check=True))


def test_a_stored_model_is_rewritten_in_place(tmp_path):
    original = model("""g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> {
        n = Neg(w) a = Add(x, n) s = Sigmoid(a) y = Mul(a, s) }""")
    onnx.save(original, tmp_path / "m.onnx")
    fold = "rule fold: Neg(w {Initializer}) -> Initializer() {value: neg(w.tensor)}."
    with Database() as db:
        db.add("m", load(tmp_path / "m.onnx"))
        Program(fold + " " + SWISH, {"neg": np.negative}).rewrite(db["m"])
        assert SCHEMA.validate(db["m"]).ok
        saved = save(db["m"], check=True)
    assert calls(saved) == [("Add", "x", "n"), ("Swish", "a")]
    assert_same_results(original, saved)


@pytest.mark.parametrize("braces", ["{shape: 5}", "{attrs: 3}", "{domain: [1]}", "{outputs: 2}"])
def test_a_property_of_the_wrong_kind_is_named(braces):
    graph = load_text("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    with pytest.raises(RewriteError, match="of a rule's Abs must be"):
        Program(f"rule r: Neg(x) -> Abs(x) {braces}.").rewrite(graph)


def test_new_constants_differ_in_their_attributes_as_loaded_ones_do():
    original = model("g (float[2] x) => (float[2] y) { n = Neg(x) y = Relu(n) }")
    rules = """
        rule neg: Neg(x) -> Mul(x, Constant() {value: -1, dtype: x.dtype}).
        rule relu: Relu(x) -> Max(x, Constant() {value: 0, dtype: x.dtype}).
        rule same: Constant() as a, Constant() as b if a < b and a.attrs == b.attrs -> a, a.
    """
    assert len(ruled(original, rules).graph.node) == 4


def test_siblings_are_merged_with_joined_weights():
    original = model(
        """g (float[2,1] x) => (float[2,2] y, float[2,2] z)
        <float[1,2] v = {1,2}, float[1,2] w = {3,4}> { y = MatMul(x, v) z = MatMul(x, w) }""",
        opset=13,
    )
    rule = """rule r: MatMul(x, v), MatMul(x, w) if v.shape == w.shape
        -> (Split(MatMul(x, Initializer() {value: join(v.tensor, w.tensor)}))
            {attrs.axis: -1, attrs.num_outputs: 2} as s)[0], s[1]."""
    saved = ruled(original, rule, {"join": lambda *weights: np.hstack(weights)})
    assert [node.op_type for node in saved.graph.node] == ["MatMul", "Split"]
    assert (len(saved.graph.initializer), saved.opset_import[0].version) == (1, 18)
