"""`IRSchema`: the types that an IR allows, and the making and checking of its graphs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from types import MappingProxyType
from typing import Any, TypeAlias

from pydantic import BaseModel

from loom.errors import ArgumentError, ArgumentTypeError, GraphError, MissingExtraError
from loom.graph import Graph
from loom.graph.hgraph import import_heterograph
from loom.graph.host import Host, host_of
from loom.graph.property_map import as_element, missing
from loom.ir.element_types import PARALLEL_ADVICE, ElementTypes, faults
from loom.ir.extensions import EXT, ExtensionRegistry
from loom.ir.model import PropsModel
from loom.ir.report import Issue, Severity, ValidationReport, location_of
from loom.ir.scoped_name import ScopedName
from loom.ir.validate_elements import validate_elements
from loom.values import EdgeId, Element, Props

StructuralRule: TypeAlias = Callable[[Any], Iterable[Issue]]

_ENGINE_KEYS = ("_parallel", "_source_keys")
_RECORD_SYNTAX = re.compile(r"[\\{}|<>]")


class _NoExtensionsError(ArgumentError, AttributeError):
    """An `AttributeError` too, so that `hasattr` and `inspect` work on any schema."""


class IRSchema:
    """Pydantic models for a graph and for each `_type` of vertex and edge, and structural rules.

    Extra properties are rejected, whatever the models' configuration. Without a `graph` model,
    only the graph's `_type` is checked. With `extensions`, even none, every vertex may have `ext`.
    """

    def __init__(
        self,
        name: str,
        graph: type[BaseModel] | None = None,
        vertex: Mapping[str, type[BaseModel]] | None = None,
        edge: Mapping[str, type[BaseModel]] | None = None,
        rules: Iterable[StructuralRule] | None = None,
        extensions: Mapping[Any, type[BaseModel]] | None = None,
    ) -> None:
        if not isinstance(name, str) or not name:
            raise ArgumentTypeError(f"a schema's name is a string that is not empty, not {name!r}")
        self._graph_model = None if graph is None else PropsModel(graph, "the graph")
        if not isinstance(extensions, ExtensionRegistry | None):
            extensions = ExtensionRegistry(extensions)
        self._extensions = extensions
        self._vertex_types = ElementTypes("vertex", vertex or {}, extensions)
        self._edge_types = ElementTypes("edge", edge or {})
        self.name = name
        self.vertex = MappingProxyType(dict(vertex or {}))
        self.edge = MappingProxyType(dict(edge or {}))
        self.rules = list(rules) if isinstance(rules, Iterable) else []
        if callable(rules) or not all(map(callable, self.rules)):
            raise ArgumentTypeError("rules must be a list of functions from a graph to its issues")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    @property
    def extensions(self) -> ExtensionRegistry:
        """The registry, which takes further extensions at any time."""
        if self._extensions is None:
            raise _NoExtensionsError(f"schema {self.name!r} was made without extensions=")
        return self._extensions

    def new_graph(self, /, host: Callable[[], Any] | None = None, **props: Any) -> Any:
        """An empty, styled graph: `host()`, or an `HGraph` if that imports, or else a `Graph`."""
        props = _typed(self.name, props)
        if self._graph_model:
            props |= self._graph_model.normalize(_without_engine_keys(props))
        graph = (host or _default_host())()
        own = host_of(graph).graph
        own.pmap.update(props)
        self.style(own)
        return graph

    def style(self, graph: Any) -> None:
        """Lay the graph out from left to right, and label vertices with their `_type`."""
        graph.style["rankdir"] = "LR"
        graph.vstyle["label"] = _type_label

    def new_vertex(self, graph: Any, vertex_type: str, /, **props: Any) -> int:
        """Add a vertex with these properties and its model's defaults, and give its ID."""
        host = _writable(graph)
        stored = self._vertex_types.normalize(_typed(vertex_type, props))
        # A transaction copies an HGraph, and only the graph's own callback can still fail.
        with host.transaction("everything") if host.vinit else nullcontext():
            vertex: int = host.graph.add_vx()
            host.graph.pmap[vertex].update(stored)
        return vertex

    def new_edge(
        self, graph: Any, source: int, target: int, edge_type: str, /, **props: Any
    ) -> EdgeId:
        """Add an edge, which must be new, and give its ends."""
        host = _writable(graph)
        edge = (_vertex_of(host, source), _vertex_of(host, target))
        stored = self._edge_types.normalize(_typed(edge_type, props))
        if source == target and not host.loops:
            raise GraphError(f"edge {edge} would be a self-loop, which needs a Graph(loops=True)")
        if host.has_edge(edge):
            raise GraphError(f"edge {edge} exists already: {PARALLEL_ADVICE}")
        with host.transaction("everything") if host.einit else nullcontext():
            host.graph.add_edge(*edge)
            host.graph.pmap[edge].update(stored)
        return edge

    def update_vertex(self, graph: Any, vertex: int, /, **props: Any) -> None:
        """Change some properties, if the vertex is then valid as a whole."""
        host = _writable(graph)
        _update(host, self._vertex_types, _vertex_of(host, vertex), props)

    def update_edge(self, graph: Any, edge: EdgeId, /, **props: Any) -> None:
        """Change some properties, if the edge is then valid as a whole."""
        host = _writable(graph)
        if not isinstance(edge, tuple | list) or len(edge) != 2:
            raise ArgumentTypeError(f"an edge is a pair (source, target), not {edge!r}")
        edge = (_vertex_of(host, edge[0]), _vertex_of(host, edge[1]))
        if not host.has_edge(edge):
            raise missing(edge)
        _update(host, self._edge_types, edge, props)

    def extension(self, graph: Any, vertex: int, name: str | ScopedName) -> Any:
        """A vertex's extension as the registry parses it, or None if the vertex has none."""
        host, registry, key = host_of(graph), self.extensions, str(ScopedName.parse(name))
        ext = host.props(_vertex_of(host, vertex)).get(EXT, {})
        return registry.parse(key, ext[key], f"vertex {vertex}") if key in ext else None

    def set_extension(self, graph: Any, vertex: int, name: str | ScopedName, value: Any) -> None:
        """Set one extension of a vertex, if the value is valid, and keep its others."""
        host = _writable(graph)
        vertex = _vertex_of(host, vertex)
        stored = self.extensions.normalize({name: value}, f"vertex {vertex}")
        live = host.graph.pmap[vertex]
        live[EXT] = {**live.get(EXT, {}), **stored}

    def validate(self, graph: Any) -> ValidationReport:
        """Check the graph's own properties, its vertices, its edges, and then each rule."""
        host = host_of(graph)
        issues = [Issue(Severity.ERROR, "graph", fault) for fault in self._graph_faults(host)]
        issues += validate_elements(host, self._vertex_types, self._edge_types)
        for rule in self.rules:
            issues += _issues_of(rule, host.graph)
        return ValidationReport(issues)

    def _graph_faults(self, host: Host) -> list[str]:
        props = _without_engine_keys(host.graph.pmap)
        found = []
        if "_type" not in props:
            found.append(f"_type is missing, and should be {self.name!r}")
        elif props["_type"] != self.name:
            found.append(f"_type is {props['_type']!r}, and should be {self.name!r}")
        if self._graph_model:
            found += faults(self._graph_model, props | {"_type": self.name})
        return found


