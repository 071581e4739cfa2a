"""Scans to a join tree: always the join with the smallest result next, so hubs come last."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from functools import reduce
from itertools import combinations, count

from loom.compile.plan import Join, PlanStep, Walk
from loom.compile.resolve_pattern import Pair, Path

_BLOW_UP = 2
"""A join whose result is this many times its inputs goes through a hub."""
_MAX_NESTING = 16
_REACHED_PER_START = 16.0
"""A guess; statistics say nothing of paths."""


def order_joins(
    scans: list[PlanStep], paths: Sequence[Path] = (), compared: Sequence[Pair] = ()
) -> PlanStep:
    """Join all the scans, with cross products only between parts that share no node.

    Of those, parts whose nodes are `compared` come first, as the test may leave few rows.
    """
    parts = _join_without_blow_up(scans)
    components = []
    while parts:
        # Each remaining join multiplies rows. Add one part at a time to a single tree, since
        # joining two results that have both multiplied would be far larger.
        tree = parts.pop(min(range(len(parts)), key=lambda i: parts[i].rows))
        while joinable := [i for i, part in enumerate(parts) if _shared(tree, part)]:
            part = parts.pop(min(joinable, key=lambda i: _estimate(tree, parts[i])))
            tree = joined(tree, part)
        components.append(tree)
    components = _link_by_paths(components, list(paths))
    for pair in compared:
        if len(both := [c for c in components if not c.fans.keys().isdisjoint(pair)]) == 2:
            components = [c for c in components if c.fans.keys().isdisjoint(pair)] + [joined(*both)]
    return reduce(joined, sorted(components, key=lambda component: component.rows))


def _link_by_paths(components: list[PlanStep], paths: list[Path]) -> list[PlanStep]:
    """Walk each path from the end that has fewer rows, and join what is at its other end."""

    def holding(node: int) -> PlanStep:
        return next(component for component in components if node in component.fans)

    def cost(way: tuple[Path, bool]) -> tuple[bool, float]:
        path, forward = way
        start, end = (path.source, path.target) if forward else (path.target, path.source)
        base = holding(start)
        # Between known ends, a path only filters. It takes one walk for each different start.
        return (
            (False, base.rows / max(1, base.fans[start])) if end in base.fans else (True, base.rows)
        )

    while paths:
        path, forward = min(
            ((path, forward) for path in paths for forward in (True, False)), key=cost
        )
        paths.remove(path)
        start, end = (path.source, path.target) if forward else (path.target, path.source)
        base, other = holding(start), holding(end)
        growth = 1 if other is base else _REACHED_PER_START
        fans = {end: growth, **{node: fan * growth for node, fan in base.fans.items()}}
        walk = Walk(base=base, path=path, forward=forward, rows=base.rows * growth, fans=fans)
        components = [c for c in components if c is not base and c is not other]
        components.append(walk if other is base else joined(walk, other))
    return components


def _join_without_blow_up(scans: list[PlanStep]) -> list[PlanStep]:
    parts = dict(enumerate(scans))
    numbers = count(len(parts))
    candidates: list[tuple[float, int, int]] = []

    def consider(newer: int, older: int) -> None:
        first, second = parts[newer], parts[older]
        if _shared(first, second):
            rows = _estimate(first, second)
            if rows <= _BLOW_UP * (first.rows + second.rows):
                heapq.heappush(candidates, (rows, -newer, older))

    for older, newer in combinations(parts, 2):
        consider(newer, older)
    while candidates:
        _, negated, older = heapq.heappop(candidates)
        if -negated in parts and older in parts:
            both = joined(parts.pop(-negated), parts.pop(older))
            others, number = list(parts), next(numbers)
            parts[number] = both
            for other in others:
                consider(number, other)
    return list(parts.values())


def _shared(first: PlanStep, second: PlanStep) -> set[int]:
    return first.fans.keys() & second.fans.keys()


def _estimate(first: PlanStep, second: PlanStep) -> float:
    """Errs on the high side: every row is taken to find partners."""
    shared = _shared(first, second)
    by_node = [min(first.rows * second.fans[n], second.rows * first.fans[n]) for n in shared]
    if len(shared) in (len(first.fans), len(second.fans)) and len(shared) > 1:
        by_node.append(first.rows if len(shared) == len(second.fans) else second.rows)
    return min([first.rows * second.rows, 1e100, *by_node])


def joined(first: PlanStep, second: PlanStep) -> PlanStep:
    """The join of two steps, with its estimates."""
    rows = _estimate(first, second)
    fans = {
        node: min(rows, fan * max(1.0, rows / side.rows))
        for side in (first, second)
        for node, fan in side.fans.items()
    }
    for node in _shared(first, second):
        fans[node] = min(rows, first.fans[node] * second.fans[node])

    def cost_to_build(side: PlanStep) -> float:
        # Prefer to hash a scan. A join's rows are wider, and hashing them stops them streaming.
        if _nesting(side) >= _MAX_NESTING:
            return float("inf")
        return side.rows * (2 if isinstance(side, Join) else 1)

    build, probe = sorted((second, first), key=cost_to_build)
    return Join(probe=probe, build=build, rows=max(rows, 1.0), fans=fans)


def _nesting(step: PlanStep) -> int:
    depth = 0
    while isinstance(step, Join):
        depth, step = max(depth, 1 + _nesting(step.build)), step.probe
    return depth
