"""What each vertex stands for in the saved model, before any value has its name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import onnx

from loom import topological_order
from loom.dialects.onnx._attributes import AttributeReader, domain_name, is_implied
from loom.dialects.onnx._constants import is_constant_node, stated_tensor
from loom.dialects.onnx._infer import result_type, type_proto, value_name
from loom.dialects.onnx._load import BOUNDARY_TYPES, describe_node
from loom.dialects.onnx._operands import Value, check_arity, operand_slots, uses_of
from loom.dialects.onnx._protos import (
    LATER_OPSET,
    copy_except,
    dtype_code,
    make_attribute,
    operator_schema,
    same,
)
from loom.dialects.onnx._source import Source
from loom.dialects.onnx._tensors import RESULT_KEYS, describe_type
from loom.dialects.onnx._weights import Weights
from loom.dialects.onnx._wiring import captured_names
from loom.errors import CycleError

_DESCRIBING = {"name", *RESULT_KEYS}
_KEYS = {
    "input": _DESCRIBING | {"has_default"},
    "initializer": _DESCRIBING | {"value", "scalar"},
    "node": _DESCRIBING | {"domain", "attrs", "outputs"},
    "output": _DESCRIBING,
}
"""The properties that each kind of part is built from, or that only describe its results."""


@dataclass(slots=True)
class ModelPart:
    """An input, initializer, node or output. `proto` may be the source's own: never change it."""

    kind: str
    proto: Any
    name: str
    position: int | None = None  # among the source's parts of this kind
    results: list[str] = field(default_factory=list)  # the names that its values would like
    old_results: list[str] = field(default_factory=list)
    operands: list[Value | None] = field(default_factory=list)
    captured: dict[str, Value] = field(default_factory=dict)
    changed: bool = False  # whether its results may have other types than they had
    most_results: int | None = None
    later_opset: int | None = None
    unsaved: list[str] = field(default_factory=list)  # properties that have no place in a model

    def reads(self) -> list[Value]:
        return [value for value in (*self.operands, *self.captured.values()) if value]


