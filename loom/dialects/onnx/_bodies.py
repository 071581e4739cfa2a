"""Reach the graphs inside a model: the bodies of its nodes, and its functions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import onnx

from loom import Graph
from loom.dialects.onnx._attributes import read_attributes
from loom.dialects.onnx._body import Body, Outer
from loom.dialects.onnx._dialect import OnnxDialect
from loom.dialects.onnx._operands import edge_uses, set_uses
from loom.dialects.onnx._scopes import all_graphs
from loom.dialects.onnx._source import Source, source_of
from loom.dialects.onnx._wiring import bodies, captured_names
from loom.engine import Rewritten
from loom.errors import ArgumentTypeError, LoomError

Visit = Callable[[str, Graph], object]


def visit_bodies(graph: Graph, visit: Visit) -> None:
    """Call `visit(path, body)` for each body and function of a model, inner ones first.

    Each is a graph of its own. What the call changes in it becomes part of `graph`, unless any
    call raises.
    """
    if not isinstance(graph, Graph):
        raise ArgumentTypeError(f"expected a graph from load, not {type(graph).__name__}")
    _Walk(graph, visit, "").run()


class _Walk:
    """The bodies directly inside one graph. This recurses only on their nesting."""

    def __init__(self, graph: Graph, visit: Visit, prefix: str) -> None:
        self._graph, self._visit, self._prefix = graph, visit, prefix
        self._outer = Outer(graph, source_of(graph))

    def run(self) -> None:
        source, nodes, functions = self._outer.source, {}, {}
        for vertex, position, old in list(_owners(self._graph, source)):
            (node := onnx.NodeProto()).CopyFrom(old)
            for label, proto in _labelled_bodies(node):
                self._enter(label, proto, vertex)
            if node != old:
                nodes[vertex] = position, node
        for position, old in enumerate(() if self._prefix else source.model.functions):
            (function := onnx.FunctionProto()).CopyFrom(old)
            name = ".".join(filter(None, (old.domain, old.name)))
            self._enter(f"{name}:{old.overload}" if old.overload else name, function, None)
            if function != old:
                functions[position] = function
        if nodes or functions:
            self._take_in(nodes, functions)

    def _enter(self, label: str, proto: Any, owner: int | None) -> None:
        path = self._prefix + label
        try:
            body = Body(self._outer, proto, owner)
        except LoomError as error:
            error.add_note(f"in {path}")
            raise
        _Walk(body.graph, self._visit, f"{path}/").run()
        try:
            self._visit(path, body.graph)
            body.put_back()
        except LoomError as error:
            error.add_note(f"in {path}")
            raise

    def _take_in(
        self, nodes: dict[int, tuple[int, onnx.NodeProto]], functions: dict[int, onnx.FunctionProto]
    ) -> None:
        """Put the changed nodes and functions into the graph's model.

        Copies of the graph share that model, so the changes go into a new one.
        """
        graph, old = self._graph, self._outer.source
        (model := onnx.ModelProto()).CopyFrom(old.model)
        for position, function in functions.items():
            model.functions[position].CopyFrom(function)
        released: set[int] = set()
        for vertex, (position, node) in nodes.items():
            model.graph.node[position].CopyFrom(node)
            shown = read_attributes(a for a in node.attribute if a.HasField("g") or a.graphs)
            graph.pmap[vertex]["attrs"] = graph.pmap[vertex]["attrs"] | shown
            released.update(_release(graph, vertex, set(captured_names(node))))
        source = old.with_model(model, self._outer.weights)
        source.types, source.digests, source.has_new_bodies = old.types, old.digests, True
        opsets = self._outer.opsets | graph.pmap["opsets"]
        graph.pmap.update(_source=source, _checksum=None, opsets=opsets)
        # Earlier versions would list a body's initializers among its inputs.
        inner = (g for _, node in nodes.values() for own in bodies(node) for g in all_graphs(own))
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


def _labelled_bodies(node: onnx.NodeProto) -> Iterator[tuple[str, onnx.GraphProto]]:
    name = next(filter(None, (node.name, *node.output, node.op_type)))
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield f"{name}.{attribute.name}", attribute.g
        for number, body in enumerate(attribute.graphs):
            yield f"{name}.{attribute.name}[{number}]", body


def _release(graph: Graph, vertex: int, captured: set[str]) -> Iterator[int]:
    """Drop the uses of values that the bodies no longer read, and give their producers."""
    for producer in list(graph.in_vx(vertex)):
        uses = edge_uses(graph, producer, vertex)
        kept = [
            {key: use[key] for key in use if key != "_also"}
            for use in uses
            if "captured" not in use or use["captured"] in captured
        ]
        if not kept:
            graph.rm_edge((producer, vertex))
            yield producer
        elif len(kept) < len(uses):
            set_uses(graph, producer, vertex, kept)
