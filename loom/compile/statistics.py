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
    than its type's maximum, and `ascending` is true only if every edge leads to a greater ID.
    """

    codes: Mapping[str, int]
    """From a type's canonical JSON to its code."""
    vertices: Mapping[int, int]
    edges: Mapping[tuple[int, int], EdgeCounts]
    """By the codes of source and target."""
    max_inputs: Mapping[int, int]
    max_outputs: Mapping[int, int]
    ascending: bool
    plans: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)
    """Plans made from these statistics, which are good for as long as they are."""
