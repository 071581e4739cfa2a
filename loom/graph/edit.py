"""`Edit`: a change as a few tables, which are made without reading an edge of the graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from loom.graph.bulk import NO_IDS, Integers
from loom.graph.column import NO_VALUES, Column
from loom.graph.substitution import Substitution

Edges: TypeAlias = tuple[Integers, Integers]
"""Sources and targets."""
NO_EDGES: Edges = (NO_IDS, NO_IDS)

Settings: TypeAlias = Sequence[tuple[tuple[str, ...], Column]]
"""Nested keys, each with a value for every row. An absent value, or an equal one, sets nothing."""


class VertexValues(NamedTuple):
    vertices: Integers
    settings: Settings


class EdgeValues(NamedTuple):
    edges: Edges
    settings: Settings


class Links(NamedTuple):
    """Edges to be made. Anchors and old ends are NONE, or name edges that the edit removes.

    At each end, one goes right after the port of its anchor, or last if that is NONE. Links with
    one anchor sort by rank, and then as the edges that they replace did.
    """

    src: Integers
    out_anchor: Integers
    out_rank: Integers
    dst: Integers
    in_anchor: Integers
    in_rank: Integers
    old_src: Integers
    old_dst: Integers


class NewEdges(NamedTuple):
    links: Links
    are_uses: bool
    """Whether each is a further use, if its pair has an edge. Otherwise it only sets its values."""
    settings: Settings = ()
    props: Column | None = None
    """What they start with, if not the properties of the edges that they replace."""


class Heirs(NamedTuple):
    """Removed vertices, in ascending order, each beside one that takes over its edges."""

    old: Integers = NO_IDS
    new: Integers = NO_IDS
    anchor: Integers = NO_IDS
    rank: Integers = NO_IDS


class Redirections(NamedTuple):
    """Where edges go that join a removed vertex to one outside its match."""

    inputs: Heirs
    outputs: Heirs
    matches: Sequence[Integers]
    """A column of vertices for each node."""
    removers: Integers
    """For each of the edit's dead vertices, the row of its match."""
    are_uses: bool


class Edit(NamedTuple):
    """No vertex or edge gets values twice.

    With a `substitution`, that alone changes edges and removes vertices.
    """

    next_id: int
    created: Integers = NO_IDS
    """Ascending."""
    props: Column = NO_VALUES
    vertex_values: Sequence[VertexValues] = ()
    edge_values: Sequence[EdgeValues] = ()
    new_edges: Sequence[NewEdges] = ()
    redirections: Redirections | None = None
    substitution: Substitution | None = None
    source_keys: Sequence[str] = ()
    """The properties that describe an edge's source. A link with another source takes them from
    the edge to its anchor."""
    dead: Integers = NO_IDS
    """The vertices that go with their edges, ascending."""
    cut: Edges = NO_EDGES
    """The edges that go although both their ends stay."""
    postpones_removal: bool = False
    """Whether what goes is to stay for now, except for the edges that new ones replace."""
