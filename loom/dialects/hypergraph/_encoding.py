"""A hypergraph as a Loom graph: `wire => in => op => out => wire`.

Each port is a vertex, which keeps repeated operands apart. Boundary positions are vertices too, so
a wire's out-degree counts all its uses. What patterns test is in `_type`, where tests are quickest.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from loom import Graph
from loom.dialects.hypergraph._labels import head


def wire_type(node_type: Any) -> str:
    return f"wire:{head(node_type)}"


def op_type(label: Any) -> str:
    return f"op:{head(label)}"


class Encoding:
    """The graph, which is read-only to others, and the vertex of each node and edge."""

    def __init__(self) -> None:
        self.graph = Graph()
        self.graph.read_only = True
        self.vertex: dict[int, int] = {}
        self.element: dict[int, int] = {}
        self._boundary: dict[str, list[tuple[int, int]]] = {"source": [], "target": []}

    def add_node(self, node: int, node_type: Any) -> None:
        self._bind(node, self._add({"_type": wire_type(node_type), "node": node}))

    def add_edge(self, edge: int, label: Any, ins: Sequence[int], outs: Sequence[int]) -> None:
        op = self._add({"_type": op_type(label), "edge": edge})
        self._bind(edge, op)
        for index, node in enumerate(ins):
            self._add({"_type": f"in:{index}"}, self.vertex[node], op)
        for index, node in enumerate(outs):
            self._add({"_type": f"out:{index}"}, op, self.vertex[node])

    def remove_node(self, node: int) -> None:
        self._remove([self._unbind(node)])

    def remove_edge(self, edge: int) -> None:
        op = self._unbind(edge)
        self._remove([*self.graph.in_vx(op), *self.graph.out_vx(op), op])

    def set_boundary(self, side: str, nodes: Sequence[int]) -> None:
        """Touch only the positions that differ."""
        old, new = self._boundary[side], []
        for index, node in enumerate(nodes):
            if index < len(old) and old[index][0] == node:
                new.append(old[index])
                continue
            wire = self.vertex[node]
            ends = (None, wire) if side == "source" else (wire, None)
            new.append((node, self._add({"_type": side, "index": index}, *ends)))
        kept = set(new)
        if stale := [entry[1] for entry in old if entry not in kept]:
            self._remove(stale)
        self._boundary[side] = new

    def _bind(self, element: int, vertex: int) -> None:
        self.vertex[element], self.element[vertex] = vertex, element

    def _unbind(self, element: int) -> int:
        vertex = self.vertex.pop(element)
        del self.element[vertex]
        return vertex

    def _add(self, props: dict[str, Any], after: int | None = None, to: int | None = None) -> int:
        graph = self.graph
        graph.read_only = False
        vertex: int = graph.add_vx()
        graph.pmap[vertex] = props
        if after is not None:
            graph.add_edge(after, vertex)
        if to is not None:
            graph.add_edge(vertex, to)
        graph.read_only = True
        return vertex

    def _remove(self, vertices: list[int]) -> None:
        self.graph.read_only = False
        self.graph.rm_vx(vertices)
        self.graph.read_only = True
