"""Random graphs, patterns and rules that use the forms which `QGraph` lacks."""

from contextlib import contextmanager
from copy import deepcopy
from itertools import permutations

from loom.errors import QueryError
from tests.support.brute_force import find_matches
from tests.support.clauses import Clause, Param, Ref
from tests.support.rule import Rule
from tests.support.shape import Shape
from tests.support.strategies import LITERALS, random_model, random_pattern, random_rule

QUOTED = "x.y/'z\""
VALUES = [*LITERALS, -1, -2.5, float(2**53), 2**70 + 1, "", "Z", "é", "a\n", [], [1, "1"], [[0], 2]]
NOT_JSON = [b"1", float("inf")]
VERTEX_KEYS = [("_type",), ("k",), ("K",), ("k", "k"), ("k", 0), ("n", QUOTED), ("n", "s")]
VERTEX_KEYS += [("n", "s", -1), ("n", "s", 0), ("n", "s", 2)]
DEGREES = ["@in", "@out", "@operands", "@uses"]
OPERATORS = [":", ":", "!=", "!=", "<", "<=", ">", ">="]


@contextmanager
def ending_at_limits():
    """A few cases compare bytes or nested lists. `test_braces.py` says when that is an error."""
    try:
        yield
    except QueryError as error:
        if not str(error).startswith("the test of "):
            raise


def rich_model(random, *, acyclic=False, **options):
    model = random_model(random, size=8, **options)
    values = random.sample(VALUES + NOT_JSON, 4)  # few, so that references find equal ones
    for props in model.vertices.values():
        if random.random() < 0.8:
            items = random.choices(values, k=random.randrange(3))
            props["n"] = deepcopy({QUOTED: random.choice(values), "s": items})
    if acyclic:
        order = random.sample(list(model.vertices), len(model.vertices))
        for s, t in list(model.edges):
            if order.index(s) >= order.index(t):
                model.remove_edge(s, t)
    return model


def rich_pattern(random, model, *, induced):
    """A pattern with paths and clauses. Most of those that would leave no match are left out."""
    shape = random_pattern(random, model, induced=induced, attributes=False)
    for _ in range(random.randint(1, 5)):
        trial = deepcopy(shape)
        random.choice([_add_clause, _add_clause, _add_path])(random, trial, list(shape.nodes))
        if random.random() < 0.05 or find_matches(model, trial, induced=induced, max_n=1):
            shape = trial
    return shape


def random_unless(random, lhs):
    """No, one or two patterns that share some names with a left-hand side."""
    shapes = []
    for _ in range(random.choice([0, 0, 1, 1, 2])):
        names = random.sample(list(lhs.nodes), random.randint(0, min(2, len(lhs.nodes))))
        names += ["other", "Other"][: random.randint(0 if names else 1, 2)]
        shape = Shape({name: {} for name in names})
        pairs = list(permutations(names, 2))
        shape.edges = {pair: {} for pair in random.sample(pairs, min(len(pairs), len(names) - 1))}
        if random.random() < 0.15:
            shape.edges[names[0], names[0]] = {}
        for _ in range(random.randint(1, 2)):
            add = random.choice([_add_clause, _add_clause, _add_path])
            add(random, shape, [*names, *lhs.nodes])
        shapes.append(shape)
    return shapes


def rich_rule(random, lhs, *, loops=False):
    """A valid rule with references, parameters, nested keys and several rewire sources."""
    rhs = random_rule(random, lhs, loops=loops).rhs
    rule = Rule(lhs, rhs)
    for rewires in rhs.rewire_in, rhs.rewire_out:
        for name in rewires:
            if random.random() < 0.5:
                rewires[name] = random.sample(rule.deleted, len(rule.deleted))
    for edge in rule.implied():
        rhs.edges.setdefault(edge, {})
    for values in [*rhs.nodes.values(), *rhs.edges.values()]:
        if random.random() < 0.3:
            key = random.choice(["K", ("n", QUOTED), ("n", "s"), ("new", "deep", "er")])
            values[key] = _operand(random, VALUES, list(lhs.nodes))
    kept = [pair for pair in lhs.paths if set(pair) <= set(rhs.nodes)]
    rhs.paths = {pair: [] for pair in kept if random.random() < 0.5}
    return rule


def _add_clause(random, shape, readable):
    element = random.choice([*shape.nodes, *shape.nodes, *shape.edges])
    subjects = [*VERTEX_KEYS, *DEGREES] if element in shape.nodes else [("_type",), ("w",)]
    subject = random.choice(subjects)
    clauses = shape.clauses.setdefault(element, [])
    clause = _clause(random, subject, OPERATORS, readable)
    if not any(other.subject == subject and other.operator == ":" for other in clauses):
        clauses.append(clause)


def _add_path(random, shape, readable):
    ends = random.sample(list(shape.nodes), min(len(shape.nodes), random.choice([1, 2, 2, 2])))
    pair = ends[0], ends[-1]
    if random.random() < 0.7:
        shape.edges.pop(pair, None)
        shape.clauses.pop(pair, None)
    options = [("@via", [":", "!="]), (random.choice([("_type",), ("w",)]), OPERATORS)]
    shape.paths[pair] = [
        _clause(random, *option, []) for option in options if random.random() < 0.4
    ]


def _clause(random, subject, operators, readable):
    values = VALUES
    if subject in DEGREES:
        values = [0, 1, 1, 2, 2.0, 1.5, 3, "1", True]
    elif subject in ("@via", ("_type",)):
        values = ["A", "B", "C"]
    operands = [_operand(random, values, readable) for _ in range(random.choice([1, 1, 2, 3]))]
    return Clause(subject, random.choice(operators), operands)


def _operand(random, values, readable):
    kind = random.random()
    if kind < 0.3 and readable:
        return Ref(random.choice(readable), random.choice(VERTEX_KEYS))
    value = deepcopy(random.choice(values))
    return Param(f"p{random.getrandbits(40)}", value) if kind > 0.8 else value
