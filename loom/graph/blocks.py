"""Where operators stand, in a graph whose edges say that blocks hold them."""

from __future__ import annotations

import numpy as np

from loom.graph.assemble import fold_repeats
from loom.graph.bulk import (
    NONE,
    Flags,
    Integers,
    among,
    distinct,
    positions_in,
    run_starts,
    sort_order,
)
from loom.graph.column import Column
from loom.graph.delta import Delta, Ports, Store
from loom.graph.dialect import Placement
from loom.graph.dominators import dominates
from loom.graph.uses import unfolded
from loom.values import canonical


class Blocks:
    """Reads a store, which must not change meanwhile. NONE stands for no vertex throughout."""

    def __init__(self, store: Store, placement: Placement) -> None:
        self._store, self._placement = store, placement

    def holders(self, vertices: Integers) -> Integers:
        known = distinct(vertices[vertices != NONE])
        sources, targets = self._edges_into(known, self._placement.holds)
        holders = np.full(len(known) + 1, NONE)
        holders[positions_in(known, targets)] = sources
        return holders.take(positions_in(known, vertices))

    def has_type(self, vertices: Integers, types: tuple[str, ...]) -> Flags:
        codes = [self._store.codes.by_text.get(str(canonical(name))) for name in types]
        return np.isin(self._store.types_of(vertices), [code for code in codes if code is not None])

    def places_before(self, vertices: Integers) -> Integers:
        """The vertex that a new operator goes before, if it is to go before each of these.

        Phis stay together at the start of their block, so for those it is the first other one.
        """
        (rows,) = self.has_type(vertices, self._placement.phi_types).nonzero()
        if not len(rows):
            return vertices
        blocks = self.holders(vertices[rows])
        ports = self._store.outputs(distinct(blocks[blocks != NONE]))
        is_other = self.holders(ports.neighbours) == ports.owners
        is_other &= ~self.has_type(ports.neighbours, self._placement.phi_types)
        owners, others = ports.owners[is_other], ports.neighbours[is_other]
        is_first = run_starts(owners)
        found = np.append(others[is_first], NONE)[positions_in(owners[is_first], blocks)]
        places = vertices.copy()
        places[rows] = np.where(found == NONE, vertices[rows], found)
        return places

    def come_before(self, values: Integers, places: Integers) -> Flags:
        """Whether each value is computed on every way to its place. One that nothing holds is."""
        homes = self.holders(values)
        owners = self.holders(homes)
        flags: Flags = homes == NONE
        (rows,) = (~flags).nonzero()
        inner = places[rows]
        # Each turn goes one level outwards from the places, until it is level with the value.
        while len(rows):
            outer = self.holders(inner)
            is_same = outer == homes[rows]
            own = rows[is_same]
            flags[own] = self._in_order(homes[own], values[own], inner[is_same])
            is_beside = ~is_same & (owners[rows] != NONE) & (self.holders(outer) == owners[rows])
            own = rows[is_beside]
            flags[own] = self._dominate(owners[own], homes[own], outer[is_beside])
            goes_on = ~is_same & ~is_beside & (outer != NONE)
            goes_on[goes_on] = ~self._is_isolated(outer[goes_on])
            rows, inner = rows[goes_on], outer[goes_on]
        return flags

    def _in_order(self, blocks: Integers, firsts: Integers, seconds: Integers) -> Flags:
        ports = self._store.outputs(distinct(blocks))
        phis = self._placement.phi_types
        are_phis = self.has_type(firsts, phis) & self.has_type(seconds, phis)
        return (ports.find(blocks, firsts) < ports.find(blocks, seconds)) | are_phis

    def _dominate(self, owners: Integers, firsts: Integers, seconds: Integers) -> Flags:
        """Paths start at an owner's first block, and at those that nothing jumps to."""
        if not len(owners):
            return np.zeros(0, bool)
        ports = self._store.outputs(distinct(owners))
        blocks = distinct(ports.neighbours)
        sources, targets = self._edges_into(blocks, self._placement.flow)
        is_inside = among(sources, blocks)
        sources, targets = sources[is_inside], targets[is_inside]
        has_flow = among(ports.neighbours, distinct(sources, targets))
        first_blocks = ports.neighbours[has_flow][run_starts(ports.owners[has_flow])]
        entries = distinct(first_blocks, blocks[~among(blocks, distinct(targets))])

        root = len(blocks)
        tails = np.append(positions_in(blocks, sources), np.full(len(entries), root))
        heads = positions_in(blocks, np.append(targets, entries))
        pairs = positions_in(blocks, firsts), positions_in(blocks, seconds)
        return dominates(root + 1, root, (tails, heads), *pairs)

    def _is_isolated(self, vertices: Integers) -> Flags:
        marks, choice = self._store.props(vertices).get(("isolated",)).distinct()
        return np.array([mark is True for mark in marks]).take(choice)

    def _edges_into(self, vertices: Integers, kind: str) -> tuple[Integers, Integers]:
        ports = self._store.inputs(vertices)
        edges, uses = unfolded(ports.props)
        kinds, choice = uses.get(("_type",)).distinct()
        edges = edges[np.array([type(own) is str and own == kind for own in kinds])[choice]]
        return ports.neighbours[edges], ports.owners[edges]


class Insertion:
    """Puts vertices that an edit will make before others, which that edit may remove."""

    def __init__(self, store: Store, placement: Placement, new: Integers, roots: Integers) -> None:
        """The `new` vertices ascend. Those that go to one place keep the order of their roots."""
        blocks = Blocks(store, placement)
        holders = blocks.holders(roots)
        is_held = holders != NONE
        self._store, self._kind = store, placement.holds
        self.new, self.blocks, roots = new[is_held], holders[is_held], roots[is_held]
        self._before = store.outputs(distinct(self.blocks))
        self._places = self._before.find(self.blocks, blocks.places_before(roots))
        self._ranks = self._before.find(self.blocks, roots)

    def delta(self) -> Delta:
        """For the store as the edit has left it."""
        store, last = self._store, len(self._before.neighbours)
        now = store.outputs(self._before.vertices)
        # A block may be an operand of its own new operator. Then that edge moves.
        is_kept = np.ones(len(now.neighbours), bool)
        is_kept[(rows := now.find(self.blocks, self.new))[rows != NONE]] = False
        owners, others = now.owners[is_kept], now.neighbours[is_kept]
        places = self._before.find(owners, others)
        places = np.append(np.where(places == NONE, last, places), self._places)
        ranks = np.append(np.full(len(owners), last), self._ranks)
        owners, others = np.append(owners, self.blocks), np.append(others, self.new)
        outputs = _ports(now.vertices, owners, others[sort_order(owners, places, ranks)])

        operands = store.inputs(self.new)
        sources, targets = (
            np.append(operands.neighbours, self.blocks),
            np.append(operands.owners, self.new),
        )
        props = Column.concat(
            [operands.props, Column.repeated({"_type": self._kind}, len(self.new))]
        )
        order = sort_order(targets)
        firsts, props = fold_repeats(sources[order], targets[order], props.take(order))
        inputs = _ports(self.new, targets[order][firsts], sources[order][firsts], props)
        return Delta(store.next_id, inputs=inputs, outputs=outputs)


def _ports(vertices: Integers, owners: Integers, neighbours: Integers, *props: Column) -> Ports:
    sizes = np.bincount(positions_in(vertices, owners), minlength=len(vertices))
    return Ports(vertices, sizes, neighbours, *props)
