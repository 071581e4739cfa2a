"""Walks and small edits over a graph's message and the bodies within it.

These recurse only on the nesting of bodies, which protobuf bounds.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import onnx

from loom.dialects.onnx._attributes import domain_name
from loom.dialects.onnx._tensors import is_small
from loom.dialects.onnx._wiring import bodies, initializer_names

Owner: TypeAlias = onnx.GraphProto | onnx.FunctionProto
Constants: TypeAlias = Mapping[str, onnx.TensorProto]


def all_graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """Each one before its bodies."""
    yield graph
    for node in graph.node:
        for body in bodies(node):
            yield from all_graphs(body)


def all_nodes(owner: Owner) -> Iterator[onnx.NodeProto]:
    for node in owner.node:
        yield node
        for body in bodies(node):
            yield from all_nodes(body)


def own_names(owner: Owner) -> set[str]:
    results = (name for node in owner.node for name in node.output if name)
    if isinstance(owner, onnx.FunctionProto):
        return {*owner.input, *results}
    return {*(value.name for value in owner.input), *initializer_names(owner), *results}


def visible_constants(owner: Owner, outer: Constants, ir_version: int) -> Constants:
    """The small tensors that its nodes can read, by name. A default of an input is none."""
    hidden = own_names(owner)
    found = {name: tensor for name, tensor in outer.items() if name not in hidden}
    if isinstance(owner, onnx.GraphProto):
        inputs = {value.name for value in owner.input} if ir_version >= 4 else set()
        found |= {tensor.name: tensor for tensor in owner.initializer if tensor.name not in inputs}
    for node in owner.node:
        if node.op_type == "Constant" and not domain_name(node.domain):
            tensors = (own.t for own in node.attribute if own.HasField("t"))
            found.update(zip(node.output, tensors, strict=False))
    return {name: tensor for name, tensor in found.items() if is_small(tensor)}


def all_names(graph: onnx.GraphProto) -> set[str]:
    return {name for own in all_graphs(graph) for name in own_names(own)}


def replace_all(field: Any, messages: Iterable[Any]) -> None:
    """Give a repeated field these messages, which may be its own."""
    kept = list(messages)
    del field[:]
    field.extend(kept)


def unlist_initializers(graph: onnx.GraphProto) -> None:
    """From IR version 4 on, being listed as an input would make a constant overridable."""
    for own in all_graphs(graph):
        constants = {tensor.name for tensor in own.initializer}
        replace_all(own.input, (value for value in own.input if value.name not in constants))


def constants_as_nodes(graph: onnx.GraphProto) -> None:
    """For a function, or a body below IR version 4, which cannot have initializers of its own."""
    nodes = [onnx.helper.make_node("Constant", [], [t.name], value=t) for t in graph.initializer]
    replace_all(graph.node, [*nodes, *graph.node])
    del graph.initializer[:]
