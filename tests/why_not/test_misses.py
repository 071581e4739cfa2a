"""The nearest misses, on every host."""

import pytest

from loom.engine import IsoMatchPolicy, Processor
from loom.errors import ArgumentError
from tests.support.graphs import build, chain, state

CONV = {"_type": "Conv", "attrs": {"group": 2}, "dtype": "f16"}
EDGES = [(0, 1, {"index": 1}), (1, 2), (0, 3)]


@pytest.fixture
def graph(host):
    return build(host, [CONV, {"_type": "Relu", "dtype": "f32"}, "Add", "Output"], EDGES)


@pytest.mark.parametrize(
    ("select", "reason"),
    [
        ("a {Conv, attrs.group: 1} => b {Relu}", "a {attrs.group: 1} fails: attrs.group is 2"),
        ("a {Conv, attrs.group > 2} => b {Relu}", "a {attrs.group > 2} fails: attrs.group is 2"),
        ("a {Conv, dtype != f16} => b {Relu}", 'a {dtype != "f16"} fails: dtype is "f16"'),
        ("a {Conv} => b {Relu, rank < 2}", "b {rank < 2} fails: rank is absent"),
        ("a {Conv, @out: 1} => b {Relu}", "a {@out: 1} fails: the out-degree is 2"),
        ("a {Mul | Div} => b {Relu}", 'a {Mul | Div} fails: the type is "Conv"'),
        ("a {Conv} ={index: 0}> b {Relu}", "a ={index: 0}> b fails: index is 1"),
        (
            "a {Conv} => b {Relu, dtype: a.dtype}",
            'b {dtype: a.dtype} fails: dtype is "f32", and a.dtype is "f16"',
        ),
    ],
)
def test_a_clause_is_shown_with_the_actual_value(processor, graph, select, reason):
    before = state(graph)
    result = processor.why_not(graph, select)
    assert (result[0].match, result[0].reason) == ({"a": 0, "b": 1}, reason)
    assert not result.matched
    assert state(graph) == before


@pytest.mark.parametrize(
    ("select", "reason"),
    [
        ("a {Conv} => b => c; a => c", "the edge a => c is missing"),
        ("a {Conv} => b => c; c =>+ a", "the path c =>+ a is missing"),
        (
            "a {Conv} ={@via: Output}>+ c {Add}",
            "a ={@via: Output}>+ c fails: every path from a to c breaks this",
        ),
    ],
)
def test_a_missing_edge_or_path(processor, graph, select, reason):
    miss = processor.why_not(graph, select)[0]
    assert (miss.match["a"], miss.match["c"], miss.reason) == (0, 2, reason)


def test_an_extra_edge_is_found_behind_many_matches(processor, host):
    graph = chain(host, 200)
    graph.add_edge(197, 199)
    miss = processor.why_not(graph, "a => b => c")[0]
    assert miss.match == {"a": 197, "b": 198, "c": 199}
    assert miss.reason == 'the extra edge a => c breaks "induced"'
    loose = Processor(IsoMatchPolicy(induced=False)).why_not(graph, "a => b => c")
    assert all("induced" not in miss.reason for miss in loose)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"unless": "a => o {Output}"}, "unless a => o {Output} is found, with o = Output #3"),
        ({"unless": ["b => o {Output}", "o {Add}"]}, "unless o {Add} is found"),
        ({"where": lambda graph, a: a > 0}, "where refuses it"),
    ],
)
def test_unless_and_where(processor, graph, options, reason):
    miss = processor.why_not(graph, "a {Conv} => b {Relu}", **options)[0]
    assert (miss.match, miss.reason) == ({"a": 0, "b": 1}, reason)


def test_a_match_in_another_order_is_no_miss(processor, host):
    graph = build(host, ["X", "Y", "Add"], [(0, 2), (1, 2)])
    result = processor.why_not(graph, "a {X} => c {Add}; b => c", where=lambda graph, a: True)
    assert (result.matched, list(result)) == (True, [])


@pytest.mark.parametrize("fault", [{"_type": "Other", "k": 7}, {"_type": "T7", "k": 0}])
def test_the_one_broken_copy_of_a_long_pattern_comes_first(processor, host, fault):
    vertices = [{"_type": f"T{i % 14}", "k": i % 14} for i in range(42)]
    vertices[21] = fault
    graph = build(host, vertices, [(i, i + 1) for i in range(41)])
    select = " => ".join(f"n{i} {{T{i}{', k: 7' * (i == 7)}}}" for i in range(14))
    miss = processor.why_not(graph, select)[0]
    assert list(miss.match.values()) == list(range(14, 28))
    assert miss.reason.startswith("n7 {")


def test_two_faults_give_the_largest_part(processor, graph):
    (miss,) = processor.why_not(graph, "a {Conv} => b {Relu} => c {Mul, axis: 1}")
    assert miss.match == {"a": 0, "b": 1}
    assert miss.reason == (
        "nothing fits c {Mul, axis: 1} with b => c: b leads to Add #2 (axis is absent)"
    )


def test_unconnected_parts_are_not_multiplied(processor, host):
    graph = chain(host, 300)
    assert "too many ways" in processor.why_not(graph, "a; b; c; d").hints[0]
    result = processor.why_not(graph, "a; b; c {@in: 2}", limit=2)
    assert [miss.match for miss in result] == [{"c": 0}, {"c": 1}]


def test_unknown_words_get_suggestions(processor, graph):
    select = "a {conv, attrs.gruop: 2} ={indx: 1}> b {$op, dtyp: 1}"
    assert processor.why_not(graph, select, params={"op": "Rleu"}).hints == (
        "no vertex has the type 'conv'; did you mean 'Conv'?",
        "no vertex has the key 'attrs.gruop'; did you mean 'group'?",
        "no vertex has the type 'Rleu'; did you mean 'Relu'?",
        "no vertex has the key 'dtyp'; did you mean 'dtype'?",
        "no edge has the key 'indx'; did you mean 'index'?",
    )


def test_shared_nodes_may_bind_one_vertex_here_too(host):
    graph = build(host, ["Input", "Mul"], [(0, 1)])
    processor = Processor(IsoMatchPolicy(induced=False, shared=["x", "y"]), snapshot=False)
    assert processor.why_not(graph, "x => m {Mul}; y => m").matched
    miss = processor.why_not(graph, "x {Input} => m {Add}; y {Input} => m")[0]
    assert miss.match == {"x": 0, "m": 1, "y": 0}
    assert miss.reason == 'm {Add} fails: the type is "Mul"'


def test_empty_graphs_and_patterns(processor, host):
    assert str(processor.why_not(host(), "a => b")) == "No match. No near miss was found."
    assert processor.why_not(host(), "0").hints == ("the pattern has no nodes",)


def test_a_bad_limit_is_refused(processor, graph):
    with pytest.raises(ArgumentError, match="limit must be"):
        processor.why_not(graph, "a", limit=-1)
