"""Which vertex reads which value: ONNX's names, resolved into edges."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import onnx

from loom import Graph, topological_order
from loom.errors import CycleError


class Wiring:
    """Collects the values that vertices define and read. A model that breaks SSA is refused."""

    def __init__(self) -> None:
        self.has_captures = False
        self._producers: dict[str, tuple[int, int]] = {}
        self._reads: list[tuple[int, str, dict[str, Any]]] = []

    def define(self, vertex: int, name: str, output: int = 0) -> None:
        if name in self._producers:
            raise ValueError(f"the value {name!r} is defined twice")
        self._producers[name] = (vertex, output)

    def read(self, vertex: int, name: str, index: int = 0) -> None:
        self._reads.append((vertex, name, {"index": index}))

    def connect(self, vertex: int, node: onnx.NodeProto) -> None:
        """Record a node's results and operands, where an empty name is an absent one."""
        for output, name in enumerate(node.output):
            if name:
                self.define(vertex, name, output)
        for index, name in enumerate(node.input):
            if name:
                self.read(vertex, name, index)
        for name in captured_names(node):
            self._reads.append((vertex, name, {"_type": "captured", "captured": name}))
            self.has_captures = True

    def join(self, vertices: list[dict[str, Any]]) -> Graph:
        """The graph that joins each consumer to its producers, in the order of its operands."""
        edges, ascends = [], True
        for consumer, name, slot in self._reads:
            if name not in self._producers:
                raise ValueError(f"the value {name!r} is used but never defined")
            producer, output = self._producers[name]
            edges.append({"src": producer, "dst": consumer, **slot, "output": output})
            ascends &= producer < consumer
        graph = Graph.from_arrow(vertices, edges)
        try:
            if not ascends:
                topological_order(graph)
        except CycleError as error:
            raise self._circular(*(error.cycle * 2)[:2]) from None
        return graph

    def _circular(self, producer: int, consumer: int) -> ValueError:
        read = (name for reader, name, _ in self._reads if reader == consumer)
        name = next(name for name in read if self._producers[name][0] == producer)
        return ValueError(f"the value {name!r} depends on itself")


def initializer_names(graph: onnx.GraphProto) -> list[str]:
    dense = [tensor.name for tensor in graph.initializer]
    return dense + [sparse.values.name for sparse in graph.sparse_initializer]


def captured_names(node: onnx.NodeProto) -> list[str]:
    """The outer values that the node's bodies read, in order of first use.

    This recurses only on the nesting of bodies, which protobuf bounds.
    """
    captured: dict[str, None] = {}
    for body in bodies(node):
        own = {"", *(value.name for value in body.input), *initializer_names(body)}
        own.update(name for inner in body.node for name in inner.output)
        used = [name for inner in body.node for name in (*inner.input, *captured_names(inner))]
        used += [value.name for value in body.output]
        captured.update(dict.fromkeys(name for name in used if name not in own))
    return list(captured)


def bodies(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs
