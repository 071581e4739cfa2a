"""Reach the graphs inside a model: the bodies of its nodes, and its functions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import onnx

from loom import Graph
from loom.dialects.onnx._attributes import read_attributes
from loom.dialects.onnx._body import Body, Outer
from loom.dialects.onnx._captures import PATH, owners_by_origin, release
from loom.dialects.onnx._dialect import OnnxDialect
from loom.dialects.onnx._scopes import all_graphs
from loom.dialects.onnx._source import Source, source_of
from loom.dialects.onnx._wiring import bodies, captured_names
from loom.engine import Rewritten
from loom.errors import ArgumentTypeError, LoomError

Visit = Callable[[str, Graph], object]


class Place(NamedTuple):
    """Where a body is, within the graph around it."""

    step: list[str]
    """Its node's origin and its attribute, or a function's position and ""."""
    label: str
    owner: int | None
    """The vertex that has the body, or None for a function."""


def visit_bodies(graph: Graph, visit: Visit) -> None:
    """Call `visit(path, body)` for each body and function of a model, inner ones first.

    Each is a graph of its own. What the call changes in it becomes part of `graph`, unless any
    call raises. A stored model's bodies are stored graphs, and each change to those stays.
    """
    if not isinstance(graph, Graph):
        raise ArgumentTypeError(f"expected a graph from load, not {type(graph).__name__}")
    if stored := getattr(graph, "bodies", None):
        for body in stored.values():
            visit(body.pmap[PATH], body)
        return
    if getattr(graph.pmap.get("_source"), "bodies", None):
        from loom.dialects.onnx._stored_bodies import restore_bodies  # which imports this module

        restore_bodies(graph)
    _visit_within(graph, visit, "")


def _visit_within(graph: Graph, visit: Visit, prefix: str) -> None:
    """This recurses only on the nesting of bodies."""

    def enter(place: Place, body: Body) -> None:
        path = prefix + place.label
        _visit_within(body.graph, visit, f"{path}/")
        visit(path, body.graph)
        body.put_back()

    change_bodies(graph, enter, prefix)


def change_bodies(
    graph: Graph,
    change: Callable[[Place, Body], object],
    prefix: str,
    *,
    only: Collection[list[str]] | None = None,
    into: Graph | None = None,
) -> None:
    """Call `change` for each body directly inside a graph, or for those at the steps in `only`.

    What it puts back goes `into` a graph of the same model, by default this one. The main graph has
    the `prefix` "", and the functions.
    """
    outer, nodes, functions = Outer(graph, source_of(graph)), {}, {}

    def enter(place: Place, proto: Any) -> None:
        if only is not None and place.step not in only:
            return
        try:
            change(place, Body(outer, proto, place.owner))
        except LoomError as error:
            note = f"in {prefix}{place.label}"
            if not any(own.startswith(f"{note}/") for own in getattr(error, "__notes__", ())):
                error.add_note(note)
            raise

    for vertex, position, old in list(_owners(graph, outer.source)):
        (node := onnx.NodeProto()).CopyFrom(old)
        name = next(filter(None, (node.name, *node.output, node.op_type)))
        for attribute, proto in _named_bodies(node):
            enter(Place([f"node/{position}", attribute], f"{name}.{attribute}", vertex), proto)
        if node != old:
            nodes[position] = node
    for position, old in enumerate(() if prefix else outer.source.model.functions):
        (function := onnx.FunctionProto()).CopyFrom(old)
        name = ".".join(filter(None, (old.domain, old.name)))
        label = f"{name}:{old.overload}" if old.overload else name
        enter(Place([f"function/{position}", ""], label, None), function)
        if function != old:
            functions[position] = function
    if nodes or functions:
        _take_in(graph if into is None else into, outer, nodes, functions)


def _take_in(
    graph: Graph,
    outer: Outer,
    nodes: dict[int, onnx.NodeProto],
    functions: dict[int, onnx.FunctionProto],
) -> None:
    """Put the changed nodes and functions, by position, into the graph's model.

    Copies of the graph share that model, so the changes go into a new one.
    """
    old = outer.source
    (model := onnx.ModelProto()).CopyFrom(old.model)
    for position, function in functions.items():
        model.functions[position].CopyFrom(function)
    released: set[int] = set()
    owners = owners_by_origin(graph, [f"node/{position}" for position in nodes])
    for position, node in nodes.items():
        model.graph.node[position].CopyFrom(node)
        shown = read_attributes(a for a in node.attribute if a.HasField("g") or a.graphs)
        for vertex in owners[f"node/{position}"]:
            graph.pmap[vertex]["attrs"] = graph.pmap[vertex]["attrs"] | shown
            released.update(release(graph, vertex, set(captured_names(node))))
    source = old.with_model(model, outer.weights)
    source.types, source.digests, source.has_new_bodies = old.types, old.digests, True
    opsets = outer.opsets | graph.pmap["opsets"]
    graph.pmap.update(_source=source, _checksum=None, opsets=opsets)
    # Earlier versions would list a body's initializers among its inputs.
    inner = (g for node in nodes.values() for own in bodies(node) for g in all_graphs(own))
    if graph.pmap["ir_version"] < 4 and any(own.initializer for own in inner):
        graph.pmap["ir_version"] = 4
    OnnxDialect(graph).after_pass(Rewritten([], [], sorted(released)))


def _owners(graph: Graph, source: Source) -> Iterator[tuple[int, int, onnx.NodeProto]]:
    """The vertices that have bodies. A copied vertex is skipped, as its copies share one body."""
    nodes = enumerate(source.model.graph.node)
    owners = {f"node/{i}": (i, node) for i, node in nodes if next(bodies(node), None) is not None}
    origins = {v: graph.pmap[v].get("_origin") for v in (graph.vertices if owners else ())}
    counts = Counter(origins.values())
    for vertex, origin in origins.items():
        if origin in owners and counts[origin] == 1:
            position, node = owners[origin]
            if graph.pmap[vertex]["_type"] == node.op_type:
                yield vertex, position, node


def _named_bodies(node: onnx.NodeProto) -> Iterator[tuple[str, onnx.GraphProto]]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.name, attribute.g
        for number, body in enumerate(attribute.graphs):
            yield f"{attribute.name}[{number}]", body
