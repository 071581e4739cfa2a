"""The store of a graph in memory: arrays by slot, which queries read as they are."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from loom.graph.bulk import (
    NO_IDS,
    NONE,
    Flags,
    Integers,
    distinct,
    positions_in,
    ranges,
    repeated,
    with_room,
)
from loom.graph.column import NO_VALUES, Column
from loom.graph.delta import AnyDelta, Delta, Ports, Resolver, Store
from loom.graph.edit import Edit
from loom.graph.properties import Properties
from loom.graph.resolve_links import LinkResolver
from loom.graph.resolve_substitution import SubstitutionResolver
from loom.graph.type_codes import TypeCodes


class Adjacency:
    """Each slot's neighbours, as a run in one array. A list that changes is written at its end."""

    def __init__(self) -> None:
        self.starts = self.sizes = self.pool = NO_IDS
        self.props = Properties()
        self.used = self.count = 0

    def make_room(self, slots: int) -> None:
        self.starts, self.sizes = with_room(self.starts, slots, 0), with_room(self.sizes, slots, 0)

    def positions(self, slots: Integers) -> Integers:
        """Where in the pool these slots' lists are."""
        return ranges(self.starts[slots], self.sizes[slots])

    def edges(self, slots: Integers) -> tuple[Integers, Integers]:
        """The slot and the neighbour of each of their edges."""
        return repeated(slots, self.sizes[slots]), self.pool[self.positions(slots)]

    def write(self, slots: Integers, sizes: Integers, neighbours: Integers, props: Column) -> None:
        if self.used + len(neighbours) >= len(self.pool) and self.used > 2 * self.count:
            self._compact()
        first, stop = self.used, self.used + len(neighbours)
        self.pool = with_room(self.pool, stop + 1, 0)
        self.pool[first:stop], self.used = neighbours, stop
        if len(props):
            self.props.make_room(stop)
            self.props.put(np.arange(first, stop), props)
        if self.count:
            self.clear(slots)
        starts = sizes.cumsum()
        starts -= sizes
        starts += first
        self.starts[slots] = starts
        self.sizes[slots], self.count = sizes, self.count + len(neighbours)

    def clear(self, slots: Integers) -> None:
        old = self.positions(slots) if self.props else NO_IDS
        self.sizes[slots], self.count = 0, self.count - int(self.sizes.take(slots).sum())
        self.props.clear(old)

    def _compact(self) -> None:
        (slots,) = self.sizes.nonzero()
        positions, fresh = self.positions(slots), Adjacency()
        fresh.starts, fresh.sizes = np.zeros_like(self.starts), np.zeros_like(self.sizes)
        props = self.props.take(positions) if self.props else NO_VALUES
        fresh.write(slots, self.sizes[slots], self.pool[positions], props)
        vars(self).update(vars(fresh))


