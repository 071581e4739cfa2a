"""The structural rules that Loom ships."""

from itertools import pairwise

import pytest

from loom.ir import require_acyclic, require_arity, require_connected


def build(host, size, edges):
    graph = host()
    graph.add_vx(size)
    for edge in edges:
        graph.add_edge(*edge)
    return graph


def test_a_diamond_is_no_cycle(host):
    assert require_acyclic(build(host, 4, [(0, 1), (0, 2), (1, 3), (2, 3)])) == []


def test_a_cycle_is_spelled_without_the_way_to_it(host):
    (issue,) = require_acyclic(build(host, 4, [(0, 1), (1, 2), (2, 1), (2, 3)]))
    assert str(issue) == "error: edge (2, 1): closes the cycle 1 => 2 => 1"


def test_a_cycle_deeper_than_the_stack_is_found_and_shortened(host):
    graph = build(host, 5000, pairwise([*range(5000), 0]))
    (issue,) = require_acyclic(graph)
    assert issue.message.endswith("5 => ... => 4999 => 0")
    assert require_connected(graph) == []


def test_parts_beside_the_largest_are_reported(host):
    issues = require_connected(build(host, 6, [(1, 2), (3, 2), (5, 4)]))
    assert [issue.location for issue in issues] == ["vertex 0", "vertex 4"]


def test_arity_counts_parallel_edges(host):
    graph = build(host, 2, [(0, 1)])
    graph.pmap[1]["_type"] = "Mul"
    rule = require_arity("Mul", inputs=2, outputs=(0, None))
    assert [issue.message for issue in rule(graph)] == ["Mul has 1 input, and needs 2"]
    graph.pmap[0, 1]["_also"] = [{}]
    assert rule(graph) == []


@pytest.mark.parametrize("count", [-1, (2, 1), "2", (1, 2, 3)])
def test_a_bad_count_is_refused_at_once(count):
    with pytest.raises(ValueError, match="count"):
        require_arity("Mul", inputs=count)
