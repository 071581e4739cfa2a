"""What the planner knows about a graph."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple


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
    loops: bool = False
    """Whether an edge may lead from a vertex to itself."""
    loop_types: frozenset[int] | None = None
    """If it is known, the types of all vertices that have a self-loop."""

    def may_loop(self, code: int) -> bool:
        """Whether a vertex of this type may have a self-loop."""
        is_listed = self.loop_types is None or code in self.loop_types
        return self.loops and is_listed and (code, code) in self.edges

    def __eq__(self, other: object) -> bool:
        """Graphs that count alike share their plans."""
        return isinstance(other, Statistics) and self._contents == other._contents

    def __hash__(self) -> int:
        return hash(self._contents)

    @cached_property
    def _contents(self) -> frozenset[Any]:
        tables = (self.codes, self.vertices, self.edges, self.max_inputs, self.max_outputs)
        items = (frozenset(table.items()) for table in tables)
        others = (self.ascending, self.loops, self.loop_types)
        return frozenset(enumerate((*items, *others)))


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
    descends = known.ascending and not part.ascending
    loop_types = None
    if known.loop_types is not None and part.loop_types is not None:
        loop_types = known.loop_types | part.loop_types
    loops = part.loops > known.loops or loop_types != known.loop_types
    if not (vertices or inputs or outputs or edges or descends or loops):
        return known
    return Statistics(
        codes=part.codes,
        vertices={**known.vertices, **vertices},
        edges={**known.edges, **edges},
        max_inputs={**known.max_inputs, **inputs},
        max_outputs={**known.max_outputs, **outputs},
        ascending=known.ascending and part.ascending,
        loops=known.loops or part.loops,
        loop_types=loop_types,
    )
