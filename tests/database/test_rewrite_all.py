"""A rule file over a database does to each graph what it would do to that graph alone."""

import os
import warnings
from random import Random

import pytest

from loom import Database, Graph, Program
from loom.engine import rewrite_stored
from loom.engine.separable import is_separable
from loom.errors import ArgumentError, GraphError, RewriteError, UnknownNameError
from tests.support.graphs import build, state
from tests.support.random_terms import RuleMaker, file_of, graph_of, random_dag

SHRINK = "rule twice: N(N(x)) -> x.\n"

TOGETHER = [
    "rule r: A(x, y) as a if x < y and a.k != 1 -> D(y, E(x)) {k: a.k}.",
    "rule r: A(x, *rest) as a unless B(a, *_) -> D(*rest, x).",
    "rule r: a {A} => b {k: 1} -> a => c {D} => b {k: 5}.",
    "rule r: a {A} => b -> a {seen: true} => b.",
    "rule r: a {A} unless a => b {k: 1} -> a {alone: true}.",
    "rule r: a {k: 0} =>+ b {k: 2} -> a; b {far: true}.",
]
APART = [
    "rule r: A(x, *_) -> D(x) {origin: x + 0}.",
    "rule r: A(x, *_) if x > 4 -> D(x).",
    "rule r: A(x, *_) if x in [1, 2, 3] -> D(x).",
    "rule r: A(*s) as a, A(*s) as b if a < b -> a, a.",
    "rule r: A(x, *_) unless C(y, y) -> D(x).",
    "rule r: a {A, k: 0}; b {C, k: 1} -> a {D}; b {E}.",
    "rule r: a {A} unless b {C, k: 1} => c {k: 2} -> a {D}.",
    "rule r: A(x, *_) as a if a._content == x._content -> D(x).",
    "some(1) :- v {C, k: 1}. rule r: A(x, *_) if some(1) -> D(x).",
]


def random_graphs(random, count=5):
    graphs = {f"g{n}": graph_of(Graph, random_dag(random), random) for n in range(count)}
    for name, graph in graphs.items():
        graph.pmap["name"] = name
        graph.rm_vx(graph.add_vx(random.randint(1, 3)))  # IDs that are not to be used again
    return graphs | {"empty": Graph()}


def assert_as_if_alone(program, graphs):
    with Database() as db, warnings.catch_warnings(action="ignore"):
        for name, graph in graphs.items():
            db.add(name, graph)
        forecast = program.rewrite(db, max_iterations=3, dry_run=True)
        assert all(state(db[name].load()) == state(graph) for name, graph in graphs.items())
        result = program.rewrite(db, max_iterations=3)
        assert result.graphs == forecast.graphs
        for name, graph in graphs.items():
            alone = program.rewrite(graph, max_iterations=3).rules
            assert state(stored := db[name].load()) == state(graph), name
            assert stored.add_vx() == graph.add_vx()
            assert result.graphs[name] == {k: r.matches for k, r in alone.items() if r.matches}
        edges = sum(graph.num_edges for graph in graphs.values())
        assert len(db.match("a => b", induced=False, deduplicate=False)) == edges
    return result


@pytest.mark.parametrize("rule", TOGETHER + APART)
def test_each_kind_of_rule(rule):
    program = Program(rule)
    assert is_separable(program.rules[0].rewrite_pass) == (rule in TOGETHER)
    assert assert_as_if_alone(program, random_graphs(Random(1), 7))["modified"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("LOOM_EXAMPLES", "40")) // 5))
def test_random_rules(seed, monkeypatch):
    random, rules = Random(seed), []
    monkeypatch.setattr(rewrite_stored, "BATCH_VERTICES", random.choice([40, 1000]))
    for _ in range(2):
        rule = (maker := RuleMaker(random, random_dag(random))).rule()
        rule.results = [maker.result("ABD", [*maker.names.values()])]
        rules.append(rule)
    assert_as_if_alone(Program(file_of(rules)), random_graphs(random))


