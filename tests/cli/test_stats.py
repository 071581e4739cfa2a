"""`loom stats` counts chains without listing them."""

import json
from collections import Counter
from itertools import pairwise, permutations
from random import Random

import pytest

from loom import Database, Graph


def chains(loom, path, length):
    status, out, _ = loom("stats", path, "--length", length, "--top", 0, "--format", "json")
    assert status == 0
    rows = [row for row in json.loads(out) if row["kind"] == "chain" and row["graph"]]
    return {(row["graph"], row["name"]): row["count"] for row in rows}


def graph_of(types, edges):
    vertices = [{"id": vertex, "_type": kind} for vertex, kind in enumerate(types)]
    return Graph.from_arrow(vertices, [{"src": src, "dst": dst} for src, dst in edges])


@pytest.mark.parametrize("length", [2, 3, 5])
def test_a_chain_has_no_vertex_twice(loom, tmp_path, length):
    random, expected = Random(length), Counter()
    with Database(tmp_path / "g.duckdb") as db:
        for name in "abcdef":
            types = random.choices("AB", k=7)
            edges = {(random.randrange(7), random.randrange(7)) for _ in range(14)}
            db.add(name, graph_of(types, edges))
            for path in permutations(range(7), length):
                if edges.issuperset(pairwise(path)):
                    expected[name, " => ".join(types[vertex] for vertex in path)] += 1
    assert chains(loom, tmp_path / "g.duckdb", length) == expected


def test_a_vertex_with_many_inputs_and_readers(loom, tmp_path):
    count = 20_000
    edges = [(1 + n, 0) for n in range(count)] + [(0, 1 + count + n) for n in range(count)]
    with Database(tmp_path / "g.duckdb") as db:
        db.add("g", graph_of(["Hub", *["In"] * count, *["Out"] * count], edges))
    assert chains(loom, tmp_path / "g.duckdb", 3) == {("g", "In => Hub => Out"): count**2}
