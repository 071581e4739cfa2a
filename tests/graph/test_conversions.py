"""Graphs to and from Arrow tables and HGraph."""

import pyarrow as pa
import pytest
from hypothesis import given

from loom import Graph, LoomError, edit, read_graph, write_graph
from tests.database.samples import contents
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


def test_from_arrow_takes_names_as_they_are():
    props = {"type": "f32", "Name": "a", '"id"': 1, " b": 2, "_in_port": 3}
    assert Graph.from_arrow(pa.Table.from_pylist([{"id": 0, **props}])).pmap[0] == props


@given(random=randoms)
def test_to_arrow_is_the_inverse_of_from_arrow(random):
    model = random_model(random)
    graph = realize(Graph, model)
    for _ in range(3):
        for _ in range(6):
            random_edit(random, model, graph)
        graph = Graph.from_arrow(*graph.to_arrow())
        assert state(graph) == model.state()


@pytest.mark.parametrize(
    ("edges", "ports"),
    [
        ([(1, 2), (0, 2), (0, 3)], None),
        ([(0, 3), (0, 2), (1, 2)], None),
        ([(1, 2), (0, 3), (0, 2)], [None, 1, 0]),
    ],
)
def test_ports_have_a_column_only_if_both_ends_are_out_of_order(edges, ports):
    graph = build(Graph, 4, edges)
    assert graph.to_arrow()[1].to_pydict().get("_in_port") == ports
    assert contents(Graph.from_arrow(*graph.to_arrow())) == contents(graph)


@pytest.mark.parametrize(
    ("shape", "kind"),
    [([3], pa.list_(pa.int64())), *((other, pa.json_()) for other in [(3,), [3.0], [True], None])],
    ids=str,
)
def test_a_column_keeps_its_type_unless_an_edit_does_not_fit_it(processor, tmp_path, shape, kind):
    columns = {"_type": pa.array(["A", "B"] * 200).dictionary_encode(), "shape": [[1, 2]] * 400}
    graph = Graph.from_arrow(pa.table({"id": range(400), **columns, "attrs": [{}] * 400}))
    processor.run(graph, select="a {A}", rewrite="a {C, k: 1}")
    with edit(graph) as change:
        change.add_vertices({"k": pa.array(range(100), pa.int8())})
    graph.pmap[1]["shape"] = shape
    graph.rm_vx(3)
    vertices, edges = graph.to_arrow()
    assert [vertices[key].type for key in ("_type", "k", "shape")] == [
        pa.string(),
        pa.int64(),
        kind,
    ]
    write_graph(graph, tmp_path / "g.parquet")
    for copy in Graph.from_arrow(vertices, edges), read_graph(tmp_path / "g.parquet"):
        assert contents(copy) == contents(graph)


@pytest.mark.parametrize("props", [{"f": [len]}, {"f": "\ud800"}, {1: 2}], ids=ascii)
def test_to_arrow_names_a_property_that_no_table_can_hold(props):
    graph = build(Graph, 2, [(0, 1)])
    graph.pmap[0, 1] = props
    with pytest.raises(LoomError, match=r"edge \(0, 1\), property ('f'|1)"):
        graph.to_arrow()
