"""A recursion that does not fit in `memory_limit`."""

from random import Random

import pytest

from loom import Database, Graph, Program
from loom.compile.datalog.select_recursion import Recursion
from loom.errors import QueryError

PROGRAM = """
reach(a, b) :- a => b.
reach(a, c) :- reach(a, b), b => c.
total(sum(b)) :- reach(a, b).
odd(a, b) :- a => b.
odd(a, c) :- even(a, b), odd(b, c).
even(a, c) :- odd(a, b), odd(b, c).
far(a, b, min(d)) :- a => b, d = 1.
far(a, c, min(d)) :- far(a, b, e), far(b, c, f), d = e + f.
endless(0).
endless(n + 1) :- endless(n).
"""


def graph_of(count, edges):
    sources, targets = zip(*edges, strict=True)
    return Graph.from_arrow({"id": list(range(count))}, {"src": sources, "dst": targets})


def test_a_closure_larger_than_memory_is_computed(tmp_path):
    side = 1500  # each of the first vertices reaches the hub, and through it each of the last
    edges = [(v, side) for v in range(side)] + [(side, v) for v in range(side + 1, 2 * side + 1)]
    with Database(tmp_path / "small.duckdb", memory_limit="48MB") as database:
        (total,) = Program(PROGRAM).query(database.add("g", graph_of(2 * side + 1, edges)), "total")
    assert total.to_pylist() == [side * side + (side + 1) * sum(range(side + 1, 2 * side + 1))]


def test_rounds_of_statements_give_the_recursive_querys_rows(monkeypatch):
    random, program = Random(0), Program(PROGRAM)
    graph = graph_of(12, {tuple(random.sample(range(12), 2)) for _ in range(16)})
    expected = {name: program.query(graph, name) for name in ("reach", "even", "far")}

    def refuse(*_, **__):
        raise QueryError("the query ran out of memory")

    monkeypatch.setattr(Recursion, "query", refuse)
    for name, rows in expected.items():
        assert len(rows) > 16
        assert program.query(graph, name) == rows
    with pytest.raises(QueryError, match="does not end"):
        program.query(None, "endless", max_iterations=5)
