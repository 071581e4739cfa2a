"""A `RewriteRule` that is applied again must do what a full match would."""

from copy import copy
from functools import partial

import pytest
from hypothesis import note

from loom import Graph, Program, edit
from loom.engine import IsoMatchPolicy, Processor, RewriteRule, RuleFn, Runner
from loom.engine.search import Search
from loom.graph.host import host_of
from loom.graph.operands import uses_into
from loom.sql.matcher import Matcher
from loom.sql.session import Session
from tests.support.budget import random_cases
from tests.support.clauses import Clause
from tests.support.graphs import build, chain, random_graph, state
from tests.support.rich_strategies import DEGREES
from tests.support.strategies import random_pattern, random_rule


def disturb(random, graphs):
    """The same small edit to each graph, as another rule might make."""
    vertices, edges = graphs[0].vertices, sorted(graphs[0].edges)
    kind = random.randrange(5)
    if len(vertices) < 2:
        return
    first, second = random.sample(vertices, 2)
    edge = random.choice(edges) if edges else None
    for graph in graphs:
        if kind == 0 and edge:
            graph.rm_edge(edge)
        elif kind == 1:
            graph.add_edge(first, second)
        elif kind == 2:
            graph.pmap[first] = dict(graph.pmap[second])
        elif kind == 3 and edge:
            graph.pmap[edge]["_also"] = [] if graph.pmap[edge].get("_also") else [{}]


def twins_and_rules(host, random):
    """Two equal graphs, and rules, each with a function that applies it by matching in full."""
    twin = copy(random)
    (model, graph), (_, reference) = random_graph(host, random), random_graph(host, twin)
    rules = []
    for _ in range(2):
        policy = IsoMatchPolicy(induced=random.random() < 0.7)
        shape = random_pattern(random, model, induced=policy.induced)
        if random.random() < 0.4:
            degree = Clause(random.choice(DEGREES), random.choice(["<=", ">"]), [1])
            shape.clauses[random.choice(list(shape.nodes))] = [degree]
        rhs = random_rule(random, shape, loops=model.loops).rhs
        sides = {"select": shape.text, "rewrite": rhs.text, "overlap": "skip"}
        note(f"{model}\n{sides}, {policy}")
        full = partial(Processor(policy, snapshot=False).run, **sides)
        rules.append((RewriteRule("random", **sides, match_policy=policy), full))
    return graph, host_of(reference).in_memory().graph, rules


@random_cases(stored=0.15)
def test_rules_give_the_graph_that_matching_in_full_gives(host, random):
    graph, reference, rules = twins_and_rules(host, random)
    for _ in range(4):
        for rule, full in rules:
            if reference.num_vx > 25:
                return
            assert rule.apply(graph) is full(reference)["modified"]
            assert state(graph) == state(reference)
        if random.random() < 0.3:
            with pytest.raises(ZeroDivisionError), edit(graph):
                disturb(random, [graph])
                rules[0][0].apply(graph)
                raise ZeroDivisionError
        disturb(random, [graph, reference])


@pytest.mark.filterwarnings("ignore:no fixed point")
@random_cases(stored=0.05, others=0.5)
def test_a_runner_does_too(host, random):
    graph, reference, rules = twins_and_rules(host, random)
    runner = Runner(snapshot=False)
    for rule, _ in rules:
        runner.add_rule(rule)
    if random.random() < 0.3:  # after which an HGraph is read again
        runner.add_rule(RuleFn(lambda graph: False))
    iterations, modified = 0, [True]
    while any(modified) and iterations < 4 and reference.num_vx <= 15:
        modified = [full(reference)["modified"] for _, full in rules]
        iterations += 1
    assert runner.execute(graph, max_iterations=iterations)["iterations"] == iterations
    assert state(graph) == state(reference)


def test_removing_an_edge_makes_an_induced_match(host):
    graph = build(host, 3, [(0, 1), (1, 2), (0, 2)])
    rule = RewriteRule("mark", "a => b => c", "a => b {seen: True} => c")
    assert not rule.apply(graph)
    graph.rm_edge((0, 2))
    assert rule.apply(graph)


def test_where_may_read_what_no_match_touches(host):
    graph = chain(host, 2)
    rule = RewriteRule("gated", "a => b", "a", where=lambda g: "open" in g.pmap)
    assert not rule.apply(graph)
    graph.pmap["open"] = True
    assert rule.apply(graph)


def test_rule_that_leaves_its_match_untouched_fires_again(host):
    graph = build(host, 1)
    graph.pmap[0]["_type"] = "seed"
    rule = RewriteRule("grow", "a {seed}", "a; x")
    assert [rule.apply(graph) for _ in range(3)] == [True] * 3
    assert graph.num_vx == 4


