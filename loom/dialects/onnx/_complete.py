"""Give the vertices that a rule made what `load` would have given them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from loom.dialects.onnx._constants import is_constant, stated_tensor
from loom.dialects.onnx._fixed import byte_size, most_growth
from loom.dialects.onnx._infer import (
    contradicts,
    result_type,
    result_types,
    set_result_types,
    value_name,
)
from loom.dialects.onnx._infer_items import constant_items
from loom.dialects.onnx._load import BOUNDARY_TYPES
from loom.dialects.onnx._operator import SYMBOL_COUNT, Operator, is_trained
from loom.dialects.onnx._protos import HIDDEN_VALUE, dtype_code, make_array
from loom.dialects.onnx._prove import inferred_results, update_readers
from loom.dialects.onnx._source import Source
from loom.dialects.onnx._tensors import SMALL, describe_tensor, with_scalar
from loom.engine import Rewritten
from loom.errors import RewriteError

Props = dict[str, Any]
Roots = Mapping[int, tuple[Props, int]]
"""For each result of one vertex that stands in for a root, that root's properties and output."""

_DTYPES_BY_KIND = {"b": "bool", "i": "int64", "f": "float32", "U": "string"}
_KINDS: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(("_type", "name", "domain", "dtype"), (str, "a string")),
    **dict.fromkeys(("shape", "outputs"), (list | tuple, "a list")),
    "attrs": (dict, "another node's, or set key by key as in `attrs.axis: 1`"),
}


def complete(graph: Any, change: Rewritten) -> None:
    roots: defaultdict[int, dict[int, tuple[Props, int]]] = defaultdict(dict)
    for props, old_output, vertex, output in change.replaced:
        roots[vertex].setdefault(output, (props, old_output))
    changed: dict[int, bool] = {}
    for vertex in _operands_first(graph, change.created):
        _check_kinds(props := graph.pmap[vertex])
        before, is_new = result_types(props), "_origin" not in props and "outputs" not in props
        if is_constant(props) and "_origin" not in props:
            _complete_constant(props, roots[vertex])
        if is_constant(props):
            props.pop("items", None)
            props.update({} if is_trained(graph, props) else constant_items(props))
        elif props.get("_type") == "Input" and 0 in roots[vertex] and is_new:
            known = result_type(*roots[vertex][0]) | {"name": value_name(*roots[vertex][0])}
            props.update(
                {k: known[k] for k in ("name", "dtype", "shape") if k in known} | dict(props)
            )
        elif props.get("_type") not in BOUNDARY_TYPES:
            with suppress(ValueError):  # `save` reports such a node, unless a later rule mends it
                _complete_node(graph, vertex, roots[vertex] if is_new else None)
        after = result_types(props)
        # An AQL rule may have given an old constant another value, on which shapes can depend.
        if not is_new and (before != after or is_constant(props)):
            changed[vertex] = any(map(contradicts, before, after))
    for old, old_output, vertex, output in change.replaced:
        if graph.check_vx(vertex):
            props = graph.pmap[vertex]
            was, now = result_type(old, old_output), result_type(props, output)
            if "items" in was and was == now | {"is_fixed": True}:
                continue  # the readers already had the same type and items
            if was != now or is_constant(props):
                changed[vertex] = changed.get(vertex, False) or contradicts(was, now)
    if SYMBOL_COUNT in graph.pmap:
        changed = dict.fromkeys(_reweighed(graph, change), False) | changed
    update_readers(graph, changed)


def _check_kinds(props: Props) -> None:
    for key, (kind, wanted) in _KINDS.items():
        if (value := props.get(key)) is not None and not isinstance(value, kind):
            raise RewriteError(
                f"the {key} of a rule's {props.get('_type')} must be {wanted}, not {value!r:.60}"
            )


def _operands_first(graph: Any, vertices: list[int]) -> list[int]:
    """A new vertex may read one that a later match of the same pass made."""
    own = set(vertices)
    operands = {vertex: [v for v in graph.in_vx(vertex) if v in own] for vertex in vertices}
    try:
        return list(TopologicalSorter(operands).static_order())
    except CycleError:
        return vertices


def _complete_constant(props: Props, roots: Roots) -> None:
    root = roots.get(0)
    try:
        array = _array(props, result_type(*root).get("dtype") if root else None)
        # A large one is described by an empty stand-in, which spares a copy.
        shown = describe_tensor(numpy_helper.from_array(_emptied(array)))
    except (ValueError, TypeError, OverflowError, KeyError, NotImplementedError) as error:
        raise RewriteError(f"a rule cannot make this {props['_type']}: {error}") from None
    for key in ("value", HIDDEN_VALUE, "attrs"):
        props.pop(key, None)
    is_shown = array.size <= SMALL and "value" in shown
    # Hashing and saving both need the bytes in order, which for a transpose is slow to bring about.
    hidden = {"dtype": shown["dtype"], HIDDEN_VALUE: np.asarray(array, order="C")}
    props.update(shown if is_shown else hidden)
    props["shape"] = list(array.shape)
    with_scalar(props)
    name = value_name(*root) if root else ""
    if props["_type"] == "Initializer":
        props.setdefault("name", name)
    else:
        props.setdefault("name", root[0].get("name", "") if root else "")
        props.setdefault("outputs", [name or "constant"])
        described = {key: props[key] for key in ("dtype", "shape", "value") if key in props}
        props.update(domain="", attrs={"value": described})


def _emptied(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    return array if array.size <= SMALL else np.empty(0, array.dtype)


def _array(props: Props, root_dtype: str | None) -> np.ndarray[Any, Any]:
    value = props.get("value", props.get(HIDDEN_VALUE))
    if value is None and props.get("attrs"):
        return numpy_helper.to_array(stated_tensor(Source(), props)[0])
    if isinstance(value, np.ndarray | np.generic):
        dtype = props.get("dtype") and helper.tensor_dtype_to_np_dtype(dtype_code(props["dtype"]))
        return np.asarray(value, dtype)
    dtype = props.get("dtype") or root_dtype or _DTYPES_BY_KIND.get(np.asarray(value).dtype.kind)
    return make_array({**props, "dtype": dtype})


def _complete_node(graph: Any, vertex: int, roots: Roots | None) -> None:
    """`roots` is None for a node that was there before."""
    props, operator = graph.pmap[vertex], Operator(graph, vertex)
    operator.settle()
    expected = result_types(props)
    if roots is not None:
        props.setdefault("name", roots[min(roots)][0].get("name", "") if roots else "")
        props.setdefault("domain", "")
        props.setdefault("attrs", {})
        props["outputs"] = list(_result_names(props, roots, operator.result_count()))
        expected = [
            (result_type(*roots[output]) if output in roots else {}) | stated
            for output, stated in enumerate(result_types(props))
        ]
    set_result_types(props, inferred_results(graph, vertex, expected))


def _result_names(props: Props, roots: Roots, count: int) -> Iterator[str]:
    for output in range(count):
        name = value_name(*roots[output]) if output in roots else ""
        yield name or f"{props['name'] or props.get('_type')}_output_{output}"


def _reweighed(graph: Any, change: Rewritten) -> Iterator[int]:
    """The large constants that have gained or lost a reader, on which `is_fixed` depends."""
    operands = (operand for vertex in change.created for operand in graph.in_vx(vertex))
    for vertex in {*change.released, *operands}:
        if is_constant(props := graph.pmap[vertex]) and byte_size(props) > most_growth(graph):
            yield vertex
