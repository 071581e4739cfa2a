"""Turn an ONNX model into a graph.

Properties show what patterns need. The rest (weights, bodies, functions, documentation) stays in
the model at `pmap["_source"]`, and each vertex's `_origin`, such as "node/12", says which part of
that model it stands for. Being a property, that survives rewrites and renumbering.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import onnx

from loom import Graph
from loom.dialects.onnx._attributes import domain_name
from loom.dialects.onnx._scopes import all_graphs
from loom.dialects.onnx._shapes import overridable_names, read_types
from loom.dialects.onnx._source import Source, reading_source, unreadable
from loom.dialects.onnx._tensors import RESULT_KEYS, describe_constant, describe_type, with_scalar
from loom.dialects.onnx._wiring import Wiring, initializer_names

Props = dict[str, Any]

BOUNDARY_TYPES = {"Input", "Initializer", "Output"}

TRAINED = "_trained"
"""The graph's property that says that its model has training steps."""
NOTED = "_noted"
"""The graph's property that lists the initializers which quantization notes name."""
IS_NOTED = "_is_noted"
"""On a vertex whose value the model's quantization or training notes name."""


def load(model: str | os.PathLike[str] | onnx.ModelProto) -> Graph:
    """Read an ONNX model, from a file or a `ModelProto`, as a graph of its data flow.

    External weights are not read. A model that is missing or broken raises `FileError`.
    """
    with loading(model) as graph:
        return graph


@contextmanager
def loading(model: str | os.PathLike[str] | onnx.ModelProto) -> Iterator[Graph]:
    """Likewise, but the file's checksum is computed while the block works on the graph."""
    with reading_source(model) as source:
        try:
            graph = build_graph(source)
        except ValueError as error:
            raise unreadable(model, str(error)) from error
        yield graph
    if graph.pmap["_source"] is source:  # no file holds a model whose bodies have changed
        graph.pmap["_checksum"] = source.checksum


def build_graph(source: Source) -> Graph:
    model = source.model
    if not model.HasField("graph"):
        raise ValueError("it holds no ONNX graph")
    vertices: list[Props] = []
    wiring = Wiring()

    def add(props: Props) -> int:
        props["id"] = len(vertices)
        vertices.append(props)
        return len(vertices) - 1

    known, attributes = read_types(model)
    source.types = known
    for props in (*_inputs(model), *_initializers(model, known)):
        wiring.define(add(props), props["name"])
    for position, node in enumerate(model.graph.node):
        props = describe_node(node, attributes[position], known)
        wiring.connect(add(props | {"_origin": f"node/{position}"}), node)
    for position, value in enumerate(model.graph.output):
        props = {"_type": "Output", "name": value.name, **describe_type(value.type)}
        wiring.read(add(props | {"_origin": f"output/{position}"}), value.name)

    if noted := _noted_names(model):
        for props in vertices:
            if noted.intersection(props.get("outputs", [props["name"]])):
                props[IS_NOTED] = True

    graph = wiring.join(vertices)
    graph.pmap.update(
        _type="onnx",
        name=model.graph.name,
        ir_version=model.ir_version,
        opsets={domain_name(opset.domain): opset.version for opset in model.opset_import},
        metadata={entry.key: entry.value for entry in model.metadata_props},
        _parallel=True,
        _source_keys=["output"],
        _output_keys=list(RESULT_KEYS),
        _source=source,
        _checksum=source.checksum,
    )
    if model.training_info:
        graph.pmap[TRAINED] = True
    if notes := model.graph.quantization_annotation:
        graph.pmap[NOTED] = [e.value for note in notes for e in note.quant_parameter_tensor_names]
    if wiring.has_captures:
        graph.pmap["_operand_type"] = ""  # so terms pass over the edges of type "captured"
    return graph


def _noted_names(model: onnx.ModelProto) -> set[str]:
    names = set()
    for note in model.graph.quantization_annotation:
        names.add(note.tensor_name)
        names.update(entry.value for entry in note.quant_parameter_tensor_names)
    for training in model.training_info:
        for binding in (*training.initialization_binding, *training.update_binding):
            names.update((binding.key, binding.value))
        for step in (training.initialization, training.algorithm):
            for graph in all_graphs(step):
                names.update(name for node in graph.node for name in node.input)
                names.update(value.name for value in graph.output)
    return names - {""}


def _inputs(model: onnx.ModelProto) -> Iterator[Props]:
    initialized, overridable = set(initializer_names(model.graph)), overridable_names(model)
    for position, value in enumerate(model.graph.input):
        if value.name in overridable or value.name not in initialized:
            yield {
                "_type": "Input",
                "name": value.name,
                **describe_type(value.type),
                "has_default": value.name in initialized,
                "_origin": f"input/{position}",
            }


def _initializers(model: onnx.ModelProto, known: dict[str, Props]) -> Iterator[Props]:
    overridable = overridable_names(model)
    found = [
        (tensor.name, f"initializer/{position}")
        for position, tensor in enumerate(model.graph.initializer)
    ] + [
        (sparse.values.name, f"sparse_initializer/{position}")
        for position, sparse in enumerate(model.graph.sparse_initializer)
    ]
    for name, origin in found:
        if name not in overridable:
            yield {
                "_type": "Initializer",
                "name": name,
                **with_scalar(dict(known[name])),
                "_origin": origin,
            }


def describe_node(node: onnx.NodeProto, attrs: Props, known: dict[str, Props]) -> Props:
    domain, op_type = domain_name(node.domain), node.op_type
    if not op_type:
        raise ValueError(f"the node {node.name!r} has no operator")
    props: Props = {
        "_type": f"{domain}.{op_type}" if op_type in BOUNDARY_TYPES else op_type,
        "name": node.name,
        "domain": domain,
        "attrs": attrs,
        "outputs": list(node.output),
    }
    if node.output:
        props |= known.get(node.output[0], {})
    if len(node.output) > 1:
        props["_results"] = [dict(known.get(name, {})) for name in node.output]
    if op_type == "Constant" and not domain:
        props |= with_scalar(describe_constant(attrs))
    return props
