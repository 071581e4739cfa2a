"""Rewriting: what new edges inherit, port order, values, IDs and parallel edges."""

import pytest

from loom.engine import IsoMatchPolicy, Processor
from tests.support.graphs import build, chain, state


def test_an_empty_right_hand_side_deletes_the_match(host, processor):
    graph = build(host, ["keep", "drop", "keep"], [(0, 1), (1, 2)])
    processor.run(graph, select="a {drop}", rewrite="0")
    assert (graph.vertices, graph.edges) == ([0, 2], [])


def test_an_edge_between_two_matches_has_both_ends_redirected(host, processor):
    graph = build(host, 2, [(0, 1, {"w": 7})])
    processor.run(graph, select="a", rewrite="x {rewire: a}")
    assert (graph.edges, graph.pmap[2, 3]) == ([(2, 3)], {"w": 7})


def test_a_rewired_edge_keeps_its_properties_and_ports(host, processor):
    edges = [(0, 2), (0, 1, {"w": 1}), (0, 3), (2, 4), (1, 4, {"w": 2}), (3, 4)]
    graph = build(host, ["T", "old", "T", "T", "T"], edges)
    processor.run(graph, select="a {old}", rewrite="x {rewire: a}")
    assert graph.out_vx(0) == graph.in_vx(4) == [2, 5, 3]
    assert (graph.pmap[0, 5], graph.pmap[5, 4]) == ({"w": 1}, {"w": 2})


def test_a_bypass_takes_the_operand_slot_of_the_lost_input(host, processor):
    graph = build(host, ["T", "Id", "Sub", "T"], [(0, 1, {"w": 1}), (1, 2, {"w": 2}), (3, 2)])
    processor.run(graph, select="a => b {Id} => c", rewrite="a => c")
    assert (graph.in_vx(2), graph.pmap[0, 2]) == ([0, 3], {"w": 2})


def test_a_new_edge_inherits_nothing_when_two_inputs_are_lost(host, processor):
    graph = build(host, "AABC", [(0, 2, {"w": 1}), (1, 2, {"w": 2}), (3, 2)])
    processor.run(graph, select="(a {A} | b {A}) => c", rewrite="x => c")
    assert (graph.in_vx(2), graph.pmap[4, 2]) == ([3, 4], {})


def test_values_override_what_an_implied_edge_inherits(host, processor):
    graph = build(host, 2, [(0, 1, {"_type": "old", "w": 1, "index": 3})])
    processor.run(graph, select="a => b", rewrite="a ={data, w: 2}> x {Relu, rewire: b, k: None}")
    assert graph.pmap[0, 2] == {"_type": "data", "w": 2, "index": 3}
    assert graph.pmap[2] == {"_type": "Relu", "k": None}


def test_a_fused_consumer_gets_the_inputs_where_its_producer_was(host, processor):
    graph = build(host, ["x", "w", "MatMul", "bias", "Add"], [(1, 2), (0, 2), (2, 4), (3, 4)])
    processor.run(graph, select="m {MatMul} => a {Add}", rewrite="a {Gemm, rewire_in: m}")
    assert (graph.in_vx(4), graph.pmap[4]) == ([1, 0, 3], {"_type": "Gemm"})
    assert graph.num_edges == 3


def test_one_node_may_inherit_inputs_and_outputs_from_two(host, processor):
    graph = build(host, "TABT", [(0, 1), (1, 2), (2, 3)])
    processor.run(graph, select="a {A} => b {B}", rewrite="x {rewire_in: a, rewire_out: b}")
    assert sorted(graph.edges) == [(0, 4), (4, 3)]


def test_each_of_several_receivers_gets_its_own_copy_of_the_edges(host, processor):
    graph = build(host, "TA", [(0, 1, {"w": 1})])
    processor.run(graph, select="a {A}", rewrite="x {rewire: a}; y {rewire: a}")
    graph.pmap[0, 2]["w"] = 2
    assert (graph.out_vx(0), graph.pmap[0, 3]) == ([2, 3], {"w": 1})


def test_new_vertices_do_not_share_properties(host, processor):
    graph = build(host, 2)
    processor.run(graph, select="a", rewrite="x {T}")
    graph.pmap[2]["k"] = 1
    assert graph.pmap[3] == {"_type": "T"}


def test_new_ids_go_by_match_and_then_by_appearance(host, processor):
    graph = build(host, 3)
    graph.rm_vx(2)
    processor.run(graph, select="a", rewrite="z {Z} => a => b {B}")
    assert [graph.pmap[vertex]["_type"] for vertex in (3, 4, 5, 6)] == ["Z", "B", "Z", "B"]
    assert sorted(graph.edges) == [(0, 4), (1, 6), (3, 0), (5, 1)]
    assert graph.add_vx() == 7


