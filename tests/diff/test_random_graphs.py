"""The three promises: a copy is equal, what differs is not, and a local edit stays local."""

from random import Random

import networkx as nx
import numpy as np
import pytest

from loom import Graph
from loom.diff import pair_exactly
from tests.diff.programs import EDITS, difference, disguised, layered, tangled


def touched(old, new, ignore=()):
    return sum(map(len, difference(old, new, ignore).changes()))


def plain(random, count, edges):
    ids = random.sample(range(count), count)
    rows = [{"src": ids[source], "dst": ids[target]} for source, target in edges]
    return Graph.from_arrow([{"id": v} for v in range(count)], random.sample(rows, len(rows)))


def rings(sizes):
    """Each vertex has two inputs and two users, so no neighbourhood tells the sizes."""
    starts = np.cumsum([0, *sizes]).tolist()
    pairs = [
        (start + k, start + (k + 1) % size)
        for start, size in zip(starts, sizes, strict=False)
        for k in range(size)
    ]
    return pairs + [pair[::-1] for pair in pairs]


@pytest.mark.parametrize("make", [layered, tangled])
@pytest.mark.parametrize("ignore", [(), ["index"]])
def test_a_renamed_and_shuffled_copy_is_equal(make, ignore):
    for seed in range(10):
        program = make(random := Random(seed), random.randint(1, 20))
        assert touched(disguised(random, program), disguised(random, program), ignore) == 0, seed


def test_graphs_are_equal_exactly_when_networkx_says_so():
    verdicts = []
    for seed in range(100):
        count = (random := Random(seed)).randint(2, 5)
        # With equal degrees all round, only a search can decide.
        sides = [
            [edge for _ in range(2) for edge in enumerate(random.sample(range(count), count))]
            for _ in range(2)
        ]
        verdicts.append(nx.is_isomorphic(*map(nx.MultiDiGraph, sides)))
        graphs = (plain(random, count, edges) for edges in sides)
        assert (touched(*graphs, ["index"]) == 0) == verdicts[-1], seed
    assert 10 < sum(verdicts) < 90


def test_rings_that_look_alike_from_each_vertex():
    random = Random(0)
    mixed, copy, other = (
        plain(random, 24, rings(sizes)) for sizes in ([6, 3, 3, 12], [3, 12, 3, 6], [6, 6, 12])
    )
    assert touched(mixed, copy, ["index"]) == 0
    assert touched(mixed, other, ["index"]) > 0


def test_a_search_that_gives_up_does_not_call_them_equal(monkeypatch):
    monkeypatch.setattr(pair_exactly, "_SPARE_WORK", 0)
    old, new = (plain(Random(0), 96, rings([6] * 15 + last)) for last in ([6], [3, 3]))
    assert 0 < touched(old, new, ["index"]) <= 12


@pytest.mark.parametrize("make", [layered, tangled])
@pytest.mark.parametrize("edit", EDITS)
def test_one_edit_is_no_larger_than_it_was_made(make, edit):
    for seed in range(10):
        old = make(random := Random(seed), 12 if make is layered else 100)
        new = dict(old)
        size = edit(random, new, random.choice([key for key in new if new[key].operands]))
        assert touched(disguised(random, old), disguised(random, new)) <= size, seed


@pytest.mark.parametrize("make", [layered, tangled])
def test_several_edits_stay_local(make):
    for seed in range(10):
        old = make(random := Random(seed), 30 if make is layered else 300)
        new, size = dict(old), 0
        for edit in random.choices(EDITS, k=5):
            size += edit(random, new, random.choice([key for key in new if new[key].operands]))
        assert 0 < touched(disguised(random, old), disguised(random, new)) <= 2 * size, seed


DISTINCT = [1, "1", True, None, [1], 1.5, np.inf, -np.inf, np.nan, b"1", b"2", {1: 2}, {1: 3}]
DISTINCT += [np.zeros(2000), np.eye(2000, 1, -1000)[:, 0], {1}, 1j, [np.inf, 1], [np.inf, 2]]


def test_values_that_json_cannot_hold_are_compared_too():
    graphs = [Graph.from_arrow([{"id": 0, "value": [value]}]) for value in DISTINCT]
    for first, graph in enumerate(graphs):
        assert touched(graph, graph.copy()) == 0
        assert all(touched(graph, other) for other in graphs[:first])