class Plan:
    """The parts by vertex, the order to write them in, and what stands in the way."""

    def __init__(self, graph: Any, source: Source) -> None:
        self.source, self.weights = source, Weights(source.weights)
        self.opsets = dict(graph.pmap.get("opsets", {}))
        self.parts: dict[int, ModelPart] = {}
        self.faults: list[tuple[int | None, str]] = []
        self.props = {vertex: graph.pmap[vertex] for vertex in sorted(graph.vertices)}
        self._graph = graph
        self._reader = AttributeReader(source.model, source.types)
        for vertex in self.props:
            try:
                self.parts[vertex] = self._part(vertex)
            except (ValueError, TypeError, OverflowError) as error:
                self.faults.append((vertex, str(error)))
        self.order: list[int] = []
        if not self.faults:
            self.faults += (*self._result_faults(), *self._boundary_faults(), *self._sort())

    def of_kind(self, kind: str) -> list[tuple[int, ModelPart]]:
        """In the source's order, with new ones last."""
        found = [(vertex, part) for vertex, part in self.parts.items() if part.kind == kind]
        return sorted(found, key=lambda item: (item[1].position is None, item[1].position or 0))

    def _part(self, vertex: int) -> ModelPart:
        props = self.props[vertex]
        kind = props.get("_type")
        if not kind or not isinstance(kind, str):
            raise ValueError("it needs a _type: an operator, or Initializer")
        if not isinstance(props.get("name") or "", str):
            raise ValueError("its name must be a string")
        origin = self.source.part(props["_origin"]) if "_origin" in props else ("", None, None)
        expected = kind.lower() if kind in BOUNDARY_TYPES else "node"
        _, position, proto = origin if origin[0].endswith(expected) else ("", None, None)
        part = ModelPart(expected, proto, props.get("name") or "", position)
        own = _KEYS[expected] | (_KEYS["initializer"] if is_constant_node(props) else set())
        part.unsaved = [k for k in props if k not in own and str(k)[:1] != "_"]
        part.unsaved = [key for key in part.unsaved if props[key] is not None]
        uses = uses_of(self._graph, vertex, self.props)
        if expected == "node":
            self._node(part, props, uses)
        elif expected == "output":
            if len(uses) != 1:
                raise ValueError(f"an output needs one value, and it has {len(uses)}")
            part.operands = [uses[0].value]
            source = self.props[uses[0].value.vertex]
            known = result_type(source, uses[0].value.output) if proto is None else {}
            part.name = part.name or value_name(source, uses[0].value.output)
            _overlay_type(part, known | dict(props))
        else:
            if uses:
                raise ValueError(f"it can have no operands, and reads {uses[0].value.vertex}")
            if proto is not None:
                part.old_results = [getattr(proto, "values", proto).name]
            part.results = [part.name or "constant"]
            if expected == "input":
                _overlay_type(part, props)
            else:
                part.proto, is_original = stated_tensor(self.source, props, self.weights)
                part.changed = not is_original
        return part

    def _node(self, part: ModelPart, props: Mapping[str, Any], uses: list[Any]) -> None:
        old, domain = part.proto, domain_name(props.get("domain") or "")
        op_type = props["_type"]
        if op_type.removeprefix(f"{domain}.") in BOUNDARY_TYPES:
            op_type = op_type.removeprefix(f"{domain}.")
        is_new = old is None or (old.op_type, domain_name(old.domain)) != (op_type, domain)
        version = self.opsets.setdefault(domain, 1) if is_new else self.opsets.get(domain, 1)
        if not domain and props.get(LATER_OPSET, 0) > version:
            version = part.later_opset = props[LATER_OPSET]
        schema = operator_schema(op_type, domain, version)
        if is_new and schema is None and not domain and not self._is_function(op_type):
            raise ValueError(f"opset {version} has no operator {op_type}")

        named = self._attribute_names(part, props, schema, (domain, op_type), is_new)
        stated = {key: props[key] for key in part.unsaved if key in named}
        part.unsaved = [key for key in part.unsaved if key not in stated]
        attributes = self._attributes(old, props, stated, schema, is_new)
        if is_new or attributes is not None:
            part.changed, part.proto = True, onnx.NodeProto()
            if old is not None:
                copy_except(old, part.proto, "attribute", *(["overload"] if is_new else []))
            part.proto.attribute.extend(attributes or ())
            if is_new:
                part.proto.op_type, part.proto.domain = op_type, domain

        part.operands = operand_slots(uses, schema, is_new)
        filled = [index for index, value in enumerate(part.operands) if value]
        if is_new or filled != [index for index, name in enumerate(old.input) if name]:
            part.changed = True
            if schema is not None:
                check_arity(part.operands, schema)
        part.captured = {use.captured: use.value for use in uses if use.captured is not None}
        if unpaired := part.captured.keys() ^ set(captured_names(part.proto)):
            name = min(unpaired)
            if name in part.captured:
                raise ValueError(f"an edge says that it captures {name!r}, which no body reads")
            raise ValueError(f"its body reads {name!r}, and no edge gives that")

        part.old_results = [] if old is None else list(old.output)
        part.results = list(props.get("outputs", ()))
        if not all(isinstance(name, str | None) for name in part.results):
            raise ValueError("its outputs must be a list of names")
        if is_new:
            part.most_results = schema.max_output if schema else None
            del part.results[part.most_results or len(part.results) :]
            for index in range(len(part.results), schema.min_output if schema else 1):
                part.results.append(_result_name(part, index))
        elif schema is not None:
            part.most_results = max(schema.max_output, len(part.results))

    def _is_function(self, name: str) -> bool:
        return any(function.name == name for function in self.source.model.functions)

    def _attribute_names(
        self, part: ModelPart, props: Mapping[str, Any], schema: Any, operator: Any, is_new: bool
    ) -> set[str]:
        """The properties that set an attribute."""
        if is_constant_node(props):
            return set()
        if schema is not None:
            return set(schema.attributes)
        for function in self.source.model.functions:
            if (domain_name(function.domain), function.name) == operator:
                return {*function.attribute, *(a.name for a in function.attribute_proto)}
        # Nothing says which attributes another maker's operator has.
        return set(part.unsaved) if is_new else set(props.get("attrs") or ())

    def _attributes(
        self,
        old: Any,
        props: Mapping[str, Any],
        stated: Mapping[str, Any],
        schema: onnx.defs.OpSchema | None,
        is_new: bool,
    ) -> list[onnx.AttributeProto] | None:
        """The node's attributes, or None if they are its origin's."""
        if is_constant_node(props):
            tensor, is_original = stated_tensor(self.source, props, self.weights)
            if is_original and not is_new:
                return None
            key = "value" if isinstance(tensor, onnx.TensorProto) else "sparse_value"
            return [onnx.helper.make_attribute(key, tensor)]
        declared: Mapping[str, Any] = schema.attributes if schema else {}
        attrs = {**(props.get("attrs") or {}), **stated}
        shown = {} if old is None else describe_node(old, self._reader.read(old), {})["attrs"]
        if not is_new and same(attrs, shown):
            return None
        written = {} if old is None else {a.name: a for a in old.attribute}
        attributes = []
        for key, value in attrs.items():
            if key in shown and same(value, shown[key]) and not (is_new and key in stated):
                if key in written and (not is_new or schema is None or key in declared):
                    attributes.append(written[key])
            elif value is not None:
                if schema is not None and key not in declared:
                    if is_implied(key, value):
                        continue
                    raise ValueError(f"{schema.name} has no attribute {key!r}{_fate(schema, key)}")
                kind = written[key].type if key in written else None
                kind = int(declared[key].type) if schema else kind
                attributes.append(make_attribute(key, value, kind))
        for key in sorted(declared.keys() - {attribute.name for attribute in attributes}):
            if declared[key].required:
                if attrs.get(key) is None:
                    raise ValueError(f"it needs the attribute {key!r}")
                attributes.append(make_attribute(key, attrs[key], int(declared[key].type)))
        return attributes

    def _result_faults(self) -> Iterator[tuple[int, str]]:
        """Also gives a name to each result that is read and has none."""
        for vertex, part in self.parts.items():
            for producer, output in part.reads():
                source = self.parts[producer]
                if source.most_results is not None and output >= source.most_results:
                    yield vertex, f"it reads result {output} of vertex {producer}, which has fewer"
                    continue
                while len(source.results) <= output:
                    source.results.append(_result_name(source, len(source.results)))
                source.results[output] = source.results[output] or _result_name(source, output)

    def _boundary_faults(self) -> Iterator[tuple[int | None, str]]:
        inputs: set[str] = set()
        for vertex, part in self.of_kind("input"):
            if part.name in inputs:
                yield vertex, "another input has its name"
            inputs.add(part.name)
        seen: dict[str, Value | None] = {}
        for vertex, part in self.of_kind("output"):
            (value,) = part.reads()
            source = self.parts[value.vertex]
            if part.name in inputs and (source.kind, source.name) != ("input", part.name):
                yield vertex, "it has the name of an input, and another value"
            if seen.setdefault(part.name, value) != value:
                yield vertex, "it has the name of another output, and another value"
        if self.source.model.graph.output and not seen:
            yield None, "all its outputs have been removed"

    def _sort(self) -> Iterator[tuple[int, str]]:
        """Depth first, so that a sorted model keeps its order and new nodes precede their use."""
        try:
            self.order = topological_order(
                self._graph, operands=lambda v: [value.vertex for value in self.parts[v].reads()]
            )
        except CycleError as error:
            yield error.cycle[0], "it depends on itself"


