"""Graphs from Arrow tables, and to and from HGraph."""

import pyarrow as pa
import pytest
from hypothesis import given

from loom import Graph, LoomError
from tests.support.edits import random_edit
from tests.support.graphs import build, found, realize, state
from tests.support.strategies import random_model, randoms


def test_columns_become_properties_and_null_means_absent():
    graph = Graph.from_arrow(
        pa.table({"id": [7, 2, 5], "_type": ["A", None, "B"], "shape": [[1, 2], [], None]}),
        pa.table({"src": [7, 2], "dst": [5, 5], "w": [0, None]}),
    )
    assert {vertex: graph.pmap[vertex] for vertex in graph.vertices} == {
        2: {"shape": []},
        5: {"_type": "B"},
        7: {"_type": "A", "shape": [1, 2]},
    }
    assert (graph.pmap[7, 5], graph.pmap[2, 5]) == ({"w": 0}, {})
    assert graph.in_vx(5) == [7, 2]
    assert graph.add_vx() == 8


def test_equal_rows_do_not_share_properties(processor):
    graph = Graph.from_arrow(pa.table({"id": [0, 1, 2], "_type": ["A"] * 3}))
    graph.pmap[0]["_type"] = "B"
    processor.run(graph, select="a {A}", rewrite="a {C}", max_n=1)
    assert [graph.pmap[vertex]["_type"] for vertex in graph.vertices] == ["B", "C", "A"]


def test_ids_beyond_32_bits_match_and_rewrite(processor):
    big = 2**60
    graph = Graph.from_arrow(pa.table({"id": [1, big]}), pa.table({"src": [big], "dst": [1]}))
    processor.run(graph, select="a => b", rewrite="a => x {rewire: b}")
    assert found(processor, graph, "a => b") == [(big, big + 1)]


@pytest.mark.parametrize(
    ("vertices", "edges", "words"),
    [
        ({"name": [0]}, None, "'id'"),
        ({"id": ["a"]}, None, "integers"),
        ({"id": [0, None]}, None, "row 1"),
        ({"id": [0, -1]}, None, "row 1"),
        ({"id": [0, 1, 0]}, None, "row 2"),
        ({"id": [0, 1]}, {"src": [0]}, "'dst'"),
        ({"id": [0, 1]}, {"src": [0, 1], "dst": [1, 9]}, "row 1"),
    ],
)
def test_a_bad_table_is_refused_with_the_place(vertices, edges, words):
    with pytest.raises(ValueError, match=words) as caught:
        Graph.from_arrow(pa.table(vertices), edges and pa.table(edges))
    assert isinstance(caught.value, LoomError)


@given(random=randoms)
def test_conversion_keeps_ids_ports_and_properties_and_the_result_works(heterograph, random):
    model = random_model(random)
    graph = realize(heterograph.HGraph, model)
    for convert in Graph.from_hgraph, Graph.to_hgraph, Graph.from_hgraph:
        for _ in range(6):
            random_edit(random, model, graph)
        graph = convert(graph)
        assert state(graph) == model.state()


def test_a_converted_graph_shares_no_properties_with_its_source(heterograph):
    source = build(heterograph.HGraph, [{"shape": [1]}])
    graph = Graph.from_hgraph(source)
    result = graph.to_hgraph()
    assert isinstance(result, heterograph.HGraph)
    source.pmap[0]["shape"].append(2)
    result.pmap[0]["shape"].append(3)
    assert graph.pmap[0] == {"shape": [1]}
