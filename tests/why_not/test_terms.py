"""The nearest misses of terms, conditions and right sides."""

import pytest

from loom import Graph, Program
from loom.errors import ArgumentError, Decline, UnknownNameError
from tests.support.budget import random_cases
from tests.support.graphs import state
from tests.support.naive_terms import Matcher
from tests.support.random_terms import RuleMaker, file_of, random_dag
from tests.support.random_terms import graph_of as graph_of_dag
from tests.terms.test_program import graph_of

X = ("X", {"shape": [3], "k": 0})
LINEAR = ("Add", ("MatMul", X, "W"), "B")  # numbered X, W, MatMul, B, Add


def inverse(k):
    if not k:
        raise Decline("it is zero")
    return 1 / k


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("Add(Conv(x, w), b) -> x", "Add #4 takes MatMul #2, where the term has Conv"),
        ("Sub(MatMul(x, w), b) -> x", "the root is Add #4, where the term has Sub"),
        ("Add(MatMul(x), b) -> x", "MatMul #2 has 2 operands, where the term has 1"),
        ("Add(x, y, z, ...) -> x", "Add #4 has 2 operands, where the term has at least 3"),
        ("Add(MatMul(x, w), x) -> x", "x would be both B #3 and X #0"),
        ("Add(MatMul(x, w)[1], b) -> x", "output 0 of MatMul #2 is used, not output 1"),
        ("Add(_(*xs), *xs) -> G(*xs)", "a starred name would stand for two different lists"),
        ("Add(MatMul(x, w) {@uses: 2}, b) -> x", "{@uses: 2} fails: @uses of MatMul #2 is 1"),
        (
            "MatMul(x, w) if x.k == 0 and len(x.shape) == 2 -> x",
            "len(x.shape) == 2 fails (1 == 2): x.shape is [3]",
        ),
        ("MatMul(x, w) if x.k == w.k -> x", "x.k == w.k fails: x.k is 0, and w.k is absent"),
        ("MatMul(x, w) if x.shape[1] -> x", "x.shape[1] cannot be computed: x.shape is [3]"),
        ("MatMul(*xs) if len(xs) > $n -> G()", "len(xs) > $n fails: len(xs) is 2, and $n is 2"),
        (
            "MatMul(x, w) if inverse(x.k) -> x",
            "inverse(x.k) cannot be computed: inverse declined: it is zero, and x.k is 0",
        ),
        ("MatMul(x, w) as m unless Add(m, _) -> x", "unless Add(m, _) is found"),
        ("MatMul(x, w) -> G(x) {k: 1 // x.k}", "1 // x.k cannot be computed: x.k is 0"),
        ("MatMul(x, w, b?) -> b", "b is absent"),
        ("MatMul(x, w), Add(m, b) as a -> G(a), a", "it would close a cycle"),
        ("X() as a, W() as b if a > b -> a, a", "a > b fails: a is 0, and b is 1"),
        ("x => m {MatMul} if x.k > 0 -> x", "x.k > 0 fails: x.k is 0"),
        ("m {MatMul} => a unless Add(m, _) -> m", "unless Add(m, _) is found"),
        ("x {X} => m -> x {k: 1 // x.k} => m", "1 // x.k cannot be computed: x.k is 0"),
    ],
)
def test_the_nearest_miss_names_what_fails(host, rule, reason):
    before = state(graph := graph_of(host, LINEAR))
    program = Program(f"rule r: {rule}.", {"inverse": inverse})
    result = program.why_not(graph, "r", {"n": 2})
    assert (result[0].reason, result.matched) == (reason, False)
    assert state(graph) == before


def test_a_true_match_is_no_miss_and_the_furthest_comes_first():
    good = ("Add", "B", ("MatMul", ("X", {"k": 1}), "W"))
    graph = graph_of(Graph, ("Add", "B", "B"), good, LINEAR)
    program = Program("commutative Add. rule r: Add(MatMul(x, w), b) if x.k -> x.")
    result = program.why_not(graph, "r")
    assert result.matched
    assert [(miss.match["_root"], miss.reason) for miss in result] == [
        (8, "x.k fails: x.k is 0"),
        (1, "Add #1 takes B #0, where the term has MatMul"),
    ]


@pytest.mark.parametrize("operands", [("A", "C"), ("C", "A")])
@pytest.mark.parametrize("term", ["Add(_ {A}, _ {B})", "Add(_ {B}, _ {A})"])
def test_of_commutative_operands_the_one_that_fits_is_not_blamed(operands, term):
    graph = graph_of(Graph, ("Add", *operands), "B")
    (miss,) = Program(f"commutative Add. rule r: {term} -> Z().").why_not(graph, "r")
    assert f"takes C #{operands.index('C')}, where the term has B" in miss.reason


def test_a_processor_explains_terms_and_gives_hints(processor):
    graph = graph_of(Graph, LINEAR)
    result = processor.why_not(graph, "Add(Matmul(x, w), b)", where="x.shap")
    assert result.hints == (
        "no vertex has the type 'Matmul'; did you mean 'MatMul'?",
        "no vertex has the key 'shap'; did you mean 'shape'?",
    )
    (miss,) = processor.why_not(graph, "MatMul(x, w) as m", where=lambda graph, **_: False)
    assert (miss.match, miss.reason) == ({"x": 0, "w": 1, "m": 2}, "where refuses it")
    assert "each root fits" in processor.why_not(graph, "MatMul(x, w), Add(x, b)").hints[0]


def test_a_wrong_rule_name_or_a_missing_parameter_is_an_error():
    program, graph = Program("rule gemm: F(x) -> G(x) {k: $k}."), graph_of(Graph, LINEAR)
    with pytest.raises(UnknownNameError, match="did you mean 'gemm'"):
        program.why_not(graph, "gem")
    with pytest.raises(ArgumentError, match="no 'k'"):
        program.why_not(graph, "gemm")


@random_cases(stored=0.05, others=0.3)
def test_each_vertex_of_the_roots_type_is_a_match_or_a_miss(host, random):
    dag, commutative = random_dag(random), random.choice(["", "AB"])
    rule = RuleMaker(random, dag).rule(random.choice([1, 1, 1, 2]))
    program = Program(file_of([rule], commutative))
    result = program.why_not(graph_of_dag(host, dag, random), "r0", limit=0)
    matches = Matcher(dag, commutative).matches(rule)
    assert result.matched == bool(matches)
    if len(rule.roots) == 1 and isinstance(types := rule.roots[0].types, list):
        matched, missed = {roots[0][0] for roots in matches}, {m.match["r0"] for m in result}
        assert not matched & missed
        assert matched | missed >= {v for v, node in dag.items() if node.props["_type"] in types}
