"""`loom.edit`: each bulk call, what is refused, and what is undone."""

from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pytest

from loom import Database, Graph, LoomError, edit
from loom.graph.host import host_of
from tests.support.graphs import build, chain, found, moved_to, state


@contextmanager
def undone(graph, **options):
    before = state(graph)
    with pytest.raises(ZeroDivisionError), edit(graph, **options) as change:
        yield change
        raise ZeroDivisionError
    assert state(graph) == before


def test_vertices_get_new_ids_or_those_given(host):
    graph = chain(host, 2)
    with edit(graph) as change:
        assert change.add_vertices({"_type": ["A", None]}) == [2, 3]
        assert change.add_vertices(pa.table({"id": [9, 7], "k": [1, 2]})) == [9, 7]
    assert [graph.pmap[v] for v in (2, 3, 7, 9)] == [{"_type": "A"}, {}, {"k": 2}, {"k": 1}]
    assert graph.add_vx() == 10


def test_edges_go_last_and_a_repeated_pair_gains_a_use(host, processor):
    graph = build(host, 3, [(1, 2, {"index": 0})])
    with edit(graph) as change:
        change.add_edges({"src": [0, 1, 0], "dst": [2, 2, 2], "index": [1, 2, 3]})
    assert graph.in_vx(2) == [1, 0]
    assert graph.pmap[1, 2] == {"index": 0, "_also": [{"index": 2}]}
    assert found(processor, graph, "a {@uses: 2} ={index: 3}> b {@operands: 4}") == [(0, 2)]


def test_the_tables_of_a_graph_give_its_ports_and_reserved_names_to_another(host):
    original = build(
        Graph, [{"id": "x", "2d": 1}, {}, {}, {}], [(1, 3), (0, 3), (0, 2, {"src": 7})]
    )
    vertices, edges = original.to_arrow()
    assert '"id"' in vertices.column_names
    assert "_in_port" in edges.column_names
    with edit(graph := build(host, 4)) as change:
        change.set(vertices)
        change.add_edges(edges)
    assert (graph.pmap[0], graph.pmap[0, 2]) == ({"id": "x", "2d": 1}, {"src": 7})
    assert (graph.in_vx(3), graph.out_vx(0), graph.pmap[1, 3]) == ([1, 0], [3, 2], {})


def test_given_ports_order_the_new_inputs_after_the_old(host):
    with edit(graph := build(host, 5, [(3, 4)])) as change:
        change.add_edges({"src": [0, 1, 2], "dst": [4, 4, 4], "_in_port": [None, 1, 0]})
    assert graph.in_vx(4) == [3, 2, 1, 0]


def test_set_passes_over_nulls_and_reaches_a_kept_dict(host):
    graph = build(host, [{"k": 1, "j": 1}, {"k": 1}])
    kept = graph.pmap[0]
    with edit(graph) as change:
        change.set({"id": [1, 0], "k": [None, 2], "shape": [[3], [4]]})
    assert (kept, graph.pmap[1]) == ({"k": 2, "j": 1, "shape": [4]}, {"k": 1, "shape": [3]})


@pytest.mark.parametrize("kind", [list, set, iter, dict.fromkeys, np.array, pa.array])
def test_removing_takes_any_collection(host, kind):
    graph = chain(host, 5)
    with edit(graph) as change:
        change.remove_vertices(kind([3, 0, 3]))
    assert (graph.vertices, graph.edges) == ([1, 2, 4], [(1, 2)])


def test_redirect_keeps_ports_and_spares_the_new_vertex_a_loop(host):
    graph = build(host, 4, [(0, 2, {"index": 0}), (1, 2, {"index": 1}), (0, 3)])
    with edit(graph) as change:
        change.redirect({"old": [0], "new": [3]})
    assert (graph.in_vx(2), graph.pmap[3, 2], graph.in_vx(3)) == ([3, 1], {"index": 0}, [0])


def test_redirect_swaps_two_vertices(host):
    graph = build(host, 3, [(0, 2, {"index": 0}), (1, 2, {"index": 1})])
    with edit(graph) as change:
        change.redirect({"old": [0, 1], "new": [1, 0]})
    assert (graph.in_vx(2), graph.pmap[1, 2]) == ([1, 0], {"index": 0})


def test_empty_tables_change_nothing(host):
    before = state(graph := chain(host, 2))
    with edit(graph) as change:
        assert change.add_vertices({}) == []
        change.add_edges({"src": [], "dst": []})
        change.set({"id": [], "k": []})
        change.remove_vertices([])
        change.redirect({"old": [], "new": []})
    assert state(graph) == before


@pytest.mark.parametrize("host", ["Graph", "HGraph"], indirect=True)
def test_initializers_run_and_the_table_wins(host):
    def initialize(graph, element):
        graph.pmap[element].update(k=0, j=0)

    graph = host(vinit=initialize, einit=initialize)
    with edit(graph) as change:
        change.add_vertices({"k": [1, None]})
        change.add_edges({"src": [0], "dst": [1], "k": [2]})
    assert [graph.pmap[e] for e in (0, 1, (0, 1))] == [{"k": k, "j": 0} for k in (1, 0, 2)]