class MemoryStore(Store):
    """A vertex's slot is its ID, unless IDs are sparse. Slots ascend with IDs either way.

    The last entry of each array is never used, so the slot NONE reads as no vertex.
    """

    is_in_memory = True

    def __init__(self, contents: Delta | None = None) -> None:
        super().__init__()
        self.codes = TypeCodes()
        self._lay_out(NO_IDS)
        if contents is not None:
            self._write(contents)

    @property
    def edge_count(self) -> int:  # type: ignore[override]
        return self.ins.count

    def slots(self, vertices: Integers) -> Integers:
        """NONE for an ID that has never had one."""
        slots = vertices - self._offset if len(self._sparse) else vertices
        if len(self._sparse):
            early = vertices <= self._sparse[-1]
            slots[early] = positions_in(self._sparse, vertices[early])
        if len(slots) and slots.view(np.uint64).max() >= len(self.types):
            return np.where(slots.view(np.uint64) < len(self.types), slots, NONE)
        return slots

    def ids(self, slots: Integers) -> Integers:
        """NONE stays NONE."""
        if not len(self._sparse):
            return slots
        early = np.where(slots == NONE, NONE, self._sparse.take(slots, mode="clip"))
        return np.where(slots < len(self._sparse), early, slots + self._offset)

    def all_slots(self) -> Integers:
        return np.flatnonzero(self.types != NONE)

    def vertex_ids(self) -> Integers:
        return self.ids(self.all_slots())

    def has(self, vertices: Integers) -> Flags:
        return self.types[self.slots(vertices)] > NONE

    def types_of(self, vertices: Integers) -> Integers:
        return self.types.take(self.slots(vertices))

    def vertices_of(self, types: Flags) -> Integers:
        (codes,) = types.nonzero()
        # A comparison takes a quarter of the time of a lookup.
        fits = self.types == codes[0] if len(codes) == 1 else types.take(self.types)
        return self.ids(fits.nonzero()[0])

    def present_types(self) -> Collection[int]:
        return range(len(self.codes.by_text) + 1)

    def props(self, vertices: Integers) -> Column:
        return self.vertex_props.take(self.slots(vertices))

    def inputs(self, vertices: Integers) -> Ports:
        positions = self.ins.positions(slots := self.slots(vertices))
        sources = self.ids(self.ins.pool[positions])
        return Ports(vertices, self.ins.sizes[slots], sources, self.ins.props.take(positions))

    def sources(self, vertices: Integers) -> Ports:
        return self._ports(self.ins, vertices)

    def outputs(self, vertices: Integers) -> Ports:
        return self._ports(self.outs, vertices)

    def _ports(self, side: Adjacency, vertices: Integers) -> Ports:
        slots = self.slots(vertices)
        sizes = side.sizes.take(slots)
        neighbours = side.pool.take(ranges(side.starts.take(slots), sizes))
        return Ports(vertices, sizes, self.ids(neighbours))

    def resolver(self, edit: Edit) -> Resolver:
        kind = LinkResolver if edit.substitution is None else SubstitutionResolver
        return kind(self, edit)

    def __reduce__(self) -> tuple[Any, ...]:
        return MemoryStore, (self.whole(),)

    def _write(self, delta: AnyDelta) -> None:
        assert isinstance(delta, Delta)
        try:
            if len(delta.vertices):
                self._write_vertices(delta.vertices, delta.props)
            for side, ports in ((self.ins, delta.inputs), (self.outs, delta.outputs)):
                if len(ports.vertices):
                    slots, neighbours = self.slots(ports.vertices), self.slots(ports.neighbours)
                    side.write(slots, ports.sizes, neighbours, ports.props)
            if len(delta.dead):
                self._remove(self.slots(delta.dead))
            self.next_id = delta.next_id
        except BaseException:
            self.vertex_count = len(self.all_slots())
            self.ins.count, self.outs.count = int(self.ins.sizes.sum()), int(self.outs.sizes.sum())
            raise

    def _write_vertices(self, vertices: Integers, props: Column) -> None:
        self._make_room(vertices)
        slots = self.slots(vertices)
        self.vertex_props.put(slots, props)
        self.vertex_count += int(np.count_nonzero(self.types[slots] == NONE))
        self.types[slots] = self.codes.of(props)

    def _remove(self, slots: Integers) -> None:
        slots = slots.compress(self.types[slots] != NONE)
        for table in (self.ins, self.outs, self.vertex_props):
            table.clear(slots)
        self.types[slots] = NONE  # last, so that a removal which is cut short can be repeated
        self.vertex_count -= len(slots)

    def _make_room(self, vertices: Integers) -> None:
        early = vertices[vertices <= self._sparse[-1]] if len(self._sparse) else NO_IDS
        wanted = int(vertices[-1]) - self._offset + 1
        if wanted > len(self.types) + 4 * len(vertices) + 1024 or NONE in self.slots(early):
            fresh = MemoryStore()
            fresh.codes = self.codes
            fresh._lay_out(distinct(self.vertex_ids(), vertices))
            fresh._write(self.whole())
            fresh.lock, fresh._readers = self.lock, self._readers
            vars(self).update(vars(fresh))
        else:
            self._grow(wanted)

    def _lay_out(self, sparse: Integers) -> None:
        """Start empty, with a slot for each of these IDs and for all later ones."""
        self._sparse = sparse
        self._offset = int(sparse[-1]) + 1 - len(sparse) if len(sparse) else 0
        self.next_id = self.vertex_count = 0
        self.types = NO_IDS
        """Each slot's type code, or NONE if it has no vertex."""
        self.vertex_props, self.ins, self.outs = Properties(), Adjacency(), Adjacency()
        self.ins.pool, self.outs.pool = np.zeros((2, 2), np.int64)
        self._grow(len(sparse))

    def _grow(self, slots: int) -> None:
        if slots >= len(self.types):
            types = with_room(self.types, slots, NONE)
            for table in (self.vertex_props, self.ins, self.outs):
                table.make_room(len(types) - 1)
            self.types = types
