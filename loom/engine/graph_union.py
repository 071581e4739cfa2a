"""Stored graphs as the parts of one graph in memory, so that each query serves them all."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import numpy as np

from loom.engine.result import Outcome
from loom.errors import RewriteError
from loom.graph.bulk import NO_IDS, NONE, Integers, distinct, positions_in, sort_order
from loom.graph.delta import Delta, Ports
from loom.graph.graph import Graph
from loom.graph.host import Exposure, GraphHost
from loom.graph.tracked import plain_copy
from loom.sql.stored.side_by_side import Member, offsets_of
from loom.values import Props

_PAGE_SIZE = 4
"""Changes lie far apart, and each vertex that is read has its JSON to be decoded."""


class _ScratchHost(GraphHost):
    def undoing(self, exposure: Exposure) -> AbstractContextManager[None]:  # type: ignore[override]
        """After a failure the graph is thrown away."""
        return nullcontext()


class GraphUnion:
    """A member is known by its position. The graph's own properties are those that all share."""

    def __init__(self, members: Sequence[Member], contents: Delta, shared: Props) -> None:
        self.members, self._shared = members, shared
        self.graph = Graph._holding(contents, loops=members[0].loops)
        self.graph._overlay.use_pages_of(_PAGE_SIZE)
        self.graph.pmap = plain_copy(shared)
        self.host = _ScratchHost(self.graph)
        self._offsets = offsets_of(members)
        self._new_owners = NO_IDS

    def owners(self, vertices: Integers) -> Integers:
        """The member graph of each vertex, even of one that has been deleted."""
        owners = self._offsets.searchsorted(vertices, "right") - 1
        is_new = vertices >= self._offsets[-1]
        owners[is_new] = self._new_owners[vertices[is_new] - self._offsets[-1]]
        return owners

    def adopt(self, outcomes: Iterable[Outcome]) -> None:
        """Record the member graph of each vertex that a pass has created, from its matches."""
        count = self.host.next_id - int(self._offsets[-1]) - len(self._new_owners)
        if len(self.members) == 1:
            owners = np.zeros(count, np.int64)
        else:
            made = (self.owners(own.applied.columns[0]).repeat(own.made_each) for own in outcomes)
            owners = np.concatenate([*made])
        if len(owners) != count:
            raise RewriteError("a dialect that has graph_keys must add no vertices")
        self._new_owners = np.concatenate([self._new_owners, owners])

    def apart(self, positions: Integers) -> Iterator[tuple[Member, Graph]]:
        """These members as they are now, with the IDs that each would have had on its own."""
        store, own_now = self.host.store, dict(self.graph.pmap)
        vertices = store.vertex_ids()
        olds = vertices.searchsorted(self._offsets)
        news = sort_order(self._new_owners)
        first_news = self._new_owners[news].searchsorted(np.arange(len(self.members) + 1))
        for position in distinct(positions).tolist():
            member, offset = self.members[position], self._offsets[position]
            made = news[first_news[position] : first_news[position + 1]] + self._offsets[-1]
            own = np.concatenate(
                [vertices[olds[position] : olds[position + 1]], made[store.has(made)]]
            )
            ids = np.where(
                own < self._offsets[-1], own - offset, member.next_id + made.searchsorted(own)
            )
            lists = (_renumbered(ports, ids) for ports in (store.inputs(own), store.outputs(own)))
            contents = Delta(member.next_id + len(made), ids, store.props(own), NO_IDS, *lists)
            graph = Graph._holding(contents, loops=member.loops)
            kept = {
                k: v for k, v in member.own_props.items() if k in own_now or k not in self._shared
            }
            graph.pmap = kept | own_now
            yield member, graph


def _renumbered(ports: Ports, ids: Integers) -> Ports:
    places = positions_in(ports.vertices, ports.neighbours)
    if NONE in places:
        raise RewriteError("a dialect that has graph_keys must not join one graph to another")
    return replace(ports, vertices=ids, neighbours=ids[places])
