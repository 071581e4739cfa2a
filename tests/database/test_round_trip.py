"""What goes into a database comes out again, or is refused with its place."""

import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pytest

from loom import Database, Graph, LoomError
from tests.database.samples import FUSE, VALUES, contents, exact, layers, sample
from tests.support.graphs import build, chain


def test_a_reopened_file_has_ids_ports_properties_and_the_next_id(path):
    with Database(path) as db:
        db.add("g", sample())
    with Database(path) as db:
        loaded = db["g"].load()
        assert type(loaded) is Graph
        assert contents(loaded) == contents(db["g"]) == contents(sample())
        assert loaded.in_vx(3) == [4, 2]
        assert loaded.add_vx() == db["g"].add_vx() == 7


def test_an_hgraph_is_stored_like_a_graph(db, heterograph):
    assert contents(db.add("g", sample().to_hgraph())) == contents(sample())


def test_a_rewrite_keeps_values_that_json_cannot_hold(path, processor):
    expected = sample()
    options = {"select": "w {Initializer} => a {Add}", "rewrite": "w {k: 2} => x {k: 1, rewire: a}"}
    processor.run(expected, **options)
    with Database(path) as db:
        assert processor.run(db.add("g", sample()), **options)["modified"]
    with Database(path) as db:
        assert contents(db["g"]) == contents(expected)


def test_edits_are_written_before_a_query_and_on_close(path):
    with Database(path) as db:
        graph = db.add("g", chain(Graph, 2))
        graph.add_edge(graph.add_vx(), 1)
        assert db.sql("SELECT src FROM edges ORDER BY src").fetchall() == [(0,), (2,)]
        graph.pmap[2] = VALUES
        graph.rm_vx(0)
    with Database(path) as db:
        assert db["g"].edges == [(2, 1)]
        assert exact(db["g"].pmap[2]) == exact(VALUES)


@pytest.mark.parametrize("value", [print, {1}, 1j, {1j: 2}, np.array([None])], ids=repr)
@pytest.mark.parametrize(("element", "place"), [(1, "vertex 1"), ((0, 1), "edge (0, 1)")])
def test_other_values_are_refused_by_location(db, value, element, place):
    db.add("g", sample())
    graph = chain(Graph, 2)
    graph.pmap[element]["attrs"] = {"items": [0, value]}
    with pytest.raises(LoomError) as raised:
        db.add("g", graph, replace=True)
    assert f"{place}: props['attrs']['items'][1]" in str(raised.value)
    assert contents(db["g"]) == contents(sample())


def test_names_are_added_replaced_and_deleted(path):
    with Database(path) as db:
        for name in "cab":
            db.add(name, chain(Graph, 2))
        with pytest.raises(ValueError, match="replace=True"):
            db.add("a", Graph())
        db.add("a", Graph(), replace=True)
        deleted = db["b"]
        del db["b"]
        with pytest.raises(LoomError):
            deleted.add_vx()
        with pytest.raises(KeyError, match="'b'"):
            db["b"]
    with Database(path) as db:
        assert db.names == list(db) == ["a", "c"]
        assert db.sql("SELECT DISTINCT graph FROM vertices").fetchall() == [("c",)]


def test_a_stored_graph_is_copied_and_not_shared(db, processor):
    processor.run(db.add("copy", db.add("g", sample())), **FUSE)
    assert contents(db["g"]) == contents(sample()) != contents(db["copy"])


def stream(table):
    return table.to_reader(max_chunksize=2)


@pytest.mark.parametrize("wrap", [pa.table, stream, pyarrow.dataset.dataset])
def test_add_arrow_agrees_with_from_arrow(db, wrap):
    vertices = pa.table({"id": [9, 2, 5], "_type": ["A", None, "B"], "k": [[1.0], None, []]})
    edges = pa.table({"src": [9, 2, 9], "dst": [5, 5, 2], "w": [b"x", None, b""]})
    graph = db.add_arrow("g", wrap(vertices), wrap(edges))
    assert contents(graph) == contents(Graph.from_arrow(vertices, edges))
    assert (graph.in_vx(5), graph.add_vx()) == ([9, 2], 10)


def test_add_arrow_needs_no_edges(db):
    graph = db.add_arrow("g", layers(1)[0])
    assert (graph.num_vx, graph.num_edges) == (3, 0)


@pytest.mark.parametrize(
    ("ids", "last_edge", "message"),
    [
        ([0, 1, 2, 1], (0, 2), "vertices row 3"),
        ([0, 1, 2, None], (0, 2), "vertices row 3"),
        ([0, 1, 2, -1], (0, 2), "vertices row 3"),
        ([0, 1, 2], (0, 7), "edges row 2.*7"),
        ([0, 1, 2], (7, 0), "edges row 2.*7"),
    ],
)
def test_add_arrow_names_the_bad_row_and_stores_nothing(db, ids, last_edge, message):
    edges = pa.table({"src": [0, 1, last_edge[0]], "dst": [1, 2, last_edge[1]]})
    with pytest.raises(ValueError, match=message):
        db.add_arrow("g", stream(pa.table({"id": ids})), stream(edges))
    assert db.names == []
    assert db.add("g", build(Graph, 1)).num_vx == 1


def test_loops_stay_on_in_a_reopened_file(path):
    with Database(path) as db:
        db.add("looped", Graph(loops=True))
        db.add_arrow("streamed", *db["looped"].to_arrow())
        db.add("plain", Graph())
    with Database(path) as db:
        assert [db[name].loops for name in ("looped", "streamed", "plain")] == [True, True, False]


def test_a_stored_graph_gives_its_tables_with_pending_edits(db):
    graph = db.add("g", sample())
    graph.add_edge(graph.add_vx(), 3)
    assert contents(Graph.from_arrow(*graph.to_arrow())) == contents(graph) != contents(sample())
