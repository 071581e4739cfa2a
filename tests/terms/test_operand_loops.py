"""Comprehensions over a starred name give what Python gives, in linear memory."""

from types import SimpleNamespace

import pytest

from loom import Database, Graph
from tests.support.graphs import build

LISTS = [[], [3], [1, 2, 3], [2, 2], [5, 0, 4, 4]]
CONDITIONS = [
    "all(x.k > 1 and x.n < 4 and x._type == 'Neg' for x in xs)",
    "all(x.k == xs[0].k for x in xs)",
    "sum(1 for x in xs) == 2",
    "[x.n for x in xs if x.k == max(y.k for y in xs)] == [4]",
    "any(x.k + 1 == y.k + xs[0].n - 2 for x in xs for y in xs if x != y)",
    "any(all(xs[x].k > 1 for x in range(1)) and x.k == 2 for x in xs)",
    "any(x.k == i + xs[-1].k for i in [1, 7] for x in xs)",
    "sorted([x.k for x in xs], reverse=True) == [5, 4, 4, 0]",
]


def concats(host, lists):
    vertices, edges = [{"_type": "Concat"} for _ in lists], []
    for root, items in enumerate(lists):
        for item in items:
            edges.append((len(vertices), root))
            vertices.append({"_type": "Neg", "k": item, "n": item + 1})
    return build(host, vertices, edges)


def in_python(condition):
    def operands(items):
        return [SimpleNamespace(_type="Neg", k=k, n=k + 1, at=at) for at, k in enumerate(items)]

    return [root for root, items in enumerate(LISTS) if eval(condition, {"xs": operands(items)})]


@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_comprehension_agrees_with_python(processor, condition):
    graph = concats(Graph, LISTS)
    with Database() as db:
        db.add("concats", graph)
        across = db.match("Concat(*xs) as c", where=condition)
    alone = processor.match(graph, "Concat(*xs) as c", where=condition)
    assert alone["c"].to_pylist() == across["c"].to_pylist() == in_python(condition)


def test_many_operands_fit_in_little_memory():
    where = "all(x._type == xs[0]._type and x.k < x.n for x in xs) and max(x.k for x in xs) > 0"
    with Database(memory_limit="200MB") as db:
        db.add("wide", concats(Graph, [range(30_000)]))
        assert len(db.match("Concat(*xs)", where=where)) == 1
