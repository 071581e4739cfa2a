"""`loom diff` on each kind of source."""

import json
import re
from pathlib import Path
from random import Random

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from tests.cli.test_view import state_in
from tests.conftest import _optional
from tests.onnx_dialect.models import RESNET, model

SAME = (0, "No change in structure\n", "")
BRANCHES = """
g (bool c_, float[2] a_, float[2] b_) => (float[2] y_, float[2] z_) {
    k_ = Constant<value = float[2] {1, 2}>()
    d_ = Sub(a_, b_)
    p_, q_ = Split<num_outputs = 2>(d_)
    z_ = Concat<axis = 0>(p_, q_)
    y_ = If(c_) <
        then_branch = one_ () => (float[2] t_) { t_ = Div(d_, k_) },
        else_branch = other_ () => (float[2] e_) { e_ = custom.Twice(a_) }
    >
}
<domain: "custom", opset_import: ["": 18]>
Twice (x_) => (w_) { w_ = Add(x_, x_) }
"""
CODE = """
declare i32 @abs(i32)
define i32 @f_(i32 %a_, i32 %b_, ptr %p_) {
start_:
  store i32 1, ptr %p_
  store i32 2, ptr %p_
  %c_ = icmp ult i32 %a_, %b_
  br i1 %c_, label %one_, label %end_
one_:
  %d_ = call i32 @abs(i32 %a_)
  br label %end_
end_:
  %r_ = phi i32 [%a_, %start_], [%b_, %one_]
  ret i32 %r_
}
"""


@pytest.fixture
def diff(loom):
    def run(suffix, old, new, *options):
        for name, text in (f"old.{suffix}", old), (f"new.{suffix}", new):
            onnx.save(model(text), name) if suffix == "onnx" else Path(name).write_text(text)
        return loom("diff", f"old.{suffix}", f"new.{suffix}", *options)

    return run


@pytest.mark.parametrize(("suffix", "text"), [("onnx", BRANCHES), ("ll", CODE)], ids=["onnx", "ll"])
def test_names_do_not_count(diff, suffix, text):
    assert diff(suffix, text, re.sub(r"_\b", "_renamed", text), "--check") == SAME


@pytest.mark.parametrize(
    ("suffix", "old", "new", "line"),
    [
        ("onnx", "Sub(a_, b_)", "Sub(b_, a_)", "~ Sub d_: operand 0 was Input a_, is Input b_"),
        ("onnx", "(p_, q_)", "(q_, p_)", "operand 0 was Split p_, is Split p_ {'output': 1}"),
        ("onnx", "axis = 0", "axis = -1", "~ Concat z_: attrs.axis was 0, is -1"),
        ("onnx", "{1, 2}", "{1, inf}", "attrs.value.value was [1.0, 2.0], is [1.0, inf]"),
        ("onnx", "y_, float[2] z_", "z_, float[2] y_", "~ Output"),
        ("onnx", "Div(d_, k_)", "Div(k_, d_)", "~ Div t_: operand 0 was Input d_, is"),
        ("onnx", "Twice(a_)", "Twice(b_)", "was Input a_"),
        ("onnx", "Add(x_", "Mul(x_", "+ Mul w_"),
        ("ll", "ult", "slt", "predicate was 'ult', is 'slt'"),
        ("ll", "@abs", "@ffs", "name was 'abs', is 'ffs'"),
        ("ll", "i32 %a_, i32 %b_", "i32 %b_, i32 %a_", "~ "),
        ("ll", "%start_], [%b_, %one_", "%one_], [%b_, %start_", "~ phi r_"),
        ("ll", "1, ptr %p_\n  store i32 2", "2, ptr %p_\n  store i32 1", "~ store"),
    ],
)
def test_each_kind_of_edit_is_told_in_a_few_lines(diff, suffix, old, new, line):
    text = BRANCHES if suffix == "onnx" else CODE
    status, out, _ = diff(suffix, text, text.replace(old, new), "--check", "--all")
    assert (status, line in out) == (1, True), out
    assert len(re.findall("^[-+~]", out, re.MULTILINE)) <= 6, out


def test_the_manuals_example(diff):
    head, silu = "g (float[2,2] n0) => (float[2,2] y) {", "gate{1} = Sigmoid(n{0}) "
    silu += "silu{1} = Mul(n{0}, gate{1}) n{1} = Neg(silu{1}) "
    swish = "silu{1} = custom.Swish(n{0}) n{1} = Neg(silu{1}) "
    texts = [
        f"{head} {layer.format(0, 1)} {layer.format(1, 2)} y = Softmax<axis = {axis}>(n2) }}"
        for axis, layer in enumerate([silu, swish])
    ]
    out = diff("onnx", *texts)[1]
    assert f"after.onnx\n{out}```" in (Path(__file__).parents[2] / "docs/cli.md").read_text("utf-8")
    assert "Softmax" not in diff("onnx", *texts, "--ignore", "attrs.axis")[1]
    rows = json.loads(diff("onnx", *texts, "--format", "json")[1])
    assert len(rows) == 9
    assert list(rows[-1].values()) == [3, "changed", "Softmax y", "attrs.axis", "0", "1"]


