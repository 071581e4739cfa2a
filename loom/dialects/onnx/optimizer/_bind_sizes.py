"""Give numbers to the sizes that a model's inputs name, and let its outputs follow."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Integral

from loom import Graph
from loom.dialects.onnx._infer import result_type
from loom.dialects.onnx._operands import uses_of
from loom.dialects.onnx._sizes import LARGEST, Size
from loom.errors import ArgumentError, ArgumentTypeError


def bind_inputs(graph: Graph, sizes: Mapping[str, int]) -> None:
    inputs = [graph.pmap[vertex] for vertex in _of_type(graph, "Input")]
    declared = (size for props in inputs for size in props.get("shape") or ())
    _check_sizes(sizes, list(dict.fromkeys(size for size in declared if isinstance(size, str))))
    for props in inputs:
        if props.get("shape"):
            props["shape"] = _bound(props["shape"], sizes)


def bind_outputs(graph: Graph, sizes: Mapping[str, int]) -> None:
    """A size for which no number was inferred stays as declared, unless that is one of `sizes`."""
    for vertex in _of_type(graph, "Output"):
        props = graph.pmap[vertex]
        value = uses_of(graph, vertex, graph.pmap)[0].value
        inferred = result_type(graph.pmap[value.vertex], value.output).get("shape")
        shape = props.get("shape")
        if inferred is not None:
            if shape is None or len(shape) != len(inferred):
                shape = [None] * len(inferred)
            pairs = zip(inferred, shape, strict=True)
            shape = [new if isinstance(new, int) else old for new, old in pairs]
        if shape is not None and "dtype" in props:
            props["shape"] = _bound(shape, sizes)


def _check_sizes(sizes: Mapping[str, int], names: list[str]) -> None:
    if not isinstance(sizes, Mapping):
        raise ArgumentTypeError(f"sizes maps names to numbers, and is not a {type(sizes).__name__}")
    for name, number in sizes.items():
        if name not in names:
            known = f"their sizes are {', '.join(map(repr, names))}" if names else "they name none"
            raise ArgumentError(f"the model's inputs have no size {name!r}; {known}")
        if isinstance(number, bool) or not isinstance(number, Integral):
            raise ArgumentTypeError(f"the size {name!r} must be a whole number, not {number!r}")
        if not 0 <= number <= LARGEST:
            raise ArgumentError(f"the size {name!r} must be from 0 to {LARGEST}, not {number}")


def _bound(shape: list[Size], sizes: Mapping[str, int]) -> list[Size]:
    return [int(sizes[size]) if isinstance(size, str) and size in sizes else size for size in shape]


def _of_type(graph: Graph, kind: str) -> list[int]:
    return [vertex for vertex in graph.vertices if graph.pmap[vertex]["_type"] == kind]
