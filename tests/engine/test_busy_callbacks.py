"""Callbacks that write properties and run queries of their own must not derail the pass."""

import pytest

from loom import query
from tests.support.graphs import build, chain, found


@pytest.mark.parametrize("queries", [False, True])
def test_where_may_change_the_type_that_it_matched(host, processor, queries):
    graph = build(host, ["A", "B", "C"], [(0, 1), (1, 2)])

    def where(graph, b):
        graph.pmap[b]["_type"] = "N"
        return not queries or found(processor, graph, "n {N}") == [(b,)]

    processor.run(graph, select="b {B}", where=where, rewrite="x {rewire: b}")
    assert sorted(graph.edges) == [(0, 3), (3, 2)]


def test_query_on_other_keys_leaves_conflicts_as_they_are(host, processor):
    graph = build(host, 3, [(0, 1, {"w": 1}), (1, 2, {"w": 1})])
    result = processor.run(
        graph,
        select="a ={w: 1}>+ b",
        where=lambda graph: len(processor.match(graph, "u ={other != 1}> v")),
        rewrite="a; x {rewire: b}",
        overlap="skip",
    )
    assert result["matches"] == [{"a": 0, "b": 1}]


def test_sql_in_finalize_sees_the_additions(host, processor):
    counts = []

    def finalize(graph):
        counts.extend(query(graph, "select count(*) from vertices").fetchall())
        return False

    processor.run(chain(host, 2), select="a => b", rewrite="a => x => b", finalize=finalize)
    assert counts == [(3,)]


@pytest.mark.parametrize("fails", [False, True])
def test_nested_containers_that_were_kept_stay_live_past_a_pass(host, processor, fails):
    graph = build(host, [{"lists": {"first": [1]}}, "C"])
    kept = graph.pmap[0]["lists"]["first"]
    if fails:
        with pytest.raises(ZeroDivisionError):
            processor.run(graph, select="c {C}", rewrite="c", finalize=lambda graph: 1 / 0)
    else:
        processor.run(graph, select="c", rewrite="c {k: 2}")
    kept.append(2)
    assert found(processor, graph, "a {lists.first: [1, 2]}") == [(0,)]
