"""Paths between bound nodes, against NetworkX."""

import random

import networkx as nx
import numpy as np
import pytest

from loom import Database, Graph, Program
from loom.engine import IsoMatchPolicy, Processor
from loom.graph.reach import condense
from tests.support.graphs import build


def random_graph(seed, size=24):
    """Mostly acyclic, in an order that the IDs do not show."""
    choose, graph = random.Random(seed), nx.DiGraph()
    graph.add_nodes_from((v, {"_type": choose.choice("AAB")}) for v in range(size))
    order = choose.sample(range(size), size)
    for _ in range(2 * size):
        ends = sorted(choose.sample(range(size), 2), reverse=choose.random() < seed % 3 / 8)
        graph.add_edge(*(order[end] for end in ends), index=choose.choice([0, 0, 1]))
    return graph


def realized(host, graph):
    return build(host, [graph.nodes[v] for v in graph], graph.edges(data=True))


def connected(graph, via, index):
    edges = [(s, t) for s, t, own in graph.edges(data="index") if index in (None, own)]
    inner = nx.DiGraph([(s, t) for s, t in edges if via in (None, graph.nodes[s]["_type"])])
    inner.add_nodes_from(graph)
    return {(s, end) for s, t in edges for end in {t} | nx.descendants(inner, t)}


def siblings(graph):
    return {(x, a, b) for x in graph for a in graph[x] for b in graph[x] if len({x, a, b}) == 3}


def rows(table, *names):
    return set(zip(*(table[name].to_pylist() for name in names), strict=True))


PATHS = [("=>+", None, None), ("={@via: A}>+", "A", None), ("={@via: A, index: 0}>+", "A", 0)]


@pytest.mark.parametrize(("arrow", "via", "index"), PATHS)
def test_every_host_finds_paths_between_siblings(host, arrow, via, index):
    processor = Processor(snapshot=False, match_policy=IsoMatchPolicy(induced=False))
    for seed in range(3):
        own = realized(host, graph := random_graph(seed))
        pairs = connected(graph, via, index)
        expected = {row for row in siblings(graph) if row[1:] in pairs}
        found = processor.match(own, f"x => a; x => b; a {arrow} b", deduplicate=False)
        assert rows(found, *"xab") == expected
        found = processor.match(own, "x => a; x => b", unless=f"a {arrow} b", deduplicate=False)
        assert rows(found, *"xab") == siblings(graph) - expected
        cycles = {(a,) for a, b in pairs if a == b}
        assert rows(processor.match(own, f"a {arrow} a"), "a") == cycles


@pytest.mark.parametrize(("arrow", "via", "index"), PATHS)
def test_a_database_keeps_its_graphs_apart(arrow, via, index):
    graphs, expected = {f"g{seed}": random_graph(seed) for seed in range(9)}, set()
    with Database() as database:
        for name, graph in graphs.items():
            graph.add_edge(0, 0, index=0)
            database.add(name, realized(lambda: Graph(loops=True), graph))
            pairs = connected(graph, via, index)
            expected |= {(name, *row) for row in siblings(graph) if row[1:] in pairs}
        select = f"x => a; x => b; a {arrow} b"
        for where in (None, "x >= 0"):
            found = database.match(select, where=where, induced=False, deduplicate=False)
            assert rows(found, "_graph", *"xab") == expected
        program = Program(f"joined(x, a, b) :- {select}, x != a, x != b, a != b.")
        assert rows(program.query(database, "joined"), "_graph", *"xab") == expected


@pytest.mark.parametrize("seed", range(12))
def test_components_depths_and_heights_agree_with_networkx(seed):
    graph = random_graph(seed, 60)
    found = condense(len(graph), *np.array(graph.edges).T)
    parts = nx.condensation(graph)
    assert len(set(found.components.tolist())) == len(parts)
    for levels, directed in ((found.depths, parts), (found.heights, parts.reverse())):
        for number, level in enumerate(nx.topological_generations(directed)):
            for part in level:
                (leader,) = {found.components[v] for v in parts.nodes[part]["members"]}
                assert levels[leader] == number
