"""The forms that `QGraph` lacks, with `unless` and `safe`, on random graphs against the oracle."""

from random import Random

import pytest
from hypothesis import note

from loom import Database
from loom.engine import IsoMatchPolicy, Processor, RewriteRule
from tests.support.brute_force import find_matches
from tests.support.budget import random_cases
from tests.support.clauses import MISSING, Ref, read
from tests.support.edits import random_edit
from tests.support.graphs import from_columns, random_graph, realize, state
from tests.support.harm import gives_several_results, loses_consumer, merges, on_cycles
from tests.support.overlap import without_conflicts
from tests.support.rich_strategies import (
    ending_at_limits,
    random_unless,
    rich_model,
    rich_pattern,
    rich_rule,
)
from tests.support.sequential import rewrite
from tests.support.strategies import random_filter, random_pattern

LARGEST = 12  # vertices; brute force takes their sixth power for a pattern and its `unless`


class Case:
    """A random rule, as the oracle takes it and as Loom does."""

    def __init__(self, random, model, *, rich=True, noted=True):
        self.policy = IsoMatchPolicy(induced=random.random() < 0.6)
        self.processor = Processor(self.policy, snapshot=False)
        pattern = rich_pattern if rich else random_pattern
        shape = pattern(random, model, induced=self.policy.induced)
        self.unless = random_unless(random, shape) if rich else []
        self.rule = rich_rule(random, shape, loops=model.loops)
        texts = [other.text for other in self.unless]
        self.query = {
            "select": shape.text,
            "unless": texts[0] if len(texts) == 1 else texts or None,
            "params": {
                name: value
                for each in [shape, self.rule.rhs, *self.unless]
                for name, value in each.params.items()
            },
        }
        self.sides = self.query | {"rewrite": self.rule.rhs.text, "overlap": "skip"}
        if noted:
            note(f"{model}\n{self.sides}, {self.policy}")

    def matches(self, model, **options):
        options |= {"induced": self.policy.induced, "unless": self.unless}
        return find_matches(model, self.rule.lhs, **options)

    def computable(self, model, matches):
        """The matches in which each item that the right side copies exists."""
        groups = [*self.rule.rhs.nodes.values(), *self.rule.rhs.edges.values()]
        refs = [value for group in groups for value in group.values() if isinstance(value, Ref)]
        return [
            match
            for match in matches
            if all(read(model.vertices[match[r.node]], r.key) is not MISSING for r in refs)
        ]


@random_cases(stored=0.3)
@ending_at_limits()
def test_matches_are_those_of_brute_force(host, random):
    model, graph = random_graph(host, random, rich_model)
    for _ in range(3):
        case = Case(random, model)
        options = {
            "where": random_filter(random) if random.random() < 0.2 else None,
            "deduplicate": random.random() < 0.5,
            "max_n": random.choice([0, 0, 0, 2]),
        }
        result = case.processor.run(graph, **case.query, **options)
        assert result["matches"] == case.matches(model, **options)
        note(random_edit(random, model, graph))


@pytest.mark.parametrize("seed", range(3))
def test_a_database_finds_those_matches_in_each_graph(seed):
    random = Random(seed)
    models = [rich_model(random, loops=number != seed) for number in range(3)]
    with Database() as database:
        for number, model in enumerate(models):
            database.add(str(number), from_columns(model))
        for _ in range(8):
            case = Case(random, random.choice(models), noted=False)
            with ending_at_limits():
                found = database.match(**case.query, induced=case.policy.induced).to_pylist()
                assert found == [
                    {"_graph": str(number), **match}
                    for number, model in enumerate(models)
                    for match in case.matches(model)
                ], case.query


@random_cases(stored=0.25)
@ending_at_limits()
def test_rewrites_are_those_of_the_sequential_rewriter(host, random):
    model, graph = random_graph(host, random, rich_model)
    for _ in range(2):
        case = Case(random, model)
        finalize = random.choice([None, None, lambda graph: False])
        matches = case.computable(model, case.matches(model))
        applied = without_conflicts(model, case.rule, matches, finalize=bool(finalize))
        assert case.processor.run(graph, finalize=finalize, **case.sides)["matches"] == applied
        model = rewrite(model, case.rule, applied)
        assert state(graph) == model.state()
        if len(model.vertices) > LARGEST:
            break


