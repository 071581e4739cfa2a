"""The views, their helpers, and matching over many graphs."""

import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings

from loom import Database, Graph, LoomError, query
from loom.engine import IsoMatchPolicy, Processor
from tests.database.samples import FUSE, contents, sample
from tests.support.graphs import build, chain, realize
from tests.support.strategies import random_model, random_pattern, randoms

WITHOUT_LOOM = """
import json, sys
sys.modules["loom"] = None
import duckdb
connection = duckdb.connect(sys.argv[1], read_only=True)
print(json.dumps([connection.execute(text).fetchall() for text in sys.argv[2:]]))
"""


def test_the_views_work_in_plain_duckdb(path):
    with Database(path) as db:
        db.add("g", build(Graph, [{"_type": "A", "k": 1}, {}], [(0, 1, {"_type": "E"})], _type="G"))
    answers = {
        "FROM graphs": [["g", "G", '{"_type":"G"}']],
        "FROM vertices ORDER BY id": [["g", 0, "A", '{"_type":"A","k":1}'], ["g", 1, None, "{}"]],
        "FROM edges": [["g", 0, 1, "E", '{"_type":"E"}']],
        "FROM degrees ORDER BY id": [["g", 0, 0, 1], ["g", 1, 1, 0]],
        "FROM descendants('g', 0)": [[1]],
        "FROM ancestors('g', 1)": [[0]],
    }
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_LOOM, path, *answers])
    assert json.loads(printed) == list(answers.values())


@pytest.mark.parametrize(
    ("view", "columns"),
    [
        ("graphs", "graph type props"),
        ("vertices", "graph id type props"),
        ("edges", "graph src dst type props"),
        ("degrees", "graph id in_degree out_degree"),
    ],
)
def test_the_views_have_their_columns(db, view, columns):
    assert [row[0] for row in db.sql(f"DESCRIBE {view}").fetchall()] == columns.split()


def test_props_are_valid_json_whatever_they_hold(db):
    db.add("g", sample())
    props = json.loads(db.sql("SELECT props FROM vertices WHERE id = 4").fetchall()[0][0])
    assert (props["bytes"], props["tuple"]) == (None, [1, [2, []], []])


def test_reachability_ends_on_cycles_and_stays_in_its_graph(db):
    db.add("loop", build(Graph, 4, [(0, 1), (1, 2), (2, 1)]))
    db.add("chain", chain(Graph, 9))
    assert db.sql("FROM descendants('loop', 0) ORDER BY id").fetchall() == [(1,), (2,)]
    assert db.sql("FROM ancestors('loop', 1) ORDER BY id").fetchall() == [(0,), (1,), (2,)]
    assert db.sql("FROM descendants('loop', 3)").fetchall() == []


def test_degrees_follow_rewrites_and_edits(db, processor):
    graph = db.add("g", sample())
    processor.run(graph, **FUSE)
    graph.add_edge(0, 5)
    expected = [(v, len(graph.in_vx(v)), len(graph.out_vx(v))) for v in graph.vertices]
    assert (
        db.sql("SELECT id, in_degree, out_degree FROM degrees ORDER BY id").fetchall() == expected
    )


def test_query_works_on_any_host(host):
    graph = build(host, ["A", "B", {"_type": "B", "f": b"raw"}], [(0, 1), (1, 2)])
    text = "SELECT type, count(*) FROM descendants(0) JOIN vertices USING (id) GROUP BY ALL"
    assert query(graph, text).fetchall() == [("B", 2)]
    graph.rm_vx(2)
    assert query(graph, text).fetchall() == [("B", 1)]


def test_query_spells_out_a_lone_surrogate():
    vertices = [{"_type": "a\ud800", "k\udc00": ["\udfff", b""]}, "B"]
    graph = build(Graph, vertices, [(0, 1, {"_type": "\ud800"})], _type="g\ud800")
    types = " UNION ALL ".join(f"SELECT type FROM {v}" for v in ("graphs", "vertices", "edges"))
    found = {kind for (kind,) in query(graph, types).fetchall()}
    assert found == {r"g\ud800", r"a\ud800", "B", r"\ud800"}
    ((props,),) = query(graph, "SELECT props FROM vertices WHERE id = 0").fetchall()
    assert json.loads(props)[r"k\udc00"] == [r"\udfff", None]
    assert graph.pmap[0]["_type"] == "a\ud800"


