"""Random tests in braces, each with its `where` and with the vertices that should pass."""

import math
from itertools import product
from random import Random
from types import SimpleNamespace
from typing import NamedTuple

from tests.support.clauses import Clause, Param, Ref, passes, read
from tests.support.graphs import build

VALUES = [0, 1, 1.0, -2.5, True, None, math.inf, -math.inf, math.nan, 2**53 + 1, 2.0**53]
VALUES += [2**200, 2**200 + 1, "", "1", "éa", "null", [], [None, 3], [1, "é"], [1.0, math.inf]]
VALUES += [2.0**63, 2**63 - 1, [2.0**63], [2**63]]
PAIRS = list(product(VALUES, repeat=2))
KEYS = {"k": ("k",), "k[0]": ("k", 0), "k[-1]": ("k", -1), "missing": ("missing",)}
OPERATORS = [":", "!=", "<", ">=", ":", "!=", ">", "<="]


class Case(NamedTuple):
    braces: str
    where: str | None
    params: dict
    expected: list


def pairs_graph(host):
    """An edge for each pair of values."""
    vertices = [{"k": value} for pair in PAIRS for value in pair]
    return build(host, vertices, [(a, a + 1) for a in range(0, len(vertices), 2)])


def random_case(seed):
    random = Random(seed)
    operator = OPERATORS[seed % len(OPERATORS)]
    key, other = random.choices(list(KEYS), [8, 2, 2, 1], k=2)
    value = random.choice(VALUES)
    if seed % 3 == 0:
        text, operand = f"a.{other}", Ref("a", KEYS[other])
    else:
        text, operand = "$p", Param("p", value)
    where = f"b.{key} {operator.replace(':', '==')} {text}"
    if text == "$p" and operator in (":", "!="):  # a `where` asks for None with `is`
        if value is None:
            where = f"b.{key} is {'not' if operator == '!=' else ''} None"
        elif isinstance(value, list) and None in value:
            where = None
    clause = Clause(KEYS[key], operator, [operand])
    expected = []
    for number, (first, second) in enumerate(PAIRS):
        model = SimpleNamespace(vertices=[{"k": first}])
        if passes(model, {"a": 0}, clause, read({"k": second}, KEYS[key])):
            expected.append(2 * number + 1)
    return Case(f"{key} {operator} {text}", where, {"p": value}, expected)


def spellings(case):
    yield f"a => b {{{case.braces}}}", {"params": case.params}
    yield f"_(a) {{{case.braces}}} as b", {"params": case.params}
    if case.where:
        yield "a => b", {"params": case.params, "where": case.where}
