"""The delta's links to edges: their properties, their ports, and what to do when two coincide."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from loom.compile.resolve_rewrite import NONE
from loom.engine.assign_values import Values
from loom.graph.bulk import Integers, edge_array
from loom.graph.host import Host, Ports
from loom.graph.port_lists import LAST, PortLists
from loom.graph.tracked import plain_copy
from loom.sql.delta import Links
from loom.values import NO_PROPS, EdgeId, Props, parallel_props, source_keys


@dataclass
class Placement:
    """New edges, and the port lists that result."""

    edges: dict[EdgeId, Props] = field(default_factory=dict)
    inputs: Ports = field(default_factory=dict)
    outputs: Ports = field(default_factory=dict)
    writes: dict[Any, Props] = field(default_factory=dict)
    """To edges that were there already."""
    replaced: set[EdgeId] = field(default_factory=set)
    """Edges that the pass both removes and makes anew."""
    dying: list[EdgeId] = field(default_factory=list)
    """The other edges that the port lists lack."""


def place_edges(
    host: Host, links: Links, values: Values, cut: set[EdgeId], dead: list[int] | None
) -> Placement:
    """Given `dead`, the port lists lack its edges and the `cut` ones; or else they keep them."""
    placement, dying = Placement(), [] if dead is None else [*host.edges_at(dead), *cut]
    if not len(links.src) and not dying:
        return placement
    gone, unlisted = edge_array(dying).T, np.array(dead or (), np.int64)
    gone_in, gone_out = (e[:, ~np.isin(e[0], unlisted)] for e in (gone[::-1], gone))
    old_dst, old_src = _if_tied(links.dst, links.old_dst), _if_tied(links.src, links.old_src)
    ins = PortLists(host.inputs, links.dst, old_dst, gone_in[0])
    outs = PortLists(host.outputs, links.src, old_src, gone_out[0])
    in_anchors = ins.ports(links.dst, links.in_anchor)
    in_ports = ins.ports(old_dst, links.old_src)
    order = np.lexsort((links.src, in_ports, links.in_rank, in_anchors, links.dst))
    links, in_anchors = Links(*(column[order] for column in links)), in_anchors[order]

    pairs = list(zip(links.src.tolist(), links.dst.tolist(), strict=True))
    props = link_props(host, links, values)
    placement.edges = dict(zip(pairs, props, strict=True))
    if len(placement.edges) < len(pairs) or (ins.ports(links.dst, links.src) != LAST).any():
        winners = _merge(host, links, pairs, props, values, cut, placement)
        links, in_anchors = Links(*(column[winners] for column in links)), in_anchors[winners]
    if dead is None:
        gone_out = edge_array(placement.replaced).T
        gone_in = gone_out[::-1]
    placement.dying = [e for e in dying if e not in placement.replaced] if cut else dying

    out_anchors = outs.ports(links.src, links.out_anchor)
    out_ports = outs.ports(_if_tied(links.src, links.old_src), links.old_dst)
    order = np.lexsort((links.dst, out_ports, links.out_rank, out_anchors, links.src))
    placement.inputs = ins.edited(links.dst, in_anchors, links.src, gone_in)
    placement.outputs = outs.edited(
        links.src[order], out_anchors[order], links.dst[order], gone_out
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


def _if_tied(ends: Integers, old_ends: Integers) -> Integers:
    """An origin's port only orders links that share an end, so the others' need not be read."""
    ordered = np.sort(ends)
    return np.where(np.isin(ends, ordered[1:][ordered[1:] == ordered[:-1]]), old_ends, NONE)
