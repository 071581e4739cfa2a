"""A rewrite edits an HGraph's insides in bulk, and must leave what its public calls would."""

from random import Random

import pytest

from tests.support.graphs import build, found, state


def insides(graph):
    """The index maps and the graph-tool graph, which HGraph lets its users read."""
    edges = sorted(map(tuple, graph.igraph.get_edges().tolist()))
    return dict(graph.to_ivx), dict(graph.to_vx), graph.igraph.num_vertices(), edges


@pytest.mark.parametrize("size", [9, 600])
def test_a_bulk_rewrite_equals_public_calls_and_the_graph_keeps_working(
    heterograph, processor, size
):
    edges = [(vertex, vertex + 1, {"w": vertex}) for vertex in range(size - 1)]
    bulk, manual = (build(heterograph.HGraph, "ABC" * (size // 3), edges) for _ in range(2))

    processor.run(bulk, select="b {B}", rewrite="x {X, rewire: b}")
    for b in range(1, size, 3):
        x = manual.add_vx()
        manual.pmap[x]["_type"] = "X"
        manual.add_edge(b - 1, x)
        manual.add_edge(x, b + 1)
        manual.pmap[b - 1, x], manual.pmap[x, b + 1] = {"w": b - 1}, {"w": b}
        manual.rm_vx(b)
    assert (state(bulk), insides(bulk)) == (state(manual), insides(manual))

    for graph in bulk, manual:
        random = Random(0)
        for _ in range(5):
            graph.add_edge(graph.add_vx(), random.sample(graph.vertices, 2))
            graph.rm_edge(random.choice(sorted(graph.edges)))
            graph.rm_vx(random.choice(graph.vertices))
    assert (state(bulk), insides(bulk)) == (state(manual), insides(manual))
    assert found(processor, bulk, "a => b") == sorted(manual.edges)
    assert sorted(bulk.copy().edges) == sorted(manual.copy().edges)


@pytest.mark.parametrize("host", ["Graph", "HGraph"], indirect=True)
def test_the_initializers_of_a_graph_run_for_what_a_rewrite_adds(host, processor):
    graph = host(
        vinit=lambda g, vertex: g.pmap[vertex].update(made=vertex),
        einit=lambda g, edge: g.pmap[edge].update(made=edge[1]),
    )
    graph.add_vx()
    processor.run(graph, select="a", rewrite="a => x {X}")
    assert (graph.pmap[1], graph.pmap[0, 1]) == ({"made": 1, "_type": "X"}, {"made": 1})


def test_an_unknown_layout_is_refused_before_any_change(heterograph, processor):
    graph = build(heterograph.HGraph, "AB", [(0, 1)])
    before = state(graph)
    counter = vars(graph).pop("_HGraph__vx_counter")
    with pytest.raises(RuntimeError, match="heterograph"):
        processor.run(graph, select="b {B}", rewrite="0")
    vars(graph)["_HGraph__vx_counter"] = counter
    assert state(graph) == before
