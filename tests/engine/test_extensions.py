"""An example or two of each form that `QGraph` lacks, and of `unless`."""

import pytest

from loom import LoomError
from loom.engine import RewriteRule
from tests.support.graphs import build, chain, found, state

VALUES = [1, 2.5, "1", "b", True, None, 2**53, 2**53 + 1, [0, 2], {"x.y": [7, 8]}, float("inf")]
MISSING = len(VALUES)


def test_clauses_on_one_vertex(host, processor):
    graph = build(host, [*({"k": value} for value in VALUES), {}])
    expected = {
        "k: 1.0 | b": [0, 3],
        "k < 2.5": [0, 4],
        "k >= 1, k <= 2.5": [0, 1, 4],
        "k > 9007199254740992.0": [7, 10],
        'k > "1"': [3],
        "k >= True": [0, 1, 4, 6, 7, 10],
        "k != 1 | 2.5, k != b | None": [2, 4, 6, 7, 8, 9, 10],
        "k: None": [5, MISSING],
        "k: [0, 2.0]": [8],
        "k[-1]: 2": [8],
        'k."x.y"[0] < 8': [9],
        "k: $wanted # a comment\n": [1],
    }
    for clause, vertices in expected.items():
        matches = found(processor, graph, f"a {{{clause}}}", params={"wanted": 2.5})
        assert matches == [(vertex,) for vertex in vertices], clause


def test_types_and_degrees(host, processor):
    graph = build(host, ["Add", "Sub", "Mul"], [(0, 1), (0, 2), (1, 2)])
    assert found(processor, graph, "a {Add | Mul}") == [(0,), (2,)]
    assert found(processor, graph, "a {@out: 1} => b {@in >= 2}") == [(1, 2)]


def test_missing_values_do_not_equal_each_other(host, processor):
    vertices = [{"k": 1}, {"k": 1.0}, {}, {}]
    graph = build(host, vertices, [(0, 1), (2, 3)])
    assert found(processor, graph, "a => b {k: a.k}") == [(0, 1)]
    assert found(processor, graph, "a => b {k != a.k}") == [(2, 3)]


def test_via_constrains_only_the_inner_vertices(host, processor):
    graph = build(host, ["S", "R", "T", "R", "E"], [(0, 1), (1, 2), (2, 3), (3, 4)])
    assert found(processor, graph, "a {S} =>+ b") == [(0, 1), (0, 2), (0, 3), (0, 4)]
    assert found(processor, graph, "a {S} ={@via: R}>+ b") == [(0, 1), (0, 2)]
    assert found(processor, graph, "a ={@via != T}>+ b {E}") == [(2, 4), (3, 4)]


def test_the_attributes_of_a_path_hold_for_each_edge(host, processor):
    graph = build(host, 4, [(0, 1, {"w": 1}), (1, 2, {"w": 1}), (2, 3, {"w": 2})])
    assert found(processor, graph, "a ={w: 1}>+ b") == [(0, 1), (0, 2), (1, 2)]


def test_a_path_through_a_cycle_ends(host, processor):
    graph = build(host, ["S", "A", "A", "E"], [(0, 1), (1, 2), (2, 1), (2, 3)])
    assert found(processor, graph, "a {S} =>+ b {E}") == [(0, 3)]


def test_a_rewrite_leaves_a_path_alone_and_cannot_make_one(host, processor):
    graph = chain(host, 2)
    assert not processor.run(graph, select="a =>+ b", rewrite="a; b")["modified"]
    with pytest.raises(LoomError, match="path"):
        processor.run(graph, select="a => b", rewrite="a =>+ b")


def test_a_match_conflicts_with_one_that_deletes_from_its_path(host, processor):
    graph = build(host, ["S", "S", "E", "E"], [(0, 1), (1, 2), (1, 3)])
    result = processor.run(graph, select="a {S} =>+ b {E}", rewrite="b", overlap="skip")
    assert result["matches"] == [{"a": 0, "b": 2}]


def test_unless_binds_new_names_to_other_vertices(host, processor):
    graph = build(host, 5, [(0, 1), (2, 3), (2, 4)])
    assert found(processor, graph, "a => b", unless="a => other") == [(0, 1)]
    assert found(processor, graph, "a", unless=["a => x; a => y", "x => a"]) == [(0,)]


def test_unless_comes_before_max_n_and_may_refer_to_the_match(host, processor):
    graph = build(host, [{"k": 1}, {"k": 1}, {"k": 2}])
    assert found(processor, graph, "a", unless="twin {k: a.k}", max_n=1) == [(2,)]


def test_the_right_side_reads_the_graph_as_it_was(host, processor):
    graph = build(host, [{"k": 1}, {"k": 2, "kept": 0}], [(0, 1)])
    rewrite = "a {k: b.k} ={data, n: $n}> b {k: a.k, kept: a.absent, attrs.old: b.k}"
    processor.run(graph, select="a => b", rewrite=rewrite, params={"n": [3]})
    after = state(graph)
    assert after["vertex properties"] == {0: {"k": 2}, 1: {"k": 1, "kept": 0, "attrs": {"old": 2}}}
    assert after["edge properties"] == {(0, 1): {"_type": "data", "n": [3]}}


def test_a_node_inherits_from_several_in_the_order_given(host, processor):
    graph = build(host, [{}, {}, "MatMul", "Add", {}], [(1, 2), (0, 3), (2, 3), (3, 4)])
    rewrite = "f {Gemm, rewire_in: m | a, rewire_out: a}"
    processor.run(graph, select="m {MatMul} => a {Add}", rewrite=rewrite)
    assert (graph.in_vx(5), graph.out_vx(5)) == ([1, 0], [4])


@pytest.mark.parametrize(
    ("options", "edit"),
    [
        ({"select": "a {S} =>+ b {E}"}, lambda graph: graph.add_edge(2, 3)),
        ({"select": "a {S}", "unless": "a =>+ x {M}"}, lambda graph: graph.rm_edge((1, 2))),
        ({"select": "a {S}", "unless": "x {M}"}, lambda graph: graph.rm_vx(2)),
        ({"select": "a {S, @out: 0}"}, lambda graph: graph.rm_vx(1)),
    ],
)
def test_a_rule_notices_a_change_outside_its_match(host, options, edit):
    graph = build(host, ["S", {}, "M", {}, "E"], [(0, 1), (1, 2), (3, 4)])
    rule = RewriteRule("drop", rewrite="0", **options)
    assert not rule.apply(graph)
    edit(graph)
    assert rule.apply(graph)
