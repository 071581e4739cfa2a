"""New edges and dying ones to the port lists of a delta."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from loom.graph.bulk import (
    NO_IDS,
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
from loom.graph.delta import Ports, Store
from loom.graph.edit import NO_EDGES, Edges, Links

Merge: TypeAlias = Callable[[Column, Integers], tuple[Column, Flags]]
"""Given the properties of edges, and for each a link that makes it again: what those become,
and which of them changed."""


class Placement(NamedTuple):
    inputs: Ports
    outputs: Ports
    added: Integers
    """The links that became edges."""
    merged: bool
    """Whether another link changed the properties of an edge."""


class Wiring:
    """The port lists around a change, as they are before it."""

    def __init__(
        self, store: Store, links: Links, dead: Integers, dying: Edges, written: Edges = NO_EDGES
    ) -> None:
        """`dying` has every edge of the `dead` vertices, and `written` those that get values."""
        self.links, self._dead = links, dead
        self.ins = store.inputs(distinct(links.dst, dying[1], written[1]))
        self.outs = store.outputs(distinct(links.src, dying[0], written[0]))
        self._dying = self.ins.find(dying[1], dying[0]), self.outs.find(*dying)
        self._origins = self.ins.find(links.old_dst, links.old_src)
        self._existing = self.ins.find(links.dst, links.src)

    def inherited(self) -> Column:
        """The properties of the edge that each link replaces."""
        return self.ins.props_at(self._origins)

    def taken(self) -> Integers:
        """For each link, the row in `ins` of the same edge if that is there and stays, or NONE."""
        return np.where(among(self._existing, np.sort(self._dying[0])), NONE, self._existing)

    def place(
        self, old_props: Column, link_props: Column, merge: Merge, *, keep_dying: bool = False
    ) -> Placement:
        """`old_props` has a row for each of `ins`. Of links that coincide, the first in port order
        makes the edge, if it is not there already, and the others are merged into it in turn.
        """
        links = self.links
        in_places = _places(self.ins, links.dst, links.in_anchor)
        order = _in_port_order(links.dst, in_places, links.in_rank, self._origins, links.src)
        survivors, turns = self._contest(order)
        added = order[turns[order] == 0]

        props, merged = Column.concat([old_props, link_props]), False
        for turn in range(1, int(turns.max(initial=0)) + 1):
            (losers,) = (turns == turn).nonzero()
            values, changed = merge(props.take(survivors[losers]), losers)
            props, merged = props.replaced(survivors[losers], values), merged or bool(changed.any())

        gone = self._dying
        # Dying edges stay for the moment, except those that a new link replaces.
        if keep_dying:
            remade = added[self._existing[added] != NONE]
            gone = self._existing[remade], self.outs.find(links.src[remade], links.dst[remade])
        dead = NO_IDS if keep_dying else self._dead
        inputs, rows = _spliced(self.ins, gone[0], dead, links.dst, links.src, in_places, added)
        out_places = _places(self.outs, links.src, links.out_anchor)
        origins = self.outs.find(links.old_src[added], links.old_dst[added])
        keys = (links.src[added], out_places[added], links.out_rank[added], origins)
        by_port = added[_in_port_order(*keys, links.dst[added])]
        outputs, _ = _spliced(self.outs, gone[1], dead, links.src, links.dst, out_places, by_port)
        inputs = Ports(inputs.vertices, inputs.sizes, inputs.neighbours, props.take(rows))
        return Placement(inputs, outputs, added, merged)

    def _contest(self, order: Integers) -> tuple[Integers, Integers]:
        """Resolve links that join the same two vertices, since a pair has only one edge.

        For each link, gives the row of the edge that it merges into, and how many edges or links
        for that pair come before it. Links are numbered after the rows of `ins`.
        """
        links, taken = self.links, self.taken()
        order = order[sort_order(links.dst[order], links.src[order])]
        is_first = run_starts(links.dst[order], links.src[order])
        firsts = is_first.nonzero()[0][is_first.cumsum() - 1]
        survivors, turns = np.empty((2, len(order)), np.int64)
        survivors[order] = order[firsts] + len(self.ins.neighbours)
        turns[order] = np.arange(len(order)) - firsts
        return np.where(taken == NONE, survivors, taken), turns + (taken != NONE)


def edges_at(store: Store, vertices: Integers) -> Edges:
    """Each edge of these vertices, once: first those into them."""
    ins, outs = store.inputs(vertices), store.outputs(vertices)
    leaves = ~among(outs.neighbours, vertices)
    sources = np.concatenate([ins.neighbours, outs.owners[leaves]])
    return sources, np.concatenate([ins.owners, outs.neighbours[leaves]])


def all_of(*groups: Edges) -> Edges:
    sources, targets = zip(NO_EDGES, *groups, strict=True)
    return np.concatenate(sources), np.concatenate(targets)


def _places(ports: Ports, ends: Integers, anchors: Integers) -> Integers:
    """A sort key for each link: twice the row before which it is inserted.

    A link without an anchor goes at the end of its list. Its key is one higher, so that it follows
    a link that is anchored to the last port.
    """
    rows = ports.find(ends, anchors)
    stops = ports.sizes.cumsum()[positions_in(ports.vertices, ends)]
    return np.where(rows == NONE, 2 * stops + 1, 2 * rows + 2)


def _in_port_order(
    ends: Integers, places: Integers, ranks: Integers, origins: Integers, others: Integers
) -> Integers:
    origins = np.where(origins == NONE, origins.max(initial=0) + 1, origins)
    return sort_order(ends, places, ranks + 1, origins, others)


def _spliced(
    ports: Ports,
    gone: Integers,
    dead: Integers,
    ends: Integers,
    others: Integers,
    places: Integers,
    links: Integers,
) -> tuple[Ports, Integers]:
    """The lists with these links, which are in port order, and where each of their rows is from."""
    count = len(ports.neighbours)
    is_old = np.ones(count + len(links), bool)
    is_old[at := places[links] // 2 + np.arange(len(links))] = False
    rows = np.empty(len(is_old), np.int64)
    rows[is_old], rows[at] = np.arange(count), links + count
    stays = np.ones(count + len(ends), bool)
    stays[gone] = False
    rows = rows[stays[rows]]
    lists = np.arange(len(ports.vertices))
    lists = np.concatenate([lists.repeat(ports.sizes), positions_in(ports.vertices, ends)])
    sizes, lives = (
        np.bincount(lists[rows], minlength=len(ports.sizes)),
        ~among(ports.vertices, dead),
    )
    neighbours = np.concatenate([ports.neighbours, others])[rows]
    return Ports(ports.vertices[lives], sizes[lives], neighbours), rows
