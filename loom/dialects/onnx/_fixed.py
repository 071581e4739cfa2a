"""Which computed values are the same on every run and worth storing, and their arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from loom.dialects.onnx._call import Known, is_static
from loom.dialects.onnx._constants import is_constant
from loom.dialects.onnx._evaluate import DTYPES, can_evaluate, evaluate
from loom.dialects.onnx._external import is_external
from loom.dialects.onnx._infer import result_types
from loom.dialects.onnx._move import Array
from loom.dialects.onnx._operands import Value
from loom.dialects.onnx._operator import Operator, is_trained
from loom.dialects.onnx._protos import HIDDEN_VALUE, IS_CAPTURED
from loom.dialects.onnx._source import Source

MOST_GROWTH = 1 << 20
"""In bytes. A larger result is stored only in the place of constants that are as large."""
GROWTH = "_growth"
"""The graph's property that sets a lower limit in the place of `MOST_GROWTH`."""
_MOST_KEPT = 16 * MOST_GROWTH


def most_growth(graph: Any) -> int:
    return int(graph.pmap.get(GROWTH, MOST_GROWTH))


def byte_size(known: Mapping[str, Any]) -> float:
    if known.get("dtype") not in DTYPES or not is_static(known.get("shape")):
        return math.inf
    return float(math.prod(known["shape"]) * np.dtype(known["dtype"]).itemsize)


def stored_size(graph: Any, props: Mapping[str, Any]) -> float:
    """Of a constant. An initializer may list its integers, which takes less room than an array."""
    size, source = byte_size(props), graph.pmap.get("_source")
    if "_origin" not in props or not isinstance(source, Source):
        return size
    kind, _, tensor = source.part(props["_origin"])
    if kind == "initializer" and (tensor.int32_data or tensor.int64_data or tensor.uint64_data):
        return min(size, float(tensor.ByteSize()))
    return size


def mark_fixed(graph: Any, operator: Operator, results: Sequence[Known]) -> None:
    is_computable = None
    for known in results:
        known.pop("is_fixed", None)
        if not is_static(known.get("items")) and is_computable is None:
            is_computable = _is_computable(graph, operator, results)
        if is_computable or is_static(known.get("items")):
            known["is_fixed"] = True


def _is_computable(graph: Any, operator: Operator, results: Sequence[Known]) -> bool:
    call = operator.call()
    if call is None or not operator.is_standard or not can_evaluate(call.op_type, call.opset):
        return False
    freed = 0.0
    for value, known in _needed(operator).items():
        if known.get("is_fixed"):
            # Large values are folded a step at a time, so that few are in memory at once.
            if byte_size(known) > MOST_GROWTH:
                return False
        elif known.get("dtype") not in DTYPES or not _holds_data(graph, graph.pmap[value.vertex]):
            return False
        elif graph.num_out_vx(value.vertex) == 1 and IS_CAPTURED not in graph.pmap[value.vertex]:
            freed += stored_size(graph, graph.pmap[value.vertex])
    size = sum(map(byte_size, results))
    if call.op_type in ("Compress", "NonZero") and "shape" in (data := call.known(0)):
        size = byte_size(data | {"dtype": "int64"}) * len(data["shape"])
    return size <= max(most_growth(graph), freed)


def _needed(operator: Operator) -> dict[Value, Known]:
    """The operands whose data counts."""
    call, values = operator.call(), operator.values()
    count = 1 if call and call.op_type == "CastLike" else len(values)
    return {v: call.known(slot) for slot, v in enumerate(values[:count]) if v and call}


def _holds_data(graph: Any, props: Mapping[str, Any]) -> bool:
    """Whether it is a constant that is dense, inside the model, and not trained."""
    if not is_constant(props) or is_trained(graph, props):
        return False
    if "value" in props or HIDDEN_VALUE in props:
        return True
    if "_origin" not in props or not isinstance(source := graph.pmap.get("_source"), Source):
        return False
    kind, _, proto = source.part(props["_origin"])
    if kind == "node":
        sparse = onnx.AttributeProto.SPARSE_TENSOR
        return not any(a.type == sparse or is_external(a.t) for a in proto.attribute)
    return kind == "initializer" and not is_external(proto)


class FixedArrays:
    """Computes fixed values while the graph stays as it is, and keeps the latest small ones."""

    def __init__(self, graph: Any, constant: Callable[[int], Array | None]) -> None:
        self._graph, self._constant = graph, constant
        self._kept: dict[int, Sequence[Array | None]] = {}
        self._bytes = 0

    def array(self, value: Value) -> Array | None:
        if self._bytes > _MOST_KEPT:
            self._kept, self._bytes = {}, 0
        waiting = [value.vertex]  # chains can be longer than Python's stack
        while waiting:
            vertex = waiting[-1]
            if vertex in self._kept or (missing := self._compute(vertex)) is None:
                waiting.pop()
            else:
                waiting += missing
        return self._kept[value.vertex][value.output]

    def _compute(self, vertex: int) -> list[int] | None:
        """The operands that must be computed first, if there are any."""
        pmap = self._graph.pmap
        results = result_types(pmap[vertex])
        arrays = [_from_items(known) for known in results]
        if any(k.get("is_fixed") and a is None for k, a in zip(results, arrays, strict=True)):
            operator = Operator(self._graph, vertex)
            needed = _needed(operator)
            computed = [v for v, known in needed.items() if known.get("is_fixed")]
            if missing := [v.vertex for v in computed if v.vertex not in self._kept]:
                return missing
            given = {
                v: self._kept[v.vertex][v.output] if v in computed else self._constant(v.vertex)
                for v in needed
            }
            if (call := operator.call()) and all(array is not None for array in given.values()):
                operands = [given.get(value) if value else None for value in operator.values()]
                arrays = [*(evaluate(call, operands, results) or arrays)]
        self._kept[vertex] = arrays
        self._bytes += sum(array.nbytes for array in arrays if array is not None)
        return None


def _from_items(known: Known) -> Array | None:
    if not is_static(known.get("items")):
        return None
    return np.array(known["items"], known["dtype"]).reshape(known["shape"])