@pytest.mark.parametrize(
    ("select", "unless"),
    [
        ("a {A} => b {B}", "b => c {C}"),
        ("a {A} => b {B}", "C(b)"),
        ("a {A} => b {B}", "a =>+ c {C}"),
        ("a {A} =>+ b {D}", None),
        ("D(B(a)) as b", "a =>+ c {C}"),
    ],
)
def test_paths_and_unless_look_only_around_a_change(monkeypatch, select, unless):
    graph = build(Graph, 3000, [(v, v + 1) for v in range(3000) if v % 3 < 2])
    for vertex in graph.vertices:
        graph.pmap[vertex]["_type"] = "ABC"[vertex % 3]
    rewrite = "a" if select.endswith("as b") else select.replace("{A}", "{seen: True}")
    rule = RewriteRule("r", select, rewrite.replace(" {B}", "").replace(" {D}", ""), unless=unless)
    assert not rule.apply(graph)
    shown, show = [], Session.show
    monkeypatch.setattr(Session, "show", lambda s, t: shown.extend(t.values()) or show(s, t))
    monkeypatch.setattr(
        "loom.graph.region.uses_into", lambda s, v, t: shown.append(v) or uses_into(s, v, t)
    )
    graph.pmap[302]["_type"] = "D"
    assert rule.apply(graph)
    assert 0 < max(map(len, shown)) < 10


@pytest.mark.parametrize("host", ["Graph", "stored"], indirect=True)
def test_later_passes_look_only_at_what_changed(host, monkeypatch):
    sizes, fetch = [], Matcher.fetch

    def counted(*arguments):
        sizes.append(len(table := fetch(*arguments)))
        return table

    monkeypatch.setattr(Matcher, "fetch", counted)
    monkeypatch.setattr("loom.sql.neighbourhood.WORTH_A_STORED_WALK", 0)
    graph = build(host, 200, [(v, v + 1) for v in range(0, 200, 2)])
    rule = RewriteRule("mark", "a => b", "a => b {seen: True}")
    assert [rule.apply(graph) for _ in range(3)] == [True, False, False]
    graph.pmap[7]["seen"] = False
    assert rule.apply(graph)
    assert sizes == [100, 100, 1]


@pytest.mark.parametrize(
    "rule",
    [
        "a {A} => b {B} if fed(a) -> a => b {seen: True}",
        "a {A} => b {B} if not fed(a) -> a => b {seen: True}",
        "a {A} => b {B} if sources(a, n) -> a => b {seen: n}",
    ],
)
def test_a_relation_may_change_far_from_the_match(monkeypatch, rule):
    text = f"""
        fed(v) :- s {{S}} => v.
        fed(v) :- fed(u), u => v.
        sources(v, 1) :- v {{A}}, fed(v).
        sources(v, 0) :- v {{A}}, not fed(v).
        rule r: {rule}.
    """
    types = ["X", "X", "X", "A", "B", *["X"] * 2000]
    graph, reference = (build(Graph, types, [(v, v + 1) for v in range(4)]) for _ in range(2))
    (kept,), seeds, matcher = Program(text).rules, [], Search.matcher
    monkeypatch.setattr(Search, "matcher", lambda s, h, at: seeds.append(at) or matcher(s, h, at))
    for kind in "SXSXX":
        graph.pmap[0]["_type"] = reference.pmap[0]["_type"] = kind
        assert Program(text).rules[0].apply(reference) is kept.apply(graph)
        assert state(graph) == state(reference)
        assert not kept.apply(graph)
    assert "seen" in graph.pmap[4]
    assert len(seeds[-1].vertices) < 5


@pytest.mark.parametrize("term", ["F(x {@in: 0})", "F(x) if len(x._inputs) == 0"])
def test_a_term_sees_that_a_variable_has_lost_an_input(host, term):
    graph = build(host, ["A", "B", "F", "Output"], [(0, 1), (1, 2), (2, 3)])
    (rule,) = Program(f"rule r: {term} -> G(x).").rules
    assert not rule.apply(graph)
    graph.rm_edge((0, 1))
    assert rule.apply(graph)


def test_types_are_read_again_after_a_change_and_after_its_undoing(host):
    graph = build(host, ["A", "F", "Output"], [(0, 1), (1, 2)])
    program = Program("rule r: F(a {B}) -> G(a).")
    assert not program.rewrite(graph)["modified"]
    with pytest.raises(ZeroDivisionError), edit(graph):
        graph.pmap[0]["_type"] = "B"
        assert program.rewrite(graph)["modified"]
        raise ZeroDivisionError
    assert not program.rewrite(graph)["modified"]