@pytest.mark.parametrize("limit", ["2GB", 2 * 10**9, 2e9, "2e9", np.int64(2e9), np.float32(2e9)])
def test_memory_limit_takes_any_number_of_bytes(limit):
    with Database(memory_limit=limit) as limited:
        assert limited.sql("SELECT current_setting('memory_limit')").fetchall() == [("1.8 GiB",)]


@pytest.mark.parametrize("limit", ["much", True, float("nan"), float("inf"), [1], 0, 1.5])
def test_a_memory_limit_that_cannot_work_is_named(limit):
    with pytest.raises(LoomError, match="memory_limit"):
        Database(memory_limit=limit)


def test_query_on_a_stored_graph_sees_only_that_graph(db):
    db.add("other", chain(Graph, 9))
    graph = db.add("g", chain(Graph, 3))
    assert query(graph, "SELECT count(*) FROM vertices WHERE id > ?", [0]).fetchall() == [(2,)]
    assert db.sql("SELECT count(*) FROM vertices").fetchall() == [(12,)]


def test_bad_sql_is_a_loom_error(db):
    with pytest.raises(LoomError, match="nowhere"):
        db.sql("FROM nowhere")


def test_matches_can_be_joined_and_grouped(db):
    db.add("one", build(Graph, ["A", "B", "B"], [(0, 1), (0, 2)]))
    db.add("two", build(Graph, ["A", "C"], [(0, 1)]))
    text = """SELECT graph, type, count(*) FROM m JOIN vertices ON graph = _graph AND id = m.b
        GROUP BY ALL ORDER BY ALL"""
    assert db.sql(text, m=db.match("a {A} => b")).fetchall() == [("one", "B", 2), ("two", "C", 1)]


def test_no_match_spans_two_graphs(db):
    db.add("left", build(Graph, ["A", "X", "X"], [(0, 1)]))
    db.add("right", build(Graph, ["X", "X", "B"], [(1, 2)]))
    for select in ("a {A}; b {B}", "a {A} => x => b {B}"):
        assert db.match(select).to_pylist() == []
    db.add("both", build(Graph, ["B", "A"]))
    assert db.match("a {A}; b {B}").to_pylist() == [{"_graph": "both", "a": 1, "b": 0}]


def test_graphs_are_chosen_by_name(db):
    assert db.match("a => b").to_pydict() == {"_graph": [], "a": [], "b": []}
    for name in ("one", "two", "three"):
        db.add(name, chain(Graph, 2))
    for graphs, expected in [("two", ["two"]), (["three", "one"], ["one", "three"]), ([], [])]:
        assert db.match("a => b", graphs)["_graph"].to_pylist() == expected
    assert db.match("a => b", max_n=2)["_graph"].to_pylist() == ["one", "two"]
    with pytest.raises(LoomError, match="four"):
        db.match("a => b", ["four"])


@settings(max_examples=15)
@given(randoms)
def test_matching_all_graphs_is_matching_each(random):
    models = [random_model(random) for _ in range(3)]
    graphs = {f"g{n}": realize(Graph, model) for n, model in enumerate(models)}
    with Database() as db:
        for name, graph in graphs.items():
            db.add(name, graph)
        for model in models:
            induced, deduplicate = random.random() < 0.5, random.random() < 0.5
            select = random_pattern(random, model, induced=induced).text
            processor = Processor(IsoMatchPolicy(induced=induced), snapshot=False)
            expected = [
                {"_graph": name, **match}
                for name, graph in graphs.items()
                for match in processor.match(graph, select, deduplicate=deduplicate).to_pylist()
            ]
            found = db.match(select, induced=induced, deduplicate=deduplicate)
            assert found.to_pylist() == expected, select


@pytest.mark.parametrize(
    "word", ["it's", 'a"b', "a.b", "a/b~0", "$", "*", "[0]", "0", "a\\b", "é 😀\n", "x'); --"]
)
def test_awkward_words_work_as_names_types_values_and_keys(db, processor, word):
    expected = build(Graph, [{"_type": word, word: 1.0, "k": word}, {"_type": word}], [(0, 1)])
    graph, quoted = db.add(word, expected), json.dumps(word)
    select = f"graph {{{quoted}, k: {quoted}}} => Graph"
    assert db.match(select, word).to_pylist() == [{"_graph": word, "graph": 0, "Graph": 1}]
    assert db.sql("SELECT DISTINCT graph, type FROM vertices").fetchall() == [(word, word)]
    for each in (graph, expected):
        processor.run(each, select=select, rewrite=f"graph {{K: {quoted}}} => Graph")
    assert contents(graph.load()) == contents(expected)
