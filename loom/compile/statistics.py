"""What the planner knows about a graph."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

UNTYPED = 0
"""The code of a vertex without a `_type` that JSON can hold."""


class EdgeCounts(NamedTuple):
    """The edges from one type to another.

    A fan is how many of them share an end, averaged over edges rather than vertices, so that one
    hub among many plain vertices shows.
    """

    rows: float
    source_fan: float
    target_fan: float


@dataclass(frozen=True, eq=False)
class Statistics:
    """Counts may be out of date, which costs only time. The rest must hold, or matches are wrong:
    every type and pair of types in the graph has an entry, no vertex has more inputs or outputs
    than its type's maximum, `ascending` is true only if every edge leads to a greater ID, and no
    row meets a fork sooner than `clear_hops` says.
    """

    codes: Mapping[str, int]
    """From a type's canonical JSON to its code."""
    vertices: Mapping[int, int]
    edges: Mapping[tuple[int, int], EdgeCounts]
    """By the codes of source and target."""
    max_inputs: Mapping[int, int]
    max_outputs: Mapping[int, int]
    ascending: bool
    hops: int = 0
    """How many an edge row has."""
    clear_hops: Mapping[tuple[int, int], int] = field(default_factory=dict)
    """By the codes of source and target, how many hops follow before a fork."""
    plans: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)
    """Plans made from these statistics, which are good for as long as they are."""


def widened(known: Statistics, part: Statistics) -> Statistics:
    """Statistics that also hold for a changed part: the same object, if nothing is really new."""
    vertices = {t: n for t, n in part.vertices.items() if n > 2 * known.vertices.get(t, 0)}
    inputs = {t: n for t, n in part.max_inputs.items() if n > known.max_inputs.get(t, 0)}
    outputs = {t: n for t, n in part.max_outputs.items() if n > known.max_outputs.get(t, 0)}
    edges = {}
    for pair, counts in part.edges.items():
        old = known.edges.get(pair, EdgeCounts(0, 0, 0))
        if any(new > 2 * before for new, before in zip(counts, old, strict=True)):
            edges[pair] = EdgeCounts(*map(max, counts, old))
    hops = {p: n for p, n in part.clear_hops.items() if n < known.clear_hops.get(p, n + 1)}
    descends = known.ascending and not part.ascending
    if not (vertices or inputs or outputs or edges or hops or descends):
        return known
    return Statistics(
        codes=part.codes,
        vertices={**known.vertices, **vertices},
        edges={**known.edges, **edges},
        max_inputs={**known.max_inputs, **inputs},
        max_outputs={**known.max_outputs, **outputs},
        ascending=known.ascending and part.ascending,
        hops=known.hops,
        clear_hops={**known.clear_hops, **hops},
    )