@random_cases(stored=0.15, others=0.6)
@ending_at_limits()
def test_a_rule_applied_again_does_what_the_oracle_does(host, random):
    model, graph = random_graph(host, random, rich_model)
    case = Case(random, model)
    rule = RewriteRule("random", **case.sides, match_policy=case.policy)
    for _ in range(4):
        rule.apply(graph)
        matches = case.computable(model, case.matches(model))
        model = rewrite(model, case.rule, without_conflicts(model, case.rule, matches))
        assert state(graph) == model.state()
        if len(model.vertices) > LARGEST:
            break
        for _ in range(random.randrange(3)):
            note(random_edit(random, model, graph))


@random_cases(stored=0.3, others=1.5)
@ending_at_limits()
def test_a_safe_pass_does_no_harm(host, random):
    model, graph = random_graph(host, random, rich_model, acyclic=random.random() < 0.7)
    case = Case(random, model, rich=random.random() < 0.3)
    rule, matches = case.rule, case.matches(model)

    result = case.processor.run(graph, safe=True, **case.sides)

    applied, skipped = list(result["matches"]), list(result.skipped)
    after = rewrite(model, rule, applied)
    assert state(graph) == after.state()
    assert sorted(map(matches.index, applied + [s.match for s in skipped])) == [
        *range(len(matches))
    ]
    assert not any(loses_consumer(model, rule, match, applied) for match in applied)
    computable = case.computable(model, matches)
    for skip in skipped:
        if skip.match not in computable:
            assert "cannot be computed" in skip.reason
        elif "consumer" in skip.reason:
            assert loses_consumer(model, rule, skip.match)
        else:
            assert not loses_consumer(model, rule, skip.match, computable)
    assert without_conflicts(model, rule, applied) == applied
    if not any(rule.rhs.edges.values()):
        assert not any(merges(model, rule, applied))
    cyclic = on_cycles(model)
    assert cyclic or not on_cycles(after)
    assert {(s, t) for s, t in on_cycles(after) if s < t < model.next_id} <= cyclic


@random_cases(stored=0.3)
@ending_at_limits()
def test_a_safe_pass_applies_a_single_match_if_it_is_harmless(host, random):
    model, graph = random_graph(host, random, rich_model, acyclic=True)
    case = Case(random, model, rich=False)
    rule, matches = case.rule, case.computable(model, case.matches(model, max_n=1))
    merged = merges(model, rule, matches)
    harmful = any(loses_consumer(model, rule, match) for match in matches)
    harmful = harmful or on_cycles(rewrite(model, rule, matches))

    result = case.processor.run(graph, safe=True, max_n=1, **case.sides)
    applied = result["matches"]

    assert state(graph) == rewrite(model, rule, applied).state()
    if any("different results" in skip.reason for skip in result.skipped):
        assert gives_several_results(model, *matches)
    elif harmful or not (merged and any(rule.rhs.edges.values())):
        assert applied == ([] if harmful or any(merged) else matches)


@random_cases(stored=0.1, others=0.4)
@ending_at_limits()
def test_a_safe_rule_applied_again_does_what_a_full_pass_does(host, random):
    model = rich_model(random, acyclic=True)
    graph, reference = realize(host, model), realize(host, model)
    case = Case(random, model, rich=random.random() < 0.3)
    rule = RewriteRule("random", **case.sides, safe=True, match_policy=case.policy)
    for _ in range(3):
        rule.apply(graph)
        case.processor.run(reference, safe=True, **case.sides)
        assert state(graph) == state(reference)
        if not graph.num_edges or graph.num_vx > 2 * LARGEST:
            break
        edge = random.choice(sorted(graph.edges))
        graph.rm_edge(edge)
        reference.rm_edge(edge)
