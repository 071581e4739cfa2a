"""Which vertex reads which value: ONNX's names, resolved into edges."""

from __future__ import annotations

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

import onnx


class Wiring:
    """Collects the values that vertices define and read. A model that breaks SSA is refused."""

    def __init__(self) -> None:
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
        self._reads += [(vertex, name, {"captured": name}) for name in captured_names(node)]

    def edges(self) -> dict[tuple[int, int], dict[str, Any]]:
        """Each edge's properties, in the order of its consumer's operands."""
        edges: dict[tuple[int, int], dict[str, Any]] = {}
        for consumer, name, slot in self._reads:
            if name not in self._producers:
                raise ValueError(f"the value {name!r} is used but never defined")
            producer, output = self._producers[name]
            use = {**slot, "output": output}
            first = edges.setdefault((producer, consumer), use)
            if first is not use:
                first.setdefault("_also", []).append(use)
        if any(producer >= consumer for producer, consumer in edges):
            self._refuse_cycles()
        return edges

    def _refuse_cycles(self) -> None:
        sorter: TopologicalSorter[int] = TopologicalSorter()
        for consumer, name, _ in self._reads:
            sorter.add(consumer, self._producers[name][0])
        try:
            sorter.prepare()
        except CycleError as error:
            producer, consumer = error.args[1][:2]
            name = next(
                name
                for reader, name, _ in self._reads
                if reader == consumer and self._producers[name][0] == producer
            )
            raise ValueError(f"the value {name!r} depends on itself") from None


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
