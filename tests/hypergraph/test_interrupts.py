"""Every call that changes a hypergraph is all or nothing."""

import pytest

from loom import edit, query
from loom.dialects.hypergraph import HypergraphRule, Map, MapFusion, OpenHypergraph
from loom.errors import GraphError
from tests.hypergraph.programs import ADD_NEG, NEG_NEG, OPERATIONS, PAIR, program, rule
from tests.support.graphs import state
from tests.support.interrupts import check_all_or_nothing

TEXT = "a b | c = neg a; d = neg c; n = neg b; z = add d n; p = f z; q = g b | d p q"


def host():
    return program(TEXT)


def unified():
    graph = host()
    graph.unify(0, 4)
    return graph


def maps():
    one = OpenHypergraph.singleton(Map(program("x | z = f x | z")), ["A"], ["A"])
    return one >> one >> one >> one


def observe(graph):
    stored = state(graph.__loom_graph__())
    del stored["graph properties"]["_version"]
    counts = len(graph.nodes), len(graph.edges)
    return graph.to_dot(), counts, stored, graph.__loom_graph__().read_only


def rewrite_first(graph):
    tried = rule(*NEG_NEG)
    tried.rewrite(graph, tried.find(graph)[0])


CHANGES = {
    "new_node": (host, lambda h: h.new_node("int")),
    "new_node in a copy": (lambda: host().copy(), lambda h: h.new_node("int")),
    "new_edge": (host, lambda h: h.new_edge("print", [0, 0, 1], [])),
    "sources": (host, lambda h: setattr(h, "sources", [1, 0])),
    "targets": (host, lambda h: setattr(h, "targets", [4, 0])),
    "unify": (host, lambda h: h.unify(0, 1)),
    "quotient": (unified, lambda h: h.quotient()),
    "rewrite": (host, rewrite_first),
    "a rule": (host, rule(*ADD_NEG).apply),
    "a rule that merges nodes": (host, rule(*NEG_NEG).apply),
    "a rule in two pieces": (host, rule(*PAIR).apply),
    "a function": (host, HypergraphRule("r", program(NEG_NEG[0]), lambda _: program("x||x")).apply),
    "MapFusion": (maps, MapFusion().apply),
}


@pytest.mark.parametrize("name", CHANGES)
def test_an_interrupted_call_leaves_the_hypergraph_as_it_was(name):
    check_all_or_nothing(*CHANGES[name], observe, tries=30)


def test_an_edit_undoes_several_calls_together():
    graph = host()
    edges, before = graph.edges, observe(graph)
    with pytest.raises(KeyboardInterrupt), edit(graph):
        assert rule(*ADD_NEG).apply(graph) and rule(*NEG_NEG).apply(graph)
        undone = graph.new_node("other")
        graph.unify(0, 1)
        assert len(list(edges)) == 3
        raise KeyboardInterrupt
    assert observe(graph) == before
    assert dict(edges) == dict(host().edges)
    for _ in range(2):  # these take up the IDs of vertices that were undone
        graph.new_edge("print", [0, 0, 0, 0], [])
    assert undone not in graph.nodes and len(list(graph.nodes)) == len(host().nodes)
    assert not query(graph, "SELECT * FROM vertices WHERE type = 'op:sub'").fetchall()


def test_what_was_checked_inside_an_undone_edit_is_checked_again():
    graph, tried = program("a | b = f a; d = g c | d"), rule(*NEG_NEG)
    graph.unify(1, 3)
    with pytest.raises(KeyboardInterrupt), edit(graph):
        graph.quotient()
        assert tried.find(graph) == []
        raise KeyboardInterrupt
    with pytest.raises(GraphError, match="quotient"):
        tried.find(graph)
    assert graph.evaluate([1], OPERATIONS) == (-3,)
