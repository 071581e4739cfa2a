"""What the rules ask about the values that a node reads."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from loom import Graph
from loom.dialects.onnx._constants import constant_array, constant_digest
from loom.dialects.onnx._operands import Value, edge_uses

Shape = list[int | str | None]

_BROADCASTING = {"Add", "Sub", "Mul", "Div", "Sum"}
_SHAPE_KEEPING = {"Gelu", "LayerNormalization", "Relu"}
_LOOK_BACK = 4


def operands(graph: Graph, node: int) -> dict[int, Value]:
    """What a node reads, by slot."""
    return {
        use["index"]: Value(producer, use.get("output", 0))
        for producer in graph.in_vx(node)
        for use in edge_uses(graph, producer, node)
        if "index" in use
    }


def other_operand(graph: Graph, node: int, known: Value) -> Value | None:
    """What a commutative node combines with `known`, if it reads that at all."""
    read = operands(graph, node)
    if read.keys() != {0, 1} or known not in read.values():
        return None
    return read[1] if read[0] == known else read[0]


def is_model_output(graph: Graph, value: Value) -> bool:
    return any(
        graph.pmap[reader].get("_type") == "Output" and operands(graph, reader).get(0) == value
        for reader in graph.out_vx(value.vertex)
    )


def opset(graph: Graph) -> int:
    """The version of the standard operators, or 0 if the model uses none."""
    return int(graph.pmap["opsets"].get("", 0))


def constant(graph: Graph, value: Value | None) -> NDArray[Any] | None:
    return None if value is None else constant_array(graph, value.vertex)


def is_in_memory(graph: Graph, value: Value) -> bool:
    """Whether a value is a constant that the model itself holds; only those have a digest."""
    return constant_digest(graph, value.vertex) is not None


def shape_of(graph: Graph, value: Value) -> Shape | None:
    shape = None if value.output else graph.pmap[value.vertex].get("shape")
    return None if shape is None else list(shape)


def last_sizes(graph: Graph, value: Value, depth: int = _LOOK_BACK) -> Shape:
    """The end of a value's shape, as far as it is certain; its rank may be greater.

    ONNX's inference gives up after a Reshape to a computed shape, yet whatever has had a bias
    of 384 numbers added to it still ends in 384.
    """
    if (shape := shape_of(graph, value)) is not None:
        return shape
    props = graph.pmap[value.vertex]
    if not depth or value.output or props.get("domain") != "":
        return []
    read = operands(graph, value.vertex)
    if props["_type"] in _SHAPE_KEEPING and 0 in read:
        return last_sizes(graph, read[0], depth - 1)
    if props["_type"] not in _BROADCASTING:
        return []
    ends = [last_sizes(graph, operand, depth - 1) for operand in read.values()]
    sizes: Shape = [None] * max(map(len, ends), default=0)
    for end in ends:
        for axis, size in enumerate(end, -len(end)):
            if isinstance(size, int) and size != 1:
                sizes[axis] = size
    return sizes


def scalar(graph: Graph, value: Value | None, beside: Value) -> NDArray[Any] | None:
    """A constant of one element that leaves the rank of `beside` as it is, without its axes."""
    shape = None if value is None else shape_of(graph, value)
    if shape is None or any(size != 1 for size in shape):
        return None
    if shape and len(shape) > len(last_sizes(graph, beside)):
        return None
    array = constant(graph, value)
    return None if array is None else array.reshape(())


def is_number(graph: Graph, value: Value | None, number: float, beside: Value) -> bool:
    """Whether a value is such a scalar, and is `number` as nearly as its type can say."""
    array = scalar(graph, value, beside)
    if array is None or array.dtype.kind not in "fiu":
        return False
    if array.dtype.kind != "f":
        return float(array) == number
    # Exporters compute such constants in float32, and are sometimes off in the last place.
    tolerance = 2e-7 if array.dtype == np.float32 else 0.0
    return abs(float(array) - float(array.dtype.type(number))) <= tolerance * number
