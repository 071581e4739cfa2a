"""`topological_order`, on every kind of host."""

import pickle
from itertools import combinations, pairwise, permutations
from random import Random
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest

from loom import Graph, topological_order
from loom.errors import ArgumentError, CycleError, GraphError
from loom.graph.bulk import edge_array
from loom.graph.reach import cyclic_components, on_cycles, reached
from tests.support.graphs import build


def test_an_empty_graph_has_an_empty_order(host):
    assert topological_order(host()) == topological_order(host(), key=abs) == []


def test_ascending_edges_give_the_vertices_that_are_left(host):
    graph = build(host, 4, [(0, 3), (2, 3)])
    graph.rm_vx(1)
    assert topological_order(graph) == [0, 2, 3]


@pytest.mark.parametrize("seed", range(6))
def test_the_order_is_the_least_of_all_valid_ones(host, seed):
    rng = Random(seed)
    edges = rng.sample(list(combinations(rng.sample(range(6), 6), 2)), 5)
    valid = [
        list(p) for p in permutations(range(6)) if all(p.index(s) < p.index(t) for s, t in edges)
    ]
    graph = build(host, 6, edges)
    assert topological_order(graph) == min(valid)
    assert topological_order(graph, key=lambda vertex: -vertex) == max(valid)


def test_the_key_is_asked_as_each_vertex_becomes_ready(host):
    asked = []
    graph = build(host, 4, [(2, 1), (2, 0)])
    order = topological_order(graph, key=lambda vertex: asked.append(vertex) or len(asked))
    assert order == asked == [2, 3, 0, 1]


def test_operands_are_pulled_ahead_of_their_reader(host):
    graph = build(host, 5, [(2, 0), (3, 0), (4, 0)])
    assert topological_order(graph) == [1, 2, 3, 4, 0]
    assert topological_order(graph, operands=lambda _: [4, 1, 99, 3]) == [4, 3, 2, 0, 1]


def test_two_ways_to_decide_the_order_are_refused():
    with pytest.raises(ArgumentError, match="only one"):
        topological_order(Graph(), key=abs, operands=range)


@pytest.mark.parametrize("options", [{}, {"key": abs}, {"operands": range}])
def test_a_cycle_is_named_without_what_is_before_or_after_it(host, options):
    graph = build(host, 5, [(4, 1), (1, 2), (2, 3), (3, 1), (1, 0)])
    with pytest.raises(GraphError, match=r"the cycle 1 => 2 => 3 => 1$") as caught:
        topological_order(graph, **options)
    assert caught.value.cycle == pickle.loads(pickle.dumps(caught.value)).cycle == [1, 2, 3]


def test_a_self_loop_is_a_cycle(monkeypatch):
    looped = SimpleNamespace(topology=lambda: (np.arange(2), np.array([[0, 1], [1, 1]])))
    monkeypatch.setattr("loom.graph.order.host_of", lambda graph: graph)
    with pytest.raises(CycleError, match=r"the cycle 1 => 1$") as caught:
        topological_order(looped)
    assert caught.value.cycle == [1]


def test_depth_is_no_limit():
    downwards = list(reversed(range(5000)))
    graph = build(Graph, 5000, pairwise(downwards))
    assert topological_order(graph) == topological_order(graph, operands=graph.in_vx) == downwards
    graph.add_edge(0, 4999)
    with pytest.raises(CycleError, match=r"4995 => \.\.\. => 1 => 0$") as caught:
        topological_order(graph)
    assert caught.value.cycle == [0, *downwards[:-1]]


def test_cycles_and_reach_agree_with_networkx():
    random = Random(0)
    for _ in range(200):
        count = random.randint(2, 12)
        edges = [random.choices(range(count), k=2) for _ in range(random.randrange(2 * count))]
        graph = nx.empty_graph(count, nx.DiGraph)
        graph.add_edges_from(edges)
        sources, targets = edge_array(edges).T
        closing = [nx.has_path(graph, target, source) for source, target in edges]
        assert on_cycles(sources, targets).tolist() == closing
        after = nx.descendants(graph, 1) | {1}
        assert set(np.flatnonzero(reached(np.arange(count) == 1, sources, targets))) == after
        parts = nx.strongly_connected_components(graph.subgraph(after))
        found = nx.utils.groups(cyclic_components([1], graph.successors)).values()
        assert sorted(map(sorted, found)) == sorted(sorted(p) for p in parts if len(p) > 1)
