"""GraphML, as NetworkX reads it."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from loom.errors import ArgumentError, FileError
from loom.graph.graph import Graph
from loom.graph.networkx import IS_MULTIGRAPH, from_networkx, nx

_NUMBER = re.compile("0|[1-9][0-9]{0,17}")


def read(path: Path) -> Graph:
    source = _parsed(path)
    if not source.is_directed():
        raise FileError(
            f'{path}: the graph is undirected; set edgedefault="directed" to read each edge '
            "from source to target"
        )
    nodes = _with_defaults(source.nodes(data=True), source.graph.pop("node_default", {}))
    edges = _with_defaults(source.edges(data=True), source.graph.pop("edge_default", {}))
    if not any("_type" in own for own in nodes + edges):
        for own in nodes + edges:
            if "type" in own:
                own["_type"] = own.pop("type")
    try:
        graph = from_networkx(_numbered(source) if all(map(_NUMBER.fullmatch, source)) else source)
    except ArgumentError as error:
        raise FileError(f"{path}: {error}") from None
    if graph.num_edges == len(edges):
        del graph.pmap[IS_MULTIGRAPH]
    return graph


def _parsed(path: Path) -> Any:
    try:
        # NetworkX's step from a multigraph to a plain one would lose the order of inputs.
        return nx.read_graphml(path, node_type=_required, force_multigraph=True)
    except KeyError as error:
        raise FileError(f"{path}: not valid GraphML: {error} is no type or boolean") from None
    except (ParseError, nx.NetworkXError, LookupError, ValueError, TypeError, AttributeError) as e:
        raise FileError(f"{path}: not valid GraphML: {e}") from None


def _required(name: str | None) -> str:
    if name is None:
        raise ValueError("a node has no id, or an edge has no source or target")
    return name


def _with_defaults(elements: Any, defaults: dict[str, Any]) -> list[dict[str, Any]]:
    dicts = [element[-1] for element in elements]
    for own in dicts:
        own.update(defaults | own)
    return dicts


def _numbered(source: Any) -> Any:
    """With integers for keys. `relabel_nodes` would lose the order of inputs."""
    result = nx.MultiDiGraph()
    result.graph.update(source.graph)
    result.add_nodes_from((int(key), own) for key, own in source.nodes(data=True))
    edges = source.in_edges(keys=True, data=True)
    result.add_edges_from((int(tail), int(head), key, own) for tail, head, key, own in edges)
    return result
