"""The types of one node's results, from its properties and those of its operands."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import onnx

from loom.dialects.onnx._load import TYPE_KEYS
from loom.dialects.onnx._protos import dtype_code, make_attribute, make_tensor
from loom.dialects.onnx._tensors import describe_type

Known: TypeAlias = dict[str, Any]
"""What is known of one value: its `dtype`, its `shape` and, for an operand, its `value`."""

_FAILURES = (
    onnx.shape_inference.InferenceError,
    onnx.checker.ValidationError,
    IndexError,
    OverflowError,
    RuntimeError,
    TypeError,
    ValueError,
)


def result_type(props: Mapping[str, Any], output: int) -> Known:
    if output:
        results = props.get("_results", ())
        props = results[output] if output < len(results) else {}
    return {key: props[key] for key in TYPE_KEYS if props.get(key) is not None}


def result_types(props: Mapping[str, Any]) -> list[Known]:
    return [result_type(props, output) for output in range(len(props.get("outputs") or [""]))]


def set_result_types(props: dict[str, Any], types: Sequence[Known]) -> None:
    for key in (*TYPE_KEYS, "_results"):
        props.pop(key, None)
    props.update(types[0], **({"_results": list(types)} if len(types) > 1 else {}))


def type_proto(known: Known) -> onnx.TypeProto:
    if "dtype" not in known:
        return onnx.TypeProto()
    return onnx.helper.make_tensor_type_proto(dtype_code(known["dtype"]), known.get("shape"))


def infer(
    schema: onnx.defs.OpSchema,
    attrs: Mapping[str, Any],
    operands: Sequence[Known | None],
    results: int,
) -> list[Known] | None:
    """None if ONNX refuses the node, or needs more than properties show, such as a body."""
    present = {f"operand {slot}": known for slot, known in enumerate(operands) if known is not None}
    node = onnx.NodeProto(
        op_type=schema.name,
        domain=schema.domain,
        input=["" if known is None else f"operand {slot}" for slot, known in enumerate(operands)],
        output=[f"result {output}" for output in range(results)],
    )
    try:
        declared: Mapping[str, Any] = schema.attributes
        node.attribute.extend(
            make_attribute(key, value, int(declared[key].type))
            for key, value in attrs.items()
            if key in declared and value is not None
        )
        types = {name: type_proto(known) for name, known in present.items()}
        data = {name: make_tensor(known) for name, known in present.items() if "value" in known}
        found = onnx.shape_inference.infer_node_outputs(schema, node, types, data)
    except _FAILURES:
        return None
    return [describe_type(found[name]) if name in found else {} for name in node.output]


def contradicts(one: Known, other: Known) -> bool:
    if "dtype" in one and "dtype" in other and one["dtype"] != other["dtype"]:
        return True
    if "shape" not in one or "shape" not in other:
        return False
    return len(one["shape"]) != len(other["shape"]) or any(
        isinstance(a, int) and isinstance(b, int) and a != b
        for a, b in zip(one["shape"], other["shape"], strict=True)
    )


def completed(inferred: Known, expected: Known) -> Known:
    """What was inferred, with its gaps filled from what was expected, unless the two disagree."""
    if contradicts(inferred, expected):
        return inferred
    known = expected | inferred
    if "shape" in inferred and "shape" in expected:
        pairs = zip(inferred["shape"], expected["shape"], strict=True)
        known["shape"] = [new if isinstance(new, int) or old is None else old for new, old in pairs]
    return known
