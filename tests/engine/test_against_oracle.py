"""Random matches and rewrites against the brute-force matcher and the sequential rewriter.

Each example goes on with one graph through several edits and passes, so that all but its first
query run on a mirror that was updated, not loaded.
"""

import pytest
from hypothesis import note

from loom.engine import IsoMatchPolicy, Processor
from tests.support.brute_force import find_matches
from tests.support.budget import random_cases
from tests.support.edits import random_edit
from tests.support.graphs import random_graph, state
from tests.support.overlap import any_overlap, without_conflicts
from tests.support.sequential import rewrite
from tests.support.strategies import (
    random_filter,
    random_pattern,
    random_rule,
)

ROUNDS = 3
LARGEST = 18  # vertices; a rule may multiply them, and brute force takes their fourth power


def prepare(random, model, graph):
    """Edit the graph a little, and choose a policy, a pattern and the options of a query."""
    for _ in range(random.choice([0, 1, 3])):
        note(random_edit(random, model, graph))
    induced = random.random() < 0.6
    shape = random_pattern(random, model, induced=induced)
    options = {
        "where": random_filter(random) if random.random() < 0.25 else None,
        "deduplicate": random.random() < 0.7,
        "max_n": random.choice([0, 0, 0, 1, 3]),
    }
    note(f"{model}\nselect={shape}, {induced=}, {options}")
    processor = Processor(match_policy=IsoMatchPolicy(induced=induced), snapshot=False)
    return processor, shape, options, find_matches(model, shape, induced=induced, **options)


@random_cases(stored=0.3)
def test_matches_are_those_of_brute_force(host, random):
    model, graph = random_graph(host, random)
    for _ in range(ROUNDS):
        processor, shape, options, expected = prepare(random, model, graph)
        assert processor.run(graph, select=shape.text, **options)["matches"] == expected
        assert processor.match(graph, shape.text, **options).to_pylist() == expected
    assert state(graph) == model.state()


@pytest.mark.parametrize("finalize", [None, lambda graph: False], ids=["bulk", "finalize"])
@random_cases(stored=0.3)
def test_rewrites_are_those_of_the_sequential_rewriter(host, finalize, random):
    model, graph = random_graph(host, random)
    for _ in range(ROUNDS):
        processor, shape, options, matches = prepare(random, model, graph)
        rule = random_rule(random, shape, loops=model.loops)
        note(f"rewrite={rule.rhs}")
        options |= {"select": shape.text, "rewrite": rule.rhs.text, "finalize": finalize}
        overlap = random.choice(["error", "skip"])
        if overlap == "error" and any_overlap(matches):
            with pytest.raises(RuntimeError, match="overlap"):
                processor.run(graph, **options)
            assert state(graph) == model.state()
            overlap = "skip"

        result = processor.run(graph, overlap=overlap, **options)

        applied = without_conflicts(model, rule, matches, finalize=bool(finalize))
        before, model = model.state(), rewrite(model, rule, applied)
        assert result["matches"] == applied
        assert [skip.match for skip in result.skipped] == [m for m in matches if m not in applied]
        assert state(graph) == model.state()
        # An edge that one match removes and another puts back may count either way.
        if model.state() != before or not (applied and rule.lost_edges):
            assert result["modified"] is (model.state() != before)
        if len(model.vertices) > LARGEST:
            break


@random_cases(stored=0.25)
def test_a_failed_pass_leaves_the_graph_and_its_mirror_as_they_were(host, random):
    model, graph = random_graph(host, random)
    processor, shape, options, matches = prepare(random, model, graph)
    rule = random_rule(random, shape, loops=model.loops)
    note(f"rewrite={rule.rhs}")
    applied = without_conflicts(model, rule, matches, finalize=True)
    calls = []

    def finalize(graph, **bound):
        calls.append(bound)
        for vertex in bound.values():
            graph.pmap[vertex]["_type"] = "spoiled"
            graph.add_edge(graph.add_vx(), vertex)
            graph.in_vx(vertex, order=graph.in_vx(vertex)[::-1])
        if len(calls) == len(applied):
            graph.rm_vx(random.choice(graph.vertices))
            raise ZeroDivisionError
        return True

    options |= {"select": shape.text, "rewrite": rule.rhs.text, "overlap": "skip"}
    if applied:
        with pytest.raises(ZeroDivisionError):
            processor.run(graph, finalize=finalize, **options)
    assert state(graph) == model.state()

    processor.run(graph, **options)
    expected = rewrite(model, rule, without_conflicts(model, rule, matches))
    assert state(graph) == expected.state()
