"""What is known of one node's results, from its attributes and what is known of its operands."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import onnx

from loom.dialects.onnx._call import Call, Known, is_static
from loom.dialects.onnx._infer_items import result_items
from loom.dialects.onnx._infer_shape import result_shapes
from loom.dialects.onnx._protos import dtype_code, make_attribute, make_tensor
from loom.dialects.onnx._sizes import Size, is_invented
from loom.dialects.onnx._tensors import RESULT_KEYS, describe_type

_FAILURES = (
    onnx.shape_inference.InferenceError,
    onnx.checker.ValidationError,
    ArithmeticError,
    AttributeError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)
_LISTS = ("shape", "items")
_MOST_REMEMBERED = 1 << 14
_remembered: dict[str, list[Known] | None] = {}
"""Layers repeat, and so do the questions."""


def result_type(props: Mapping[str, Any], output: int) -> Known:
    if output:
        results = props.get("_results", ())
        props = results[output] if output < len(results) else {}
    return {key: props[key] for key in RESULT_KEYS if props.get(key) is not None}


def value_name(props: Mapping[str, Any], output: int) -> str:
    names = props.get("outputs") or [props.get("name")]
    return str(names[output] or "") if output < len(names) else ""


def result_types(props: Mapping[str, Any]) -> list[Known]:
    return [result_type(props, output) for output in range(len(props.get("outputs") or [""]))]


def set_result_types(props: dict[str, Any], types: Sequence[Known]) -> None:
    for key in (*RESULT_KEYS, "_results"):
        props.pop(key, None)
    props.update(types[0], **({"_results": list(types)} if len(types) > 1 else {}))


def type_proto(known: Known) -> onnx.TypeProto:
    """For a model, which is to have no symbols but its own."""
    if "dtype" not in known:
        return onnx.TypeProto()
    shape = known.get("shape") and [
        None if is_invented(size) or str(size).startswith("{") else size for size in known["shape"]
    ]
    return onnx.helper.make_tensor_type_proto(dtype_code(known["dtype"]), shape)


def infer(schema: onnx.defs.OpSchema, call: Call) -> list[Known] | None:
    """None if ONNX refuses the node, or needs more than properties show, such as a body."""
    key = f"{schema.domain}{call!r}"
    if key not in _remembered:
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        try:
            found = _inferred(schema, call)
        except _FAILURES:
            found = None
        _remembered[key] = found
    else:
        found = _remembered.get(key)
    return found and [
        {key: list(fact) if key in _LISTS else fact for key, fact in known.items()}
        for known in found
    ]


def _inferred(schema: onnx.defs.OpSchema, call: Call) -> list[Known]:
    results = _by_onnx(schema, call)
    theirs = [known.pop("shape", None) for known in results]
    if schema.domain:
        return results
    for known, shape in zip(results, result_shapes(call, theirs), strict=True):
        if shape is not None:
            known["shape"] = [None if isinstance(s, int) and s < 0 else s for s in shape]
    if call.op_type in ("GreaterOrEqual", "LessOrEqual"):  # which ONNX infers only from opset 16
        results[0]["dtype"] = "bool"
    try:
        return [a | b for a, b in zip(results, result_items(call, results), strict=True)]
    except _FAILURES:
        return results


def _by_onnx(schema: onnx.defs.OpSchema, call: Call) -> list[Known]:
    """ONNX is given stand-ins for the symbols, so that any name that it makes up is told apart."""
    present = {str(slot): known for slot, known in enumerate(call.operands) if known is not None}
    node = onnx.NodeProto(
        op_type=schema.name,
        domain=schema.domain,
        input=["" if known is None else str(slot) for slot, known in enumerate(call.operands)],
        output=[f"result {output}" for output in range(call.results)],
    )
    declared: Mapping[str, Any] = schema.attributes if call.attrs else {}
    node.attribute.extend(
        make_attribute(key, value, int(declared[key].type))
        for key, value in call.attrs.items()
        if key in declared and value is not None
    )
    names: dict[str, str] = {}
    types, data = {}, {}
    for name, known in present.items():
        shape = known.get("shape") and [
            names.setdefault(size, f"s{len(names)}") if isinstance(size, str) else size
            for size in known["shape"]
        ]
        types[name] = type_proto(known | {"shape": shape})
        if "value" in known or is_static(known.get("items")):
            data[name] = make_tensor({"value": known.get("items")} | known)
    found = onnx.shape_inference.infer_node_outputs(schema, node, types, data)
    symbols = {stand_in: size for size, stand_in in names.items()}
    results = [describe_type(found[name]) if name in found else {} for name in node.output]
    for known in results:
        if "shape" in known:
            known["shape"] = [symbols.get(s) if isinstance(s, str) else s for s in known["shape"]]
    return results


def with_symbols(known: Known, invent: Callable[[], str]) -> Known:
    if None not in known.get("shape", ()):
        return known
    return known | {"shape": [invent() if size is None else size for size in known["shape"]]}


def without_symbols(known: Known) -> Known:
    """With None for each size that has only an invented name."""
    shown = dict(known)
    for key in _LISTS:
        if key in known:
            shown[key] = [None if is_invented(size) else size for size in known[key]]
    if set(shown.get("items", ())) == {None}:
        del shown["items"]
    return shown


def contradicts(one: Known, other: Known) -> bool:
    if "dtype" in one and "dtype" in other and one["dtype"] != other["dtype"]:
        return True
    return any(
        len(one[key]) != len(other[key])
        or any(
            isinstance(a, int) and isinstance(b, int) and a != b
            for a, b in zip(one[key], other[key], strict=True)
        )
        for key in _LISTS
        if key in one and key in other
    )


def completed(inferred: Known, expected: Known, is_same_value: bool) -> Known:
    """What was inferred, with its gaps filled from what was expected, unless the two disagree.

    A value that is known to be the same keeps its symbols, which other values share, and its items.
    """
    if contradicts(inferred, expected):
        return inferred
    kept = ("dtype", *_LISTS) if is_same_value else ("dtype", "shape")
    known = {key: expected[key] for key in kept if key in expected} | inferred
    for key in kept[1:]:
        if key in inferred and key in expected:
            pairs = zip(inferred[key], expected[key], strict=True)
            known[key] = [min(p[::-1] if is_same_value else p, key=_vagueness) for p in pairs]
    return known


def _vagueness(size: Size) -> int:
    return 3 if size is None else 2 if is_invented(size) else isinstance(size, str)
