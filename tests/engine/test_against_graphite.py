"""Agreement with graphite-ir, another implementation of the same matching and rewriting."""

from hypothesis import note

from loom.engine import Processor
from tests.support.brute_force import find_matches
from tests.support.budget import random_cases
from tests.support.graphs import realize
from tests.support.strategies import random_model, random_pattern, random_rule


def vertex_sets(result):
    # Which of several matches on one set of vertices is kept is for each engine to choose.
    return sorted(sorted(match.values()) for match in result["matches"])


@random_cases(stored=0.4)
def test_both_match_the_same_vertices(host, heterograph, graphite, random):
    model = random_model(random)
    select = random_pattern(random, model, attributes=False).text
    note(f"{list(model.edges)}, {select=}")
    theirs = graphite.GraphProcessor(snapshot=False).run(
        realize(heterograph.HGraph, model), select=select
    )
    ours = Processor(snapshot=False).run(realize(host, model), select=select)
    assert vertex_sets(ours) == vertex_sets(theirs)


def rewritten(processor, graph, rule, chosen):
    """The vertices and edges after a pass. New vertices go by name, as their IDs are free."""
    names = {}

    def finalize(graph, **bound):
        match = min(bound[name] for name in rule.lhs.nodes)
        names.update({bound[name]: f"{name} of {match}" for name in rule.created})
        return False

    processor.run(
        graph,
        select=rule.lhs.text,
        where=lambda graph, **match: match in chosen,
        rewrite=rule.rhs.text,
        finalize=finalize,
    )
    label = {vertex: names.get(vertex, vertex) for vertex in graph.vertices}
    return set(label.values()), {(label[s], label[t]) for s, t in graph.edges}


@random_cases(stored=0.3)
def test_both_leave_the_same_edges(host, heterograph, graphite, random):
    model = random_model(random)
    rule = random_rule(random, random_pattern(random, model, attributes=False), values=False)
    # In Loom every receiver that names a source gets its edges; in Graphite not always.
    for rewires in rule.rhs.rewire_in, rule.rhs.rewire_out:
        last = {source: receiver for receiver, [source] in rewires.items()}
        for receiver in set(rewires) - set(last.values()):
            del rewires[receiver]
    # Graphite forgets a node's `rewire_in` if its `rewire_out` names another source.
    for receiver, sources in rule.rhs.rewire_out.items():
        if rule.rhs.rewire_in.get(receiver, sources) != sources:
            del rule.rhs.rewire_in[receiver]
    chosen, used = [], set()
    for match in find_matches(model, rule.lhs):
        if used.isdisjoint(match.values()):
            chosen.append(match)
            used.update(match.values())
    note(f"{list(model.edges)}, {rule}, {chosen}")

    theirs = graphite.GraphProcessor(snapshot=False), realize(heterograph.HGraph, model)
    ours = Processor(snapshot=False), realize(host, model)
    assert rewritten(*ours, rule, chosen) == rewritten(*theirs, rule, chosen)
