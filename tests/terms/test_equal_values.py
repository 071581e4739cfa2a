"""Rule sets that state identities keep every output's value, and do the same on every host."""

import numpy as np
import pytest

from benchmarks.suites.algebra import RULES, WORKLOADS, nodes_of
from loom import Graph, Program
from tests.support.graphs import moved_to, state


@pytest.mark.parametrize("workload", WORKLOADS)
def test_a_whole_rule_set_keeps_the_values(host, workload, monkeypatch):
    program = Program.read(RULES.with_name(f"{workload}.loom"))
    dag = WORKLOADS[workload].random_dag(1200)
    outputs = np.flatnonzero(dag.kinds == "Output").tolist()

    def checksum(graph):
        return WORKLOADS[workload].evaluate(outputs, nodes_of(graph).__getitem__)[0]

    graph, other = dag.to_graph(), moved_to(host, dag.to_graph())
    before = checksum(graph)
    result = program.rewrite(graph)
    monkeypatch.setattr("loom.engine.terms.match_branches.FEWEST_ROOTS", 100)
    monkeypatch.setattr("loom.engine.terms.match_branches.MOST_ROOTS", 200)
    program.rewrite(other)
    assert sum(record.matches > 0 for record in result.rules.values()) > 8
    assert checksum(graph) == before
    assert state(other) == state(moved_to(Graph, graph))
    assert not program.rewrite(graph)["modified"]
