"""Edits to a model's inputs and outputs."""

import onnx
import pytest

from loom import Database, Program
from loom.dialects.onnx import load, save, visit_bodies
from loom.errors import GraphError
from tests.onnx_dialect.models import find, load_text, model, props

TEXT = "g (float[N] x) => (float[N] y, float[N] z) { a = Neg(x) y = Abs(a) z = Relu(a) }"


def boundary(graph):
    saved = save(graph, check=True).graph
    return [onnx.helper.printable_value_info(value) for value in (*saved.input, *saved.output)]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ('v {Input} -> v {name: "in"}', "in[FLOAT, N] y[FLOAT, N] z[FLOAT, N]"),
        ('v {Output, name: "y"} -> v {name: "out"}', "x[FLOAT, N] out[FLOAT, N] z[FLOAT, N]"),
        ("v {Input | Output} -> v {shape: [4]}", "x[FLOAT, 4] y[FLOAT, 4] z[FLOAT, 4]"),
        ('v {Output, name: "y"} -> 0', "x[FLOAT, N] z[FLOAT, N]"),
        (
            "v {Neg} unless v => _ {Output} -> v => o {Output}",
            "x[FLOAT, N] y[FLOAT, N] z[FLOAT, N] a[FLOAT, N]",
        ),
        (
            'Neg(x) -> Add(x, Input() {name: "b", dtype: float32, shape: [1]})',
            "x[FLOAT, N] b[FLOAT, 1] y[FLOAT, N] z[FLOAT, N]",
        ),
        ("Abs(a) -> a", "x[FLOAT, N] y[FLOAT, N] z[FLOAT, N]"),
    ],
)
def test_a_rule_changes_only_what_it_mentions(rule, expected):
    Program(f"rule edit: {rule}.").rewrite(graph := load_text(TEXT))
    assert " ".join(boundary(graph)).replace("%", "") == expected


@pytest.mark.parametrize("right", ["a", 'a => v {name: "other"}'])
def test_a_rule_that_does_not_mention_an_output_leaves_it(right):
    graph = load_text(TEXT)
    before = boundary(graph)
    Program(f"rule blind: a {{Abs}} => v -> {right}.").rewrite(graph)
    assert boundary(graph) == before


def test_python_cuts_a_model():
    graph = load_text(TEXT)
    graph.rm_vx([*graph.out_vx(find(graph, "Relu")), find(graph, "Relu")])
    props(graph, "Output")["name"] = "magnitude"
    assert boundary(graph) == ["%x[FLOAT, N]", "%magnitude[FLOAT, N]"]


def test_an_attribute_that_became_an_operand_says_when():
    graph = load_text("g (float[2] x) => (float[1] y) { y = ReduceMean(x) }")
    props(graph, "ReduceMean")["attrs"]["axes"] = [0]
    with pytest.raises(GraphError, match="since opset 18 it is the operand in slot 1"):
        save(graph)


@pytest.mark.parametrize("is_stored", [False, True])
def test_an_edit_of_the_models_boundary_leaves_that_of_its_bodies(is_stored, tmp_path):
    text = """g (float[N] x, bool k) => (float[N] y, float[N] z) { z = Neg(x) y = If(k) <
        then_branch = a () => (float[N] t) { t = Abs(x) },
        else_branch = b () => (float[N] e) { e = Exp(x) } > }"""
    onnx.save(model(text), tmp_path / "m.onnx")
    graph = load(tmp_path / "m.onnx")
    program = Program("""
        rule rename: i {Input, name: x} -> i {name: features}.
        rule drop: o {Output, name != y} -> 0.
    """)
    with Database() as db:
        if is_stored:
            graph = db.add("m", graph)
        else:
            visit_bodies(graph, lambda _, body: program.rewrite(body))
        program.rewrite(db if is_stored else graph)
        assert boundary(graph) == ["%features[FLOAT, N]", "%k[BOOL, scalar]", "%y[FLOAT, N]"]