def _default_host() -> Any:
    try:
        return import_heterograph().HGraph
    except MissingExtraError:
        return Graph


def _type_label(graph: Any, vertex: int) -> str:
    return _RECORD_SYNTAX.sub(r"\\\g<0>", str(graph.pmap[vertex].get("_type", vertex)))


def _typed(name: str, props: Props) -> Props:
    if props.get("_type", name) != name:
        raise ArgumentError(f"_type is given as both {name!r} and {props['_type']!r}")
    return {"_type": name} | props


def _without_engine_keys(props: Props) -> Props:
    return {key: value for key, value in props.items() if key not in _ENGINE_KEYS}


def _writable(graph: Any) -> Host:
    host = host_of(graph)
    if host.graph.read_only:
        raise GraphError("cannot modify a read-only graph")
    return host


def _vertex_of(host: Host, value: Any) -> int:
    vertex = as_element(value)
    if not isinstance(vertex, int):
        raise ArgumentTypeError(f"a vertex is an integer, not {value!r}")
    if not host.has_vertex(vertex):
        raise missing(vertex)
    return vertex


def _update(host: Host, types: ElementTypes, element: Element, changes: Props) -> None:
    stored = types.normalize(host.props(element), changes, location_of(element))
    live = host.graph.pmap[element]  # changed in place, as the caller may hold this dict
    for key in live.keys() - stored.keys():
        del live[key]
    live.update(stored)


def _issues_of(rule: StructuralRule, graph: Any) -> list[Issue]:
    name = getattr(rule, "__name__", repr(rule))
    try:
        result = rule(graph)
        issues = list(result) if isinstance(result, Iterable) else None
    except Exception as error:
        error.add_note(f"in the structural rule {name}")
        raise
    if issues is None or not all(isinstance(issue, Issue) for issue in issues):
        raise ArgumentTypeError(
            f"the structural rule {name} must return a list of Issue objects, not {result!r:.80}"
        )
    return issues
