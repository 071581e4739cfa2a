"""Turn a graph back into an ONNX model: the source's own parts, with what was changed on top."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx

from loom import Graph
from loom.dialects.onnx._attributes import domain_name
from loom.dialects.onnx._call import Known
from loom.dialects.onnx._external import all_tensors
from loom.dialects.onnx._infer import result_type
from loom.dialects.onnx._load import build_graph
from loom.dialects.onnx._names import name_nodes, name_values, rename_in_bodies
from loom.dialects.onnx._operands import Value
from loom.dialects.onnx._plan import ModelPart, Plan
from loom.dialects.onnx._protos import copy_except
from loom.dialects.onnx._raise_opset import make_room, reach_opset, waiting_domain
from loom.dialects.onnx._scopes import all_graphs, unlist_initializers
from loom.dialects.onnx._source import source_of
from loom.dialects.onnx._wiring import bodies
from loom.dialects.onnx._write import check_model, outline_fault, write_model
from loom.errors import ArgumentTypeError, GraphError

_REBUILT = (
    "input",
    "initializer",
    "sparse_initializer",
    "node",
    "output",
    "value_info",
    "quantization_annotation",
)


def save(
    graph: Any, path: str | os.PathLike[str] | None = None, *, check: bool = False
) -> onnx.ModelProto:
    """The model that a graph from `load` now stands for; with a `path`, also written there.

    A graph that is no model raises `GraphError`, as with `check` does one that `onnx.checker`
    refuses. Nothing is written then. External weights are never held in memory.
    """
    if path is not None and not isinstance(path, str | os.PathLike):
        raise ArgumentTypeError(f"save writes to a path, not to {type(path).__name__}")
    built = Built(graph)
    if path is not None:
        built.write(Path(path), check=check)
    for tensor in all_tensors(built.model) if built.result.weights else ():
        built.result.weights.restore(tensor)
    if check and path is None:
        check_model(built.model)
    return built.model


def reloaded(graph: Any, opset: int | None = None) -> Graph:
    """`load(save(graph))`, but the two graphs share their weights."""
    return build_graph(Built(graph, opset=opset).result)


class Built:
    """The model that a graph stands for, with its large weights still held beside it.

    Without `convert`, the nodes of a later opset are left waiting for it. With `opset`, the
    model is converted to exactly that one.
    """

    def __init__(self, graph: Any, *, convert: bool = True, opset: int | None = None) -> None:
        graph = in_memory(graph)
        self._source = source_of(graph)
        plan = Plan(graph, self._source)
        if plan.faults:
            raise GraphError(_describe_fault(plan))
        _report_unsaved(plan)
        builder = _Builder(plan)
        self.model = builder.build(graph.pmap)
        has_later = any(part.later_opset for part in plan.parts.values())
        if opset is not None:
            reach_opset(self.model, builder.types(), self._source.loaded, opset)
        elif convert and (has_later or self._source.has_new_bodies):
            make_room(self.model, builder.types(), self._source.loaded)
        self.result = self._source.with_model(self.model, plan.weights)

    def write(self, path: Path, *, check: bool = False) -> None:
        """As `save` does, but the weights go straight to the file."""
        write_model(self.result, self._source, path, check)

    def require_as_valid_as_loaded(self) -> None:
        """Raise if `onnx.checker` refuses this model, and accepts the one that was loaded."""
        if (fault := outline_fault(self.model)) and not outline_fault(self._source.loaded):
            raise GraphError(
                f"{fault}\nThe original passes, so a rule is wrong. Nothing was written."
            )

    def serialized(self) -> bytes:
        return b"".join(self.result.weights.serialize(self.model))


def in_memory(graph: Any) -> Any:
    if hasattr(graph, "__loom_graph__"):
        graph = graph.__loom_graph__()
    if not hasattr(graph, "pmap"):
        raise ArgumentTypeError(f"expected a graph from load, not {type(graph).__name__}")
    graph = graph.load() if hasattr(graph, "load") else graph
    if getattr(graph.pmap.get("_source"), "bodies", None):
        from loom.dialects.onnx._stored_bodies import restore_bodies  # which imports this module

        restore_bodies(graph := graph.copy())
    return graph


def _describe_fault(plan: Plan) -> str:
    vertex, fault = plan.faults[0]
    more = f" (and {len(plan.faults) - 1:,} more)" if len(plan.faults) > 1 else ""
    if vertex is None:
        return f"cannot save the model: {fault}{more}"
    return f"cannot save {_describe_vertex(plan, vertex)}: {fault}{more}"


def _describe_vertex(plan: Plan, vertex: int) -> str:
    props = plan.props[vertex]
    name = f" {props['name']!r}" if props.get("name") else ""
    return f"vertex {vertex} ({props.get('_type')}{name})"


def _report_unsaved(plan: Plan) -> None:
    holders: dict[str, list[int]] = {}
    for vertex, part in plan.parts.items():
        for key in part.unsaved:
            holders.setdefault(key, []).append(vertex)
    for key, (first, *others) in holders.items():
        more = f" and {len(others):,} more" if others else ""
        warnings.warn(
            f"the property {key!r} of {_describe_vertex(plan, first)}{more} is not saved: "
            "the model has no place for it",
            UserWarning,
            stacklevel=4,
        )


class _Builder:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._old = plan, plan.source.model
        self._values, self._value_names = name_values(plan)
        self._nodes, self._node_names = name_nodes(plan)
        self._model = onnx.ModelProto()
        self._graph = self._model.graph
        self._unchanged: dict[Value, str] = {}  # values whose type is as it was, by their old name
        # A body may reuse a name that the outer graph defines only later. If the nodes have moved
        # or the bodies have changed, the two names can clash.
        may_clash = plan.source.has_new_bodies or self._is_rearranged()
        self._outer_names = set(self._values.values()) if may_clash else set()

    def types(self) -> dict[str, Known]:
        props = self._plan.props
        return {name: result_type(props[v], output) for (v, output), name in self._values.items()}

    def _is_rearranged(self) -> bool:
        parts = self._plan.parts
        positions = [parts[v].position for v in self._plan.order if parts[v].kind == "node"]
        names = self._values.items()
        return positions != list(range(len(self._old.graph.node))) or any(
            name not in parts[value.vertex].old_results for value, name in names
        )

    def build(self, props: Mapping[str, Any]) -> onnx.ModelProto:
        copy_except(self._old, self._model, "graph")
        self._graph.SetInParent()
        copy_except(self._old.graph, self._graph, *_REBUILT)
        self._overlay_header(props)
        self._add_inputs_and_initializers()
        for vertex in self._plan.order:
            part = self._plan.parts[vertex]
            is_unchanged = not part.changed and (part.kind != "node" or self._reads_the_same(part))
            if is_unchanged:
                self._unchanged |= {Value(vertex, i): n for i, n in enumerate(part.old_results)}
            if part.kind == "node":
                self._add_node(vertex, part, is_unchanged)
        self._add_outputs()
        self._add_annotations()
        if self._old.ir_version < 4 <= self._model.ir_version:
            unlist_initializers(self._graph)
        return self._model

    def _overlay_header(self, props: Mapping[str, Any]) -> None:
        model, opsets = self._model, dict(self._plan.opsets)
        if props.get("name", self._graph.name) != self._graph.name:
            self._graph.name = props["name"]
        if props.get("ir_version", model.ir_version) != model.ir_version:
            model.ir_version = props["ir_version"]
        old_opsets = {domain_name(opset.domain): opset.version for opset in model.opset_import}
        if old_opsets | opsets != old_opsets:
            del model.opset_import[:]
            for domain, version in (old_opsets | opsets).items():
                model.opset_import.add(domain=domain, version=version)
        metadata = {entry.key: entry.value for entry in model.metadata_props}
        if props.get("metadata", metadata) != metadata:
            onnx.helper.set_model_props(model, {k: str(v) for k, v in props["metadata"].items()})

    def _add_inputs_and_initializers(self) -> None:
        old = self._old.graph
        tensors = {tensor.name: tensor for tensor in old.initializer}
        sparse = {tensor.values.name: tensor for tensor in old.sparse_initializer}
        tensor_order = {name: position for position, name in enumerate((*tensors, *sparse))}
        listed = {value.name: (position, value) for position, value in enumerate(old.input)}
        inputs: list[tuple[int, str, onnx.ValueInfoProto]] = []
        initializers: list[tuple[int, str, Any]] = []

        for vertex, part in (*self._plan.of_kind("input"), *self._plan.of_kind("initializer")):
            name, was = self._values[Value(vertex, 0)], next(iter(part.old_results), "")
            position, value = listed.get(was, (len(old.input), None))
            data = part.proto
            if part.kind == "input":
                inputs.append((position, name, part.proto))
                has_default = self._plan.props[vertex].get("has_default")
                data = tensors.get(was, sparse.get(was)) if has_default else None
            elif self._model.ir_version < 4 and (value is not None or not was):
                # These versions list every initializer as an input.
                if value is None or part.changed:
                    value = onnx.helper.make_tensor_value_info(name, data.data_type, data.dims)
                inputs.append((position, name, value))
            if data is not None:
                initializers.append((tensor_order.get(was, len(tensor_order)), name, data))

        for _, name, value in sorted(inputs, key=lambda item: item[0]):
            _add_copy(self._graph.input, value).name = name
        for _, name, data in sorted(initializers, key=lambda item: item[0]):
            if isinstance(data, onnx.SparseTensorProto):
                _add_copy(self._graph.sparse_initializer, data).values.name = name
            else:
                _add_copy(self._graph.initializer, data).name = name

    def _reads_the_same(self, part: ModelPart) -> bool:
        pairs = (*zip(part.proto.input, part.operands, strict=False), *part.captured.items())
        return all(self._unchanged.get(value) == name for name, value in pairs if value)

    def _add_node(self, vertex: int, part: ModelPart, is_unchanged: bool) -> None:
        node = _add_copy(self._graph.node, part.proto)
        if node.name != self._nodes[vertex]:
            node.name = self._nodes[vertex]
        operands = [self._values[value] if value else "" for value in part.operands]
        if not part.changed:
            operands += [""] * (len(node.input) - len(operands))
        node.input[:] = operands
        node.output[:] = [self._values.get(Value(vertex, i), "") for i in range(len(part.results))]
        if part.later_opset:
            node.domain = waiting_domain(part.later_opset)
        renamed = {name: self._values[value] for name, value in part.captured.items()}
        if self._outer_names or any(old != new for old, new in renamed.items()):
            rename_in_bodies(node, renamed, self._outer_names, self._value_names)
        if not is_unchanged:
            for body in (inner for own in bodies(node) for inner in all_graphs(own)):
                del body.value_info[:]

    def _add_outputs(self) -> None:
        copied = set()
        for _, part in self._plan.of_kind("output"):
            _add_copy(self._graph.output, part.proto).name = part.name
            name = self._values[part.reads()[0]]
            if name != part.name and part.name not in copied:  # a value has only one name
                copied.add(part.name)
                node = self._graph.node.add(op_type="Identity", input=[name], output=[part.name])
                node.name = self._node_names.fresh(f"{part.name}_identity")
        if copied and all(domain_name(opset.domain) for opset in self._model.opset_import):
            self._model.opset_import.add(domain="", version=1)

    def _add_annotations(self) -> None:
        old = self._old.graph
        valid = {was for value, was in self._unchanged.items() if self._values.get(value) == was}
        self._graph.value_info.extend(value for value in old.value_info if value.name in valid)
        defined = set(self._values.values())
        for note in old.quantization_annotation:
            parameters = (entry.value for entry in note.quant_parameter_tensor_names)
            if defined.issuperset((note.tensor_name, *parameters)):
                self._graph.quantization_annotation.append(note)


def _add_copy(field: Any, message: Any) -> Any:
    copy = field.add()
    copy.CopyFrom(message)
    return copy
