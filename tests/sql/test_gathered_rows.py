"""Narrowed and kept rows stay right through edits, on graphs shaped like real IRs."""

from itertools import product
from random import Random

import numpy as np
import pyarrow as pa
import pytest

from loom import Graph
from loom.engine import IsoMatchPolicy, Processor
from loom.engine.choose_kind import new_search
from loom.graph.host import host_of
from loom.sql import kept_rows, matcher, mirror, neighbourhood
from loom.sql.neighbourhood import Seeds
from tests.support.graphs import build, found

TYPES = "ABCD"


def tree_like(random, host):
    """Long chains with a few forks, in which IDs need not ascend."""
    order = random.sample(range(40), 40) if random.random() < 0.5 else range(40)
    edges = {(order[i], order[min(39, i + random.choice([1, 1, 1, 2, 3]))]) for i in range(39)}
    edges |= {tuple(random.sample(order, 2)) for _ in range(random.choice([0, 1, 4]))}
    return build(host, random.choices(TYPES, k=40), sorted(edges))


def edit(random, graph):
    vertex, other = random.sample(graph.vertices, 2)
    match random.randrange(6):
        case 0:
            graph.add_edge(vertex, other)
        case 1:
            graph.rm_edge(random.choice(sorted(graph.edges)))
        case 2:
            graph.rm_vx(vertex)
        case 3:
            graph.pmap[vertex]["_type"] = random.choice(TYPES + "E")
        case 4:
            graph.add_edge(vertex, graph.add_vx())
        case 5:
            graph.add_edge(graph.add_vx(random.choice([1, 3])), vertex)


def part_of(random, graph):
    """The types and edges of some connected vertices, mostly along a chain."""
    chosen = list(random.choice(sorted(graph.edges)))
    for _ in range(random.randint(1, 8)):
        onward = graph.out_vx(chosen[-1]) if random.random() < 0.7 else []
        near = onward or graph.in_vx(random.choice(chosen))
        chosen += [vertex for vertex in near[:1] if vertex not in chosen]
    typed = random.choice([0, 0.8, 1])
    types = [graph.pmap[v].get("_type") if random.random() < typed else None for v in chosen]
    edges = [(chosen.index(s), chosen.index(t)) for s, t in graph.edges if {s, t} <= set(chosen)]
    return types, edges


def by_search(graph, types, edges, induced):
    """Each node after the first is next to an earlier one, which keeps this small."""
    present, rows = set(graph.edges), [()]
    for node, kind in enumerate(types):
        pairs = [pair for other in range(node) for pair in ((other, node), (node, other))]
        pairs = [pair for pair in pairs if induced or pair in edges]
        fitting = [v for v in graph.vertices if kind in (None, graph.pmap[v].get("_type"))]
        rows = [(*row, vertex) for row in rows for vertex in fitting if vertex not in row]
        rows = [
            row
            for row in rows
            if all(((row[s], row[t]) in present) == ((s, t) in edges) for s, t in pairs)
        ]
    return sorted(rows)


@pytest.fixture
def small_thresholds(monkeypatch):
    monkeypatch.setattr(neighbourhood, "WORTH_A_WALK", 1)
    monkeypatch.setattr(neighbourhood, "EDGES_PER_READ", 0)
    monkeypatch.setattr(kept_rows, "MOST_KEPT_PIECES", 3)
    monkeypatch.setattr(kept_rows, "KEPT_BATCH_ROWS", 16)


@pytest.mark.parametrize("host", ["Graph", "HGraph"], indirect=True)
@pytest.mark.parametrize("seed", range(12))
def test_matches_are_those_of_a_search(host, seed, small_thresholds):
    random = Random(seed)
    graph = tree_like(random, host)
    for _ in range(12):
        (types, edges), induced = part_of(random, graph), random.random() < 0.7
        nodes = [f"n{node} {{{kind}}}" if kind else f"n{node}" for node, kind in enumerate(types)]
        select = "; ".join(nodes + [f"n{s} => n{t}" for s, t in edges])
        processor = Processor(IsoMatchPolicy(induced=induced), snapshot=False)
        for _ in range(2):
            expected = by_search(graph, types, edges, induced)
            assert found(processor, graph, select, deduplicate=False) == expected, select
            edit(random, graph)


