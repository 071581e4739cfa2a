"""One body or function as a model of its own, and that model put back in its place."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import onnx

from loom import Graph
from loom.dialects.onnx._attributes import domain_name
from loom.dialects.onnx._constants import is_constant, stated_tensor
from loom.dialects.onnx._infer import result_type, type_proto
from loom.dialects.onnx._load import build_graph
from loom.dialects.onnx._operands import uses_of
from loom.dialects.onnx._operator import is_trained, opset_of
from loom.dialects.onnx._protos import IS_CAPTURED, IS_INTERFACE, LATER_OPSET
from loom.dialects.onnx._raise_opset import awaited_opset
from loom.dialects.onnx._save import Built
from loom.dialects.onnx._scopes import (
    all_nodes,
    constants_as_nodes,
    own_names,
    replace_all,
    unlist_initializers,
)
from loom.dialects.onnx._source import Source, source_of, unreadable
from loom.dialects.onnx._weights import Weights
from loom.dialects.onnx._wiring import captured_names
from loom.errors import GraphError

_REFERRING = "loom.reference"
"""The domain of a standard node while one of its attributes is the caller's, and so unknown."""
_FLOATS = ("float16", "float32", "float64")


class Outer:
    """The graph around some bodies, and the weights and domains that those have gained."""

    def __init__(self, graph: Graph, source: Source) -> None:
        self.graph, self.source, self.weights = graph, source, Weights(source.weights)
        self.opsets: dict[str, int] = dict(graph.pmap["opsets"])
        self.functions = {(f.domain, f.name, f.overload): f for f in source.model.functions}


