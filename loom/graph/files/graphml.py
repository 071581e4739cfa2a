"""GraphML, as NetworkX reads it. What that would pass over is spelt out for it, or refused."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, SubElement, parse

from loom.errors import ArgumentError, FileError
from loom.graph.graph import Graph
from loom.graph.networkx import IS_MULTIGRAPH, nx

_NUMBER = re.compile("0|[1-9][0-9]{0,17}")
_NAMESPACE = "{http://graphml.graphdrawing.org/xmlns}"
_GRAPH, _NODE, _EDGE = f"{_NAMESPACE}graph", f"{_NAMESPACE}node", f"{_NAMESPACE}edge"
_KEY, _DATA = f"{_NAMESPACE}key", f"{_NAMESPACE}data"
_FOLDER_TYPE = "yfiles.foldertype"
"""How the editor yEd marks a node that is a group of others."""


def read(path: Path) -> Graph:
    try:
        return _graph(_parsed(path))
    except (FileError, ArgumentError) as error:
        raise FileError(f"{path}: {error}") from None


def _graph(source: Any) -> Graph:
    del source.graph["node_default"], source.graph["edge_default"]
    elements = [own[-1] for own in (*source.nodes(data=True), *source.edges(data=True))]
    if not any("_type" in own for own in elements):
        for own in elements:
            if "type" in own:
                own["_type"] = own.pop("type")
    has_numbers = all(map(_NUMBER.fullmatch, source))
    graph = Graph.from_networkx(_numbered(source) if has_numbers else source)
    if graph.num_edges == source.number_of_edges():
        del graph.pmap[IS_MULTIGRAPH]
    return graph


def _parsed(path: Path) -> Any:
    try:
        root = parse(path).getroot()
        graph = _only_graph(root)
        _check_ends(graph)
        _open_groups(root, graph)
        _spell_out_defaults(root, graph)
        _spell_out_ports(root, graph)
        # NetworkX's step from a multigraph to a plain one would lose the order of inputs.
        reader = nx.GraphMLReader(force_multigraph=True)
        source = reader.make_graph(graph, *reader.find_graphml_keys(root))
    except FileError:
        raise
    except KeyError as error:
        raise FileError(f"not valid GraphML: {error} is no type or boolean") from None
    except (ParseError, nx.NetworkXError, LookupError, ValueError, TypeError, AttributeError) as e:
        raise FileError(f"not valid GraphML: {e}") from None
    _refuse_merged_edges(graph, source)
    return source


def _only_graph(root: Element) -> Element:
    if root.tag == "graphml":  # some writers leave the namespace out
        for element in root.iter():
            if not element.tag.startswith("{"):
                element.tag = _NAMESPACE + element.tag
    graphs = root.findall(_GRAPH)
    if not graphs:
        raise FileError("not valid GraphML: it has no graph")
    if len(graphs) > 1:
        raise FileError(f"it holds {len(graphs)} graphs; give each graph a file of its own")
    if graphs[0].get("edgedefault") != "directed":
        raise FileError(
            'the graph is undirected; set edgedefault="directed" to read each edge '
            "from source to target"
        )
    if root.find(f".//{_GRAPH}/{_GRAPH}") is not None:
        raise FileError("a graph holds a nested graph; move its nodes and edges to the outer graph")
    if root.find(f".//{_NAMESPACE}locator") is not None:
        raise FileError("a locator refers to a graph in another file; put that graph in its place")
    return graphs[0]


def _check_ends(graph: Element) -> None:
    declared = Counter(node.get("id") for node in graph.iter(_NODE))
    for name, count in declared.items():
        if name is None:
            raise FileError("not valid GraphML: a node has no id")
        if count > 1:
            raise FileError(f"the node {name!r} is declared {count} times")
    for edge in graph.iter(_EDGE):
        if None in _ends(edge):
            raise FileError("not valid GraphML: an edge has no source or target")
        for end in _ends(edge):
            if end not in declared:
                raise FileError(f"dangling edge: {_shown(edge)} names the undeclared node {end!r}")


def _open_groups(root: Element, graph: Element) -> None:
    """The members of yEd's groups become vertices. Any other nested graph is refused."""
    for owner in [*graph.iter(_NODE), *graph.iter(_EDGE)]:
        is_group = owner.attrib.pop(_FOLDER_TYPE, None) is not None
        if not (nested := owner.findall(_GRAPH)):
            continue
        if not is_group or owner.tag == _EDGE or len(nested) > 1:
            raise FileError(
                f"{_shown(owner)} holds a nested graph; move its nodes and edges to the outer graph"
            )
        (inner,) = nested
        if inner.get("edgedefault") == "undirected" and inner.find(_EDGE) is not None:
            raise FileError(f"the nested graph of {_shown(owner)} is undirected")
        for data in inner.findall(_DATA):  # or it would replace the outer graph's
            inner.remove(data)
            owner.insert(0, data)
        owner.set(_FOLDER_TYPE, "group")  # NetworkX would pass over one that is drawn closed
        for member in inner.findall(_NODE):
            _add_text(root, member, "_group", owner.attrib["id"])


def _spell_out_defaults(root: Element, graph: Element) -> None:
    """NetworkX applies none, and forgets those that are for all kinds of element."""
    owners = {"graph": [graph], "node": list(graph.iter(_NODE)), "edge": list(graph.iter(_EDGE))}
    owners["all"] = [graph, *owners["node"], *owners["edge"]]
    for key in root.findall(_KEY):
        if (default := key.find(f"{_NAMESPACE}default")) is None:
            continue
        key.remove(default)
        for owner in owners.get(key.get("for", "all"), ()):
            if not any(data.get("key") == key.get("id") for data in owner.findall(_DATA)):
                SubElement(owner, _DATA, key=key.get("id", "")).text = default.text


def _spell_out_ports(root: Element, graph: Element) -> None:
    for edge in list(graph.iter(_EDGE)):
        for name in ("sourceport", "targetport"):
            if name in edge.attrib:
                _add_text(root, edge, name, edge.attrib[name])


def _add_text(root: Element, owner: Element, name: str, text: str) -> None:
    key = f"loom {name}"  # no ID in a valid file has a space
    if root.find(f"{_KEY}[@id='{key}']") is None:
        SubElement(root, _KEY, {"id": key, "attr.name": name, "attr.type": "string"})
    SubElement(owner, _DATA, key=key).text = text


def _refuse_merged_edges(graph: Element, source: Any) -> None:
    for (tail, head), count in Counter(map(_ends, graph.iter(_EDGE))).items():
        if source.number_of_edges(tail, head) < count:
            raise FileError(
                f"two edges from {tail!r} to {head!r} have the same id or key; "
                "give each an id of its own"
            )


def _ends(edge: Element) -> tuple[str | None, str | None]:
    return edge.get("source"), edge.get("target")


def _shown(element: Element) -> str:
    if element.tag == _NODE:
        return f"the node {element.get('id')!r}"
    return f"the edge from {element.get('source')!r} to {element.get('target')!r}"


def _numbered(source: Any) -> Any:
    """With integers for keys. `relabel_nodes` would lose the order of inputs."""
    result = nx.MultiDiGraph()
    result.graph.update(source.graph)
    result.add_nodes_from((int(key), own) for key, own in source.nodes(data=True))
    edges = source.in_edges(keys=True, data=True)
    result.add_edges_from((int(tail), int(head), key, own) for tail, head, key, own in edges)
    return result
