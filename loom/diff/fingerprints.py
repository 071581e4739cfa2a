"""Hashes of what surrounds each vertex. The wider the surroundings, the more a match means."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from loom.diff.sides import Sides

Hashes = npt.NDArray[np.uint64]

_RADII = (6, 3, 2, 1)
WIDE_LEVELS = 7
"""So many levels reach at least three edges, which is enough to know a vertex anywhere."""


class Fingerprints(NamedTuple):
    levels: list[list[int]]
    """A hash for each vertex at each level, strongest first. The last two are label and type."""
    depths: list[int]


def fingerprints(sides: Sides) -> Fingerprints:
    upstream, depths = _all_the_way(sides, direction=0)
    downstream, _ = _all_the_way(sides, direction=1)
    levels = [list(map(hash, zip(upstream, downstream, strict=True))), upstream, downstream]
    near = _within(sides, sides.labels, both_ways=True)
    inputs = _within(sides, sides.labels, both_ways=False)
    for radius in _RADII:
        levels += [near[radius].tolist(), inputs[radius].tolist()]
    # This level hashes only types, so it still recognises a vertex whose attributes changed.
    levels.append(_within(sides, sides.types, both_ways=True)[2].tolist())
    return Fingerprints([*levels, sides.labels, sides.types], depths)


def _all_the_way(sides: Sides, direction: int) -> tuple[list[int], list[int]]:
    """Hashes of all that is upstream (0) or downstream (1), and the longest path that way.

    A vertex on or beyond a cycle keeps its own number, which matches no other.
    """
    hashes, depths, sums = list(range(sides.count)), [0] * sides.count, [0] * sides.count
    ends = np.array(sides.sources if direction else sides.targets, np.int64)
    missing = np.bincount(ends, minlength=sides.count).tolist()
    ready = [vertex for vertex, count in enumerate(missing) if not count]
    for vertex in ready:
        hashes[vertex] = own = hash((sides.labels[vertex], sums[vertex]))
        for code, other in sides.links[vertex]:
            if code & 1 != direction:
                sums[other] += hash((own, code, own >> 29))
                depths[other] = depths[vertex] + 1
                missing[other] -= 1
                if not missing[other]:
                    ready.append(other)
    return hashes, depths


def _within(sides: Sides, labels: list[int], *, both_ways: bool) -> list[Hashes]:
    """For each radius from 0, hashes of what is that near."""
    sources, targets = np.array([sides.sources, sides.targets], np.int64)
    codes = _mixed(np.array(sides.use_labels, np.uint64) + np.uint64(1))
    rounds = [_mixed(np.array(labels, np.uint64))]
    for _ in range(max(_RADII)):
        sums = (last := rounds[-1]).copy()
        np.add.at(sums, targets, _mixed(last[sources] + codes))
        if both_ways:
            np.add.at(sums, sources, _mixed(last[targets] - codes))
        rounds.append(_mixed(sums))
    return rounds


def _mixed(numbers: Any) -> Hashes:
    """Spreads each bit over the word, so that a sum of hashes can stand for their multiset."""
    for shift in (31, 29):
        numbers = (numbers ^ (numbers >> np.uint64(shift))) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(numbers ^ (numbers >> np.uint64(32)))
