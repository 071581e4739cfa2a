"""`Store`, which holds a graph, and `Delta`, the rows that it writes for an edit."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol
from weakref import WeakSet

import numpy as np

from loom.graph.bulk import (
    NO_IDS,
    NONE,
    Flags,
    Integers,
    among,
    distinct,
    positions_in,
    repeated,
    sort_order,
)
from loom.graph.column import NO_VALUES, Column
from loom.graph.edit import Edges, Edit
from loom.graph.substitution import Readers, Substitution, left_unused
from loom.graph.type_codes import TypeCodes
from loom.values import NO_PROPS


@dataclass(frozen=True)
class Ports:
    """All the inputs, or all the outputs, of some vertices: a row for each edge, in port order."""

    vertices: Integers = field(default_factory=lambda: NO_IDS)
    """Ascending."""
    sizes: Integers = field(default_factory=lambda: NO_IDS)
    neighbours: Integers = field(default_factory=lambda: NO_IDS)
    props: Column = NO_VALUES
    """Of inputs only, since an edge's properties are kept with its target."""

    @cached_property
    def owners(self) -> Integers:
        """The vertex of each row."""
        return repeated(self.vertices, self.sizes)

    def find(self, owners: Integers, neighbours: Integers) -> Integers:
        """The row of each of these edges, or NONE."""
        if not len(owners) or not len(self.neighbours):
            return np.full(len(owners), NONE)
        known, keys, rows = self._index
        places, ranks = positions_in(self.vertices, owners), positions_in(known, neighbours)
        at = positions_in(keys, places * len(known) + ranks)
        return rows[at] | ((at | places | ranks) >> 63)  # all bits are set where one is NONE

    def props_at(self, rows: Integers) -> Column:
        """The properties of these rows; none for NONE."""
        (known,) = (rows != NONE).nonzero()
        found = self.props.take(rows[known])
        if len(known) == len(rows):
            return found
        return Column.repeated(NO_PROPS, len(rows)).replaced(known, found)

    def lists(self) -> list[list[int]]:
        flat, stops = self.neighbours.tolist(), self.sizes.cumsum().tolist()
        return list(map(flat.__getitem__, map(slice, [0, *stops], stops)))

    @cached_property
    def _index(self) -> tuple[Integers, Integers, Integers]:
        # Two IDs may be too large to share a word, but their ranks are not.
        known = distinct(self.neighbours)
        keys = repeated(np.arange(len(self.vertices)) * len(known), self.sizes)
        keys += positions_in(known, self.neighbours)
        rows = sort_order(keys)
        return known, keys[rows], rows


class Delta(NamedTuple):
    """What a part of a graph is to become. Both ends of each edge that comes or goes are in it."""

    next_id: int
    vertices: Integers = NO_IDS
    """Those that are new or get new properties, ascending."""
    props: Column = NO_VALUES
    dead: Integers = NO_IDS
    """Those that go, with their port lists, ascending."""
    inputs: Ports = Ports()
    outputs: Ports = Ports()

    @property
    def heads(self) -> Integers:
        return self.inputs.vertices

    @property
    def tails(self) -> Integers:
        return self.outputs.vertices


class AnyDelta(Protocol):
    """A `Delta`, or one whose rows never leave the store that made it. It names the vertices."""

    @property
    def next_id(self) -> int: ...
    @property
    def vertices(self) -> Integers: ...
    @property
    def dead(self) -> Integers: ...
    @property
    def heads(self) -> Integers:
        """Those whose inputs change, ascending."""

    @property
    def tails(self) -> Integers: ...


class Resolved(NamedTuple):
    delta: AnyDelta
    modifies: bool
    """Whether it adds anything, or changes a value."""
    added: Callable[[], Edges]
    """Gives the edges that it adds."""


class Resolver(ABC):
    """Joins an edit with a store's edges. The store must not change meanwhile."""

    def __init__(self, edit: Edit) -> None:
        self.edit = edit

    @property
    def substitution(self) -> Substitution:
        assert self.edit.substitution is not None
        return self.edit.substitution

    @cached_property
    def readers(self) -> Readers:
        """Empty, unless the edit has a substitution."""
        return Readers()

    @cached_property
    def dead(self) -> Integers:
        """The vertices that go, now or later."""
        if self.edit.substitution is None:
            return self.edit.dead
        return left_unused(self.substitution, self.readers)

    @property
    def removed(self) -> Integers:
        """Those that the delta removes."""
        return NO_IDS if self.edit.postpones_removal else self.dead

    def lossy_merges(self) -> Integers:
        """The matches in which a link that replaces an edge meets one with other properties: the
        edge that is there already, or that an earlier match makes. A link's row is its match.
        """
        return NO_IDS

    @abstractmethod
    def resolved(self) -> AbstractContextManager[Resolved]:
        """The delta, which can be applied inside the block."""