def _result_name(part: ModelPart, index: int) -> str:
    return f"{part.name or part.proto.op_type}_output_{index}"


def _fate(schema: onnx.defs.OpSchema, key: str) -> str:
    """What has become of an attribute in another opset."""
    versions = (own for own in onnx.defs.get_all_schemas_with_history() if own.name == schema.name)
    has_it = [
        own.since_version
        for own in versions
        if own.domain == schema.domain and key in own.attributes
    ]
    operands = [operand.name for operand in schema.inputs]
    if has_it and min(has_it) > schema.since_version:
        return f"; it has one from opset {min(has_it)} on"
    if not has_it or key not in operands:
        return ""
    later = range(max(has_it), schema.since_version + 1)
    schemas = (onnx.defs.get_schema(schema.name, opset, schema.domain) for opset in later)
    since = next(own.since_version for own in schemas if key not in own.attributes)
    slot = operands.index(key)
    return f"; since opset {since} it is the operand in slot {slot}, so pass a constant there"


def _overlay_type(part: ModelPart, props: Mapping[str, Any]) -> None:
    """Of an input or an output."""
    if not part.name:
        raise ValueError(f"an {part.kind} needs a name")
    stated = {key: props[key] for key in ("dtype", "shape") if props.get(key) is not None}
    if part.proto is None and "dtype" not in stated:
        raise ValueError(f"a new {part.kind} needs a dtype and a shape")
    if part.proto is None or not same(stated, describe_type(part.proto.type)):
        old, part.changed = part.proto, True
        dtype_code(stated.get("dtype"))  # which refuses one that is missing or unknown
        part.proto = onnx.helper.make_value_info(part.name, type_proto(stated))
        if old is not None:
            copy_except(old, part.proto, "type")
