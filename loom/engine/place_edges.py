"""The delta's links to edges: their properties, their ports, and what to do when two coincide."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from loom.compile.resolve_rewrite import NONE
from loom.engine.assign_values import Values
from loom.graph.bulk import Integers
from loom.graph.host import Host, Ports
from loom.graph.tracked import plain_copy
from loom.sql.delta import Links
from loom.values import NO_PROPS, EdgeId, Props, parallel_props, source_keys

_LAST = 1 << 62
_SHORT_LIST = 24


@dataclass
class Placement:
    """New edges, with the port lists that hold them beside the edges that are yet to go."""

    edges: dict[EdgeId, Props] = field(default_factory=dict)
    inputs: Ports = field(default_factory=dict)
    outputs: Ports = field(default_factory=dict)
    writes: dict[Any, Props] = field(default_factory=dict)
    """To edges that were there already."""
    replaced: set[EdgeId] = field(default_factory=set)
    """Edges that the pass both removes and makes anew."""


def place_edges(host: Host, links: Links, values: Values, cut: set[EdgeId]) -> Placement:
    placement = Placement()
    if not len(links.src):
        return placement
    by_target = np.argsort(links.dst, kind="stable")  # so that the graph is read in order
    links = Links(*(column[by_target] for column in links))
    in_anchors = _ports(host.inputs, links.dst, links.in_anchor)
    in_ports = _tie_breaks(host.inputs, links.dst, links.old_dst, links.old_src)
    order = np.lexsort((links.src, in_ports, links.in_rank, in_anchors, links.dst))
    links, in_anchors = Links(*(column[order] for column in links)), in_anchors[order]

    pairs = list(zip(links.src.tolist(), links.dst.tolist(), strict=True))
    props = link_props(host, links, values)
    placement.edges = dict(zip(pairs, props, strict=True))
    if len(placement.edges) < len(pairs) or any(map(host.has_edge, pairs)):
        winners = _merge(host, links, pairs, props, values, cut, placement)
        links, in_anchors = Links(*(column[winners] for column in links)), in_anchors[winners]

    out_anchors = _ports(host.outputs, links.src, links.out_anchor)
    out_ports = _tie_breaks(host.outputs, links.src, links.old_src, links.old_dst)
    order = np.lexsort((links.dst, out_ports, links.out_rank, out_anchors, links.src))
    leaving = {(target, source) for source, target in placement.replaced}
    placement.inputs = _splice(host.inputs, links.dst, in_anchors, links.src, leaving)
    placement.outputs = _splice(
        host.outputs, links.src[order], out_anchors[order], links.dst[order], placement.replaced
    )
    return placement


def link_props(host: Host, links: Links, values: Values) -> list[Props]:
    """Each link's properties: its origin's, then the source's keys, then the rule's values."""
    table = host.edge_props
    origins = zip(links.old_src.tolist(), links.old_dst.tolist(), strict=True)
    props = [table.get(origin, NO_PROPS) for origin in origins]
    if host.journal is None or any(type(own) is not dict for own in props):
        props = [plain_copy(own) if own else NO_PROPS for own in props]
    if keys := source_keys(host.graph.pmap):
        for row in np.flatnonzero((links.src != links.old_src) & (links.out_anchor != NONE)):
            carrier = host.props((int(links.src[row]), int(links.out_anchor[row])))
            carried = {key: plain_copy(carrier[key]) for key in keys if key in carrier}
            props[row] = props[row] | carried
            if also := parallel_props(props[row]):
                props[row]["_also"] = [parallel | carried for parallel in also]
    for number, link in enumerate(values.rewrite.links):
        for row in np.flatnonzero(links.inner_link == number) if link.assignments else ():
            props[row] = props[row] | values.updates(props[row], link.assignments, links.m[row])
    return props


def _merge(
    host: Host,
    links: Links,
    pairs: list[EdgeId],
    props: list[Props],
    values: Values,
    cut: set[EdgeId],
    placement: Placement,
) -> list[int]:
    """Keep one edge for each pair of vertices, and give the rows of the links that became edges."""
    keeps_parallel = host.graph.pmap.get("_parallel") is True
    edges, winners = placement.edges, []
    edges.clear()
    for row, pair in enumerate(pairs):
        if pair not in edges and (pair in cut or not host.has_edge(pair)):
            edges[pair] = props[row]
            winners.append(row)
            continue
        survivor = (
            edges[pair] if pair in edges else host.props(pair) | placement.writes.get(pair, {})
        )
        if keeps_parallel and links.old_src[row] != NONE:
            own = {key: value for key, value in props[row].items() if key != "_also"}
            changed = {
                "_also": plain_copy([*parallel_props(survivor), own, *parallel_props(props[row])])
            }
        elif links.inner_link[row] != NONE:
            assignments = values.rewrite.links[links.inner_link[row]].assignments
            changed = values.updates(survivor, assignments, links.m[row])
        else:
            continue
        if changed:
            target = edges if pair in edges else placement.writes
            target[pair] = target.get(pair, NO_PROPS) | changed
    placement.replaced = cut & edges.keys()
    return winners


def _tie_breaks(
    table: Mapping[int, list[int]], ends: Integers, old_ends: Integers, neighbours: Integers
) -> Integers:
    """The origins' ports, but only for links that share their end with another."""
    _, groups, sizes = np.unique(ends, return_inverse=True, return_counts=True)
    return _ports(table, old_ends, np.where(sizes[groups] > 1, neighbours, NONE))


def _ports(table: Mapping[int, list[int]], vertices: Integers, neighbours: Integers) -> Integers:
    """Each neighbour's port at its vertex, or `_LAST` for NONE."""
    ports = np.full(len(vertices), _LAST, np.int64)
    rows = np.flatnonzero(neighbours != NONE)
    hubs: dict[int, dict[int, int]] = {}

    def at_hub(vertex: int, neighbour: int) -> int:
        if vertex not in hubs:
            hubs[vertex] = {other: port for port, other in enumerate(table[vertex])}
        return hubs[vertex][neighbour]

    ports[rows] = [
        listed.index(neighbour)
        if len(listed := table[vertex]) < _SHORT_LIST
        else at_hub(vertex, neighbour)
        for vertex, neighbour in zip(
            vertices[rows].tolist(), neighbours[rows].tolist(), strict=True
        )
    ]
    return ports


def _splice(
    table: Mapping[int, list[int]],
    vertices: Integers,
    anchors: Integers,
    neighbours: Integers,
    leaving: set[tuple[int, int]],
) -> Ports:
    """New port lists with each neighbour after its anchor's port. Rows come sorted that way."""
    spliced: Ports = {}
    thinned = {vertex for vertex, _ in leaving}
    current, taken = NONE, 0
    old: list[Any] = []
    new: list[int] = []
    for vertex, anchor, neighbour in zip(
        vertices.tolist(), anchors.tolist(), neighbours.tolist(), strict=True
    ):
        if vertex != current:
            new += old[taken:]
            current, taken, old = vertex, 0, table.get(vertex, [])
            new = spliced[vertex] = []
            if vertex in thinned:
                old = [NONE if (vertex, other) in leaving else other for other in old]
        new += old[taken : anchor + 1]
        new.append(neighbour)
        taken = anchor + 1
    new += old[taken:]
    for vertex in thinned:
        spliced[vertex] = [other for other in spliced[vertex] if other != NONE]
    return spliced
