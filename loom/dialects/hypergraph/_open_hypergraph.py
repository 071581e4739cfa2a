"""`OpenHypergraph`: building, composing and inspecting."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Integral
from types import MappingProxyType
from typing import Any, NoReturn

from loom import Graph
from loom.dialects.hypergraph._draw import to_dot
from loom.dialects.hypergraph._evaluate import Operations, evaluate
from loom.dialects.hypergraph._isomorphism import isomorphic
from loom.dialects.hypergraph._labels import same
from loom.dialects.hypergraph._structure import Edge, Structure
from loom.errors import ArgumentError, ArgumentTypeError, GraphError


class _Boundary(list[int]):
    """A copy, so that an edit in place would be lost without a word."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise GraphError("a boundary is not edited in place: assign to sources or targets")

    append = extend = insert = pop = remove = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class OpenHypergraph:
    """Typed nodes, labelled edges with ordered ports, and a boundary of sources and targets."""

    def __init__(self) -> None:
        self._structure = Structure()

    @staticmethod
    def identity(types: Iterable[Any]) -> OpenHypergraph:
        """A bare wire for each type."""
        return OpenHypergraph.twist(types, [])

    @staticmethod
    def twist(first: Iterable[Any], second: Iterable[Any]) -> OpenHypergraph:
        """Wires from `first + second` to `second + first`."""
        new = OpenHypergraph()
        a, b = new._new_nodes(first), new._new_nodes(second)
        new._structure.set_boundary(a + b, b + a)
        return new

    @staticmethod
    def singleton(label: Any, sources: Iterable[Any], targets: Iterable[Any]) -> OpenHypergraph:
        """One operation, from and to nodes of these types."""
        new = OpenHypergraph()
        ins, outs = new._new_nodes(sources), new._new_nodes(targets)
        new._structure.add_edge(Edge(label, ins, outs))
        new._structure.set_boundary(ins, outs)
        return new

    @property
    def nodes(self) -> Mapping[int, Any]:
        """A read-only view of each node's type."""
        return MappingProxyType(self._structure.types)

    @property
    def edges(self) -> Mapping[int, Edge]:
        """A read-only view of each edge's `label`, `sources` and `targets`."""
        return MappingProxyType(self._structure.edges)

    @property
    def sources(self) -> list[int]:
        return _Boundary(self._structure.sources)

    @sources.setter
    def sources(self, nodes: Iterable[int]) -> None:
        self._structure.set_boundary(self._existing(nodes), self._structure.targets)

    @property
    def targets(self) -> list[int]:
        return _Boundary(self._structure.targets)

    @targets.setter
    def targets(self, nodes: Iterable[int]) -> None:
        self._structure.set_boundary(self._structure.sources, self._existing(nodes))

    def new_node(self, node_type: Any) -> int:
        return self._structure.add_node(node_type)

    def new_edge(self, label: Any, sources: Iterable[int], targets: Iterable[int]) -> int:
        ins, outs = self._existing(sources), self._existing(targets)
        return self._structure.add_edge(Edge(label, ins, outs))

    def unify(self, a: int, b: int) -> None:
        """Note that `quotient` is to merge `b` into `a`."""
        a, b = self._existing([a, b])
        if not same(first := self.nodes[a], second := self.nodes[b]):
            raise ArgumentError(f"type clash: node {a} is {first!r}, but node {b} is {second!r}")
        self._structure.touch()
        self._structure.pending.append((a, b))

    def quotient(self) -> dict[int, int]:
        """Merge the unified nodes, and map every former node to what it is now."""
        graph = self._structure
        graph.touch()
        before, pairs, graph.pending = list(graph.types), graph.pending, []
        heirs = graph.merge(pairs)
        return {node: heirs.get(node, node) for node in before}

    def copy(self) -> OpenHypergraph:
        """A copy with the same IDs, which shares labels and types."""
        new = OpenHypergraph()
        new._structure = self._structure.copy()
        return new

    __copy__ = copy

    def __matmul__(self, other: OpenHypergraph) -> OpenHypergraph:
        if not isinstance(other, OpenHypergraph):
            return NotImplemented
        new, sources, targets = self._beside(other)
        new._structure.set_boundary(self.sources + sources, self.targets + targets)
        return new

    def __rshift__(self, other: OpenHypergraph) -> OpenHypergraph:
        if not isinstance(other, OpenHypergraph):
            return NotImplemented
        ours, theirs = (
            [self.nodes[n] for n in self.targets],
            [other.nodes[n] for n in other.sources],
        )
        if not same(ours, theirs):
            raise ArgumentError(f"type clash: cannot feed targets {ours} to sources {theirs}")
        new, sources, targets = self._beside(other)
        new._structure.pending += zip(self.targets, sources, strict=True)
        new.targets = targets
        new.quotient()
        return new

    def is_isomorphic(self, other: OpenHypergraph) -> bool:
        """Whether only IDs differ, once unified nodes are merged."""
        structure_of(other, "the other")
        return isomorphic(self._merged(), other._merged())

    def evaluate(self, inputs: Iterable[Any], operations: Operations) -> tuple[Any, ...]:
        """The targets' values, given the sources' values and a function for each label."""
        return evaluate(self._merged(), list(inputs), operations)

    def to_dot(self) -> str:
        """The string diagram, for Graphviz."""
        return to_dot(self._structure)

    def __loom_graph__(self) -> Graph:
        return self._structure.encoding().graph

    def __repr__(self) -> str:
        arity = f"{len(self.sources)} -> {len(self.targets)}"
        return f"<OpenHypergraph {arity}: {len(self.nodes):,} nodes, {len(self.edges):,} edges>"

    def _merged(self) -> Structure:
        if not self._structure.pending:
            return self._structure
        new = self.copy()
        new.quotient()
        return new._structure

    def _beside(self, other: OpenHypergraph) -> tuple[OpenHypergraph, list[int], list[int]]:
        new = self.copy()
        nodes = new._structure.append(other._structure, {})
        return new, [nodes[n] for n in other.sources], [nodes[n] for n in other.targets]

    def _new_nodes(self, types: Iterable[Any]) -> tuple[int, ...]:
        if isinstance(types, str) or not isinstance(types, Iterable):
            raise ArgumentTypeError(f"expected a list of types, such as [{types!r}]")
        return tuple(map(self.new_node, types))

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
