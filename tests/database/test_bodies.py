"""A model's bodies and functions are stored with it, rewritten, and saved."""

import numpy as np
import onnx
import pytest

from loom import Database, Graph, Program
from loom.dialects.onnx import load, optimize, save, visit_bodies
from loom.errors import ArgumentError
from tests.onnx_dialect.models import find, model
from tests.onnx_dialect.running import assert_same_results
from tests.onnx_dialect.test_bodies import (
    FUNCTIONS,
    NESTED,
    SCAN,
    SWISH,
    TWICE,
    branch,
    checked,
    operators,
)

PATHS = ["y.body/next.then_branch", "y.body/next.else_branch", "y.body"]
ONE = "rule one: Mul(x, c) if c.value == 1 -> x."


@pytest.fixture
def db():
    with Database() as database:
        yield database


@pytest.fixture
def add(db, tmp_path):
    def store(original, name="m"):
        onnx.save(original, path := tmp_path / f"{name}.onnx")
        return db.add(name, load(path))

    return store


def types(graph):
    return sorted(graph.pmap[vertex]["_type"] for vertex in graph.vertices)


def test_bodies_belong_to_their_model(db, add):
    stored = add(model(NESTED))
    names = [f"m::{path}" for path in PATHS]
    assert (db.names, len(db), list(stored.bodies)) == (["m"], 1, PATHS)
    assert db.match("Neg(Neg(x))", "m")["_graph"].to_pylist() == names
    assert db.match("Neg(Neg(x))", names[2])["_graph"].to_pylist() == names[2:]
    assert db.sql("SELECT DISTINCT model FROM owners").fetchall() == [("m",)]
    rows = Program("neg(v) :- v {Neg}.").query(db, "neg")
    assert sorted(set(rows["_graph"].to_pylist())) == sorted(names)
    assert save(stored) == model(NESTED)
    with pytest.raises(ArgumentError, match="is a body of 'm'"):
        del db[names[0]]
    with pytest.raises(ArgumentError, match="is a body of 'm'"):
        db.add(names[0], Graph(), replace=True)
    db.add("copy", stored)
    db.add("m", Graph(), replace=True)
    assert len(db.match("Neg(Neg(x))")) == 3
    del db["copy"]
    assert db.sql("SELECT graph FROM graphs").fetchall() == [("m",)]
    db.add("m::y.body", Graph())
    with pytest.raises(ArgumentError, match="needs the name"):
        db.add("m", load(model(NESTED)), replace=True)


@pytest.mark.parametrize(
    ("original", "rules"),
    [
        (model(NESTED), TWICE),
        (model(SCAN), TWICE),
        (model(FUNCTIONS, opset=13), TWICE),
        (branch("s = Sigmoid(x) t = Mul(x, s)"), SWISH),
        (branch("t = Mul(x, one)", constants="<float one = {1}>"), ONE),
        (
            branch("t = Sub(x, x)", "Neg_output_0 = Relu(x)"),
            "rule r: Sub(x, y) -> Add(x, Neg(y)).",
        ),
        (branch("c = Neg(b) d = Neg(c) t = Add(d, b)", "a = Neg(x) b = Neg(a)"), TWICE),
        (
            branch("t = Div(x, c)", constants="<float[2] c = {2, 4}>"),
            "rule r: Div(x, c {Initializer}) -> Mul(x, Initializer() {value: inverse(c.tensor)}).",
        ),
    ],
)
def test_a_rewrite_gives_the_model_that_its_file_would(db, add, original, rules):
    program, graph = Program(rules, {"inverse": np.reciprocal}), load(original)
    visit_bodies(graph, lambda _, body: program.rewrite(body))
    program.rewrite(graph)
    add(original)
    assert program.rewrite(db).graphs["m"]
    saved = checked(original, db["m"])
    assert saved == save(graph) != original
    assert save(db.add("copy", db["m"].load())) == saved
    assert not program.rewrite(db)["modified"]


def test_a_body_does_not_keep_the_old_data_of_a_captured_constant(db, add):
    stored = add(branch("t = Mul(x, c)", constants="<float c = {1}>"))
    stored.pmap[find(stored, "Initializer")].update(value=3.0, scalar=3.0)
    assert not db.match("Mul(x, c)", where="c.value == 1")
    assert not Program(ONE).rewrite(db)["modified"]
    checked(branch("t = Mul(x, c)", constants="<float c = {3}>"), stored)


def test_what_followed_from_a_changed_constant_is_forgotten(db, add):
    text = "s = Concat<axis = 0>(c, c) r = Expand(x, s) t = Identity(x)"
    stored = add(branch(text, constants="<int64[1] c = {2}>"))
    assert db.match("Concat(a, b) as s", where="s.items == [2, 2]")
    Program("rule r: c {Initializer} if c.value == [2] -> c {value: [1]}.").rewrite(stored)
    assert not db.match("Concat(a, b) as s", where="s.items == [2, 2]")
    assert not db.match("Expand(a, b) as r", where="r.shape == [2, 2]")


