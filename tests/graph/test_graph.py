"""What `Graph` promises beyond HGraph's behaviour, and what needs no HGraph to check."""

import copy
import json
import pickle

import pytest

from loom import Graph
from tests.support.graphs import build, state


def reordered():
    graph = build(Graph, [{"shape": [1]}, "B", "C"], [(0, 1), (0, 2, {"w": [1]}), (1, 2)], name="g")
    graph.in_vx(2, order=[1, 0])
    graph.out_vx(0, order=[2, 1])
    return graph


@pytest.mark.parametrize(
    "duplicate",
    [Graph.copy, copy.deepcopy, lambda graph: pickle.loads(pickle.dumps(graph))],
    ids=["copy", "deepcopy", "pickle"],
)
def test_a_duplicate_keeps_port_order_and_shares_nothing(duplicate):
    graph = reordered()
    other = duplicate(graph)
    assert state(other) == state(graph)
    other.pmap[0]["shape"].append(2)
    other.pmap[0, 2]["w"].append(2)
    other.rm_vx(1)
    assert state(graph) == state(reordered())


def test_assigning_a_dict_copies_it():
    graph, props = build(Graph, 2), {"shape": [1]}
    graph.pmap[0] = props
    graph.pmap[1] = graph.pmap[0]
    props["shape"].append(2)
    graph.pmap[1]["shape"].append(3)
    assert (graph.pmap[0], graph.pmap[1]) == ({"shape": [1]}, {"shape": [1, 3]})


def test_properties_pass_for_plain_dicts_and_lists():
    props = reordered().pmap[0]
    assert isinstance(props, dict)
    assert isinstance(props["shape"], list)
    assert json.dumps(props) == '{"shape": [1]}'


def test_ids_are_never_reused(host):
    graph = build(host, 2)
    graph.rm_vx(1)
    assert graph.add_vx() == 2


def test_self_loops_and_repeated_edges_are_ignored(host):
    graph = build(host, 2, [(0, 1, {"w": 1})])
    assert graph.add_edge([0, 1], [0, 1]) == [(1, 0)]
    assert graph.pmap[0, 1] == {"w": 1}


def test_remove_subgraph_takes_all_that_a_vertex_reaches(host):
    graph = build(host, 5, [(0, 1), (1, 2), (1, 3), (4, 3)])
    graph.remove_subgraph(1)
    assert (graph.vertices, graph.edges) == ([0, 4], [])
