"""Chooses the part of a graph to keep, and reads it. No cost here grows with a large graph."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Protocol

from loom.graph.host import Host
from loom.values import EdgeId, Element, Props
from loom.view.draw import draw
from loom.view.scenes import NEIGHBOURS_A_SIDE, surroundings
from loom.view.state import Drawing

WHOLE_VERTICES = 200
WHOLE_EDGES = 600
MAX_MATCHES = 40
MAX_REGION = 400
_OVERVIEW_RADIUS = 4
_MAX_PROBES = 1000


class Reader(Protocol):
    """A graph as it is, or as it was."""

    def has_vertex(self, vertex: int) -> bool: ...
    def has_edge(self, edge: EdgeId) -> bool: ...
    def sources(self, vertex: int) -> Collection[int]: ...
    def targets(self, vertex: int) -> Collection[int]: ...
    def props(self, element: Element) -> Props: ...


def is_small(host: Host) -> bool:
    return bool(host.graph.num_vx <= WHOLE_VERTICES and host.graph.num_edges <= WHOLE_EDGES)


def overview(host: Host) -> Drawing:
    """All of a small graph, or a corner of a large one."""
    if is_small(host):
        return capture(host, host.graph.vertices)
    # Listing the vertices would take time in their number, so try the oldest IDs and the newest.
    ids = range(host.next_id)
    found = filter(host.has_vertex, chain(ids[:_MAX_PROBES], ids[-_MAX_PROBES:]))
    return capture(host, surroundings(host, islice(found, 1), _OVERVIEW_RADIUS))


@contextmanager
def reading_around(host: Host, seeds: Iterable[int]) -> Iterator[None]:
    """In this block, the seeds and their neighbours are read together, and not by whole pages."""
    if host.overlay is None:
        yield
        return
    host.overlay.expect(wanted := {seed for seed in seeds if seed < host.next_id})
    try:
        sides = [side(seed) for seed in wanted for side in (host.sources, host.targets)]
        host.overlay.expect(wanted.union(*(islice(side, NEIGHBOURS_A_SIDE) for side in sides)))
        yield
    finally:
        host.overlay.expect(set())


def elements(reader: Reader, region: Collection[int]) -> Iterator[Element]:
    """Those of the region's vertices that exist, and then the edges among them."""
    vertices = dict.fromkeys(sorted(filter(reader.has_vertex, region)))
    yield from vertices
    for target in vertices:
        sources = reader.sources(target)
        if len(sources) <= 8 * len(vertices):
            yield from [(source, target) for source in sources if source in vertices]
        else:  # a hub
            yield from filter(reader.has_edge, [(source, target) for source in vertices])


def capture(host: Host, region: Collection[int]) -> Drawing:
    parts = elements(host, region)
    return draw(host.graph, parts, host.props, host.sources, total=host.graph.num_vx)