class Changes:
    """The vertices that deltas have named since a reader last looked. Some no longer exist."""

    def __init__(self) -> None:
        self.clear()

    def __bool__(self) -> bool:
        return self.unknown or bool(self.count)

    def clear(self) -> None:
        self._named: list[tuple[Integers, ...]] = []
        self.count = 0
        self.unknown = False
        """Anything may have changed."""

    def add(self, props: Integers, inputs: Integers = NO_IDS, outputs: Integers = NO_IDS) -> None:
        self._named.append((props, inputs, outputs))
        self.count += len(props) + len(inputs) + len(outputs)

    def overflow(self) -> None:
        self.clear()
        self.unknown = True

    def vertices(self) -> tuple[Integers, Integers, Integers]:
        """Those that came, went or were written; whose inputs changed; whose outputs did."""
        props, inputs, outputs = zip(*self._named, (NO_IDS,) * 3, strict=True)
        return distinct(*props), distinct(*inputs), distinct(*outputs)


class Reader(ABC):
    """Reads a graph in bulk. Vertices are given in ascending order."""

    next_id: int
    vertex_count: int
    edge_count: int
    codes: TypeCodes
    lock: threading.RLock
    is_in_memory = False

    @abstractmethod
    def types_of(self, vertices: Integers) -> Integers:
        """Their codes, for vertices in any order; NONE for one that does not exist."""

    @abstractmethod
    def vertices_of(self, types: Flags) -> Integers:
        """Those whose type's code is flagged. The last flag, for NONE, is not set."""

    @abstractmethod
    def props(self, vertices: Integers) -> Column:
        """Of vertices that exist, in any order."""

    @abstractmethod
    def inputs(self, vertices: Integers) -> Ports:
        """A vertex that does not exist has none."""

    def sources(self, vertices: Integers) -> Ports:
        """Like `inputs`, for a reader that needs no properties."""
        return self.inputs(vertices)

    @abstractmethod
    def outputs(self, vertices: Integers) -> Ports: ...


class Store(Reader):
    """Holds a graph, and also writes it in bulk."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._readers: WeakSet[Changes] = WeakSet()

    @abstractmethod
    def vertex_ids(self) -> Integers: ...

    @abstractmethod
    def has(self, vertices: Integers) -> Flags: ...

    @abstractmethod
    def present_types(self) -> Collection[int]:
        """The codes that vertices have, and perhaps some that they once had."""

    @abstractmethod
    def resolver(self, edit: Edit) -> Resolver: ...

    @abstractmethod
    def _write(self, delta: AnyDelta) -> None:
        """If this is cut short, writing the same delta again or its inverse mends the graph."""

    def apply(self, delta: AnyDelta) -> None:
        with self.lock:
            written = np.concatenate([delta.vertices, delta.dead])
            for reader in self._readers:
                if not reader.unknown:
                    reader.add(written, delta.heads, delta.tails)
                if reader.count > 1000 + 2 * self.vertex_count:  # reading it all is quicker by now
                    reader.overflow()
            self._write(delta)

    def watch(self) -> Changes:
        """An object that all later changes are added to, for as long as it is kept."""
        self._readers.add(reader := Changes())
        return reader

    def inverse(self, delta: AnyDelta) -> Delta:
        """What takes the delta back, once it has been applied."""
        # A head or a tail that does not exist yet is among the delta's vertices.
        named = distinct(delta.vertices, delta.dead)
        exists = self.has(named)
        written, missing = named.compress(exists), named.compress(~exists)

        def existing(ends: Integers) -> Integers:
            vertices = distinct(ends, delta.dead)
            return vertices.compress(~among(vertices, missing))

        lists = self.inputs(existing(delta.heads)), self.outputs(existing(delta.tails))
        return Delta(self.next_id, written, self.props(written), missing, *lists)

    def whole(self) -> Delta:
        """What makes an empty store into this one."""
        ids = self.vertex_ids()
        return Delta(
            self.next_id, ids, self.props(ids), NO_IDS, self.inputs(ids), self.outputs(ids)
        )
