"""Braces mean the same in AQL, in a term and as a `where`, on every kind of graph."""

import pytest

from loom import Database, Graph, LoomError, Program
from loom.engine import Processor
from loom.errors import QueryError
from tests.support.braces import VALUES, Case, pairs_graph, random_case, spellings
from tests.support.graphs import build, found


@pytest.fixture(scope="module")
def graph(host):
    return pairs_graph(host)


def second_vertices(table):
    return sorted(table["b"].to_pylist())


@pytest.mark.parametrize("seed", range(16))
def test_the_three_syntaxes_agree_with_python(graph, processor, seed):
    case = random_case(seed)
    for select, options in spellings(case):
        assert second_vertices(processor.match(graph, select, **options)) == case.expected, select


@pytest.mark.parametrize(
    ("first", "second", "braces", "holds"),
    [
        ([None, 3], [None, 3], "k: a.k", False),
        ([None, 3], [None, 3], "k: [None, 3]", True),
        (0, True, "k > 0", True),
        (0, True, "k: 1", False),
        (0, float("inf"), "k > 0", True),
        ((2.0, float("inf")), [2, float("inf")], "k: a.k", True),
        (float("nan"), float("nan"), "k != a.k", True),
        (2**200, 2**200 + 1, "k > a.k", True),
        (0, -(2**200) - 1, f"k < {-(2**200)}", True),
        (2**200, 2.0**200, "k: a.k", True),
        (10**300, 1e300, "k > a.k", True),
        (10**400, float("inf"), "k > a.k", True),
        ({"n": [1e23]}, {"n": [int(1e23)]}, "k: a.k", True),
        ([1e23], [10**23], "k != a.k", True),
        ([b"x", 1], [b"x", 2], "k != a.k", True),
        (0, [b"x"], "k[0] != 1", True),
        ("é", "aé", "k[-1]: a.k", True),
        (0, [1], "k[1] != 1", False),
        (0, b"1", "k: None", False),
        (0, 0, "missing: None", True),
        (0, "a\nb", 'k >= "a\\nb", k <= "a\\nb"', True),
    ],
)
def test_an_example(host, processor, first, second, braces, holds):
    graph = build(host, [{"k": first}, {"k": second}], [(0, 1)])
    for select in f"a => b {{{braces}}}", f"_(a) {{{braces}}} as b":
        assert len(processor.match(graph, select)) == holds, select


@pytest.mark.parametrize(
    ("value", "braces", "reason"),
    [
        (b"x", "k: a.k", "bytes"),
        ([b"x"], "k != a.k", "bytes"),
        (b"x", "k > 0", "bytes"),
        (b"x", "k <= a.k", "bytes"),
        (b"x", "k[0]: 1", "bytes"),
        ([b"x"], "k[0][0] != 1", "bytes"),
        ([[1]], "k < [[2]]", "nested lists"),
    ],
)
def test_a_limit_is_an_error_only_in_a_match(host, processor, value, braces, reason):
    graph = build(host, [{"k": value}, {"k": value}], [(0, 1)])
    case = Case(braces, "b." + braces.replace(":", " =="), {}, [])
    for select, options in spellings(case):
        with pytest.raises(QueryError, match=f"cannot be computed: .*{reason}"):
            processor.match(graph, select, **options)
    graph = build(host, [{"k": value}, {"k": value}, {}, {}], [(2, 3)])
    assert found(processor, graph, f"a => b {{{braces}}}") in ([], [(2, 3)])


def test_edges_and_their_further_uses_are_tested_alike(host, processor):
    further = {"w": 0, "_also": [{"w": float("inf")}]}
    graph = build(host, 4, [(0, 1, {"w": float("inf")}), (1, 2, further), (2, 3, {"w": 0})])
    assert found(processor, graph, "a ={w > 0}> b") == [(0, 1), (1, 2)]
    assert found(processor, graph, "a ={w: 1e999}>+ b") == [(0, 1), (0, 2), (1, 2)]


@pytest.mark.parametrize("rule", ["a {A} -> a {%s}", "A() as a -> B() {%s}"])
@pytest.mark.parametrize(("value", "count"), [("a.s[0]", 1), ("a.s[5]", 0), ("a.missing", 1)])
def test_a_missing_item_skips_the_match(host, rule, value, count):
    graph = build(host, [{"_type": "A", "s": [1]}, "Output"], [(0, 1)])
    Program(f"rule r: {rule % f'hit: 1, k: {value}'}.").rewrite(graph)
    assert len(Processor().match(graph, "a {hit: 1}")) == count


def test_equal_references_are_joined_by_hashing(processor):
    graph = build(Graph, [{"_type": kind, "k": [n]} for kind in "AB" for n in range(30_000)])
    assert len(processor.match(graph, "a {A}; b {B, k: a.k}")) == 30_000


def test_a_type_of_the_graph_is_no_annotation(host, processor):
    graph = build(host, ["Relu", "MatMul"])
    assert found(processor, graph, "a {Relu, note}") == [(0,)]
    for options in {"select": "a {Relu, MatMul}"}, {"select": "a", "unless": "a {Add, MatMul}"}:
        with pytest.raises(LoomError, match=r"'MatMul' after a comma.*`\|`"):
            processor.match(graph, **options)
    with pytest.raises(LoomError, match="after a comma"):
        processor.why_not(graph, "a {Relu, MatMul}")
    with pytest.raises(LoomError, match="after a comma"):
        Program("rule r: a {Add, MatMul} -> 0.").rewrite(graph)
    with pytest.raises(LoomError, match="after a comma"):
        Program("both(a) :- a {Relu, MatMul}.").query(graph, "both")


def test_a_query_over_many_graphs_agrees():
    with Database() as db:
        db.add("pairs", pairs_graph(Graph))
        assert len(db.match("a => b")) == len(VALUES) ** 2
        for case in map(random_case, range(16, 20)):
            for select, options in spellings(case):
                assert second_vertices(db.match(select, **options)) == case.expected, select
