import pytest

from loom import query
from loom.dialects.hypergraph import ANY, HypergraphRule, Match, OpenHypergraph
from loom.engine import Runner
from loom.errors import ArgumentError, GraphError, RewriteError
from tests.hypergraph.programs import ADD_NEG, DOUBLE, NEG_NEG, OPERATIONS, PAIR, program, rule

ZERO = ("x | o = zero; z = mul x o | z", "x | z = zero | z")


@pytest.mark.parametrize(
    ("sides", "before", "after"),
    [
        (ADD_NEG, *ADD_NEG),
        (ADD_NEG, "a | n = neg a; z = add a n | z", "a | z = sub a a | z"),
        (ADD_NEG, "a | b = f a; n = neg b; z = add a n | z", "a | b = f a; z = sub a b | z"),
        (NEG_NEG, "a | b = neg a; c = neg b; d = f c | c d c", "a | d = f a | a d a"),
        (NEG_NEG, "a | b = neg a; c = neg b; d = neg c | d", "a | d = neg a | d"),
        (NEG_NEG, "a | b = neg a; c = neg b; d = neg c; e = neg d | e", "a | | a"),
        (DOUBLE, *DOUBLE),
        (ZERO, "a | x = f a; o = zero; z = mul x o | z", "a | x = f a; z = zero | z"),
    ],
)
def test_one_round_gives(sides, before, after):
    host = program(before)
    assert rule(*sides).apply(host)
    assert host.is_isomorphic(program(after))
    fresh, kept = host.copy().__loom_graph__(), host.__loom_graph__()
    assert (kept.num_vx, kept.num_edges) == (fresh.num_vx, fresh.num_edges)


@pytest.mark.parametrize(
    ("sides", "text", "condition"),
    [
        (ADD_NEG, "a b | n = neg b; z = add a n; w = f n | z w", 3),
        (ADD_NEG, "a b | n = neg b; z = add a n | z n", 4),
        (ADD_NEG, "b | n = neg b; z = add n n | z", 2),
        (ADD_NEG, "a b | n = neg b; z = add n a | z", 1),
        (ADD_NEG, "a b | n = neg b; z = add a n a | z", 1),
        (DOUBLE, "a b | z = add a b | z", 1),
        (PAIR, "a | b = f a; c = g b | c", 5),
        (PAIR, "a | b = f a; d = g c; c = k b | d", 5),
    ],
)
def test_an_invalid_match_is_not_found_and_is_refused(sides, text, condition):
    host, lhs, tried = program(text), program(sides[0]), rule(*sides)
    assert tried.find(host) == []
    edges, nodes = dict(zip(lhs.edges, host.edges, strict=False)), {}
    for ours, theirs in edges.items():
        for side in (1, 2):
            nodes = dict(zip(lhs.edges[ours][side], host.edges[theirs][side], strict=False)) | nodes
    with pytest.raises(RewriteError, match=f"condition {condition}"):
        tried.rewrite(host, Match(nodes, edges))
    assert host.to_dot() == program(text).to_dot()


def test_of_two_crosswise_matches_one_is_applied():
    host = program("a b | c = f a; d = g c; p = f b; q = g p | d q")
    before = host.evaluate([2, 5], OPERATIONS)
    assert len(rule(*PAIR).find(host)) == 2
    assert rule(*PAIR).apply(host)
    assert sorted(edge.label for edge in host.edges.values()) == ["f", "fg", "g"]
    assert host.evaluate([2, 5], OPERATIONS) == before


@pytest.mark.parametrize(
    ("lhs", "rhs", "message"),
    [
        ("||", "||", "empty"),
        ("x | | x", "x | | x", "bare wire"),
        ("x y | z = f x | z y", "x y | | x y", "bare wire"),
        ("x | z = f x | z", "x y | | x", "type clash"),
        ("x | z = f x | z z", "x | z = f x | z x", "two producers"),
        ("x | z = f x | z", "x | z = f z | z", "cycle"),
    ],
)
def test_a_bad_rule_is_refused_when_made(lhs, rhs, message):
    with pytest.raises(ArgumentError, match=message):
        rule(lhs, rhs)


def test_boundary_types_must_agree_in_the_rule_and_under_wildcards():
    one = OpenHypergraph.singleton
    with pytest.raises(ArgumentError, match="type clash"):
        HypergraphRule("r", one("f", ["a"], ["a"]), one("f", ["a"], ["b"]))
    drop = HypergraphRule("r", one("cast", [ANY], [ANY]), OpenHypergraph.identity([ANY]))
    with pytest.raises(RewriteError, match="type clash"):
        drop.apply(one("cast", ["a"], ["b"]))


def test_a_match_is_stale_after_its_rewrite():
    host, tried = program(ADD_NEG[0]), rule(*ADD_NEG)
    (match,) = tried.find(host)
    tried.rewrite(host, match)
    with pytest.raises(RewriteError, match="stale"):
        tried.rewrite(host, match)


def test_a_function_that_fails_on_a_later_match_leaves_the_host_alone():
    host = program("a | b = f a; c = f b | c")
    before, results = host.to_dot(), [program("x | | x")]

    def rhs(match):
        return results.pop() if results else match.host.new_node("int")

    with pytest.raises(GraphError, match="cannot change"):
        HypergraphRule("r", program("x | z = f x | z"), rhs).apply(host)
    assert host.to_dot() == before


def test_a_runner_with_snapshots_and_sql_see_a_deep_program():
    host = program(f"v0 | {';'.join(f'v{i + 1} = neg v{i}' for i in range(2001))} | v2001")
    assert host.is_isomorphic(host.copy())
    runner = Runner()
    runner.add_rule(rule(*NEG_NEG))
    assert runner.execute(host)["iterations"] == 2
    assert len(query(host, "SELECT * FROM vertices")) == 7
