"""What `safe=True` skips, and what it lets through."""

import pytest

from loom.engine import IsoMatchPolicy, Processor, RewriteRule
from tests.support.graphs import build, state

BYPASS = {"select": "b {B} => c {C}", "rewrite": "c {rewire_in: b}"}
FUSE = {"select": "a {A} => b {B}", "rewrite": "f {rewire: a | b}"}


def refusal(processor, graph, **rule):
    """The reason why the only match is skipped."""
    before = state(graph)
    result = processor.run(graph, safe=True, **rule)
    assert (result["matches"], result["modified"], state(graph)) == ([], False, before)
    [skipped] = result.skipped
    return skipped.reason


def test_an_outside_consumer_needs_an_heir(host, processor):
    graph = build(host, ["A", "B", {}], [(0, 1), (0, 2)])
    assert "consumer" in refusal(processor, graph, select=FUSE["select"], rewrite="f {rewire: b}")
    assert processor.run(graph, safe=True, **FUSE)["modified"]
    assert sorted(graph.edges) == [(3, 2)]


def test_a_consumer_inside_the_match_counts_if_the_pattern_lacks_its_edge(host):
    processor = Processor(IsoMatchPolicy(induced=False), snapshot=False)
    graph = build(host, ["A", "B"], [(0, 1)])
    assert "consumer" in refusal(processor, graph, select="a {A}; b", rewrite="b; x {rewire: a}")


def test_an_unsafe_match_does_not_keep_out_one_that_it_overlaps(host, processor):
    graph = build(host, ["A", "A", "B", {}], [(0, 2), (1, 2), (0, 3)])
    result = processor.run(graph, select=FUSE["select"], rewrite="f {rewire: b}", safe=True)
    assert result["matches"] == [{"a": 1, "b": 2}]


def diamond(host, second, **props):
    return build(host, [{}, "B", "C"], [(0, 1, {"i": 0}), (1, 2), (0, 2, {"i": second})], **props)


def test_edges_that_differ_are_not_merged(host, processor):
    assert "merge" in refusal(processor, diamond(host, 1), **BYPASS)


@pytest.mark.parametrize(("second", "props"), [(0, {}), (1, {"_parallel": True})])
def test_edges_merge_when_nothing_is_lost(host, processor, second, props):
    graph = diamond(host, second, **props)
    assert processor.run(graph, safe=True, **BYPASS)["matches"] == [{"b": 1, "c": 2}]


def test_fusing_around_an_outside_vertex_would_close_a_cycle(host, processor):
    graph = build(host, ["A", "B", {}], [(0, 1), (0, 2), (2, 1)])
    assert "cycle" in refusal(processor, graph, **FUSE)


def test_a_cycle_that_only_two_matches_together_close(host, processor):
    edges = [(0, 1, {"w": 1}), (2, 3, {"w": 1}), (0, 3), (2, 1)]
    rule = {"select": "a ={w: 1}> b", "rewrite": FUSE["rewrite"], "safe": True}
    alone = processor.run(build(host, 4, edges), where=lambda graph, a: a == 2, **rule)
    assert alone["matches"] == [{"a": 2, "b": 3}]

    result = processor.run(build(host, 4, edges), **rule)

    assert result["matches"] == [{"a": 0, "b": 1}]
    assert [(s.match, "cycle" in s.reason) for s in result.skipped] == [({"a": 2, "b": 3}, True)]


def test_a_cycle_that_was_there_may_stay(host, processor):
    graph = build(host, ["A", "B", {}, {}], [(0, 1), (1, 2), (2, 3), (3, 0)])
    assert processor.run(graph, safe=True, **FUSE)["modified"]
    assert sorted(graph.edges) == [(2, 3), (3, 4), (4, 2)]


def test_a_rule_returns_to_a_match_that_has_become_safe(host):
    graph = build(host, ["A", "B", {}, {}, {}], [(0, 1), (0, 2), (2, 3), (3, 4), (4, 1)])
    rule = RewriteRule("fuse", safe=True, **FUSE)
    assert not rule.apply(graph)
    graph.rm_edge((2, 3))
    assert rule.apply(graph)
