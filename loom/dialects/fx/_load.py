"""A `GraphModule` or an `ExportedProgram` to a graph."""

from __future__ import annotations

from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node

from loom import Graph, edit
from loom.dialects.fx._arguments import enum_name, split
from loom.dialects.fx._pins import find_pins
from loom.dialects.fx._source import Source
from loom.dialects.fx._targets import METHOD, MODULE, attribute, function_name
from loom.dialects.fx._to_module import to_module
from loom.errors import ArgumentTypeError


class FxGraph(Graph):
    """A graph that came from PyTorch, and can go back."""

    def to_module(self) -> GraphModule:
        """A new module, which shares its parameters and buffers with the loaded one."""
        return to_module(self)


def load(module_or_exported_program: GraphModule | ExportedProgram) -> FxGraph:
    """A vertex for each node, numbered in the order in which they run."""
    module = _as_module(module_or_exported_program)
    source = Source(type(module).__name__)
    source.module, source.nodes = module, list(module.graph.nodes)
    source.functions, source.pinned = {}, {}
    reasons, source.last_writes = find_pins(module, source.nodes)
    places = {node: place for place, node in enumerate(source.nodes)}
    types: dict[int, str] = {}
    vertices, edges = [], []
    for node, place in places.items():
        nodes, attrs = split(node)
        operands = [places[operand] for operand in nodes]
        own = {"id": place, **_described(node, source, types), "attrs": attrs, "_origin": place}
        if place in reasons:
            own["pinned"] = reasons[place]
            source.pinned[place] = own["_type"], attrs, operands
        vertices.append(own)
        edges += [{"src": src, "dst": place, "index": k} for k, src in enumerate(operands)]
    edges += _effect_edges(places, reasons)
    graph = FxGraph()
    with edit(graph) as change:
        change.add_vertices(vertices)
        change.add_edges(edges)
    graph.pmap.update(_type="fx", _operand_type="", _source=source)
    return graph


def _as_module(program: Any) -> GraphModule:
    if isinstance(program, ExportedProgram):
        return program.module()
    if not isinstance(program, GraphModule):
        raise ArgumentTypeError(
            f"expected a GraphModule or an ExportedProgram, not {type(program).__name__}; "
            "torch.export.export(model, inputs) or torch.fx.symbolic_trace(model) makes one"
        )
    return program


def _described(node: Node, source: Source, types: dict[int, str]) -> dict[str, Any]:
    own: dict[str, Any] = {"_type": "Input" if node.op == "placeholder" else "Output"}
    value = node.meta.get("val", node.meta.get("tensor_meta"))
    if node.op == "call_function":
        if id(node.target) not in types:
            name = function_name(node.target)
            name += f"#{len(types)}" * (name in source.functions)
            types[id(node.target)], source.functions[name] = name, node.target
        own["_type"] = types[id(node.target)]
    elif node.op == "call_method":
        own["_type"] = f"{METHOD}{node.target}"
    elif node.op == "call_module":
        kind = type(attribute(source.module, str(node.target)))
        own = {"_type": MODULE + kind.__name__, "target": node.target}
    elif node.op == "get_attr":
        value = attribute(source.module, str(node.target))
        own = {"_type": _state_type(value), "target": node.target}
    own["name"] = node.name
    if hasattr(value, "shape") and hasattr(value, "dtype") and node.op != "output":
        own["shape"] = [size if type(size) is int else str(size) for size in value.shape]
        own["dtype"] = enum_name(value.dtype)
    return own


def _state_type(value: Any) -> str:
    if isinstance(value, torch.nn.Parameter):
        return "Parameter"
    return "Buffer" if isinstance(value, torch.Tensor) else "Attribute"


def _effect_edges(places: dict[Node, int], pinned: dict[int, str]) -> list[dict[str, Any]]:
    """From each pinned node that the output does not need, lest its operands seem unused."""
    edges, needed = [], set()
    output = next((place for node, place in reversed(places.items()) if node.op == "output"), None)
    for node, place in reversed(places.items()) if output is not None else ():
        if place in pinned and node not in needed:
            edges.append({"src": place, "dst": output, "_type": "effect"})
        if node in needed or place in pinned or place == output:
            needed.update(node.all_input_nodes)
    return edges
