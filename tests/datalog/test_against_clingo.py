"""Random programs give clingo's rows: in full, with constants, and for a whole database."""

from graphlib import TopologicalSorter
from random import Random

import pytest

from loom import Database, Graph, Program, edit
from loom.compile.datalog.count_work import DEPTH, TRIAL
from tests.datalog.random_programs import RandomProgram, World, goals, rows_of, seeds, solve
from tests.support.graphs import build


def check(text, graph, facts, expected, random):
    program = Program(text)
    for name, rows in expected.items():
        assert rows_of(program.query(graph, name, facts)) == sorted(rows), f"{name} of\n{text}"
        for goal, own in goals(random, name, rows, len(min(rows)), 7) if rows else ():
            assert rows_of(program.query(graph, goal, facts)) == own, f"{goal} of\n{text}"


def check_random(seed, host):
    made = RandomProgram(seed, reads_graph=host is not None)
    model = made.model(world := World(made.random))
    expected = {name: model[name] for name in made.derived[-2:]}
    check(made.text, host and world.graph(host), world.facts, expected, made.random)


@pytest.fixture(autouse=True)
def each_way_to_recurse(request, monkeypatch):
    """A third of the cases run in rounds of statements, and a third go on from those to a query.

    Every second case takes the ways of large inputs: numbers for symbols, and a search for paths.
    """
    seed = getattr(request.node, "callspec", None) and request.node.callspec.params.get("seed")
    way = int(seed[-1]) % 3 if seed else 0
    if way:
        monkeypatch.setattr("loom.sql.datalog.fixed_point.TRIAL", TRIAL._replace(spare=1))
    if seed and int(seed[-1]) % 2:
        monkeypatch.setattr("loom.sql.datalog.fixed_point.DEPTH", DEPTH._replace(spare=1))
        monkeypatch.setattr("loom.sql.datalog.fixed_point.WORTH_PATHS", 0)
        monkeypatch.setattr("loom.sql.datalog.symbols.WORTH_CODING", 0)
        monkeypatch.setattr("loom.engine.datalog.solve.HEAD_START_SECONDS", 0)
    if way == 2:
        monkeypatch.setattr("loom.sql.datalog.rounds.THIN_ROUNDS", -1)


@pytest.mark.parametrize("seed", seeds(20))
def test_programs_on_facts(seed):
    check_random(seed, None)


@pytest.mark.parametrize("seed", seeds(6))
def test_programs_on_a_graph(host, seed):
    check_random(f"{host.__name__} {seed}", host)


@pytest.mark.parametrize("seed", seeds(5))
def test_a_database_gives_the_rows_of_each_graph_alone(seed):
    made = RandomProgram(f"database {seed}", reads_graph=True)
    worlds, name = {"one": World(made.random), "two": World(made.random)}, made.derived[-1]
    facts = worlds["two"].facts = worlds["one"].facts
    models = {key: made.model(world)[name] for key, world in worlds.items()}
    rows = {(key, *row) for key, own in models.items() for row in own}
    with Database() as db:
        for key, world in worlds.items():
            db.add(key, world.graph(Graph))
        program = Program(made.text)
        assert rows_of(program.query(db, name, facts)) == sorted(rows), made.text
        for first in sorted({row[1] for row in rows if len(row) > 2})[:2]:
            rest = ", ".join(f"v{i}" for i in range(1, len(made.kinds[name])))
            found = rows_of(program.query(db, f"{name}({first!r}, {rest})", facts))
            assert found == sorted((r[0], *r[2:]) for r in rows if r[1] == first), made.text


_STARTS = [
    ("best(v, v, @(d)) :- u(v), d = 0.", "all(V, V, 0) :- u(V)."),
    ("best(a, b, @(1)) :- a => b.", "all(A, B, 1) :- edge(A, B)."),
    ("best(0, v, @(d)) :- v {}, d = v.w.", "all(0, V, D) :- w(V, D)."),
]
_STEPS = [
    (
        "best(a, c, @(d + 1)) :- best(a, b, d), b => c.",
        "all(A, C, D + 1) :- all(A, B, D), edge(B, C)",
    ),
    (
        "best(a, c, @(n)) :- a => b, best(b, c, d), n = d + a.w.",
        "all(A, C, D + W) :- edge(A, B), all(B, C, D), w(A, W)",
    ),
    ("best(a, c, @(d)) :- best(a, b, d), e(b, c).", "all(A, C, D) :- all(A, B, D), e(B, C)"),
    (
        "best(a, c, @(d + f)) :- best(a, b, d), best(b, c, f), a < b, b < c.",
        "all(A, C, D + F) :- all(A, B, D), all(B, C, F), A < B, B < C, D + F < 99",
    ),
    (
        "best(a, c, @(d)) :- next(a, c, d). next(a, c, @(d + 2)) :- best(a, b, d), b {A} => c.",
        'all(A, C, D + 2) :- all(A, B, D), edge(B, C), type(B, "A")',
    ),
    (
        "best(a, c, @(d)) :- hop(a, c, d). hop(a, c, d + 1) :- best(a, b, d), e(b, c).",
        "all(A, C, D + 1) :- all(A, B, D), e(B, C)",
    ),
]


@pytest.mark.parametrize("seed", seeds(8))
def test_a_recursive_extreme_is_the_best_of_all_derivations(seed):
    random = Random(seed)
    extreme, acyclic = random.choice([("max", True), ("min", True), ("min", False)])
    world = World(random, acyclic=acyclic)
    starts, steps = (random.sample(own, random.randint(1, 2)) for own in (_STARTS, _STEPS))
    text = "input e(a, b). input u(a). input label(a, s).\n"
    text += "\n".join(loom for loom, _ in starts + steps).replace("@", extreme)
    text += "\nnear(a, b) :- u(a), best(a, b, d), d < 3."
    rules = [asp for _, asp in starts] + [f"{asp}, D < 50." for _, asp in steps]
    rules.append(f"best(A, B, N) :- all(A, B, _), N = #{extreme}{{D : all(A, B, D)}}.")
    rules.append("near(A, B) :- u(A), best(A, B, D), D < 3.")
    model = solve(world.asp() + "\n".join(rules))
    expected = {name: model[name] for name in ("best", "near")}
    check(text, graph := world.graph(Graph), world.facts, expected, random)
    for row in sorted(model["best"])[-1:]:
        for step in steps_of(Program(text).why(graph, "best", row, world.facts)):
            assert step.relation != "best" or (step.row in model["best"] and step.rule), text


def steps_of(derivation):
    """Raises if a step rests on itself."""
    premises, waiting = {}, [derivation]
    for step in waiting:
        if step not in premises:
            premises[step] = step.premises
            waiting += step.premises
    return list(TopologicalSorter(premises).static_order())


@pytest.mark.parametrize("seed", seeds(10))
def test_each_step_of_a_derivation_follows_from_its_premises(seed):
    made = RandomProgram(f"why {seed}", reads_graph=True)
    model = made.model(world := World(made.random))
    program, graph = Program(made.text), world.graph(Graph)
    for name in [name for name in made.derived if model[name]][-2:]:
        row = made.random.choice(sorted(model[name]))
        derivation = program.why(graph, name, row, world.facts)
        found = tuple(tuple(own) if type(own) is list else own for own in derivation.row)
        assert (derivation.relation, found) == (name, row)
        for step in steps_of(derivation):
            if step.relation is None or made.aggregates.get(step.relation) == "list":
                continue
            assert step.row in model[step.relation], made.text
            if step.relation in made.derived and step.relation not in made.aggregates:
                premises = [(own.relation, own.row) for own in step.premises if own.relation]
                assert made.follows(step.line, step.row, premises, model), made.text


@pytest.mark.parametrize("seed", seeds(3))
def test_a_rule_applies_where_its_relations_hold(host, seed):
    made = RandomProgram(f"rule {host.__name__} {seed}", reads_graph=True)
    model = made.model(world := World(made.random))
    for name in [n for n in made.derived if made.kinds[n] in ("ii", "is")][-2:]:
        if made.aggregates.get(name) == "list":
            continue
        rules = f"""
            rule least: v if {name}(v, x) -> v {{least: [x]}}.
            rule none: v if not {name}(v, _) -> v {{least: []}}.
        """
        Program(made.text + rules).rewrite(graph := world.graph(host), facts=world.facts)
        for vertex in graph.vertices:
            values = sorted(value for key, value in model[name] if key == vertex)
            assert graph.pmap[vertex]["least"] == values[:1], f"{name} of\n{made.text}"


@pytest.mark.parametrize(
    "body", ["u(v), v.w > 1", "u(v), v.w == x, two(x)", "two(x), u(v), x == v.w", "v = 0, v.w > 1"]
)
def test_a_property_of_a_given_vertex_is_read_in_each_graph(body):
    program = Program(f"u(0). u(1). two(2). p(v) :- {body}.")
    with Database() as db:
        for name, w in {"low": 1, "high": 2}.items():
            db.add(name, Graph.from_arrow({"id": [0, 1], "w": [w, 0]}, {"src": [0], "dst": [1]}))
        assert rows_of(program.query(db, "p")) == [("high", 0)]


def test_relations_in_a_named_pattern_within_an_edit_and_in_why_not(host):
    program = Program("""
        live(v) :- v {Output}.
        live(v) :- v => w, live(w).
        pattern used(x): Neg(x) as n if live(n).
        rule twice: Neg(used(x)) -> x.
        rule gone: v {Input} if not live(v) -> 0.
    """)
    types = ["Input", "Neg", "Neg", "Abs", "Neg", "Neg"]
    graph = build(host, types, [(0, 1), (1, 2), (2, 3), (0, 4), (4, 5)])
    assert "live(n)" in str(program.why_not(graph, "twice"))
    with edit(graph):
        graph.pmap[3]["_type"] = "Output"
        program.rewrite(graph)
    assert sorted(graph.edges) == [(0, 3), (0, 4), (4, 5)]
    assert "not live(v)" in str(program.why_not(graph, "gone"))
