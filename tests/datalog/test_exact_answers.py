"""Where a plain evaluation would give a wrong answer, Loom gives the right one or refuses."""

import pyarrow as pa
import pytest

from loom import Graph, Program
from loom.errors import ArgumentError, QueryError

DISTANCES = """
    e(0, 1, 10). e(0, 2, 1). e(2, 1, 1).
    d(0, min(x)) :- x = 0.
    d(b, min(x)) :- d(a, y), e(a, b, w), x = y + w.
"""


def rows(text, goal="p", **facts):
    return [tuple(row.values()) for row in Program(text).query(None, goal, facts).to_pylist()]


@pytest.mark.parametrize(
    "clauses",
    [
        "d(9, min(x)) :- d(1, y), x = 100 - y.",
        "d(9, min(x)) :- via(x). via(x) :- d(1, y), x = 100 - y.",
        "d(9, min(y)) :- d(1, y), y > 5.",
    ],
)
def test_a_minimum_that_is_not_monotone_is_refused(clauses):
    with pytest.raises(QueryError, match=r"not monotone.*\(line [45], "):
        rows(DISTANCES + clauses, "d(9, x)")


def test_a_monotone_minimum_passes_the_check():
    assert rows(DISTANCES + "e(1, 0, 1).", "d(1, x)") == [(2,)]


@pytest.mark.parametrize(
    "text",
    [
        'p("a"). p(y) :- p(x), y = x + "a".',
        'p("a"). p(y) :- p(x), y = x + x.',
        "p([1]). p(y) :- p(x), y = x + x.",
        "p(1). p(z) :- p(x), p(y), z = x + y.",
    ],
)
def test_endless_growth_of_values_or_of_work_is_stopped(text):
    with pytest.raises(QueryError, match="Bound it with a condition"):
        rows(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a(None). a(1). p(x) :- a(x), not a(x).", []),
        ("a(None). a(1). b(1). p(x) :- a(x), not b(x).", [(None,)]),
        ("a(None). a(1). b(None). p(x) :- a(x), not b(x).", [(1,)]),
        ("a(0.5). b(None). b(1). p(x) :- a(x), not b(x).", [(0.5,)]),
        ("a(None). p(1) :- not a(None).", []),
        ("e(1, 2). e(2, None). r(a, b) :- e(a, b). r(a, c) :- r(a, b), e(b, c). "
         "p(y) :- e(_, y), not r(1, y).", []),
    ],
)  # fmt: skip
def test_a_negation_finds_a_row_with_none(text, expected):
    assert rows(text) == expected


def test_a_negation_in_a_rule_finds_a_row_with_none():
    graph = Graph.from_arrow({"id": [0], "_type": ["A"]})
    Program("known(None). rule r: v {A} if not known(v.k) -> v {B}.").rewrite(graph)
    assert graph.pmap[0]["_type"] == "A"


@pytest.mark.parametrize("text", ["p({}). p(0.5).", "a({}). p(x) :- a(x). p(x) :- x = 1 / 2."])
def test_an_integer_is_never_rounded_to_fit_among_floats(text):
    assert rows(text.format(2**53)) == [(0.5,), (2.0**53,)]
    with pytest.raises(QueryError, match="no float equals"):
        rows(text.format(2**53 + 1))


@pytest.mark.parametrize("body", ["a(x), b(x)", "b(x), a(x)"])
def test_an_integer_does_not_join_its_nearest_float(body):
    assert rows(f"a({2**53 + 1}). a(1). b({2.0**53}). b(1.0). p(x) :- {body}.") == [(1,)]


def test_a_tables_columns_are_not_misplaced():
    text = "input e(src, dst). p(a, b) :- e(a, b)."
    assert rows(text, e=pa.table({"Dst": [2], "Src": [1]})) == [(1, 2)]
    with pytest.raises(ArgumentError, match="have the columns dst, weight"):
        rows(text, e=pa.table({"dst": [2], "weight": [1]}))


def test_given_rows_must_have_the_declared_types():
    text = "input e(x: float). p(x) :- e(x)."
    assert Program(text).query(None, "p", {"e": [1]}).schema.types == [pa.float64()]
    with pytest.raises(QueryError, match="strings are given where float is declared"):
        rows(text, e=["a"])