class Body:
    """`owner` is the vertex that has the body, or None for a function."""

    def __init__(
        self, outer: Outer, proto: onnx.GraphProto | onnx.FunctionProto, owner: int | None
    ) -> None:
        self._outer, self._proto = outer, proto
        self._model = model = onnx.ModelProto(ir_version=max(4, outer.graph.pmap["ir_version"]))
        self._lent: dict[str, onnx.TensorProto] = {}
        self.captured: set[str] = set()
        """The names of the outer values that it reads."""
        if isinstance(proto, onnx.FunctionProto):
            self._read_function(proto)
        elif owner is not None:
            self._read_body(proto, owner)
        model.functions.extend(self._called_functions())
        try:
            self.graph = build_graph(outer.source.with_model(model, Weights(outer.weights)))
        except ValueError as error:
            raise unreadable(outer.source or model, str(error)) from error
        for vertex in self.graph.vertices:
            props = self.graph.pmap[vertex]
            if opset := awaited_opset(props.get("domain", "")):
                props.update({"domain": "", LATER_OPSET: opset})
            elif props["_type"] == "Initializer" and props["name"] in self._lent:
                props[IS_CAPTURED] = True
            elif props["_type"] in ("Input", "Output"):
                props[IS_INTERFACE] = True

    def stand_in(self, graph: Graph, lent: Collection[str]) -> None:
        """Take a stored form of this body. Only the constants in `lent` are still shared."""
        self.graph = graph
        self._lent = {name: tensor for name, tensor in self._lent.items() if name in lent}

    def put_back(self) -> None:
        """Change the message that the body was read from."""
        built, proto = Built(self.graph, convert=False), self._proto
        new, old = built.model.graph, self._model.graph
        if new == old:
            return
        given = {value.name for value in new.input}
        formal = [value.name for value in old.input[: self._formal_count]]
        if wrong := (given - self.captured) ^ set(formal):
            raise GraphError(f"a body's input cannot be added, renamed or removed: {min(wrong)!r}")
        if [value.name for value in new.output] != [value.name for value in old.output]:
            raise GraphError("a body's outputs cannot be added, renamed or removed")
        self._outer.weights = Weights(self._outer.weights, built.result.weights)
        opsets = {domain_name(entry.domain): entry.version for entry in built.model.opset_import}
        opsets.pop(_REFERRING, None)
        self._outer.opsets = opsets | self._outer.opsets
        if isinstance(proto, onnx.FunctionProto):
            _write_function(new, opsets, proto)
        else:
            replace_all(new.input, (value for value in proto.input if value.name in formal))
            replace_all(new.initializer, (t for t in new.initializer if not self._is_lent(t)))
            _type_constant_outputs(new)
            if self._outer.source.loaded.ir_version < 4 and not needs_later_ir(self.graph):
                constants_as_nodes(new)
            proto.CopyFrom(new)

    def _is_lent(self, tensor: onnx.TensorProto) -> bool:
        return tensor.name in self._lent and tensor == self._lent[tensor.name]

    def _read_body(self, body: onnx.GraphProto, owner: int) -> None:
        outer, graph = self._outer, self._model.graph
        for domain, version in outer.opsets.items():
            self._model.opset_import.add(domain=domain, version=version)
        graph.CopyFrom(body)
        if outer.source.model.ir_version < 4:
            unlist_initializers(graph)
        self._formal_count = len(graph.input)
        # Nothing holds a loop to the sizes that it declares, and they may change with each round.
        for dim in (dim for value in graph.input for dim in value.type.tensor_type.shape.dim):
            dim.Clear()
        read = [name for node in body.node for name in (*node.input, *captured_names(node))]
        captured = {*read, *(value.name for value in body.output)} - own_names(body)
        for (vertex, output), _, name in uses_of(outer.graph, owner, outer.graph.pmap):
            if name is None or name not in captured:
                continue
            self.captured.add(name)
            props, tensor = outer.graph.pmap[vertex], None
            if is_constant(props) and not is_trained(outer.graph, props):
                tensor, _ = stated_tensor(outer.source, props, outer.weights)
            if isinstance(tensor, onnx.TensorProto):
                self._lent[name] = lent = graph.initializer.add()
                lent.CopyFrom(tensor)
                lent.name = name
            else:
                graph.input.add(name=name, type=type_proto(result_type(props, output)))

    def _read_function(self, function: onnx.FunctionProto) -> None:
        graph, self._formal_count = self._model.graph, len(function.input)
        self._model.opset_import.extend(function.opset_import)
        graph.name = function.name
        graph.node.extend(function.node)
        graph.value_info.extend(function.value_info)
        graph.input.extend(onnx.ValueInfoProto(name=name) for name in function.input)
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in function.output)
        for node in all_nodes(graph):
            if not domain_name(node.domain) and any(a.ref_attr_name for a in node.attribute):
                node.domain = _REFERRING

    def _called_functions(self) -> Iterator[onnx.FunctionProto]:
        """The functions that this body calls, even indirectly.

        They are needed for the default attributes and the types of those calls.
        """
        waiting, seen = list(all_nodes(self._model.graph)), set()
        while waiting:
            node = waiting.pop()
            key = node.domain, node.op_type, node.overload
            if key in self._outer.functions and key not in seen:
                seen.add(key)
                yield self._outer.functions[key]
                waiting += all_nodes(self._outer.functions[key])


def needs_later_ir(body: Graph) -> bool:
    """Whether it has a constant that its model's IR version and opset cannot express.

    Below IR version 4 a body's constants are nodes, and below opset 9 those hold only floats.
    """
    if source_of(body).loaded.ir_version >= 4 or opset_of(body) >= 9:
        return False
    for vertex in body.vertices:
        props = body.pmap[vertex]
        is_own = props["_type"] == "Initializer" and IS_CAPTURED not in props
        if is_own and props.get("dtype") not in _FLOATS:
            return True
    return False


def _type_constant_outputs(body: onnx.GraphProto) -> None:
    """A body's output may have no type, but then the checker refuses an initializer for it."""
    tensors = {tensor.name: tensor for tensor in body.initializer}
    for value in body.output:
        if value.name in tensors:
            tensor = tensors[value.name]
            value.type.CopyFrom(onnx.helper.make_tensor_type_proto(tensor.data_type, tensor.dims))


def _write_function(
    graph: onnx.GraphProto, opsets: dict[str, int], function: onnx.FunctionProto
) -> None:
    constants_as_nodes(graph)
    for node in all_nodes(graph):
        if node.domain == _REFERRING:
            node.domain = ""
    replace_all(function.node, graph.node)
    replace_all(function.value_info, graph.value_info)
    present = {domain_name(entry.domain) for entry in function.opset_import}
    for domain in sorted(opsets.keys() - present):
        function.opset_import.add(domain=domain, version=opsets[domain])
