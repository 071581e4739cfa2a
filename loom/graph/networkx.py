"""A graph from NetworkX's, and back."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import count
from typing import Any

import numpy as np

from loom.errors import ArgumentError, ArgumentTypeError, MissingExtraError
from loom.graph.arrow import MAX_ID
from loom.graph.bulk import collector_paused
from loom.graph.column import Column
from loom.graph.host import host_of
from loom.graph.rows import Assembled, Origin, Rows, assemble_rows
from loom.graph.table_format import Header
from loom.graph.tracked import plain_copy
from loom.graph.uses import unfolded
from loom.values import ALSO, Props

try:
    import networkx as nx
except ImportError as error:
    raise MissingExtraError("Working with NetworkX or GraphML", "networkx") from error

__all__ = ["IS_MULTIGRAPH", "from_networkx", "nx", "to_networkx"]

NODE_KEY, EDGE_KEY, IS_MULTIGRAPH = "_id", "_key", "_multigraph"


def from_networkx(source: Any) -> Assembled:
    if not isinstance(source, nx.Graph):
        raise ArgumentTypeError(f"expected a NetworkX graph, not {type(source).__name__}")
    if not source.is_directed():
        raise ArgumentError(
            "the graph is undirected; pass g.to_directed(), which has each edge both ways"
        )
    own = _copied(source.graph, (IS_MULTIGRAPH,), "the graph", None)
    if source.is_multigraph():
        own[IS_MULTIGRAPH] = True
    with collector_paused():
        vertices = _vertex_rows(source)
        ids = dict(zip(source, vertices.ids[0].tolist(), strict=True))
        return assemble_rows(vertices, _edge_rows(source, ids), Header(own))


def _vertex_rows(source: Any) -> Rows:
    props = [_copied(data, (NODE_KEY,), "node", key) for key, data in source.nodes(data=True)]
    if all(type(key) is int and 0 <= key <= MAX_ID for key in source):
        ids = np.fromiter(source, np.int64, len(props))
    else:
        ids = np.arange(len(props))
        for own, key in zip(props, source, strict=True):
            own[NODE_KEY] = key
    return Rows(Origin("nodes"), [ids], Column.of(props))


def _edge_rows(source: Any, ids: dict[Any, int]) -> Rows:
    """In the order of each node's successors, with ports for that of its predecessors."""
    places = {key: dict(zip(tails, count())) for key, tails in source.pred.items()}
    is_multigraph, numbers, props = source.is_multigraph(), [], []
    for tail, heads in source.adjacency():
        for head, between in heads.items():
            for place, (key, data) in enumerate(
                between.items() if is_multigraph else [(0, between)]
            ):
                own = _copied(data, (EDGE_KEY, ALSO), "edge", (tail, head))
                if type(key) is not int or key != place:
                    own[EDGE_KEY] = key
                props.append(own)
                numbers.append((ids[tail], ids[head], places[head][tail]))
    sources, targets, ports = np.array(numbers, np.int64).reshape(-1, 3).T.copy()
    return Rows(Origin("edges"), [sources, targets], Column.of(props), ports)


def _copied(data: Any, reserved: Sequence[str], kind: str, key: Any) -> Props:
    for name in reserved:
        if name in data:
            owner = kind if key is None else f"{kind} {key!r}"
            raise ArgumentError(f"{owner} has the attribute {name!r}, which Loom needs; rename it")
    own: Props = plain_copy(dict(data))
    return own


def to_networkx(graph: Any) -> Any:
    host = host_of(graph).in_memory()
    with host.store.lock:
        whole = host.store.whole()
    own, inputs = plain_copy(dict(host.graph.pmap)), whole.inputs
    rows, uses = unfolded(inputs.props)
    is_multigraph = own.pop(IS_MULTIGRAPH, False) or len(rows) > len(inputs.neighbours)
    result = nx.MultiDiGraph() if is_multigraph else nx.DiGraph()
    result.graph.update(own)
    with collector_paused():
        ids, props = whole.vertices.tolist(), list(map(plain_copy, whole.props.to_list()))
        keys = dict(zip(ids, _take_keys(props, NODE_KEY, ids), strict=True))
        result.add_nodes_from(zip(keys.values(), props, strict=True))
        pairs: dict[tuple[int, int], list[Props]] = {}
        ends = zip(inputs.neighbours[rows].tolist(), inputs.owners[rows].tolist(), strict=True)
        for pair, use in zip(ends, uses.to_list(), strict=True):
            pairs.setdefault(pair, []).append(plain_copy(use))
        if is_multigraph:
            result.add_edges_from(
                (keys[tail], keys[head], key, use)
                for (tail, head), between in pairs.items()
                for key, use in zip(
                    _take_keys(between, EDGE_KEY, range(len(between))), between, strict=True
                )
            )
        else:
            result.add_edges_from((keys[t], keys[h], use) for (t, h), (use,) in pairs.items())
    return result


def _take_keys(props: list[Props], name: str, numbers: Sequence[int]) -> list[Hashable]:
    """Moves each key out of its dict. With none of its own, an element gets a free number."""
    owners: dict[Hashable, int] = {}
    for row, own in enumerate(props):
        if _is_key(key := own.get(name)) and key not in owners:
            owners[own.pop(name)] = row
    named = set(owners.values())
    for row, number in enumerate(numbers):
        if row not in named:
            owners.setdefault(number, row)
    keys = {row: key for key, row in owners.items()}
    free = (number for number in count() if number not in owners)
    return [keys[row] if row in keys else next(free) for row in range(len(props))]


def _is_key(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return value is not None