def test_graphs_that_differ_in_their_own_settings_are_kept_apart():
    def graph(**own):
        edges = [(0, 1), (0, 2, {"_type": "note"}), (1, 2), (2, 3)]
        return build(Graph, ["X", "N", "N", "Y"], edges, **own)

    graphs = {"plain": graph(), "typed": graph(_operand_type=""), "also": graph(_operand_type="")}
    result = assert_as_if_alone(Program(SHRINK), graphs)
    assert result.graphs == {"plain": {}, "typed": {"twice": 1}, "also": {"twice": 1}}


@pytest.fixture
def db(tmp_path):
    with Database(tmp_path / "db.duckdb") as db:
        for name in ("c", "a", "b"):
            db.add(name, build(Graph, ["X", "N", "N", name], [(0, 1), (1, 2), (2, 3)]))
        yield db


def test_only_the_chosen_graphs_change_and_all_keep_their_order(db):
    assert Program(SHRINK).rewrite(db, graphs=["c", "b"]).rules["twice"].matches == 2
    assert [db[name].num_vx for name in "abc"] == [4, 2, 2]
    assert db.match("x {X}")["_graph"].to_pylist() == ["c", "a", "b"]


def test_a_graph_that_is_in_use_has_its_edits_seen_and_sees_the_result(db):
    graph = db["a"]
    kept = graph.pmap[3]
    graph.pmap[0]["_type"] = "Y"
    Program(SHRINK + "rule mark: y {Y} => z -> y => z {marked: True}.").rewrite(db)
    assert (graph.edges, kept["marked"]) == ([(0, 3)], True)
    graph.add_edge(3, graph.add_vx())
    assert len(db.match("a => b => c")) == 1


def test_a_failure_in_one_graph_names_it_and_undoes_all(db, monkeypatch):
    monkeypatch.setattr(rewrite_stored, "BATCH_VERTICES", 8)
    monkeypatch.setattr("loom.engine.convergence.MAX_ROUNDS", 3)
    with pytest.raises(RewriteError, match="do not settle") as caught:
        Program(SHRINK + "rule again: a(x) -> a(x).").rewrite(db)
    assert "in the graph 'a'" in caught.value.__notes__
    assert len(db.match("a {N} => b {N}")) == 3


def test_an_interrupt_undoes_the_batches_that_were_written(db, monkeypatch):
    monkeypatch.setattr(rewrite_stored, "BATCH_VERTICES", 4)

    def stop(kind):
        if kind == "b":
            raise KeyboardInterrupt
        return True

    with pytest.raises(KeyboardInterrupt):
        Program(
            SHRINK + "rule r: X() as x, _(x) as y if not stop(y._type) -> x, x.", {"stop": stop}
        ).rewrite(db)
    assert len(db.match("a {N} => b {N}")) == 3


def test_a_type_that_some_graph_has_is_no_misspelling(db, monkeypatch):
    monkeypatch.setattr(rewrite_stored, "BATCH_VERTICES", 4)
    db.add("d", build(Graph, ["Relu"]))
    db.add("e", build(Graph, ["X", "Relu6", "N", "N"]))
    Program("rule r: Relu6(x) -> x.").rewrite(db, graphs=["d", "e"])
    with pytest.warns(UserWarning, match="did you mean 'Relu'"):
        Program("rule r: Relu6(x) -> x.").rewrite(db, graphs="d")


def test_wrong_requests_are_refused(db, tmp_path):
    with pytest.raises(UnknownNameError):
        Program(SHRINK).rewrite(db, graphs=["z"])
    with pytest.raises(ArgumentError, match="Database"):
        Program(SHRINK).rewrite(Graph(), dry_run=True)
    db.close()
    with Database(tmp_path / "db.duckdb", read_only=True) as again:
        assert Program(SHRINK).rewrite(again, dry_run=True)["modified"]
        with pytest.raises(GraphError, match="read-only"):
            Program(SHRINK).rewrite(again)
