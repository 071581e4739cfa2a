"""Three classic Datalog programs with seeded facts. Each derives one relation, `r(x, y)`."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Facts = dict[str, np.ndarray]
"""For each input, its distinct rows."""


class Workload(NamedTuple):
    clauses: list[tuple[str, list[str]]]
    """Heads and bodies. An atom is a relation and its two variables, such as `edge x y`."""
    facts: Callable[[float], Facts]
    """At scale 1, the result has over a million rows."""
    by_hand: list[str]
    """Recursive queries on tables with the columns `a` and `b`. The quickest of them counts."""


def _rows(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.unique(np.stack([first, second], axis=1), axis=0)


def _random_graph(scale: float) -> Facts:
    count = int(2200 * scale**0.5)
    return {"edge": _rows(*np.random.default_rng(1).integers(0, count, (2, 3 * count // 2)))}


def _random_tree(scale: float) -> Facts:
    children = np.arange(1, int(4000 * scale**0.5))
    return {"parent": _rows(children, np.random.default_rng(2).integers(0, children))}


def _random_program(scale: float) -> Facts:
    """Functions of 50 variables each, which random statements join."""
    count, random = int(200_000 * scale), np.random.default_rng(3)

    def statements(share: float) -> np.ndarray:
        first = random.integers(0, count, int(share * count))
        return _rows(first, first - first % 50 + random.integers(0, 50, len(first)))

    shares = {"address": 0.5, "copy": 0.7, "fetch": 0.2, "put": 0.2}
    return {name: statements(share) for name, share in shares.items()}


def _with_and_without_key(first: str, steps: list[str]) -> list[str]:
    body = f"({first}) UNION ({' UNION ALL '.join(steps)})"
    return [f"WITH RECURSIVE r(x, y) {key} AS ({body}) FROM r" for key in ("", "USING KEY (x, y)")]


WORKLOADS = {
    "closure": Workload(
        [("r x y", ["edge x y"]), ("r x z", ["r x y", "edge y z"])],
        _random_graph,
        _with_and_without_key("FROM edge", ["SELECT x, b FROM r JOIN edge ON a = y"]),
    ),
    "generation": Workload(
        [
            ("r x y", ["parent x p", "parent y p"]),
            ("r x y", ["parent x p", "r p q", "parent y q"]),
        ],
        _random_tree,
        _with_and_without_key(
            "SELECT s.a, t.a FROM parent s JOIN parent t USING (b)",
            ["SELECT s.a, t.a FROM r JOIN parent s ON s.b = x JOIN parent t ON t.b = y"],
        ),
    ),
    "andersen": Workload(
        [
            ("r y x", ["address y x"]),
            ("r y x", ["copy y z", "r z x"]),
            ("r y w", ["fetch y x", "r x z", "r z w"]),
            ("r z w", ["put y x", "r y z", "r x w"]),
        ],
        _random_program,
        _with_and_without_key(
            "FROM address",
            [
                'SELECT a, y FROM r JOIN "copy" ON b = x',
                'SELECT a, q.y FROM r JOIN "fetch" ON b = r.x JOIN recurring.r q ON q.x = r.y',
                'SELECT a, r.y FROM r JOIN recurring.r q ON q.y = r.x JOIN "fetch" ON b = q.x',
                "SELECT r.y, q.y FROM r JOIN put ON a = r.x JOIN recurring.r q ON q.x = b",
                "SELECT q.y, r.y FROM r JOIN put ON b = r.x JOIN recurring.r q ON q.x = a",
            ],
        ),
    ),
}
