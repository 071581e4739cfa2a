"""One thread edits a graph while another matches it."""

import sys
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from loom import Graph
from tests.support.graphs import found


@pytest.fixture
def eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


def test_a_match_sees_whole_edits_and_loses_none(processor, eager_switching):
    graph, random, pairs, is_done = Graph(), Random(0), {}, False

    def edit():
        while not is_done:
            source, target = graph.add_vx(2)
            graph.pmap[source] = {"_type": "A", "marks": []}
            graph.add_edge(source, target)
            graph.pmap[target]["_type"] = "B"
            graph.pmap[source]["marks"].append(1)
            pairs[source] = target
            if len(pairs) > 200:
                graph.rm_vx([gone := random.choice(list(pairs)), pairs.pop(gone)])

    with ThreadPoolExecutor(1) as pool:
        editing = pool.submit(edit)
        try:
            for _ in range(20):
                for select in ("a {A} => b", "B(a) as b"):
                    rows = processor.match(graph, select).to_pylist()
                    assert all(row["b"] == row["a"] + 1 for row in rows)
        finally:
            is_done = True
        editing.result()
    assert found(processor, graph, "a {A, marks: [1]} => b {B}") == sorted(pairs.items())
    assert len(found(processor, graph, "v")) == 2 * len(pairs)