def test_a_rule_changes_a_captured_constant_once(db, add):
    add(branch("t = Mul(x, c)", "d = Mul(x, c)", "<float c = {2}>"))
    rule = "rule r: c {Initializer} if c.value == 2 -> c {value: 3.0}."
    Program(rule).rewrite(db)
    checked(branch("t = Mul(x, c)", constants="<float c = {3}>"), db["m"])


def test_bodies_go_with_their_node(db, add):
    add(model(NESTED))
    Program("rule r: Loop(n, k?, x) -> Relu(x).").rewrite(db)
    assert db.sql("SELECT graph FROM graphs").fetchall() == [("m",)]
    assert "Loop" not in operators(save(db["m"], check=True).graph)


def test_an_edit_of_one_body_reaches_the_main_graph(db, add):
    stored = add(original := branch("t = Mul(x, one)", constants="<float one = {1}>"))
    visit_bodies(stored, lambda _, body: Program(ONE).rewrite(body))
    assert not db.match("c {Initializer}")
    assert types(stored) == ["If", "Input", "Input", "Output"]
    checked(original, stored)


def test_a_loaded_model_keeps_its_rewritten_bodies(db, add):
    add(original := model(NESTED))
    Program("rule r: Add(a, b) -> Sum(a, b).").rewrite(db)
    seen = []
    visit_bodies(db["m"].load(), lambda _, body: seen.extend(types(body)))
    assert "Sum" in seen
    assert "Add" not in operators(checked(original, optimize(db["m"].load()).graph).graph)


def test_a_graph_that_was_rewritten_before_it_was_stored(db, tmp_path):
    original = branch("c = Neg(b) d = Neg(c) t = Mul(d, w)", "b = Identity(x)", "<float w = {2}>")
    onnx.save(original, tmp_path / "m.onnx")
    Program("rule r: Identity(x) -> x.").rewrite(graph := load(tmp_path / "m.onnx"))
    db.add("m", graph)
    Program(TWICE).rewrite(db)
    assert operators(checked(original, db["m"]).graph) == ["If", "Mul", "Abs"]


def test_nodes_of_one_name_keep_their_bodies_apart(db, add):
    original = branch("a = Neg(x) t = Neg(a)")
    second = original.graph.node.add()
    second.CopyFrom(original.graph.node[0])
    second.output[0] = original.graph.node[0].name = "z"
    original.graph.output.add().CopyFrom(original.graph.output[0])
    original.graph.output[1].name = "z"
    assert list(add(original).bodies)[::2] == ["z.then_branch", "z.then_branch#2"]
    Program(TWICE).rewrite(db, graphs="m::z.then_branch#2")
    saved = save(db["m"], check=True)
    assert operators(saved.graph) == ["If", "Neg", "Neg", "Abs", "If", "Identity", "Abs"]
    assert_same_results(original, saved, k=np.array(True))


def test_ids_in_facts_name_vertices_of_the_main_graph(db, add):
    stored = add(branch("a = Neg(x) b = Neg(a) t = Neg(b)", "n = Neg(x)"))
    program = Program("input at(v). input kind(t). rule r: Neg(x) as v if at(v) -> Abs(x).")
    facts = {"at": [find(stored, "Neg")], "kind": ["Neg"]}
    assert program.rewrite(db, facts=facts).graphs == {"m": {"r": 1}}
    program = Program("input kind(t). rule r: Neg(x) as v if kind(v._type) -> Abs(x).")
    assert program.rewrite(db, facts={"kind": ["Neg"]}).graphs == {"m": {"r": 3}}


def test_a_query_takes_ids_in_facts_for_those_of_the_main_graph(db, add):
    stored = add(branch("a = Neg(x) b = Neg(a) t = Neg(b)", "n = Neg(x)"))
    program = Program("""
        input at(v).
        chosen(v, t) :- at(v), v {Neg}, t = v._type.
        others(count(v)) :- v {Neg}, not at(v).
    """)
    found = program.query(db, ["chosen", "others"], {"at": range(20)})
    assert found["chosen"].to_pylist() == [{"_graph": "m", "v": find(stored, "Neg"), "t": "Neg"}]
    assert found["others"].to_pydict()["_graph"][0] == "m"
    assert sum(found["others"][1].to_pylist()) == 3
    assert len(found["others"]) == 1 + len(stored.bodies)


def test_dicts_in_facts_reach_the_bodies(db, add):
    add(branch("a = Neg(x) b = Neg(a) t = Neg(b)", "n = Neg(x)"))
    program = Program("input to(c). rule r: Neg(x) as v if to(c), c.op == v._type -> Abs(x).")
    assert program.rewrite(db, facts={"to": [({"op": "Neg"},)]}).graphs == {"m": {"r": 4}}
