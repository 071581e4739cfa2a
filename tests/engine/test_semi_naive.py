"""A `RewriteRule` that is applied again must do what a full match would."""

from hypothesis import note

from loom import Graph
from loom.engine import IsoMatchPolicy, Processor, RewriteRule
from loom.sql.matcher import Matcher
from tests.support.budget import random_cases
from tests.support.graphs import build, chain, realize, state
from tests.support.strategies import random_model, random_pattern, random_rule


def disturb(random, graphs):
    """The same small edit to each graph, as another rule might make."""
    vertices, edges = graphs[0].vertices, sorted(graphs[0].edges)
    kind = random.randrange(4)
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


@random_cases(stored=0.15)
def test_rules_give_the_graph_that_matching_in_full_gives(host, random):
    model = random_model(random)
    graph, reference = realize(host, model), realize(Graph, model)
    rules = []
    for _ in range(2):
        policy = IsoMatchPolicy(induced=random.random() < 0.7)
        shape = random_pattern(random, model, induced=policy.induced)
        sides = {"select": shape.text, "rewrite": random_rule(random, shape).rhs.text}
        note(f"{model}\n{sides}, {policy}")
        full = Processor(policy, snapshot=False)
        rules.append((RewriteRule("random", **sides, match_policy=policy), full, sides))
    for _ in range(4):
        for rule, full, sides in rules:
            if reference.num_vx > 25:
                return
            assert rule.apply(graph) is full.run(reference, overlap="skip", **sides)["modified"]
            assert state(graph) == state(reference)
        disturb(random, [graph, reference])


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


def test_later_passes_look_only_at_what_changed(monkeypatch):
    sizes, fetch = [], Matcher.fetch

    def counted(*arguments):
        sizes.append(len(table := fetch(*arguments)))
        return table

    monkeypatch.setattr(Matcher, "fetch", counted)
    graph = build(Graph, 2000, [(v, v + 1) for v in range(0, 2000, 2)])
    rule = RewriteRule("mark", "a => b", "a => b {seen: True}")
    assert [rule.apply(graph) for _ in range(3)] == [True, False, False]
    graph.pmap[7]["seen"] = False
    assert rule.apply(graph)
    assert sizes == [1000, 1000, 1]
