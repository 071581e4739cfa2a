"""`OpenHypergraph`: building, composing and inspecting."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

from loom import Graph
from loom.dialects.hypergraph._diagram import Diagram, Edge, operation, renamed
from loom.dialects.hypergraph._draw import to_dot
from loom.dialects.hypergraph._evaluate import Operations, evaluate
from loom.dialects.hypergraph._isomorphism import isomorphic
from loom.dialects.hypergraph._labels import same
from loom.dialects.hypergraph._structure import Structure, atomic
from loom.dialects.hypergraph._views import BoundaryList, Elements
from loom.errors import ArgumentError, ArgumentTypeError

_add_node = atomic(Structure.add_node)
_add_edge = atomic(Structure.add_edge)
_set_boundary = atomic(Structure.set_boundary)
_unify = atomic(Structure.unify)
_quotient = atomic(Structure.quotient)


class OpenHypergraph:
    """Typed nodes, labelled edges with ordered ports, and a boundary of sources and targets."""

    def __init__(self) -> None:
        self._structure = Structure(Diagram())

    @staticmethod
    def identity(types: Iterable[Any]) -> OpenHypergraph:
        """A bare wire for each type."""
        return OpenHypergraph.twist(types, [])

    @staticmethod
    def twist(first: Iterable[Any], second: Iterable[Any]) -> OpenHypergraph:
        """Wires from `first + second` to `second + first`."""
        a, b = _types(first), _types(second)
        nodes = tuple(range(len(a + b)))
        crossed = nodes[len(a) :] + nodes[: len(a)]
        return from_diagram(Diagram(dict(enumerate(a + b)), {}, nodes, crossed, (), len(nodes)))

    @staticmethod
    def singleton(label: Any, sources: Iterable[Any], targets: Iterable[Any]) -> OpenHypergraph:
        """One operation, from and to nodes of these types."""
        return from_diagram(operation(label, _types(sources), _types(targets)))

    @property
    def nodes(self) -> Mapping[int, Any]:
        """A read-only view of each node's type."""
        return Elements(self._structure, "node")

    @property
    def edges(self) -> Mapping[int, Edge]:
        """A read-only view of each edge's `label`, `sources` and `targets`."""
        return Elements(self._structure, "edge")

    @property
    def sources(self) -> list[int]:
        return BoundaryList(self._structure.boundary[0])

    @sources.setter
    def sources(self, nodes: Iterable[int]) -> None:
        _set_boundary(self._structure, self._existing(nodes), self._structure.boundary[1])

    @property
    def targets(self) -> list[int]:
        return BoundaryList(self._structure.boundary[1])

    @targets.setter
    def targets(self, nodes: Iterable[int]) -> None:
        _set_boundary(self._structure, self._structure.boundary[0], self._existing(nodes))

    def new_node(self, node_type: Any) -> int:
        return _add_node(self._structure, node_type)

    def new_edge(self, label: Any, sources: Iterable[int], targets: Iterable[int]) -> int:
        ins, outs = self._existing(sources), self._existing(targets)
        return _add_edge(self._structure, Edge(label, ins, outs))

    def unify(self, a: int, b: int) -> None:
        """Note that `quotient` is to merge `b` into `a`."""
        a, b = self._existing([a, b])
        if not same(first := self.nodes[a], second := self.nodes[b]):
            raise ArgumentError(f"type clash: node {a} is {first!r}, but node {b} is {second!r}")
        _unify(self._structure, a, b)

    def quotient(self) -> dict[int, int]:
        """Merge the unified nodes, and map every former node to what it is now."""
        before = list(self.nodes)
        heirs = _quotient(self._structure)
        return {node: heirs.get(node, node) for node in before}

    def copy(self) -> OpenHypergraph:
        """A copy with the same IDs, which shares labels and types."""
        return from_diagram(self._structure.diagram())

    __copy__ = copy

    def __matmul__(self, other: OpenHypergraph) -> OpenHypergraph:
        if not isinstance(other, OpenHypergraph):
            return NotImplemented
        both, sources, targets = self._beside(other)
        sources, targets = both.sources + sources, both.targets + targets
        return from_diagram(replace(both, sources=sources, targets=targets))

    def __rshift__(self, other: OpenHypergraph) -> OpenHypergraph:
        if not isinstance(other, OpenHypergraph):
            return NotImplemented
        ours, theirs = (
            [self.nodes[n] for n in self.targets],
            [other.nodes[n] for n in other.sources],
        )
        if not same(ours, theirs):
            raise ArgumentError(f"type clash: cannot feed targets {ours} to sources {theirs}")
        both, sources, targets = self._beside(other)
        joins = zip(both.targets, sources, strict=True)
        return from_diagram(replace(both, targets=targets).merged(joins))

    def is_isomorphic(self, other: OpenHypergraph) -> bool:
        """Whether only IDs differ, once unified nodes are merged."""
        return isomorphic(self._structure.diagram().merged(), diagram_of(other, "the other"))

    def evaluate(self, inputs: Iterable[Any], operations: Operations) -> tuple[Any, ...]:
        """The targets' values, given the sources' values and a function for each label."""
        return evaluate(self._structure.diagram().merged(), list(inputs), operations)

    def to_dot(self) -> str:
        """The string diagram, for Graphviz."""
        return to_dot(self._structure.diagram())

    def __loom_graph__(self) -> Graph:
        return self._structure.graph

    def __repr__(self) -> str:
        arity = f"{len(self.sources)} -> {len(self.targets)}"
        return f"<OpenHypergraph {arity}: {len(self.nodes):,} nodes, {len(self.edges):,} edges>"

    def _beside(self, other: OpenHypergraph) -> tuple[Diagram, tuple[int, ...], tuple[int, ...]]:
        both, nodes = self._structure.diagram().plus(other._structure.diagram(), {})
        return both, renamed(other.sources, nodes), renamed(other.targets, nodes)

    def _existing(self, nodes: Iterable[Any]) -> tuple[int, ...]:
        if not isinstance(nodes, Iterable):
            raise ArgumentTypeError(f"expected a list of nodes, not {nodes!r}")
        nodes = tuple(nodes)
        for node in nodes:
            if type(node) is bool or not isinstance(node, Integral) or int(node) not in self.nodes:
                raise ArgumentError(f"{node!r} is not a node of this hypergraph")
        return tuple(map(int, nodes))


def structure_of(value: Any, role: str) -> Structure:
    if not isinstance(value, OpenHypergraph):
        raise ArgumentTypeError(f"{role} must be an OpenHypergraph, not {type(value).__name__}")
    return value._structure


def diagram_of(value: Any, role: str) -> Diagram:
    """The hypergraph as it is now, with its unified nodes merged."""
    return structure_of(value, role).diagram().merged()


def from_diagram(diagram: Diagram) -> OpenHypergraph:
    new = OpenHypergraph()
    new._structure = Structure(diagram)
    return new


def _types(types: Iterable[Any]) -> list[Any]:
    if isinstance(types, str) or not isinstance(types, Iterable):
        raise ArgumentTypeError(f"expected a list of types, such as [{types!r}]")
    return list(types)