@pytest.mark.parametrize(
    ("call", "argument", "words"),
    [
        ("add_vertices", {"id": [5, 2]}, "row 1: id 2 is not new"),
        ("add_vertices", {"id": [5, 5]}, "row 1: id 5 is repeated"),
        ("add_vertices", 3, "must be an Arrow table"),
        ("add_edges", {"src": [0, 0], "dst": [2, 7]}, "row 1: dst 7 is not a vertex"),
        ("add_edges", {"src": [1], "dst": [1]}, "row 0: .* self-loop"),
        ("add_edges", {"src": [1]}, "no column 'dst'"),
        ("set", {"id": [0, None], "k": [1, 1]}, "row 1: id is null"),
        ("set", {"id": [0, 0], "k": [1, 2]}, "row 1: id 0 is repeated"),
        ("remove_vertices", [0, 7], "row 1: id 7 is not a vertex"),
        ("remove_vertices", 0, "a collection of vertices"),
        ("redirect", {"old": [0, 0], "new": [1, 2]}, "row 1: old 0 is repeated"),
        ("redirect", {"old": [0], "new": [7]}, "row 0: new 7 is not a vertex"),
    ],
)
def test_a_bad_call_names_its_row_and_changes_nothing(host, call, argument, words):
    before = state(graph := chain(host, 3))
    with edit(graph) as change, pytest.raises(LoomError, match=words):
        getattr(change, call)(argument)
    assert state(graph) == before


def test_bulk_calls_need_an_open_edit_of_all_of_a_writable_graph(host):
    graph = chain(host, 2)
    with edit(graph, only=[0]) as change, pytest.raises(LoomError, match="no bulk calls"):
        change.remove_vertices([0])
    with edit(graph) as change:
        graph.read_only = True
        with pytest.raises(LoomError, match="read-only"):
            change.remove_vertices([0])
    with pytest.raises(LoomError, match="has ended"):
        change.remove_vertices([0])


def test_an_inner_block_fails_alone_and_an_outer_one_undoes_rewrites(host, processor):
    graph = chain(host, 3)
    kept = graph.pmap[1]
    with undone(graph) as change:
        change.set({"id": [1], "k": [1]})
        with undone(graph):
            processor.run(graph, "a {k: 1}", rewrite="0")
        assert processor.run(graph, "a {k: 1}", rewrite="a {k: 2} => x")["modified"]
        assert kept == {"k": 2}
    assert (kept, graph.add_vx()) == ({}, 3)
    kept["k"] = 3
    assert found(processor, graph, "a {k: 3}") == [(1,)]


def test_erasing_is_undone(host, processor):
    graph = moved_to(host, Graph.from_arrow({"id": [5, 9000]}, {"src": [5], "dst": [9000]}))
    with undone(graph):
        graph.erase()
        graph.add_edge(*graph.add_vx(2))
        assert found(processor, graph, "a => b") == [(0, 1)]
    assert found(processor, graph, "a => b") == [(5, 9000)]


def test_an_edit_of_only_some_vertices_is_undone(host, processor):
    graph = build(host, "ABCD", [(0, 1, {"w": 1}), (1, 2, {"w": 2}), (0, 3), (2, 3)])
    kept = graph.pmap[0, 1]
    with undone(graph, only=[0, 1, 2]):
        graph.pmap["name"] = kept["w"] = graph.pmap[0]["k"] = 7
        graph.pmap[2] = {}
        graph.add_edge([0, 2], graph.add_vx())
        graph.add_edge(0, 2)
        graph.pmap[0, 2]["w"] = 3
        graph.rm_vx(1)
        assert found(processor, graph, "a ={w: 3}> b") == [(0, 2)]
    assert graph.add_vx() == 4
    graph.add_edge(0, [2, 4])
    assert (graph.pmap[0, 2], graph.pmap[4], kept) == ({}, {}, {"w": 1})


def test_an_edit_of_only_some_vertices_commits_nothing():
    with Database() as database:
        graph = database.add("g", Graph())
        commits = database._catalog.commits
        with edit(graph, only=()):
            graph.add_vx()
        assert (database._catalog.commits, graph.load().vertices) == (commits, [0])


def test_a_database_shows_a_block_once_it_has_ended():
    with Database() as database:
        graph = database.add("g", Graph(loops=True))
        with edit(graph) as change:
            change.add_edges({"src": [graph.add_vx()], "dst": [0]})
            assert not len(database.match("a => a"))
        assert len(database.match("a => a")) == 1


def test_an_undone_use_is_no_longer_counted(host, processor):
    graph = chain(host, 2)
    with undone(graph):
        graph.pmap[0, 1] = {"_also": [{}]}
        assert found(processor, graph, "a {@uses: 2}") == [(0,)]
    assert found(processor, graph, "a {@uses: 2}") == []


def test_ports_that_are_read_after_others_were_freed_are_undone_too():
    """The new lists may be where the freed ones were, and must not pass for saved."""
    tables = {"id": range(4096)}, {"src": range(0, 4096, 2), "dst": range(1, 4096, 2)}
    graph = Graph.from_arrow(*tables)
    with pytest.raises(ZeroDivisionError), edit(graph):
        graph.rm_vx(range(2048))
        host_of(graph).overlay.flush()
        assert len(graph.source) == 1024
        graph.rm_edge([(v, v + 1) for v in range(2048, 4096, 2)])
        raise ZeroDivisionError
    assert state(graph) == state(Graph.from_arrow(*tables))
