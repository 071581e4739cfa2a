"""`or`, generators, inner bodies, lists, edges and `agreed`, each with an answer worked by hand."""

from random import Random

import networkx as nx
import pytest

from loom import Database, Graph, Program
from loom.errors import AQLError, QueryError
from tests.datalog.random_programs import rows_of, seeds
from tests.support.graphs import build

FACTS = """
    e(1, 2). e(1, 3). e(2, 3). e(None, 3).
    n(1). n(2). n(3). n(None).
    pair([1, 2]). pair([3, [4, 5]]). pair([6]). pair([0, None]). pair([7, 8, 9]).
"""


@pytest.mark.parametrize(
    ("clause", "rows"),
    [
        ("p(a) :- (e(a, 2) or e(2, a)).", [(1,), (3,)]),
        ("p(a, y) :- n(a), e(a, 2) and y = 1 or a == 3 and y = 2.", [(1, 1), (3, 2)]),
        ("p(x) :- x = 1 or x = 2.", [(1,), (2,)]),
        ("p(x) :- x = 0 or 5.", [(5,)]),
        ("p(sum(a)) :- (e(a, 3) or e(a, 2)).", [(3,)]),
        ("p(sum(a)) :- e(a, _), (n(a) or a > 0).", [(4,)]),
        ("p(x) :- x in range(3).", [(0,), (1,), (2,)]),
        ("p(x) :- x in ['b', 'a', 'b'].", [("a",), ("b",)]),
        ("p(x, y) :- y in range(x), x in [1, 2].", [(1, 0), (2, 0), (2, 1)]),
        ("p(x) :- x in [1, 2], x in [2, 3].", [(2,)]),
        ("p(x) :- (x in [1] or x in [5]).", [(1,), (5,)]),
        ("p(sum(x)) :- x in [2, 2, 3].", [(5,)]),
        ("p(a, k) :- n(a), k = count(b: e(a, b)).", [(1, 2), (2, 1), (3, 0), (None, 0)]),
        ("p(a, k) :- n(a), k = count(b: n(b), b < a).", [(1, 0), (2, 1), (3, 2), (None, 0)]),
        ("p(k) :- n(a), a is None, k = count(b: n(b), a is None).", [(3,)]),
        ("p(a, k) :- n(a), k = min(b: e(a, b)).", [(1, 2), (2, 3)]),
        ("p(a, list(b: e(b, a))) :- n(a), a > 0.", [(1, ()), (2, (1,)), (3, (1, 2))]),
        ("p(k) :- k = sum(b: e(_, b)).", [(11,)]),
        ("p(k) :- k = count(a, b: e(a, b)).", [(4,)]),
        ("p(k) :- k = count(b: n(b), b < m), m = max(a: e(a, _)).", [(1,)]),
        ("p(k) :- k = max(c: n(a), c = count(b: e(a, b))).", [(2,)]),
        ("p(1). p(b) :- p(a), e(a, b), count(c: n(c), c < b) < 2.", [(1,), (2,)]),
        ("p(a) :- n(a), a > 0, not (e(a, b), e(b, _)).", [(2,), (3,)]),
        ("p(y) :- pair([y, _]).", [(0,), (1,), (3,)]),
        ("p(y) :- pair([_, [4, y]]).", [(5,)]),
        ("p(x, r) :- pair([x, *r]), x > 5.", [(6, ()), (7, (8, 9))]),
        ("p(a) :- n(a), a > 0, not pair([a, _]).", [(2,)]),
        ("p(b) :- e(None, b).", [(3,)]),
        ("p(a) :- n(a), a > 0, not (a > 1, a < 3).", [(1,), (3,)]),
        ("p(a) :- n(a), (a > 1, a < 3) or a == 1.", [(1,), (2,)]),
        ("q([None, 1]). q([0, 2]). p(b) :- q([None, b]).", [(1,)]),
        ("p(a, agreed(b)) :- e(a, b), a > 0.", [(1, None), (2, 3)]),
        ("p(agreed(a)) :- e(a, 3), a != 2.", [(None,)]),
        ("p(agreed(a)) :- e(a, 7).", []),
        ("p(a) :- n(a), a > 2, e(x, y), e(y, z).", [(3,)]),
    ],
)
def test_a_clause_gives_these_rows_and_each_has_a_derivation(clause, rows):
    program = Program(FACTS + clause)
    assert rows_of(program.query(None, "p")) == rows
    for row in rows[-1:]:
        values = [list(own) if isinstance(own, tuple) else own for own in row]
        assert list(program.why(None, "p", values).row) == values


@pytest.mark.parametrize(
    ("clause", "message"),
    [
        ("p(x) :- n(x); e(x, _).", "write `or`"),
        ("p(x, y) :- (n(x) or e(x, y)).", "'y' is unsafe"),
        ("p(x) :- x in [y], y in [x].", "unsafe"),
        ("p(b, k) :- k = count(b: n(b)).", "'b' is unsafe"),
        ("p(k) :- n(k), k > count(x: p(x)).", "not stratified"),
        ("p(1). p(k) :- p(a), k = count(x: n(x), x < a).", "only the recursion gives 'a'"),
        ("p(k) :- k = [count(b: e(a, b)) for a in [1]].", "assign this to a name"),
        ("p(a) :- a => b => c as u.", "a single edge"),
        ("p(u) :- a => b as u.", "'u' is an edge"),
        ("p(a) :- a => b as u, count(x: n(x), x < u.index) > 0.", "'u' is an edge"),
        ("p(dominator(a), b) :- e(a, b).", "stands last"),
        ("p(a) :- " + ", ".join(["(n(a) or e(a, _))"] * 9) + ".", "over 256 alternatives"),
    ],
)
def test_a_mistake_is_named(clause, message):
    with pytest.raises(AQLError, match=message):
        Program(FACTS + clause)


def test_a_derivation_shows_an_inner_aggregate():
    program = Program("e(1, 2). n(1).\nfan(a, k) :- n(a), k = count(b: e(a, b)).")
    assert str(program.why(None, "fan", (1, 1))).split("\n")[1:] == [
        "  n(1)  (a fact)",
        "  k = count(b: e(a, b))",
        "  count(b: e(a, b)) is 1, with a = 1",
        "    e(1, 2)  (a fact)",
    ]


def with_uses(host):
    graph = build(host, ["X", "Mul", "Add"], [(0, 1), (1, 2), (0, 2)])
    graph.pmap[0, 1] = {"index": 0, "_also": [{"index": 1, "_type": "use"}]}
    graph.pmap[1, 2] = {"index": 1, "limit": float("inf")}
    return graph


@pytest.mark.parametrize(
    ("clause", "rows"),
    [
        (
            "p(a, b, i) :- a => b as e, i = e.index.",
            [(0, 1, 0), (0, 1, 1), (0, 2, None), (1, 2, 1)],
        ),
        ("p(b, sum(1)) :- a {X} => b as e.", [(1, 2), (2, 1)]),
        ("p(i) :- a ={use}> b as e, i = e.index.", [(1,)]),
        ("p(t) :- a => b as e, e.limit > 1e300, t = a._type.", [("Mul",)]),
        ("p(v) :- v {}, not (_ => v as e, e.index == 0).", [(0,), (2,)]),
    ],
)
def test_an_edge_has_a_row_for_each_use(host, clause, rows):
    assert rows_of(Program(clause).query(with_uses(host), "p")) == rows


def test_uses_in_a_database_belong_to_their_graphs():
    with Database() as db:
        db.add("one", with_uses(Graph))
        db.add("two", build(Graph, ["X", "Neg"], [(0, 1)]))
        program = Program("p(b, i) :- _ => b as e, i = e.index, b == 1. k(count(v: v {X})).")
        tables = program.query(db, ["p", "k"])
    assert rows_of(tables["p"]) == [("one", 1, 0), ("one", 1, 1), ("two", 1, None)]
    assert rows_of(tables["k"]) == [("one", 1), ("two", 1)]


@pytest.mark.parametrize(
    ("condition", "marks"),
    [
        ("k = count(w: v => w), k != 1", {0: 2, 2: 0}),
        ("k in [7, 5], v._type == 'Mul'", {1: 5}),
        ("v => w as e, k = e.index, k == 1", {0: 1, 1: 1}),
        ("(first(v), k = 1) or (v {Add}, k = 2)", {0: 1, 2: 2}),
        ("not first(v) and not v => _ or v._type == 'X', k = 3", {0: 3, 2: 3}),
    ],
)
def test_a_rule_may_use_them_all(host, condition, marks):
    graph = with_uses(host)
    Program(f"first(0). rule r: v if {condition} -> v {{mark: k}}.").rewrite(graph)
    assert {v: graph.pmap[v]["mark"] for v in graph.vertices if "mark" in graph.pmap[v]} == marks


@pytest.mark.parametrize(
    ("condition", "types"),
    [("not (v.k > 1, v.k < 5)", "BAB"), ("(v.k > 1, v.k < 5) or v.k == 0", "BBA")],
)
def test_commas_in_the_brackets_of_a_condition_mean_and(condition, types):
    graph = Graph.from_arrow({"id": range(3), "_type": ["A"] * 3, "k": [0, 2, 7]})
    Program(f"rule r: v {{A}} if {condition} -> v {{B}}.").rewrite(graph)
    assert "".join(graph.pmap[v]["_type"] for v in range(3)) == types


