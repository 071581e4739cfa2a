"""Small random DAGs and rules, and an e-graph's cheapest form by brute force."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from benchmarks.expression_dag import Dag

ARITIES = {"Neg": 1, "Add": 2, "Sub": 2, "Mul": 2}
IDENTITIES = (
    "Add(x, y) -> Add(y, x)",
    "Mul(x, y) -> Mul(y, x)",
    "Add(Add(x, y), z) -> Add(x, Add(y, z))",
    "Mul(Mul(x, y), z) -> Mul(x, Mul(y, z))",
    "Add(Mul(x, y), Mul(x, z)) -> Mul(x, Add(y, z))",
    "Mul(x, Add(y, z)) -> Add(Mul(x, y), Mul(x, z))",
    "Sub(x, y) -> Add(x, Neg(y))",
    "Add(x, Neg(y)) -> Sub(x, y)",
    "Neg(Neg(x)) -> x",
    "Neg(Sub(x, y)) -> Sub(y, x)",
    "Mul(Neg(x), y) -> Neg(Mul(x, y))",
    "Neg(Mul(x, y)) -> Mul(Neg(x), y)",
    "Sub(Add(x, y), y) -> x",
    "Add(Sub(x, y), y) -> x",
)


def small_dag(chance: random.Random, operators: int, inputs: int = 3) -> Dag:
    """Operands are mostly recent values, and an `Output` takes each unused one."""
    vertices: list[tuple[str, list[int]]] = [("Var", [])] * inputs
    for _ in range(operators):
        kind = chance.choice([*ARITIES])
        weights = range(1, len(vertices) + 1)
        vertices.append((kind, chance.choices(range(len(vertices)), weights, k=ARITIES[kind])))
    used = {operand for _, operands in vertices for operand in operands}
    unused = [vertex for vertex in range(len(vertices)) if vertex not in used]
    return dag_of(vertices + [("Output", [vertex]) for vertex in unused])


def dag_of(vertices: Sequence[tuple[str, Sequence[int]]]) -> Dag:
    """From each vertex's kind and operands. Each leaf gets another value."""
    edges = [
        (source, target, slot)
        for target, (_, operands) in enumerate(vertices)
        for slot, source in enumerate(operands)
    ]
    kinds = np.array([kind for kind, _ in vertices])
    return Dag(kinds, 1009 + 7919 * np.arange(len(kinds)) ** 2, *np.array(edges).T)


def rule_file(rules: Sequence[str], costs: Mapping[str, int]) -> str:
    lines = [f"rule r{number}: {rule}." for number, rule in enumerate(rules)]
    lines += [f"cost {kind}(...): {cost}." for kind, cost in costs.items()]
    return "\n".join(lines)


def least_cost(nodes: Sequence[tuple[str, Any, Sequence[Any]]], costs: Mapping[str, int]) -> float:
    """Of all choices without a cycle. A node is its kind, its class and the classes it reads."""
    numbers = {own: number for number, (_, own, _) in enumerate(nodes)}
    needed = [numbers[own] for kind, own, _ in nodes if kind == "Output"]
    members: dict[int, list[tuple[float, Sequence[int]]]] = {}
    for kind, own, operands in sorted(nodes, key=lambda node: costs[node[0]]):
        members.setdefault(numbers[own], []).append((costs[kind], [*map(numbers.get, operands)]))
    chosen: dict[int, Sequence[int]] = {}
    best = math.inf

    def below(classes: Sequence[int]) -> Iterator[int]:
        for own in classes:
            yield own
            yield from below(chosen.get(own, ()))

    def choose(waiting: set[int], spent: float) -> None:
        nonlocal best
        if spent + sum(members[own][0][0] for own in waiting) >= best:
            return
        if not waiting:
            best = spent
            return
        own = min(waiting, key=lambda own: (len(members[own]), own))
        for cost, operands in members[own]:
            if own not in below(operands):
                chosen[own] = operands
                choose({*waiting, *operands} - chosen.keys(), spent + cost)
                del chosen[own]

    choose(set(needed), 0)
    return best
