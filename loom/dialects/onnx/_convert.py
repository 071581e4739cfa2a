"""Change a model's opset, where that keeps its meaning. ONNX's version converter raises it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import onnx
import onnx.version_converter

from loom.dialects.onnx._attributes import domain_name
from loom.dialects.onnx._call import Known
from loom.dialects.onnx._infer import type_proto
from loom.dialects.onnx._lower_nodes import Lowering
from loom.dialects.onnx._protos import operator_schema
from loom.dialects.onnx._scopes import (
    all_graphs,
    all_names,
    all_nodes,
    constants_as_nodes,
    replace_all,
    unlist_initializers,
)
from loom.dialects.onnx._softmax import SOFTMAXES, is_flattening, modern_softmax, with_last_axes
from loom.dialects.onnx._tensors import is_small

_REDEFINED_IN = {"Hardmax": 13, "Resize": 11, "Scan": 9, "Upsample": 11}
"""Operators whose meaning or defaults changed in an opset, which the converter may overlook."""
_STAND_IN = "loom.stand-in"
_FAILURES = (
    onnx.version_converter.ConvertError,
    onnx.checker.ValidationError,
    onnx.shape_inference.InferenceError,
    IndexError,
    RuntimeError,
    ValueError,
)


class ConversionError(Exception):
    """Why a model has to stay at its opset."""


def convert(model: onnx.ModelProto, target: int, known: Mapping[str, Known] | None = None) -> None:
    """Change the model in place, unless it has that opset or a later one.

    `known` has types of the main graph's values. Those that the model declares are not trusted.
    """
    version = _opset(model)
    if version < target:
        if model.training_info or model.graph.sparse_initializer:
            raise ConversionError("it has training information or sparse initializers")
        if any(function.overload for function in model.functions):
            raise ConversionError("it has overloaded functions")
        if model.ir_version < 4:
            unlist_initializers(model.graph)
        outline = _outline(model, known or {})
        if version < 13 <= target:
            with_last_axes(outline, known or {})
            nodes = [node for own in (outline.graph, *model.functions) for node in all_nodes(own)]
            # Only from opset 14 on can Reshape give a size of 0.
            target = max(target, 14) if any(map(is_flattening, nodes)) else target
        needed = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", target)])
        model.ir_version = outline.ir_version = max(model.ir_version, needed)
        present = {tensor.name for tensor in outline.graph.initializer}
        _convert_graph(outline, target)
        model.graph.initializer.extend(
            tensor for tensor in outline.graph.initializer if tensor.name not in present
        )
        replace_all(model.graph.node, outline.graph.node)
        _set_opset(model, target)
    for function in model.functions:
        if 0 < _opset(function) < target:
            _convert_function(function, model.ir_version, max(target, version))


def convert_exactly(model: onnx.ModelProto, target: int, known: Mapping[str, Known]) -> None:
    """As `convert`, but down as well as up."""
    version = _opset(model)
    convert(model, target, known)
    if version < target < _opset(model):
        raise ConversionError("Softmax or LogSoftmax over several axes needs opset 14")
    obstacles: set[str] = set()
    owners: list[onnx.ModelProto | onnx.FunctionProto] = [model, *model.functions]
    for owner in owners:
        if _opset(owner) > target:
            lowering = Lowering(_opset(owner), target, model.ir_version)
            if isinstance(owner, onnx.ModelProto):
                obstacles.update(lowering.lower(owner.graph, known, {}))
            else:
                obstacles.update(lowering.lower(owner, {}, {}))
            _set_opset(owner, target)
    if obstacles:
        raise ConversionError(f"these operators are in the way: {', '.join(sorted(obstacles))}")


def _opset(owner: onnx.ModelProto | onnx.FunctionProto) -> int:
    return max((e.version for e in owner.opset_import if not domain_name(e.domain)), default=0)


def _set_opset(owner: onnx.ModelProto | onnx.FunctionProto, version: int) -> None:
    for entry in owner.opset_import:
        if not domain_name(entry.domain):
            entry.version = version


def _convert_function(function: onnx.FunctionProto, ir_version: int, target: int) -> None:
    outline = onnx.ModelProto(ir_version=ir_version, opset_import=function.opset_import)
    graph = outline.graph
    graph.node.extend(function.node)
    graph.input.extend(onnx.ValueInfoProto(name=name) for name in function.input)
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in function.output)
    try:
        _convert_graph(outline, target)
    except ConversionError as error:
        raise ConversionError(f"in the function {function.name}, {error}") from error
    constants_as_nodes(graph)
    replace_all(function.node, graph.node)
    _set_opset(function, target)


def _convert_graph(outline: onnx.ModelProto, target: int) -> None:
    """The converter drops what it does not know, so only its nodes and new constants are taken."""
    version, graph = _opset(outline), outline.graph
    _refuse_risks(graph, version, target)
    names = all_names(graph)
    set_aside = _set_aside(outline, version, target)
    with _explained():
        result = onnx.version_converter.convert_version(outline, target).graph
    taken = names | all_names(result)
    # Inner bodies go first, since copying a node also copies its bodies as they are then.
    for own in reversed(list(all_graphs(result))):
        nodes = []
        for node in own.node:
            if node.name in set_aside:
                old = set_aside[node.name]
                old.input[:], old.output[:] = node.input, node.output
                nodes += modern_softmax(old, taken) if _is_softmax(old) else [old]
            elif _is_new_constant(node, names):
                own.initializer.append(node.attribute[0].t)
                own.initializer[-1].name = node.output[0]
            else:
                nodes.append(node)
        replace_all(own.node, nodes)
        del own.value_info[:]
    graph.initializer.extend(tensor for tensor in result.initializer if tensor.name not in names)
    replace_all(graph.node, result.node)
    _set_opset(outline, target)


def _is_softmax(node: onnx.NodeProto) -> bool:
    return node.op_type in SOFTMAXES and not domain_name(node.domain) and not _refers(node)


def _refers(node: onnx.NodeProto) -> bool:
    return any(attribute.ref_attr_name for attribute in node.attribute)


def _is_new_constant(node: onnx.NodeProto, old_names: set[str]) -> bool:
    is_constant = node.op_type == "Constant" and not node.domain
    return is_constant and node.output[0] not in old_names and node.attribute[0].name == "value"


def _set_aside(outline: onnx.ModelProto, version: int, target: int) -> dict[str, onnx.NodeProto]:
    """Put stand-ins for the nodes that the converter gets wrong, and give those by their names."""
    originals: dict[str, onnx.NodeProto] = {}
    for node in list(all_nodes(outline.graph)):
        if _is_softmax(node) and version < 13 <= target:
            stand_in = onnx.NodeProto(op_type="Identity")
        elif _refers(node):
            if not domain_name(node.domain) and not _is_alike(node, version, target):
                raise ConversionError(
                    f"{node.op_type} takes an attribute from the caller, and changes by opset "
                    f"{target}"
                )
            stand_in = onnx.NodeProto(op_type="StandIn", domain=_STAND_IN)
        else:
            continue
        stand_in.name = f"{_STAND_IN}.{len(originals)}"
        stand_in.input[:], stand_in.output[:] = node.input, node.output
        originals.setdefault(stand_in.name, onnx.NodeProto()).CopyFrom(node)
        node.CopyFrom(stand_in)
    if originals:
        outline.opset_import.add(domain=_STAND_IN, version=1)
    return originals


def _is_alike(node: onnx.NodeProto, version: int, target: int) -> bool:
    """Whether the node can stay as it is: the two versions differ at most in their dtypes."""

    def signature(opset: int) -> Any:
        schema = operator_schema(node.op_type, "", opset)
        return schema and (
            {key: own.default_value for key, own in schema.attributes.items()},
            [formal.name for formal in (*schema.inputs, *schema.outputs)],
        )

    if any(attribute.HasField("g") for attribute in node.attribute):
        return False
    return node.op_type in ("Cast", "Constant") or signature(version) == signature(target)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except _FAILURES as error:
        # The converter's own messages start with the C++ assertion that failed.
        reason = re.sub(r"(?s).*Assertion `.*?` failed[:.]?", "", str(error)).strip()
        reason = reason.partition("\n")[0].removeprefix("Warning: ").rstrip(". ")
        if found := re.match(r"No Adapter (?:From|To) Version \$?(\d+) for (\w+)", reason):
            reason = f"ONNX's converter cannot take {found[2]} past opset {found[1]}"
        elif found := re.match(r"Op '%s' has no registered schema.*\.(\D+)", reason):
            reason = f"ONNX has no operator {found[1]}"
        elif not reason or re.search(r"::|_Map_base|\.(cc|h):\d|%[sdlz]", reason):
            reason = "ONNX's converter refuses one of its nodes"
        raise ConversionError(reason) from error


def _refuse_risks(graph: onnx.GraphProto, version: int, target: int) -> None:
    if version < 7:
        raise ConversionError("broadcasting had another meaning before opset 7")
    operators = {node.op_type for node in all_nodes(graph) if not domain_name(node.domain)}
    redefined = [
        f"{operator} changed in opset {opset}"
        for operator, opset in _REDEFINED_IN.items()
        if operator in operators and version < opset <= target
    ]
    if redefined:
        raise ConversionError(", and ".join(redefined))
    if version < 12 <= target and _reads_dropout_mask(graph):
        raise ConversionError("the mask of Dropout is read, and changed in opset 12")


def _reads_dropout_mask(graph: onnx.GraphProto) -> bool:
    dropouts = [n for n in all_nodes(graph) if n.op_type == "Dropout" and not domain_name(n.domain)]
    masks = {name for node in dropouts for name in node.output[1:] if name}
    read = {name for node in all_nodes(graph) for name in node.input}
    read.update(value.name for own in all_graphs(graph) for value in own.output)
    return not masks.isdisjoint(read)


def _outline(model: onnx.ModelProto, known: Mapping[str, Known]) -> onnx.ModelProto:
    """The model with inputs in place of its weights, and without the types that it declares."""
    graph = model.graph
    inputs = {value.name for value in graph.input}
    constants = [tensor for tensor in graph.initializer if tensor.name not in inputs]
    weights = [
        onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        for tensor in constants
        if not is_small(tensor)
    ]
    outline = onnx.ModelProto(
        ir_version=model.ir_version,
        opset_import=model.opset_import,
        graph=onnx.GraphProto(
            name="outline",
            node=graph.node,
            input=[*graph.input, *weights],
            output=[onnx.ValueInfoProto(name=value.name) for value in graph.output],
            initializer=[tensor for tensor in constants if is_small(tensor)],
        ),
    )
    for own in all_graphs(outline.graph):
        del own.value_info[:]
    # Nothing can be inferred past an operator that ONNX does not know.
    for name in (name for node in graph.node if domain_name(node.domain) for name in node.output):
        if "dtype" in known.get(name, {}):
            outline.graph.value_info.add(name=name, type=type_proto(known[name]))
    return outline
