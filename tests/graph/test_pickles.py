"""A pickled `Graph` comes back whole and working."""

import pickle
from collections import defaultdict
from copy import deepcopy

import pytest

from loom import Graph
from tests.support.graphs import found, state


def sample():
    graph = Graph()
    graph.add_vx(6)
    graph.add_edge([2, 0, 1], [4, 3])
    graph.rm_vx([1, 5])
    graph.pmap["name"] = "sample"
    graph.pmap[0].update(_type="A", shape=[1, (2, 3)])
    graph.pmap[2] = {"seen": defaultdict(int)}
    graph.pmap[2, 4]["_also"] = [{"index": 1}]
    graph.style["rankdir"] = "LR"
    return graph


COPIES = {
    "pickle": lambda: pickle.loads(pickle.dumps(sample())),
    "deepcopy": lambda: deepcopy(sample()),
}


@pytest.mark.parametrize("name", COPIES)
def test_a_copy_is_whole_and_sees_writes(name, processor):
    graph = COPIES[name]()
    assert state(graph) == state(sample())
    assert (graph.add_vx(), graph.loops, graph.style["rankdir"]) == (6, False, "LR")
    assert found(processor, graph, "a {seen.k: 1}") == []
    graph.pmap[2]["seen"]["k"] += 1
    graph.pmap[0]["shape"][0] = 7
    assert found(processor, graph, "a {seen.k: 1}; b {shape[0]: 7}") == [(2, 0)]