def test_a_real_model_shuffled_and_then_fused(loom, rows):
    _optional("pygraphviz")
    copy, random = onnx.load(RESNET), Random(0)
    for items in copy.graph.node, copy.graph.initializer:
        items.sort(key=lambda _: random.random())
    for node in copy.graph.node:
        node.name = str(random.random())
    onnx.save(copy, "copy.onnx")
    assert loom("diff", RESNET, "copy.onnx") == SAME
    rule = "--select", "Relu(Sum(a, b))", "--rewrite", "Max(a, b)"
    assert loom("rewrite", "copy.onnx", *rule, "-o", "fused.onnx")[0] == 0
    edits = rows("diff", RESNET, "fused.onnx")
    gone = sorted(edit["vertex"].split()[0] for edit in edits if edit["kind"] == "removed")
    assert gone == ["Relu"] * 16 + ["Sum"] * 16
    assert loom("diff", RESNET, "fused.onnx", "-o", "page.html")[0] == 0
    state = state_in("page.html")
    created = [
        p for key, p in state["parts"].items() if key[0] == "v" and p.get("mark") == "created"
    ]
    assert [part["caption"].split()[0] for part in created] == ["Max"] * 16
    assert [side for side, _ in state["scenes"][0]["pictures"]] == ["Before", "After"]


def test_any_two_sources(loom, db):
    assert loom("export", "one.onnx", "-o", "one.json")[0] == 0
    assert loom("diff", "one.json", "one.onnx") == SAME
    assert loom("diff", "one.onnx", db, "--graph", "one") == SAME
    assert loom("diff", db, db, "--graph", "one", "--graph", "two") == loom(
        "diff", "one.onnx", "two.onnx"
    )
    assert "choose one graph" in loom("diff", "one.onnx", db)[2]
    assert loom("diff", "one.onnx", "two.onnx", "--graph", "one")[0] == 2
    assert "cannot read absent.onnx" in loom("diff", "one.onnx", "absent.onnx")[2]
    assert "it is the input" in loom("diff", "one.onnx", "one.json", "-o", "one.json")[2]


def test_empty_graphs_and_bodies_that_cannot_be_seen(loom, diff):
    empty, one = '{"nodes": [], "links": []}', '{"nodes": [{"id": 4}], "links": []}'
    assert diff("json", empty, empty) == SAME
    assert diff("json", one, empty)[1] == "- #4\n\n1 change: 1 removed\n"
    assert diff("onnx", BRANCHES, BRANCHES) == SAME
    assert loom("export", "old.onnx", "-o", "old.json")[0] == 0
    assert "compared only by their size" in loom("diff", "old.json", "new.onnx")[2]


def weighted(place, array):
    tensor, given = numpy_helper.from_array(array, "w"), model("g (float x) => (float y) {}")
    graph = given.graph
    if place == "body":
        body = helper.make_graph([], "b", [], [onnx.ValueInfoProto(name="w")], [tensor])
        graph.node.append(helper.make_node("If", ["x"], ["y"], then_branch=body, else_branch=body))
        return given
    if place == "constant":
        graph.node.append(helper.make_node("Constant", [], ["w"], value=tensor))
    elif place == "attribute":
        graph.node.append(helper.make_node("Table", [], ["w"], domain="custom", rows=tensor))
    elif place == "sparse":
        indices = numpy_helper.from_array(np.arange(array.size))
        graph.sparse_initializer.append(helper.make_sparse_tensor(tensor, indices, [9000]))
    else:
        graph.initializer.append(tensor)
    if place == "default":
        graph.input.append(helper.make_tensor_value_info("w", 1, array.shape))
    graph.node.append(helper.make_node("Add", ["x", "w"], ["y"]))
    return given


def save_apart(given, path):
    options = {"size_threshold": 0, "convert_attribute": True, "location": f"{path}.data"}
    onnx.save(given, path, save_as_external_data=True, **options)


@pytest.mark.parametrize("size", [2, 100, 5000])
@pytest.mark.parametrize(
    "place", ["initializer", "default", "constant", "attribute", "sparse", "body"]
)
def test_the_data_of_tensors_counts_wherever_it_is_stored(loom, place, size):
    array = np.arange(size, dtype=np.float32)
    onnx.save(weighted(place, array), "old.onnx")
    save_apart(weighted(place, array), "same.onnx")
    array[-1] += 1
    onnx.save(weighted(place, array), "new.onnx")
    save_apart(weighted(place, array), "apart.onnx")
    assert loom("diff", "old.onnx", "same.onnx", "--check") == SAME
    for pair in ("old.onnx", "new.onnx"), ("same.onnx", "apart.onnx"):
        status, out, err = loom("diff", *pair, "--check")
        assert (status, err) == (1, "")
        assert re.search("(data|value) was", out)


def test_stored_graphs_are_compared_with_their_models_data(loom):
    for name, number in ("a", 1), ("b", 2):
        save_apart(weighted("initializer", np.full(100, number, np.float32)), f"{name}.onnx")
    assert loom("import", "a.onnx", "b.onnx", "--db", "all.duckdb")[0] == 0
    assert loom("diff", "all.duckdb", "a.onnx", "--graph", "a", "--check") == SAME
    assert "data was" in loom("diff", "all.duckdb", "a.onnx", "--graph", "b")[1]
    Path("b.onnx.data").unlink()
    for sources in ["b.onnx", "a.onnx"], ["all.duckdb", "a.onnx", "--graph", "b"]:
        status, _, err = loom("diff", *sources)
        assert (status, "--ignore data" in err) == (1, True)
        assert loom("diff", *sources, "--ignore", "data") == SAME