CONSTANTS = """
    input literal(v, n). input copy(v, w). input add(v, a, b).
    known(v, agreed(n)) :- literal(v, n).
    known(v, agreed(n)) :- copy(v, w), known(w, n).
    known(v, agreed(n)) :- add(v, a, b), known(a, x), known(b, y), n = {}.
"""


@pytest.mark.parametrize("seed", seeds(4))
def test_agreed_is_constant_propagation(seed, monkeypatch):
    random = Random(seed)
    if int(seed[-1]) % 2:
        monkeypatch.setattr("loom.sql.datalog.fixed_point.TRIAL_ROWS", -1)
    facts = {
        "literal": [(random.randrange(30), random.randrange(2)) for _ in range(10)],
        "copy": [tuple(random.sample(range(30), 2)) for _ in range(20)],
        "add": [tuple(random.choices(range(30), k=3)) for _ in range(12)],
    }
    known = {}
    for _ in range(70):
        rows = [*facts["literal"], *((v, known[w]) for v, w in facts["copy"] if w in known)]
        for v, *operands in facts["add"]:
            if set(operands) <= known.keys():
                values = [known[own] for own in operands]
                rows.append((v, None if None in values else sum(values)))
        for v, n in rows:
            known[v] = n if known.get(v, n) == n else None
    program = Program(CONSTANTS.format("None if x is None or y is None else x + y"))
    assert rows_of(program.query(None, "known", facts)) == sorted(known.items())
    last = max(known)
    assert rows_of(program.query(None, f"known({last}, n)", facts)) == [(known[last],)]
    assert program.why(None, "known", (last, known[last]), facts).premises


def test_a_value_that_rests_on_a_withdrawn_one_is_refused():
    facts = {"literal": [(0, 1), (1, 1)], "copy": [(0, 2)], "add": [(2, 0, 1)]}
    with pytest.raises(QueryError, match="not monotone"):
        Program(CONSTANTS.format("x + y")).query(None, "known", facts)


@pytest.mark.parametrize("seed", seeds(5))
def test_components_and_dominators_of_named_vertices(seed):
    random = Random(seed)
    edges = [tuple(f"v{n}" for n in random.choices(range(40), k=2)) for _ in range(70)]
    graph, entry = nx.DiGraph(edges), edges[0][0]
    program = Program(f"""
        input e(a, b).
        group(a, strong_component(b)) :- e(a, b).
        above(b, dominator(a)) :- e(a, b).
        above("{entry}", dominator(None)).
    """)
    tables = program.query(None, ["group", "above"], {"e": edges})
    groups = {v: min(own) for own in nx.strongly_connected_components(graph) for v in own}
    nearest = {v: d for v, d in nx.immediate_dominators(graph, entry).items() if v != entry}
    assert dict(rows_of(tables["group"])) == groups
    assert dict(rows_of(tables["above"])) == nearest


@pytest.mark.parametrize("seed", seeds(6))
def test_a_search_of_the_edges_gives_what_rounds_give(seed, monkeypatch):
    random = Random(seed)
    extreme, least, is_cyclic = [("min", 0, True), ("min", -9, False), ("max", -9, False)][
        int(seed[-1]) % 3
    ]
    pairs = [random.sample(range(30), 2) for _ in range(70)]
    facts = {"e": [(*(p if is_cyclic else sorted(p)), random.randint(least, 9)) for p in pairs]}
    program = Program(f"""
        input e(a, b, w).
        d(v, {extreme}(x)) :- v in range(3), x = 5 - 4 * v.
        d(b, {extreme}(y + 1)) :- d(a, x), e(a, b, w), y = w + x.
    """)
    expected = rows_of(program.query(None, "d", facts))
    monkeypatch.setattr("loom.sql.datalog.fixed_point.WORTH_PATHS", 0)
    monkeypatch.delattr("loom.sql.datalog.fixed_point.select_in_order")
    assert rows_of(program.query(None, "d", facts)) == expected


def test_a_profile_has_each_clause_with_its_rounds_and_rows():
    program = Program("n(x) :- x = 0.\nn(x + 1) :- n(x), x < 9.\nodd(x) :- n(x), x % 2 == 1.")
    rows = program.profile(None, ["odd", "n"]).to_pylist()
    assert sorted((row["place"], row["rounds"], row["rows"]) for row in rows) == [
        ("line 1", 1, 1),
        ("line 2", 10, 9),
        ("line 3", 1, 5),
    ]