@pytest.mark.parametrize("seed", range(12))
def test_patched_rows_are_those_of_a_fresh_mirror(seed, small_thresholds):
    def rows(graph, kept):
        store = host_of(graph).store
        names = {code: text for text, code in store.codes.by_text.items()}
        pairs = frozenset(product(names, repeat=2))
        rows = kept._kept_rows(store, mirror._edges, pairs)
        order = [("src", "ascending"), ("dst", "ascending")]
        table = rows.sort_by(order).to_pydict()
        return {k: [names.get(x, x) for x in v] if "type" in k else v for k, v in table.items()}

    random = Random(seed)
    graph, kept = tree_like(random, Graph), mirror.Mirror()
    for _ in range(10):
        vertices = [
            {"id": vertex, "_type": graph.pmap[vertex].get("_type")} for vertex in graph.vertices
        ]
        edges = [{"src": s, "dst": t} for t in graph.vertices for s in graph.in_vx(t)]
        fresh = Graph.from_arrow(pa.Table.from_pylist(vertices), pa.Table.from_pylist(edges))
        assert rows(graph, kept) == rows(fresh, mirror.Mirror())
        for _ in range(random.randint(1, 3)):
            edit(random, graph)
            host_of(graph).overlay.flush()  # so that changes pile up unread


@pytest.mark.parametrize("first", [2**31 - 3, 2**31 - 2, 2**40])
def test_ids_may_outgrow_their_columns(processor, first):
    ids = pa.table({"id": [first, first + 1]})
    graph = Graph.from_arrow(ids, pa.table({"src": [first], "dst": [first + 1]}))
    for length in range(2, 5):
        table = processor.match(graph, "a => b => c")
        assert table["c"].to_pylist() == list(range(first + 2, first + length))
        assert table.schema.types == [pa.int64()] * 3
        graph.add_edge(first + length - 1, graph.add_vx())


def test_types_may_outgrow_their_columns(processor):
    count = 2**15 - 3
    graph = Graph.from_arrow(pa.table({"id": range(count), "_type": [*map(str, range(count))]}))
    for vertex in range(count, count + 5):
        graph.pmap[graph.add_vx()] = {"_type": f"T{vertex}"}
        graph.add_edge(0, vertex)
        assert found(processor, graph, f"a => b {{T{vertex}}}") == [(0, vertex)]


@pytest.mark.parametrize("seed", range(8))
def test_ranges_and_seeds_find_the_same_induced_matches(processor, seed, monkeypatch):
    monkeypatch.setattr(matcher, "RANGES_WORTH_ROWS", 0)
    monkeypatch.setattr(matcher, "FIRST_RANGE_IDS", 6)
    random = Random(seed)
    edges = {tuple(random.sample(range(40), 2)) for _ in range(110)}
    graph = build(Graph, random.choices("AB", k=40), sorted(edges))
    select, seeds = "a => b => c => d", set(random.sample(range(40), 3))
    expected = by_search(graph, [None] * 4, [(0, 1), (1, 2), (2, 3)], induced=True)
    assert found(processor, graph, select, max_n=2) == expected[:2]
    around = Seeds(np.array(sorted(seeds)), np.array([], np.int64))
    with new_search(select, IsoMatchPolicy()).matcher(host_of(graph), around) as seeded:
        rows = [tuple(row.values()) for row in seeded.fetch().to_pylist()]
    wanted = [row for row in expected if seeds.intersection(row)]
    assert [row for row in rows if seeds.intersection(row)] == wanted != []
    assert set(rows) <= set(expected)
