"""Reads operations out of a graph, without ever listing the operations of a signature."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from loom import topological_order
from loom.dialects.tensor._core import (
    HAPPENS_BEFORE,
    OperandEdge,
    Operands,
    ProgramError,
    Props,
    SignatureVertex,
    TensorType,
    TensorVertex,
    parallel_edges,
)
from loom.dialects.tensor._extensions import BUILT_IN
from loom.engine import IsoMatchPolicy, Processor
from loom.ir import ScopedName


@dataclass(frozen=True, slots=True)
class Operation:
    """An operation as it was when read. `name` and `is_external` are those of its signature."""

    id: int
    signature: int
    name: ScopedName
    is_external: bool
    inputs: dict[str, list[int]]
    results: dict[str, list[int]]
    ext: dict[str, Any]


class Signature(NamedTuple):
    name: ScopedName
    is_external: bool
    ext: Mapping[str, Any]


NEW = -1
"""The ID of an operation that is checked before it is added."""


class Reader:
    """Remembers what it has parsed, so it is good only until those properties change."""

    def __init__(self, graph: Any) -> None:
        self.graph = graph.__loom_graph__() if hasattr(graph, "__loom_graph__") else graph
        self.signatures: dict[int, Signature] = {}
        self._types: dict[int, TensorType] = {}
        self._shared: dict[tuple[int, str], Any] = {}

    def match(
        self, select: str, shared: Sequence[str] = (), **options: Any
    ) -> list[tuple[int, ...]]:
        """The rows that the SQL engine finds."""
        processor = Processor(IsoMatchPolicy(induced=False, shared=shared), snapshot=False)
        table = processor.match(self.graph, select, deduplicate=False, **options)
        return list(zip(*(column.to_pylist() for column in table.columns), strict=True))

    def kind(self, element: int | tuple[int, int]) -> Any:
        return self.graph.pmap[element].get("_type")

    def props(self, vertex: int, kind: str) -> Props:
        self.graph.check_vx(vertex, verify=True)
        props: Props = self.graph.pmap[vertex]
        if props.get("_type") != kind:
            raise ProgramError(f"vertex {vertex}", f"is of type {self.kind(vertex)}, not {kind}")
        return props

    def ext(self, vertex: int) -> dict[str, Any]:
        ext = self.graph.pmap[vertex].get("ext", {})
        return dict(ext) if isinstance(ext, dict) else BUILT_IN.normalize(ext, f"vertex {vertex}")

    def type_of(self, tensor: int) -> TensorType:
        if tensor not in self._types:
            parsed = TensorVertex.model_validate(self.props(tensor, "tensor"))
            self._types[tensor] = TensorType(tuple(parsed.shape), parsed.dtype)
        return self._types[tensor]

    def signature(self, vertex: int) -> Signature:
        if vertex not in self.signatures:
            parsed = SignatureVertex.model_validate(self.props(vertex, "signature"))
            name = ScopedName.parse(parsed.name)
            self.signatures[vertex] = Signature(name, parsed.is_external, self.ext(vertex))
        return self.signatures[vertex]

    def operation(self, vertex: int) -> Operation:
        self.props(vertex, "operation")
        into = [(source, (source, vertex)) for source in self.graph.in_vx(vertex)]
        out_of = [(target, (vertex, target)) for target in self.graph.out_vx(vertex)]
        links = [target for target, edge in out_of if self.kind(edge) == "signature"]
        if len(links) != 1:
            raise ProgramError(f"vertex {vertex}", f"has {len(links)} signatures, and needs 1")
        operation = self.outline(vertex, links[0])
        operation.inputs.update(self._operands(vertex, "input", into))
        operation.results.update(self._operands(vertex, "result", out_of))
        return operation

    def outline(self, vertex: int, signature: int) -> Operation:
        """The operation without its inputs and results."""
        name, is_external, _ = self.signature(signature)
        return Operation(vertex, signature, name, is_external, {}, {}, self.ext(vertex))

    def extension(self, operation: Operation, name: ScopedName) -> Any:
        """A built-in extension, parsed: the operation's own, else its signature's, else None."""
        key, signature = str(name), operation.signature
        if key in operation.ext:
            return BUILT_IN.parse(key, operation.ext[key], location_of(operation))
        if key not in (shared := self.signature(signature).ext):
            return None
        if (signature, key) not in self._shared:
            self._shared[signature, key] = BUILT_IN.parse(key, shared[key], f"vertex {signature}")
        return self._shared[signature, key]

    def producer(self, tensor: int) -> int | None:
        producers: list[int] = self.graph.in_vx(tensor)
        if len(producers) > 1:
            raise ProgramError(f"vertex {tensor}", f"has several producers: {sorted(producers)}")
        return producers[0] if producers else None

    def before(self, operation: int) -> list[int]:
        """The operations that an ordering edge puts ahead of this one."""
        sources = self.graph.in_vx(operation)
        return [source for source in sources if self.kind((source, operation)) == HAPPENS_BEFORE]

    def after(self, operation: int) -> list[int]:
        targets = self.graph.out_vx(operation)
        return [target for target in targets if self.kind((operation, target)) == HAPPENS_BEFORE]

    def predecessors(self, operation: int) -> list[int]:
        """The operations that this one waits for, by data flow or by an ordering edge."""
        found: list[int] = []
        for source in self.graph.in_vx(operation):
            found += self.graph.in_vx(source) if self.kind(source) == "tensor" else [source]
        return found

    def in_order(self, externals: Container[int]) -> list[int]:
        """The vertices, each after its inputs. The oldest external operation that can is next."""
        # All else goes first, so that the order of external operations does not depend on its IDs.
        return topological_order(self.graph, key=externals.__contains__)

    def reaches(self, sources: Iterable[int], targets: Container[int]) -> bool:
        """Whether a path, even an empty one, leads from a source to a target."""
        pending = list(sources)
        seen = set(pending)
        while pending:
            if (vertex := pending.pop()) in targets:
                return True
            pending += (fresh := set(self.graph.out_vx(vertex)) - seen)
            seen |= fresh
        return False

    def _operands(
        self, vertex: int, kind: str, edges: list[tuple[int, tuple[int, int]]]
    ) -> Operands:
        uses = []
        for tensor, edge in edges:
            if self.kind(edge) == kind:
                parsed = map(OperandEdge.model_validate, parallel_edges(self.graph.pmap[edge]))
                uses += [(use.name, use.index, tensor) for use in parsed]
        operands: Operands = {}
        for name, index, tensor in sorted(uses):
            if index != len(operands.setdefault(name, [])):
                reason = f"the indices of {kind} {name!r} must count from 0, each once"
                raise ProgramError(f"vertex {vertex}", reason)
            operands[name].append(tensor)
        return operands


def location_of(operation: Operation) -> str:
    if operation.id == NEW:
        return f"a new operation of {operation.name} (vertex {operation.signature})"
    return f"vertex {operation.id}"
