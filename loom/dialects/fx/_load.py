"""A `GraphModule` or an `ExportedProgram` to a graph."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node

from loom import Graph, edit
from loom.dialects.fx._arguments import Call, enum_name, split
from loom.dialects.fx._pins import find_pins
from loom.dialects.fx._results import results_of
from loom.dialects.fx._source import Source
from loom.dialects.fx._spelling import call_of
from loom.dialects.fx._targets import METHOD, MODULE, attribute, function_name
from loom.dialects.fx._to_module import to_module
from loom.dialects.fx._unlift import Code, code_of, unlift
from loom.errors import ArgumentTypeError


class FxGraph(Graph):
    """A graph that came from PyTorch, and can go back."""

    def to_module(self) -> GraphModule:
        """A new module, which shares its parameters and buffers with the loaded one."""
        return to_module(self)


def load(module_or_exported_program: GraphModule | ExportedProgram) -> FxGraph:
    """A vertex for each node, numbered in the order in which they run."""
    code = _code(module_or_exported_program)
    source = Source(type(code.module).__name__)
    source.module, source.nodes = code.module, code.nodes
    source.functions, source.pinned = {}, {}
    source.results = results_of(code.nodes[-1], code.module, code.stand_ins)
    reasons, source.last_writes = find_pins(code)
    places = {node: place for place, node in enumerate(code.nodes)}
    places |= {stand_in: places[node] for stand_in, node in code.stand_ins.items()}
    types: dict[int, str] = {}
    vertices = []
    edges: dict[str, list[int]] = {"src": [], "dst": [], "index": []}
    for place, node in enumerate(code.nodes):
        if (call := call_of(node, code.module)) is None:
            call = Call(node.args, dict(node.kwargs))
            reasons.setdefault(place, "the order of its operands is not known")
        nodes, attrs = split(node.target, call)
        operands = [places[operand] for operand in nodes]
        own = {"id": place, **_described(node, source, types), "attrs": attrs, "_origin": place}
        if place in reasons:
            own["pinned"] = reasons[place]
            source.pinned[place] = own["_type"], attrs, operands
        vertices.append(own)
        edges["src"] += operands
        edges["dst"] += [place] * len(operands)
        edges["index"] += range(len(operands))
    graph = FxGraph()
    with edit(graph) as change:
        change.add_vertices(vertices)
        change.add_edges(edges)
        change.add_edges(_effect_edges(edges, reasons, len(vertices) - 1))
    graph.pmap.update(_type="fx", _operand_type="", _source=source)
    return graph


def _code(program: Any) -> Code:
    if isinstance(program, ExportedProgram):
        return unlift(program)
    if not isinstance(program, GraphModule):
        raise ArgumentTypeError(
            f"expected a GraphModule or an ExportedProgram, not {type(program).__name__}; "
            "torch.export.export(model, inputs) or torch.fx.symbolic_trace(model) makes one"
        )
    return code_of(program)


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


def _effect_edges(
    edges: dict[str, list[int]], pinned: Collection[int], output: int
) -> list[dict[str, Any]]:
    """From each pinned node that nothing else needs, lest its operands seem unused."""
    needed, used = {output, *pinned}, {output}
    for operand, user in zip(reversed(edges["src"]), reversed(edges["dst"]), strict=True):
        if user in needed:
            needed.add(operand)
            used.add(operand)
    return [{"src": place, "dst": output, "_type": "effect"} for place in sorted({*pinned} - used)]
