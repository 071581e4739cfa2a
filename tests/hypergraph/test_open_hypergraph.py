import pytest

from loom.dialects.hypergraph import ANY, HypergraphRule, OpenHypergraph
from loom.errors import ArgumentError, GraphError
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
