"""A rule set fires together, in stages, and for as long as it makes progress."""

import pytest

from loom import Graph, Program
from loom.engine import Runner
from loom.errors import RewriteError
from loom.sql.session import Session
from tests.support.graphs import build, state
from tests.terms.test_program import X, graph_of, terms_of


def chain(first, kind, length):
    types = [first, *[kind] * length, "Output"]
    return build(Graph, types, [(vertex, vertex + 1) for vertex in range(length + 1)])


def test_the_earlier_rule_wins_a_conflict(host):
    rules = ["rule outer: F(G(x)) -> A(x).", "rule inner: G(x) -> B(x)."]
    for order, expected in (rules, ("A", X)), (rules[::-1], ("F", ("B", X))):
        Program(" ".join(order)).rewrite(graph := graph_of(host, ("F", ("G", X))))
        assert terms_of(graph) == [expected]


def test_a_match_waits_if_a_value_that_it_tested_is_replaced(host):
    program = Program("rule a: G(x) -> x. rule b: F(x) if x._type == 'G' -> H(x).")
    program.rewrite(graph := graph_of(host, ("F", ("G", X))))
    assert terms_of(graph) == [("F", X)]


def test_a_stage_settles_before_the_next_begins(host):
    text = "rule a: A(x) -> Neg(x). rule b: Neg(Neg(x)) -> x. then. rule c: Neg(x) -> Minus(x)."
    term = ("Neg", ("A", X))
    Program(text).rewrite(graph := graph_of(host, term))
    runner = Runner(snapshot=False)
    for rule in Program(text).rules:
        runner.add_rule(rule)
    runner.execute(other := graph_of(host, term))
    assert terms_of(graph) == terms_of(other) == [X]


def test_more_rules_take_no_more_statements(monkeypatch):
    statements, fetch = [], Session.fetch
    monkeypatch.setattr(Session, "fetch", lambda *a, **k: statements.append(1) or fetch(*a, **k))

    def counted(count):
        rules = (
            f"rule r{n}: T{n}(x) as t if t.k > {count}.5 - {n} -> U(x) {{k: t.k + {n}}}."
            for n in range(count)
        )
        graph = graph_of(Graph, *((f"T{n}", X, {"k": 100}) for n in range(count)))
        statements.clear()
        result = Program("\n".join(rules)).rewrite(graph)
        assert all(record.matches == 1 for record in result.rules.values())
        return len(statements)

    assert counted(2) == counted(40)


def test_a_match_that_a_relation_refused_is_tried_again(host):
    program = Program("""
        blocked(v) :- v =>+ w {Stop}.
        rule use: F(x) as f if not blocked(f) -> Done(x).
        rule a: Later(Stop(x)) -> x.
    """)
    program.rewrite(graph := graph_of(host, ("Later", ("Stop", ("G", ("G", ("G", ("F", X))))))))
    assert terms_of(graph) == [("G", ("G", ("G", ("Done", X))))]


def test_what_a_relation_said_of_a_vertex_is_forgotten_once_that_is_written(host):
    program = Program("""
        ready(v) :- v {step: 3}.
        rule use: F(x) as f if ready(f) -> Done(x).
        rule count: v {F, step < 3} -> v {step: v.step + 1}.
    """)
    program.rewrite(graph := graph_of(host, ("F", X, {"step": 0})))
    assert terms_of(graph) == [("Done", X)]


@pytest.mark.parametrize(
    "rule",
    [
        "Neg(c {Const}) -> Const() {value: -c.value}",
        "a {value: 1} => b {Neg, value != 1} -> a => b {value: 1}",
    ],
)
def test_rules_that_end_are_not_refused(monkeypatch, rule):
    monkeypatch.setattr("loom.engine.convergence.MAX_ROUNDS", 3)
    graph = chain({"_type": "Const", "value": 1}, "Neg", 20)
    assert Program(f"rule r: {rule}.").rewrite(graph).rules["r"].matches == 20


@pytest.mark.parametrize(
    "rule",
    [
        "v {Neg} -> v {name: v.name + v.name}",
        "Neg(x) as v -> Neg(x) {name: v.name + v.name}. rule s: Abs(x) -> x",
        "Abs(x) -> x. rule s: Neg(*xs) -> Neg(*xs, *xs, *xs, *xs)",
    ],
)
def test_a_value_that_grows_without_end_is_stopped(monkeypatch, rule):
    monkeypatch.setattr("loom.engine.convergence.SPARE_BYTES", 10_000)
    before = state(graph := chain("X", {"_type": "Neg", "name": "n"}, 1))
    with pytest.raises(RewriteError, match="bytes of new values"):
        Program(f"rule r: {rule}.").rewrite(graph)
    assert state(graph) == before


def test_an_error_names_its_rule_among_several():
    program = Program("rule a: G(x) -> x. rule b: F(x) if f(x.k) -> x.", {"f": abs})
    with pytest.raises(TypeError) as caught:
        program.rewrite(graph_of(Graph, ("F", X)))
    assert "in rule 'b'" in caught.value.__notes__


def test_explain_shows_terms_and_aql_as_atoms_and_actions():
    program = Program("""
        rule a: Neg(Neg(x)) if x.k > 1 -> Abs(x).
        rule b: m {MatMul} => a {Add} -> a {Gemm, rewire_in: m}.
    """)
    terms, aql = (
        [line.strip() for line in own.split("\n")] for own in program.explain().split("\n\n")
    )
    assert {"operand x in slot 0 of _1, which has 1", "if x.k > 1", "make new0 = Abs(x)"} < {*terms}
    assert {"edge m => a", "redirect the inputs of m to a", "remove m"} < {*aql}


def test_a_clause_is_explained_in_the_words_of_a_rule():
    program = Program("far(b, max(d)) :- a {Conv} => b, not hub(b), d = a.k + 1. hub(3).")
    assert [line.strip() for line in program.explain().split("\n")] == [
        "clause at line 1",
        "match",
        "with a, b as a, b",
        'vertex a {_type: "Conv"}',
        "vertex b",
        "edge a => b",
        "not",
        "row hub(b)",
        "let d = a.k + 1",
        "then",
        "derive far(b, max(d))",
    ]


@pytest.mark.parametrize("count", [3, 1500])
def test_rows_that_repeat_get_their_own_values_in_every_run(count):
    program = Program("rule r: F() as f if f.dims != [1] -> G() {dims: f.dims + [len(f.dims)]}.")
    lists = [[[1], [], [1, 0], [0, 1]][(vertex + 1) % 4] for vertex in range(count)]
    ids = range(2 * count)
    vertices = {"id": ids, "_type": ["F"] * count + ["Output"] * count}
    vertices["dims"] = lists + [None] * count
    for _ in range(2):
        graph = Graph.from_arrow(vertices, {"src": ids[:count], "dst": ids[count:]})
        program.rewrite(graph)
        found = [graph.pmap[graph.in_vx(output)[0]]["dims"] for output in ids[count:]]
        assert found == [own if own == [1] else [*own, len(own)] for own in lists]
        found[0].append(7)
