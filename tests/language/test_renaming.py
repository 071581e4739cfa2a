"""The names of a rule's variables do not matter, and `_` is none of them."""

import re
from random import Random

import pytest

from loom import Graph, Program
from tests.support.graphs import build, state

NAMES = ["a", "b", "c", "A", "n", "p", "q", "x_1", "é"]
RULES = [
    "rule r: %0 {X} => %1 {Y} unless %1 => _ -> %0 => %1 {hit: 1}.",
    "rule r: %0 {X} => _ -> %1 {New}.",
    "rule r: %0 {X} => _ {Y} -> %0 {Done} => _ {New, k: %0.k + 1}.",
    "rule r: _ => %0 {Y} unless %0 => _ {k: %0.k} unless _ {Z} => %0 -> %1 {New, k: %0.k}.",
    "unsafe rule r: %0 {X} => %1 => _ unless _ => %0 -> %0 {Done} => %1.",
    "rule r: Y(_, ...) as %0 unless %0 => _ {Z} -> New() {k: %0.k}.",
    "rule r: %0 {X} => %1 unless _(%1, ...) -> %0 {Done} => %1.",
    "fed(%0) :- _ => %0. rule r: %1 {Y} if fed(%1), not %1 => _ {Z} -> %1 {Done}.",
    "size(%0, %1) :- %0 => _, %1 = %0.k. rule r: %0 {X} if size(%0, %2) -> %0 {Done, k: %2 + 1}.",
]
CLAUSES = [
    "found(%0) :- %0 => _ => _.",
    "found(%0) :- %0 {X} => %1, _ => %1, not %1 => _.",
    "found(%0) :- %0 => _ {k: %0.k}, %1 {Z}, _ =>+ %1.",
    "found(%0) :- Y(_, ...) as %0, not _ {X} => %0 => _.",
]


def random_graph(seed):
    random = Random(seed)
    vertices = [{"_type": "XYZ"[number % 3], "k": random.randrange(2)} for number in range(18)]
    edges = [(number, number + 1) for number in range(17) if random.random() < 0.6]
    return build(Graph, vertices, edges)


def spellings(template, seed):
    """With names that nothing else could take, and with a few choices of short ones."""
    choices = [["first", "second", "third"], NAMES[:3]]
    choices += [Random(f"{seed} {turn}").sample(NAMES, 3) for turn in range(2)]
    return [re.sub(r"%(\d)", lambda m, own=own: own[int(m[1])], template) for own in choices]


@pytest.mark.parametrize("template", RULES)
def test_renaming_changes_no_rewrite(template):
    has_fired = False
    for seed in range(2):
        results = []
        for text in spellings(template, seed):
            graph = random_graph(seed)
            Program(text).rewrite(graph)
            results.append(state(graph))
        assert all(result == results[0] for result in results)
        has_fired |= results[0] != state(random_graph(seed))
    assert has_fired


@pytest.mark.parametrize("template", CLAUSES)
def test_renaming_changes_no_answer(template):
    graph = random_graph(0)
    tables = [Program(text).query(graph, "found") for text in spellings(template, 0)]
    assert len(tables[0]) > 0
    assert all(table.column(0) == tables[0].column(0) for table in tables)


def test_a_node_without_a_name_is_not_kept_by_the_right_side():
    graph = build(Graph, ["X", "Y", "Z"], [(0, 1), (1, 2)])
    Program("unsafe rule r: x {X} => _ -> a {New}.").rewrite(graph)
    assert {vertex: graph.pmap[vertex]["_type"] for vertex in graph.vertices} == {2: "Z", 3: "New"}