@pytest.mark.parametrize(
    ("literal", "modified", "stored"), [("1.0", False, 1), ("True", True, True), ("2", True, 2)]
)
def test_writing_an_equal_value_is_no_change(host, processor, literal, modified, stored):
    graph = build(host, [{"k": 1}, {}], [(0, 1, {"k": 1})])
    rewrite = f"a {{k: {literal}}} ={{k: {literal}}}> b"
    assert processor.run(graph, select="a => b", rewrite=rewrite)["modified"] is modified
    assert repr([graph.pmap[0]["k"], graph.pmap[0, 1]["k"]]) == repr([stored, stored])


def test_all_additions_precede_every_finalize_and_all_removals_follow(host, processor):
    graph, seen = build(host, 2), []

    def finalize(graph, a, x):
        seen.append((a, x, graph.vertices))
        return False

    processor.run(graph, select="a", rewrite="x", finalize=finalize)
    assert seen == [(0, 2, [0, 1, 2, 3]), (1, 3, [0, 1, 2, 3])]
    assert graph.vertices == [2, 3]


def test_an_unmatched_edge_inside_a_match_is_not_rewired(host):
    graph = build(host, "AB", [(0, 1), (1, 0)])
    processor = Processor(match_policy=IsoMatchPolicy(induced=False), snapshot=False)
    processor.run(graph, select="a {A} => b", rewrite="a => x {rewire: b}")
    assert graph.edges == [(0, 2)]


def test_an_existing_edge_beats_a_rewired_one(host, processor):
    graph = build(host, "TMA", [(0, 1, {"index": 0}), (1, 2), (0, 2, {"index": 1})])
    processor.run(graph, select="m {M} => a", rewrite="a {rewire_in: m}")
    assert (graph.edges, graph.pmap[0, 2]) == ([(0, 2)], {"index": 1})


def test_in_a_parallel_graph_a_rewired_edge_joins_the_existing_one(host, processor):
    edges = [(0, 1, {"index": 0, "_also": [{"index": 2}]}), (1, 2), (0, 2, {"index": 1})]
    graph = build(host, "TMA", edges, _parallel=True)
    processor.run(graph, select="m {M} => a", rewrite="a {rewire_in: m}")
    assert graph.pmap[0, 2] == {"index": 1, "_also": [{"index": 0}, {"index": 2}]}


def test_a_bypass_reads_the_output_that_the_deleted_node_read(host, processor):
    edges = [(0, 1, {"output": 2, "index": 0}), (1, 2, {"output": 0, "index": 1})]
    graph = build(host, ["Split", "Id", "Add"], edges, _source_keys=["output"])
    processor.run(graph, select="a => b {Id}", rewrite="a {rewire_out: b}")
    assert graph.pmap[0, 2] == {"output": 2, "index": 1}


def test_skip_applies_the_first_of_conflicting_matches_and_reports_the_rest(host, processor):
    graph = chain(host, 4)
    result = processor.run(graph, select="a => b", rewrite="a {rewire_out: b}", overlap="skip")
    assert result["matches"] == [{"a": 0, "b": 1}, {"a": 2, "b": 3}]
    assert [skip.match for skip in result.skipped] == [{"a": 1, "b": 2}]
    assert result.skipped[0].reason
    assert graph.edges == [(0, 2)]


def test_a_vertex_that_both_matches_only_keep_is_no_conflict(host, processor):
    graph = build(host, ["Const", "Mul", "Mul"], [(0, 1), (0, 2)])
    rule = {"select": "c => m {Mul}", "rewrite": "c => x {rewire: m}"}
    with pytest.raises(RuntimeError, match="overlap"):
        processor.run(graph, **rule)
    assert not processor.run(graph, **rule, overlap="skip").skipped
    assert graph.out_vx(0) == [3, 4]


def test_a_match_that_would_change_nothing_does_not_starve_the_others(host, processor):
    graph = chain(host, 4)
    for _ in range(3):
        processor.run(graph, select="a => b", rewrite="a {seen: True} => b", overlap="skip")
    assert [graph.pmap[vertex].get("seen") for vertex in range(4)] == [True, True, True, None]


def test_a_rule_without_matches_changes_nothing(host, processor):
    graph = chain(host, 2)
    before = state(graph)
    result = processor.run(graph, select="a {Absent}", rewrite="x")
    assert (result["matches"], result["modified"], state(graph)) == ([], False, before)
