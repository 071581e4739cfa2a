"""Random terms on random DAGs, against a naive matcher and rewriter."""

from itertools import islice, product

from hypothesis import note

from loom import Program
from loom.engine import Processor
from tests.support.budget import random_cases
from tests.support.naive_terms import Matcher, is_acyclic, is_computable, rewritten, would_act
from tests.support.random_terms import (
    TYPES,
    RuleMaker,
    dag_of,
    file_of,
    graph_of,
    merging_rule,
    random_dag,
    shown,
    sides_of,
)

LARGEST = 40


def options_of(rule, commutative):
    note(file_of([rule], commutative))
    select, where, unless, rewrite = sides_of(rule, commutative)
    return {"select": select, "where": where or None, "unless": unless, "rewrite": rewrite}


def ways_of(match, rule, expected):
    roots = [match[root.name] for root in rule.roots]
    ways = [w for key, ways in expected.items() if [v for v, _ in key] == roots for w in ways]
    ways = [way for way in ways if shown(way, match) == match]
    # A variable's vertex stays, unless the rule says that it is one of the operators.
    return ways + [way._replace(variables=set()) for way in ways if way.variables & way.operators]


@random_cases(stored=0.2, others=0.6)
def test_matches_are_those_of_backtracking(host, random):
    note(dag := random_dag(random))
    graph, commutative = graph_of(host, dag, random), random.choice(["", "A", "AB"])
    for plain, roots in [(True, 1), (False, random.choice([1, 1, 2]))]:
        rule = RuleMaker(random, dag, plain=plain).rule(roots)
        options = options_of(rule, commutative)
        del options["rewrite"]
        expected = Matcher(dag, commutative).matches(rule)
        found = Processor().match(graph, deduplicate=False, **options).to_pylist()
        assert len(found) == len(expected)
        for match, ways in zip(found, expected.values(), strict=True):
            assert match in [shown(way, match) for way in ways[: 1 if plain else None]]
    assert dag_of(graph) == dag


@random_cases(stored=0.15, others=0.6)
def test_a_pass_is_its_matches_applied_in_turn(host, random):
    dag = random_dag(random)
    graph, commutative = graph_of(host, dag, random), random.choice(["", "A", "AB"])
    next_id = len(dag)
    for _ in range(2):
        note(dag)
        maker = RuleMaker(random, dag)
        rule = maker.rule(random.choice([1, 1, 2]))
        rule.results = [maker.result(TYPES, maker.values) for _ in rule.roots]
        options, expected = options_of(rule, commutative), Matcher(dag, commutative).matches(rule)

        result = Processor(snapshot=False).run(graph, overlap="skip", **options)

        note(result["matches"])
        after, choices = dag_of(graph), [ways_of(m, rule, expected) for m in result["matches"]]
        assert is_acyclic(after)
        # A match table does not show all of a way, so it may stand for several.
        choices = [[way for way in ways if is_computable(dag, rule, way)] for ways in choices]
        outcomes = (rewritten(dag, rule, ways, next_id) for ways in islice(product(*choices), 2000))
        assert after == (first := next(outcomes)) or after in outcomes, first
        if any(all(would_act(dag, rule, way) for way in ways) for ways in expected.values()):
            assert result["modified"]
        next_id += len(choices) * len(options["rewrite"].vertices)
        if len(dag := after) > LARGEST:
            break


@random_cases(stored=0.05, others=0.3)
def test_no_rule_applies_after_a_program_has_run(host, random):
    note(dag := random_dag(random, 24))
    graph, commutative = graph_of(host, dag, random), random.choice(["", "A"])
    rules = []
    for _ in range(3):
        maker = RuleMaker(random, dag)
        rules.append(rule := maker.rule())
        # A root becomes one of its parts, or has later types, so the rules come to an end.
        root, parts = rule.roots[0], [name for name in maker.values if name != "r0"]
        last = max(root.types) if isinstance(root.types, list) and root.types else "C"
        root.types = root.types or list(TYPES)
        rule.results = [maker.result([kind for kind in TYPES + "D" if kind > last], parts)]
    rules.insert(random.randint(0, 3), merging_rule(random))
    note(text := file_of(rules, commutative))

    assert Program(text).rewrite(graph).converged

    note(after := dag_of(graph))
    assert is_acyclic(after)
    for rule in rules:
        for ways in Matcher(after, commutative).matches(rule).values():
            assert not all(would_act(after, rule, way) for way in ways), (str(rule), ways)
