import pickle
from copy import copy, deepcopy

import pytest

from loom.dialects.hypergraph import ANY, HypergraphRule, OpenHypergraph
from loom.errors import ArgumentError, CycleError, GraphError
from tests.hypergraph.programs import ADD_NEG, OPERATIONS, program, rule

one = OpenHypergraph.singleton


def test_quotient_merges_what_was_unified():
    graph = program("a | b = f a; d = g c | d")
    graph.unify(1, 3)
    with pytest.raises(GraphError, match="quotient"):
        rule(*ADD_NEG).find(graph)
    assert graph.quotient()[3] == 1
    assert graph.evaluate([1], OPERATIONS) == (-3,)


def test_types_must_agree():
    graph = one("f", ["a"], ["b"])
    with pytest.raises(ArgumentError, match="type clash"):
        graph.unify(0, 1)
    with pytest.raises(ArgumentError, match="type clash"):
        graph >> graph


def test_edits_that_would_be_lost_are_refused():
    graph = one("f", ["a"], ["b"])
    with pytest.raises(GraphError, match="assign"):
        graph.targets.append(0)
    with pytest.raises(GraphError, match="read-only"):
        graph.__loom_graph__().add_vx()


def test_isomorphism_keeps_port_order():
    assert not program("a b | z = sub a b | z").is_isomorphic(program("a b | z = sub b a | z"))


@pytest.mark.parametrize(
    ("wanted", "label", "count"),
    [
        ('} => "$x', '} => "$x', 1),
        (("c", 0), ("c", 1), 0),
        (("c", ANY), ("c", object()), 1),
        (1, True, 0),
        (ANY, "f", 1),
    ],
)
def test_labels_are_any_values(wanted, label, count):
    tried = HypergraphRule("r", one(wanted, ["a"], ["a"]), OpenHypergraph.identity(["a"]))
    assert len(tried.find(one(label, ["a"], ["a"]))) == count


def test_a_rule_cannot_merge_two_sources():
    with pytest.raises(ArgumentError, match="producers"):
        rule("x y | z = add x y | z", "x x | z = f x | z")


def test_the_drawing_escapes_labels_and_numbers_ports():
    dot = one('say "x"', ["a", "a"], []).to_dot()
    assert r'label="say \"x\""' in dot
    assert "n1 -> e2 [headlabel=1]" in dot


def test_nodes_and_edges_read_like_dicts_and_follow_edits():
    graph = one("f", ["a"], ["b"])
    nodes, edges = graph.nodes, graph.edges
    assert graph.new_node("c") == 3
    assert (nodes[3], len(nodes), 2 in nodes, edges.get(3), "x" in nodes) == (
        "c",
        3,
        False,
        None,
        False,
    )
    assert nodes == nodes.copy() == nodes | {} == {} | nodes == {0: "a", 1: "b", 3: "c"}
    assert list(reversed(nodes)) == [3, 1, 0]
    assert [*reversed(nodes.values())] == ["c", "b", "a"]
    assert edges == {2: ("f", (0,), (1,))}


@pytest.mark.parametrize("clone", [copy, deepcopy, lambda h: pickle.loads(pickle.dumps(h))])
def test_a_copy_keeps_ids_and_changes_apart(clone):
    graph = program(ADD_NEG[0])
    assert rule(*ADD_NEG).apply(graph)
    graph.unify(0, 1)
    other, before = clone(graph), graph.to_dot()
    assert other.to_dot() == before
    assert other.quotient()[1] == 0
    assert graph.to_dot() == before
    assert other.new_node("int") == graph.new_node("int")


def test_operations_run_in_the_order_in_which_they_become_ready():
    graph, calls = program("a | c = r b; d = q e; e b = p a; f = s a | c d f"), []
    operations = {name: lambda x, name=name: calls.append(name) or (x, x) for name in "pqrs"}
    graph.evaluate([0], operations)
    assert calls == ["p", "s", "q", "r"]


def test_the_error_for_a_cycle_lists_its_edges():
    graph = program("| d = h b; a = f b; b = g a | d")
    with pytest.raises(CycleError, match="is on a cycle") as caught:
        graph.evaluate([], OPERATIONS)
    assert sorted(graph.edges[edge].label for edge in caught.value.cycle) == ["f", "g"]
