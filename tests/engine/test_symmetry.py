"""Patterns whose nodes can swap, with filters and `max_n`: against brute force, and at scale."""

from itertools import permutations
from random import Random

import numpy as np
import pyarrow as pa
import pytest

from loom import Database, Graph, LoomError
from loom.engine import IsoMatchPolicy, Processor
from loom.sql import matcher
from tests.support.graphs import build, found
from tests.support.thresholds import lowered

SHAPES = {
    "star": (5, [(0, 1), (0, 2), (0, 3), (0, 4)]),
    "funnel": (4, [(0, 3), (1, 3), (2, 3)]),
    "arms": (5, [(0, 1), (1, 2), (0, 3), (3, 4)]),
    "ring": (4, [(0, 1), (1, 2), (2, 3), (3, 0)]),
    "pairs": (4, [(0, 1), (2, 3)]),
    "bipartite": (4, [(0, 2), (0, 3), (1, 2), (1, 3)]),
    "apart": (4, []),
}


def select_of(count, edges):
    return "; ".join([*(f"n{i}" for i in range(count)), *(f"n{s} => n{t}" for s, t in edges)])


def star(leaves, hub=0):
    return leaves + 1, [(hub, leaf) for leaf in range(leaves + 1) if leaf != hub]


def graph_of(count, edges):
    ends = np.array(edges, np.int64).reshape(-1, 2)
    vertices = pa.table({"id": np.arange(count), "w": np.arange(count)})
    return Graph.from_arrow(vertices, pa.table({"src": ends[:, 0], "dst": ends[:, 1]}))


def brute_force(edges, shape, induced, passes):
    firsts = {}
    for row in permutations(range(7), shape[0]):
        wanted = {(row[s], row[t]) for s, t in shape[1]}
        among = {edge for edge in edges if set(edge) <= set(row)}
        if (wanted == among if induced else wanted <= among) and passes(row):
            firsts.setdefault(frozenset(row), row)
    return list(firsts.values())


@pytest.mark.parametrize("induced", [True, False])
@pytest.mark.parametrize("name", SHAPES)
def test_each_set_gets_its_first_arrangement_that_passes(name, induced):
    random, (count, links) = Random(f"{name} {induced}"), SHAPES[name]
    edges = set(random.sample(list(permutations(range(7), 2)), 0 if induced else 16))
    for _ in range(1 + (name in ("star", "funnel"))):
        place = random.sample(range(7), count)
        edges |= {(place[s], place[t]) for s, t in links}
    graph, select = graph_of(7, sorted(edges)), select_of(count, links)
    processor = Processor(IsoMatchPolicy(induced=induced), snapshot=False)
    with lowered(), Database() as db:
        db.add("one", graph), db.add("two", graph)
        for read in (0, 2, count):
            nodes, max_n = random.sample(range(count), read), random.choice([0, 2, 5])

            def passes(row, nodes=nodes):
                return sum(row[node] * (i + 1) for i, node in enumerate(nodes)) % 4 == 0

            total = " + ".join(f"n{node} * {i + 1}" for i, node in enumerate(nodes))
            text = f"({total}) % 4 == 0" if nodes else None
            call = eval(f"lambda graph, {', '.join(f'n{n}' for n in nodes)}: {text or True}")
            expected = brute_force(edges, (count, links), induced, passes)
            for where in (text, call):
                rows = found(processor, graph, select, where=where, max_n=max_n)
                assert rows == expected[: max_n or None]
            across = db.match(select, where=text, induced=induced, max_n=len(expected) + 1)
            both = [(own, *row) for own in ("one", "two") for row in expected]
            assert [tuple(row.values()) for row in across.to_pylist()] == both[: len(expected) + 1]


def test_a_callback_meets_arrangements_in_order_and_only_until_one_passes(processor):
    seen = []

    def late(graph, **match):
        seen.append(tuple(match.values()))
        return match["n3"] > match["n4"]

    assert len(processor.match(graph_of(*star(6)), select_of(*star(5)), where=late)) == 6
    assert seen == sorted(seen)
    assert len(seen) == 6 * 3


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (lambda graph, **match: True, [tuple(range(15))]),
        (lambda graph, n0, n1: n1 == 14, [(0, 14, *range(1, 14))]),
        (lambda graph, n0: False, []),
        ("n1.w == 14", [(0, 14, *range(1, 14))]),
        (
            f"n13.w > n14.w and {' + '.join(f'n{i}' for i in range(15))} > 0",
            [(*range(13), 14, 13)],
        ),
    ],
)
def test_a_filter_does_not_bring_back_every_permutation(processor, where, expected):
    assert found(processor, graph_of(*star(14)), select_of(*star(14)), where=where) == expected


@pytest.mark.parametrize(
    "shape",
    [
        star(40),
        (41, [(leaf, 40) for leaf in range(40)]),
        (61, [edge for i in range(1, 61, 2) for edge in ((0, i), (i, i + 1))]),
        (60, [(i, i + 1) for i in range(0, 60, 2)]),
        (32, []),
    ],
    ids=["star", "funnel", "arms", "pairs", "apart"],
)
def test_a_large_symmetric_pattern_matches_itself(processor, shape):
    assert found(processor, graph_of(*shape), select_of(*shape)) == [tuple(range(shape[0]))]


def test_only_the_leaves_that_pass_their_tests_are_counted_as_room(processor):
    graph = build(Graph, [{"k": i % 2} for i in range(65)], star(64)[1])
    select = "q => (" + " | ".join(f"n{i} {{k: 1}}" for i in range(32)) + ")"
    assert found(processor, graph, select) == [(0, *range(1, 65, 2))]


def test_max_n_does_not_cost_the_whole_join(processor):
    graph, select = graph_of(*star(3000, hub=7)), "q => (a | b | c | d)"
    firsts = [(7, 0, 1, 2, last) for last in (3, 4, 5)]
    assert found(processor, graph, select, max_n=3) == firsts
    assert found(processor, graph, select, max_n=2, unless="q => d {w: 3}")[0] == firsts[1]
    assert found(processor, graph, "a; b; c; d", max_n=1, deduplicate=False) == [(0, 1, 2, 3)]
    with Database() as db:
        db.add("small", graph_of(*star(4))), db.add("large", graph)
        assert db.match(select, max_n=3)["d"].to_pylist() == [4, 3, 4]


@pytest.mark.parametrize(
    ("select", "count"),
    [("a; b {w < a.w, w > a.w}; c", 0), ("a {w < 2}; c; b {w: a.w}", 0), ("a => b; c => d", 0)],
)
def test_a_large_product_with_few_matches_is_not_refused(processor, monkeypatch, select, count):
    monkeypatch.setattr(matcher, "_physical_memory", lambda: 1 << 20)
    graph = graph_of(*star(300))
    assert len(processor.match(graph, select)) == count
    with pytest.raises(LoomError, match="too many for memory"):
        processor.match(graph, "a; b {w > a.w}; c")
