"""`TensorProgram`: building, reading and running a graph of tensors and operations."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from operator import index as as_index
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike
from pydantic import BaseModel

from loom import Graph, edit
from loom.dialects.tensor._check import check_operation
from loom.dialects.tensor._core import (
    Operands,
    ProgramError,
    TensorType,
    add_order,
    connect,
    operation_edges,
    slots,
)
from loom.dialects.tensor._evaluate import Array, Kernel, evaluate
from loom.dialects.tensor._extensions import BUILT_IN, CONCAT, SLICE
from loom.dialects.tensor._forms import RESULT, SOURCES, concat_type, find_signature, slice_type
from loom.dialects.tensor._reader import NEW, Operation, Reader, location_of
from loom.dialects.tensor._schedule import Step, schedule
from loom.dialects.tensor._schema import SCHEMA, TensorSchema
from loom.dialects.tensor._shard import shard_operation
from loom.errors import ArgumentError, ArgumentTypeError
from loom.ir import CheckSchemaRule, IRSchema, ScopedName, ValidationReport

Ext: TypeAlias = Mapping[Any, Any] | None
Tensors: TypeAlias = Mapping[str, int | Iterable[int]] | None


class TensorProgram:
    """A view of `graph`, which holds all its state. Each call is all or nothing.

    `graph` may be a program's, or an empty one of any kind. `extensions` adds to the built-in ones.
    """

    def __init__(
        self, graph: Any = None, *, extensions: Mapping[Any, type[BaseModel]] | None = None
    ) -> None:
        self.schema: IRSchema = TensorSchema(SCHEMA.extensions)
        for name, model in (extensions or {}).items():
            self.schema.extensions.register(name, model)
        self.graph = Graph() if graph is None else Reader(graph).graph
        if not hasattr(self.graph, "pmap"):
            raise ArgumentTypeError(f"expected a graph, not {type(graph).__name__}")
        if not self.graph.num_vx and "_type" not in self.graph.pmap:
            with edit(self, only=()):
                self.schema.new_graph(lambda: self.graph)
        if (kind := self.graph.pmap.get("_type")) != self.schema.name:
            raise ArgumentError(f"the graph's _type is {kind!r}, not {self.schema.name!r}")
        self._built_in: dict[ScopedName, int | None] = {}

    def __loom_graph__(self) -> Any:
        return self.graph

    def __repr__(self) -> str:
        return f"<TensorProgram: {self.graph.num_vx:,} vertices>"

    def new_tensor(self, shape: Sequence[int], dtype: DTypeLike, *, ext: Ext = None) -> int:
        """A tensor, for an operation to produce."""
        return self._new_tensor(shape, dtype, ext, None)

    def new_input(
        self, name: str, shape: Sequence[int], dtype: DTypeLike, *, ext: Ext = None
    ) -> int:
        """A tensor whose value `evaluate` is given under this name."""
        return self._new_tensor(shape, dtype, ext, name)

    def declare_output(self, name: str, tensor: int) -> None:
        """Have `evaluate` return a tensor under this name. No rule removes it."""
        if (old := Reader(self).props(tensor, "tensor").get("output_name")) not in (None, name):
            raise ProgramError(f"vertex {tensor}", f"is the output {old!r} already")
        with edit(self, only=[tensor]):
            self.schema.update_vertex(self, tensor, output_name=name)

    def new_signature(
        self, name: str | ScopedName, *, is_external: bool = False, ext: Ext = None
    ) -> int:
        """A signature for operations to share. An external one has side effects."""
        printed = str(ScopedName.parse(name))
        return self._new_vertex("signature", ext, name=printed, is_external=is_external)

    def new_operation(
        self, signature: int, inputs: Tensors = None, results: Tensors = None, *, ext: Ext = None
    ) -> int:
        """An operation on tensors that exist. A single tensor stands for a list of one."""
        reader = Reader(self)
        name, is_external, _ = reader.signature(signature := as_index(signature))
        operands = _operands(reader, inputs), _operands(reader, results)
        draft = Operation(NEW, signature, name, is_external, *operands, {})
        draft = replace(draft, ext=self.schema.extensions.normalize(ext or {}, location_of(draft)))
        _check_results(reader, draft)
        check_operation(reader, draft)
        tensors = [tensor for side in operands for _, _, tensor in slots(side)]
        with edit(self, only=[signature, *tensors]):
            vertex = self.schema.new_vertex(self, "operation", ext=ext or {})
            for edge in operation_edges(vertex, signature, *operands):
                connect(self.graph, *edge)
        return vertex

    def slice(self, tensor: int, start: Sequence[int], end: Sequence[int]) -> int:
        """The tensor that a new slice gives: the box from `start` up to `end`."""
        location = f"a slice of vertex {tensor}"
        box = BUILT_IN.parse(SLICE, {"start": start, "end": end}, location)
        result = slice_type(Reader(self).type_of(tensor), box, location)
        return self._new_form(SLICE, box, [tensor], result)

    def concat(self, tensors: Iterable[int], axis: int = 0) -> int:
        """The tensor that a new concat gives."""
        reader, pieces = Reader(self), list(tensors)
        location = f"a concat of vertices {pieces}"
        value = BUILT_IN.parse(CONCAT, {"axis": axis}, location)
        result = concat_type([reader.type_of(piece) for piece in pieces], value.axis, location)
        return self._new_form(CONCAT, value, pieces, result)

    def happens_before(self, first: int, second: int) -> None:
        """Order two operations, unless that would close a cycle."""
        for vertex in (first, second):
            Reader(self).props(vertex, "operation")
        if Reader(self).reaches([second], {first}):
            raise ProgramError(f"vertex {first}", f"before vertex {second} would close a cycle")
        with edit(self, only=[first, second]):
            add_order(self.graph, first, second)

    def operation(self, vertex: int) -> Operation:
        """One operation, with its inputs and results as maps from names to lists of tensors."""
        return Reader(self).operation(as_index(vertex))

    def operations(self, name: str | ScopedName | None = None) -> list[Operation]:
        """All operations, or those whose signature has this name, oldest first."""
        reader = Reader(self)
        named = "" if name is None else f', name: "{ScopedName.parse(name)}"'
        found = reader.match(f"o {{operation}} => s {{signature{named}}}")
        return [reader.operation(vertex) for vertex, _ in found]

    def extension(self, vertex: int, name: str | ScopedName) -> Any:
        """A vertex's own extension, parsed by its model if it has one, or None."""
        return self.schema.extension(self, vertex, name)

    def set_extension(self, vertex: int, name: str | ScopedName, value: Any) -> None:
        """Set an extension, if it is valid and fits each operation that it applies to."""
        reader = Reader(self)
        self.graph.check_vx(vertex, verify=True)
        ext = reader.ext(vertex) | self.schema.extensions.normalize(
            {name: value}, f"vertex {vertex}"
        )
        if name in BUILT_IN and reader.kind(vertex) == "operation":
            check_operation(reader, replace(reader.operation(vertex), ext=ext))
        elif name in BUILT_IN and reader.kind(vertex) == "signature":
            reader.signatures[vertex] = reader.signature(vertex)._replace(ext=ext)
            for operation in self.graph.in_vx(vertex):
                check_operation(reader, reader.operation(operation))
        with edit(self, only=[vertex]):
            self.schema.set_extension(self, vertex, name, value)

    def shard(self, operation: int, dimension: str, count: int) -> list[int]:
        """Cut one operation as `Shard` does, and give the shards. Where that skips, this raises."""
        return shard_operation(self, as_index(operation), dimension, count)

    def copy(self) -> TensorProgram:
        """A program on a copy of the graph. Its IDs count from 0, in the same order."""
        return TensorProgram(self.graph.copy(), extensions=self.schema.extensions)

    def validate(self) -> ValidationReport:
        return self.schema.validate(self)

    def schedule(self) -> list[Step]:
        """Every operation in order of time. Raises `SchemaError` if the program is invalid."""
        CheckSchemaRule(self.schema).apply(self)
        return schedule(Reader(self))

    def evaluate(
        self, inputs: Mapping[str, Any], kernels: Mapping[Any, Kernel]
    ) -> dict[str, Array]:
        """Run the schedule, and give the outputs. `kernels` has a function for each signature."""
        CheckSchemaRule(self.schema).apply(self)
        return evaluate(Reader(self), inputs, kernels)

    def _new_tensor(
        self, shape: Sequence[int], dtype: DTypeLike, ext: Ext, input_name: str | None
    ) -> int:
        dtype = dtype if isinstance(dtype, str | None) else str(np.dtype(dtype))
        return self._new_vertex("tensor", ext, shape=shape, dtype=dtype, input_name=input_name)

    def _new_vertex(self, kind: str, ext: Ext, **props: Any) -> int:
        with edit(self, only=()):
            return self.schema.new_vertex(self, kind, **props, ext=ext or {})

    def _new_form(
        self, name: ScopedName, value: Any, sources: list[int], result: TensorType
    ) -> int:
        signature = self._signature_of(name)
        with edit(self, only=sources if signature is None else [signature, *sources]):
            if signature is None:
                signature = self._built_in[name] = self.new_signature(name)
            tensor = self.new_tensor(*result)
            self.new_operation(signature, {SOURCES: sources}, {RESULT: tensor}, ext={name: value})
        return tensor

    def _signature_of(self, name: ScopedName) -> int | None:
        """The signature's vertex. It is cached, but checked: a rule or an undo may remove it."""
        known = self._built_in.get(name)
        if (
            known is None
            or not self.graph.check_vx(known)
            or self.graph.pmap[known].get("name") != str(name)
        ):
            known = self._built_in[name] = find_signature(Reader(self), name)
        return known


def _operands(reader: Reader, given: Tensors) -> Operands:
    if not isinstance(given, Mapping | None):
        raise ArgumentTypeError(f"expected a dict from names to lists of tensors, not {given!r}")
    operands = {}
    for name, items in (given or {}).items():
        tensors = [as_index(item) for item in (items if isinstance(items, Iterable) else [items])]
        if not (isinstance(name, str) and name and tensors):
            raise ArgumentError(f"an operand needs a name and a tensor, unlike {name!r}: {items!r}")
        for tensor in tensors:
            reader.type_of(tensor)
        operands[name] = tensors
    return operands


def _check_results(reader: Reader, draft: Operation) -> None:
    results: set[int] = set()
    for _, _, tensor in slots(draft.results):
        is_input = reader.graph.pmap[tensor].get("input_name")
        if is_input or tensor in results or reader.producer(tensor) is not None:
            raise ProgramError(f"vertex {tensor}", "is an input, or has a producer already")
        results.add(tensor)
    if reader.reaches(results, {tensor for _, _, tensor in slots(draft.inputs)}):
        raise ProgramError(location_of(draft), "would close a cycle")
