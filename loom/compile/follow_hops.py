"""Merges edge scans that one row answers together, because it names the edges that follow it."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from itertools import pairwise, permutations
from typing import TypeAlias

from loom.compile.infer_types import Facts
from loom.compile.order_joins import joined
from loom.compile.plan import EdgeScan, PlanStep

Run: TypeAlias = list[EdgeScan]

_WORTH_A_UNION = 50_000
"""With this many rows on both sides, it pays to join only those that end at a fork."""


def follow_hops(facts: Facts, scans: list[EdgeScan], *, cross_forks: bool) -> list[EdgeScan]:
    """Cover the scans with few runs, each of one edge and as many more as a row can have."""
    if not (hops := facts.statistics.hops):
        return scans

    def clear_hops(source: int, target: int) -> int:
        known = facts.statistics.clear_hops
        return min((known.get(pair, 0) for pair in facts.pairs(source, target)), default=0)

    clear = {scan: max(clear_hops(node, scan.target) for node in scan.sources) for scan in scans}
    runs, merged = _longest_runs(list(scans), hops, clear), []
    large = [run for run in runs if cross_forks and _as_one(run).rows >= _WORTH_A_UNION]
    for first, second in permutations(large, 2):
        follows = first[-1].target in second[0].sources and len(first + second) <= hops + 1
        if follows and first in runs and second in runs:
            runs = [run for run in runs if run is not first and run is not second]
            merged.append(_as_one(first + second, fork=len(first)))
    return merged + list(map(_as_one, runs))


def _longest_runs(waiting: list[EdgeScan], hops: int, clear: dict[EdgeScan, int]) -> list[Run]:
    def run_from(first: EdgeScan) -> Run:
        run, ahead = [first], clear[first]
        while ahead and len(run) <= hops:
            following = readers.get(run[-1].target)
            if following is None or following in run:
                break
            run.append(following)
            ahead = max(ahead - 1, clear[following])
        return run

    chosen = []
    while waiting:
        readers = {node: scan for scan in reversed(waiting) for node in scan.sources}
        runs = list(map(run_from, waiting))
        # Starting in the middle of a chain would leave a short piece at each end.
        if not (inner := {scan for run in runs for scan in run[1:]}):
            break
        chosen.append(max(runs, key=lambda run: (len(run), run[0] not in inner, -run[0].rows)))
        waiting = [scan for scan in waiting if scan not in chosen[-1]]
    return chosen + [[scan] for scan in waiting]


def _as_one(run: Run, fork: int = 0) -> EdgeScan:
    hops = [scan.starting_at(before.target) for before, scan in pairwise(run)]
    steps: list[PlanStep] = [*run]
    estimate = reduce(joined, steps)
    rows = estimate.rows if fork else min(estimate.rows, run[0].rows)
    fans = {node: min(fan, rows) for node, fan in estimate.fans.items()}
    return replace(run[0], hops=tuple(hops), fork=fork, rows=rows, fans=fans)
