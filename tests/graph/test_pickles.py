"""A pickled `Graph` comes back whole and working, whichever release wrote it."""

import pickle
from copy import deepcopy

import pytest

from tests.graph.make_version_1 import PATH, sample
from tests.support.graphs import found, state

COPIES = {
    "first release": lambda: pickle.loads(PATH.read_bytes()),
    "this release": lambda: pickle.loads(pickle.dumps(sample())),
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
