"""A plan: a tree of joins, and the checks on its rows. Equal plans give the same SQL."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

from loom.compile.resolve_pattern import Pair, Path, Query

Types: TypeAlias = tuple[int, ...] | None
"""Type codes to filter on, or None for any."""


@dataclass(frozen=True, kw_only=True)
class PlanStep:
    """A relation with a column for each of its nodes."""

    rows: float = field(compare=False)
    fans: dict[int, float] = field(compare=False)
    """For each node, how many rows tend to share its vertex."""


@dataclass(frozen=True, kw_only=True)
class EdgeScan(PlanStep):
    """The rows of one pattern edge. With `peer`, each row also gives the target's other input."""

    source: int
    target: int
    peer: int | None = None

    @property
    def sources(self) -> tuple[int, ...]:
        return (self.source,) if self.peer is None else (self.source, self.peer)


@dataclass(frozen=True, kw_only=True)
class OperandScan(PlanStep):
    """The rows of the term's operand that has this place in the query's edges."""

    number: int


@dataclass(frozen=True, kw_only=True)
class VertexScan(PlanStep):
    """The vertices that pass one node's own tests."""

    node: int


@dataclass(frozen=True, kw_only=True)
class GivenScan(PlanStep):
    """In an `unless` pattern, what the main one has bound to the first `count` nodes."""

    count: int


@dataclass(frozen=True, kw_only=True)
class Walk(PlanStep):
    """The rows of `base`, each with the other ends of a path whose source, or target, it has."""

    base: PlanStep
    path: Path
    forward: bool


@dataclass(frozen=True, kw_only=True)
class Join(PlanStep):
    """A hash join on the shared nodes."""

    probe: PlanStep
    build: PlanStep


@dataclass(frozen=True)
class NoEdge:
    """No edge leads from any of `sources` to `target`, if that has over `fan_in` inputs."""

    sources: tuple[int, ...]
    target: int
    fan_in: int
    types: Types
    """The types that such a target can have."""

    @property
    def is_loop(self) -> bool:
        return self.sources == (self.target,)


@dataclass(frozen=True)
class NoInput:
    """The other input of `target`, which an edge row names as `peer`, is none of `sources`."""

    sources: tuple[int, ...]
    target: int


class Reads(NamedTuple):
    """The rows that a plan needs, by type. Those of other types cannot be part of a match."""

    edges: frozenset[Pair] = frozenset()
    uses: frozenset[Pair] = frozenset()
    vertices: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Siblings:
    """Nodes that take ascending vertices from one list; see `rank_siblings`."""

    nodes: tuple[int, ...]
    hub: int | None
    listing: Plan


@dataclass(frozen=True)
class Plan:
    """How to find a query's matches. `tree` is None if the statistics rule out any match."""

    query: Query
    tree: PlanStep | None
    types: tuple[Types, ...] = ()
    distinct: tuple[Pair, ...] = ()
    """Nodes that could be bound to one vertex, and must not be."""
    ordered: tuple[Pair, ...] = ()
    """Interchangeable nodes, of which the first takes the smaller ID."""
    siblings: tuple[Siblings, ...] = ()
    no_inputs: tuple[NoInput, ...] = ()
    no_edges: tuple[NoEdge, ...] = ()
    via: tuple[Types, ...] = ()
    """For each path, the types that it may pass through."""
    ascending: bool = False
    """Whether there are paths, and each leads to a greater ID."""
    unless: tuple[Plan, ...] = ()
    deduplicate: bool = False
    """Whether the rows could still hold one set of vertices twice."""
    bounded: bool = False
    """Whether each column is confined to a range, such as that from `$low_n0` to `$high_n0`."""
    domains: tuple[frozenset[int], ...] = field(default=(), compare=False)
    """The types that each node can have."""
    reads: Reads = field(default=Reads(), compare=False)

    @cached_property
    def ordered_set(self) -> frozenset[Pair]:
        return frozenset(self.ordered)

    def __hash__(self) -> int:
        return hash((self.query, self.types))
