"""Edge properties that describe the source follow a term rule's redirect."""

import pytest

from loom import Graph, Program


@pytest.mark.parametrize(("right", "edge"), [("x", (0, 2)), ("Abs(x)", (0, 3))])
def test_a_use_of_a_matched_value_takes_its_source_keys(right, edge):
    graph = Graph.from_arrow(
        {"id": [0, 1, 2], "_type": ["Var", "Cast", "Output"]},
        {"src": [0, 1], "dst": [1, 2], "bits": [8, 16], "index": [0, 0]},
    )
    graph.pmap["_source_keys"] = ["bits"]
    Program(f"rule r: Cast(x) -> {right}.").rewrite(graph)
    assert graph.pmap[edge] == {"bits": 8, "index": 0}
