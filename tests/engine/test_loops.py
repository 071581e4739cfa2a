"""Self-loops: where a graph may have one, what matches it, and what a rewrite makes of it."""

import pytest

from loom import Graph, LoomError
from loom.engine import IsoMatchPolicy, Processor
from loom.errors import RewriteError
from tests.support.graphs import build, chain, found, moved_to

with_loops = pytest.mark.parametrize("host", ["Graph", "stored"], indirect=True)


def looped(host):
    edges = [(0, 1), (1, 1, {"w": 1}), (1, 2), (2, 3), (3, 2)]
    return moved_to(host, build(lambda: Graph(loops=True), "ABCD", edges))


@with_loops
def test_an_induced_match_needs_the_loop_in_the_pattern(host, processor):
    graph = looped(host)
    assert found(processor, graph, "a {A} => b") == found(processor, graph, "b {B}") == []
    assert found(processor, graph, "a => b ={w: 1}> b") == [(0, 1)]
    assert found(Processor(IsoMatchPolicy(induced=False)), graph, "a {A} => b") == [(0, 1)]


@with_loops
def test_a_path_back_is_a_loop_or_a_cycle(host, processor):
    assert found(processor, looped(host), "a =>+ a") == [(1,), (2,), (3,)]


@with_loops
@pytest.mark.parametrize(
    ("rewrite", "loops"), [("b", []), ("x {rewire: b}", []), ("x {rewire: b} => x", [(4, 4)])]
)
def test_a_rewrite_has_a_loop_only_where_it_writes_one(host, processor, rewrite, loops):
    graph = looped(host)
    processor.run(graph, "b => b", rewrite=rewrite)
    assert [(s, t) for s, t in graph.edges if s == t] == loops
    assert graph.num_edges == 4 + len(loops)


def test_a_graph_without_loops_refuses_to_get_one(host, processor):
    with pytest.raises(RewriteError, match=r"loops=True"):
        processor.run(chain(host, 2), "a", rewrite="a => a")


def test_an_hgraph_refuses_a_loop(heterograph):
    with pytest.raises(LoomError, match="vertex 1 has a self-loop"):
        looped(Graph).to_hgraph()
