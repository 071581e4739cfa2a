"""A rule that cannot do what it says raises, or reports what it skipped."""

import math

import pytest

from loom import Database, Graph, Program
from loom.engine import Dialect, Processor, RewriteRule
from loom.errors import AQLError, Decline, QueryError
from tests.support.graphs import build, moved_to, state
from tests.terms.test_program import X, graph_of, terms_of


def numbered(host, *values):
    return moved_to(host, build(Graph, [{"_type": "V", "k": value} for value in values]))


def inverse(k):
    return 1 / k


def positive(k):
    if k <= 0:
        raise Decline("it is not positive")
    return k


@pytest.mark.parametrize(
    "text",
    [
        "keep(v) :- v {}, f(v.k). rule r: v if not keep(v) -> 0.",
        "keep(v) :- v {}, y = f(v.k), y > 0. rule r: v if not keep(v) -> 0.",
        "rule r: v if f(v.k) -> 0.",
        "rule r: v if not f(f(v.k)) + 1 > 9 -> 0.",
        "rule a: v {k: 1} -> v {seen: 1}. rule r: v -> v {inverse: f(v.k)}.",
        "rule r: V() as v -> W() {inverse: [f(v.k)]}.",
    ],
)
def test_an_exception_in_a_function_is_raised_and_all_is_undone(host, text):
    before = state(graph := numbered(host, 1, 0))
    with pytest.raises(ZeroDivisionError) as caught:
        Program(text, {"f": inverse}).rewrite(graph)
    assert "in the registered function f" in caught.value.__notes__[0]
    assert state(graph) == before


@pytest.mark.parametrize(
    "test",
    [
        "v.k != 0 and f(v.k) > 0",
        "f(v.k) > 0 and v.k != 0",
        "not (v.k == 0 or f(f(v.k)) < 0)",
        "(f(v.k) if v.k else 0) > 0",
        "v.k != 0 and 1 << 200 - v.k * 199 > 0",
        "v.k and g(v.k) or g(v.k)",
    ],
)
def test_what_python_would_not_reach_or_a_function_declines_is_no_error(test):
    graph, functions = numbered(Graph, 1, 0), {"f": inverse, "g": positive}
    assert Processor().match(graph, "v", where=test, functions=functions)["v"].to_pylist() == [0]
    assert Program(f"r(v) :- v {{}}, {test}.", functions).query(graph, "r")["v"].to_pylist() == [0]


@pytest.mark.parametrize(
    ("value", "test"),
    [
        (2**53 + 1, "v.k / 3 > 0"),
        (1e16, 'f"{v.k:.2f}" != ""'),
        (2**62, "v.k ** 3 > 0"),
        (200, "1 << v.k"),
        (10**6, "len(range(v.k)) > 0"),
        ("%d", 'v.k % 1 == "1"'),
        ([[2], [1]], "sorted(v.k)[0] == [1]"),
        ([1, 2**60], "any(n / 3 > 9 for n in v.k)"),
        (b"x", "len(v.k) == 1"),
        (b"x", "v.k"),
    ],
)
def test_what_only_python_can_compute_raises_everywhere(value, test):
    graph = numbered(Graph, value)
    with Database() as db:
        db.add("one", graph)
        attempts = [
            lambda: Processor().match(graph, "v", where=test),
            lambda: db.match("v", where=test),
            lambda: Program(f"r(v) :- v {{}}, {test}.").query(graph, "r"),
            lambda: Program(f"r(y) :- v {{}}, y = bool({test}).").query(db, "r"),
            lambda: Program(f"rule r: v -> v {{r: bool({test})}}.").rewrite(graph),
        ]
        for attempt in attempts:
            with pytest.raises(QueryError, match=r"cannot be computed: .*\(line 1\)"):
                attempt()


def test_nan_compares_as_in_python(host):
    graph = numbered(host, math.nan, 1.0)
    found = [
        Processor().match(graph, "v", where=test)["v"].to_pylist()
        for test in ("v.k > 0", "not v.k > 0", "v.k != v.k", "v.k")
    ]
    assert found == [[1], [0], [0], [0, 1]]


@pytest.mark.parametrize(
    "value", ["w.tensor * 2", "len(w.tensor)", "w.tensor.shape", '"%d" % w.k', "w.k + None"]
)
def test_what_can_never_be_computed_is_refused_when_read(value):
    with pytest.raises(AQLError, match=r"never be computed|only be a registered function's"):
        Program(f"rule r: Neg(w) -> Abs(w) {{value: {value}}}.")


def test_a_plain_property_named_tensor_is_read_by_its_quoted_key():
    graph = build(Graph, [{"tensor": 2}, {"tensor": 3}])
    assert Processor().match(graph, "v", where='v["tensor"] * 2 == 6')["v"].to_pylist() == [1]


def test_a_right_side_indexes_a_string(host):
    graph = moved_to(host, build(Graph, [{"name": "abc"}, {"name": ["x"]}, {}]))
    Processor().run(graph, "m", rewrite="m {r: m.name[0]}")
    assert [graph.pmap[vertex].get("r") for vertex in range(3)] == ["a", "x", None]


def test_the_result_counts_what_each_rule_skipped(host):
    graph = numbered(host, 1, 0, -1, "text")
    program = Program("rule r: V() as v -> W() {a: v.k + 1, b: g(v.k)}.", {"g": positive})
    record = program.rewrite(graph).rules["r"]
    assert (record.matches, record.skipped) == (1, 3)
    assert record.reason == "g(v.k) cannot be computed (g declined: it is not positive)"


ABSORB = "r: n {Neg} => r {Abs} -> r {rewire_in: n}."


def test_an_aql_rule_in_a_file_cuts_off_no_reader_unless_told_to(host):
    terms = ("Sum", ("Neg", X), ("Abs", ("Neg", X)))
    record = Program(f"rule {ABSORB}").rewrite(graph := graph_of(host, terms)).rules["r"]
    assert (record.skipped, terms_of(graph)) == (1, terms_of(graph_of(Graph, terms)))
    assert "cut off a consumer" in record.reason
    assert Program(f"rule {ABSORB}").why_not(graph, "r")[0].reason == record.reason
    assert Program(f"unsafe rule {ABSORB}").rewrite(graph).rules["r"].matches == 1


def test_readers_that_go_in_the_same_pass_are_not_cut_off(host):
    edges = [(0, 1), (1, 2), (2, 1), (3, 4), (4, 5)]
    graph = moved_to(host, build(Graph, ["D", "D", "D", "D", "D", "Kept"], edges))
    result = Program("rule r: v {D} -> 0.").rewrite(graph)
    assert (list(graph.vertices), result["iterations"]) == ([3, 4, 5], 2)


def test_any_rule_is_safe_on_a_graph_with_a_dialect():
    class Guarded(Dialect):
        graph_type = "guarded"

    graph = build(Graph, ["A", "B"], [(0, 1)], _type=Guarded.graph_type)
    assert not Processor().run(graph, "a {A}", rewrite="0")["modified"]
    assert not RewriteRule("r", "a {A}", "0").apply(graph)
    assert Processor().run(graph, "a {A}", rewrite="0", safe=False)["modified"]
