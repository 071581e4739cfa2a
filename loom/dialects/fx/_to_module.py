"""A graph to a `GraphModule`."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from itertools import count
from typing import Any

import torch
from torch import fx

from loom import Graph
from loom.dialects.fx._arguments import joined
from loom.dialects.fx._effects import effects_of
from loom.dialects.fx._order import label, run_order
from loom.dialects.fx._results import keep_apart
from loom.dialects.fx._source import Source, source_of
from loom.dialects.fx._targets import METHOD, MODULE, STATE_TYPES, attribute, function_named
from loom.errors import GraphError


def to_module(graph: Graph) -> fx.GraphModule:
    """A new module, which shares its parameters and buffers with the loaded one."""
    source = source_of(graph)
    vertices = {vertex: graph.pmap[vertex] for vertex in graph.vertices}
    _check_interface(vertices, source)
    operands = {vertex: _operands(graph, vertex) for vertex in vertices}
    module, code = _without_code(source.module), fx.Graph()
    code.set_codegen(copy(source.module.graph._codegen))
    nodes: dict[int, fx.Node] = {}
    for vertex in run_order(vertices, operands, source):
        inputs = [nodes[operand] for operand in operands[vertex]]
        try:
            nodes[vertex] = _add_node(code, vertices[vertex], inputs, source, module)
        except ValueError as error:
            raise GraphError(f"{label(vertex, vertices[vertex])}: {error}") from None
    keep_apart(code.find_nodes(op="output")[0], module, source.results)
    module.graph = code
    return module


def _check_interface(vertices: Mapping[int, Mapping[str, Any]], source: Source) -> None:
    found = []
    for vertex, own in vertices.items():
        if not isinstance(own.get("_type"), str):
            raise GraphError(f"vertex {vertex} has no type")
        if own["_type"] in ("Input", "Output"):
            found.append(own.get("_origin"))
    if found != [k for k, node in enumerate(source.nodes) if node.op in ("placeholder", "output")]:
        raise GraphError("an Input or the Output was added or removed")


def _operands(graph: Graph, vertex: int) -> list[int]:
    uses: list[tuple[Any, ...]] = []
    for operand in graph.in_vx(vertex):
        edge = graph.pmap[operand, vertex]
        for use in (edge, *edge.get("_also", ())):
            if use.get("output"):
                raise GraphError(
                    f"{label(vertex, graph.pmap[vertex])} uses output {use['output']} of vertex "
                    f'{operand}; use "operator.getitem"(...) {{attrs._1: {use["output"]}}}'
                )
            if not use.get("_type"):
                uses.append((use.get("index", len(uses)), operand))
    uses.sort()
    if any(index != place for place, (index, _) in enumerate(uses)):
        indices = [index for index, _ in uses]
        raise GraphError(
            f"{label(vertex, graph.pmap[vertex])} has the operands {indices}: "
            "they must count from 0, without a gap"
        )
    return [operand for _, operand in uses]


def _without_code(original: fx.GraphModule) -> fx.GraphModule:
    """With all of its state and hooks. The constructor would take only what the code names."""
    module = fx.GraphModule(torch.nn.Module(), fx.Graph(), type(original).__name__)
    for key, value in vars(original).items():
        vars(module)[key] = copy(value) if isinstance(value, dict | set | list) else value
    return module


def _add_node(
    code: fx.Graph,
    props: Mapping[str, Any],
    operands: list[fx.Node],
    source: Source,
    module: fx.GraphModule,
) -> fx.Node:
    original = source.nodes[props["_origin"]] if "_origin" in props else None
    op, target = _target(props, original, source, module)
    args, kwargs = joined(target, operands, props.get("attrs") or {})
    if op == "output" and len(args) != 1:
        raise ValueError("its operands do not fit the results that its attrs list")
    name, annotation = (original.name, original.type) if original else (None, None)
    # Set the arguments afterwards. `create_node` would search them for symbolic sizes, which
    # doubles the cost.
    node = code.create_node(op, target, name=name, type_expr=annotation)
    node.args = args
    if kwargs:
        node.kwargs = kwargs
    if (like := props.get("_origin", props.get("_replaces"))) is not None:
        node.meta = copy(source.nodes[like].meta)
    if props.get("_origin") not in source.pinned and effects_of(node, module).writes:
        raise ValueError("it may write in place, and a rewrite cannot add a write")
    return node


def _target(
    props: Mapping[str, Any], original: fx.Node | None, source: Source, module: fx.GraphModule
) -> tuple[str, Any]:
    kind = props["_type"]
    if kind in source.functions:
        return "call_function", source.functions[kind]
    if original and kind in ("Input", "Output"):
        return original.op, original.target
    if kind in STATE_TYPES and "value" in props:
        return "get_attr", _register(module, kind, props["value"])
    if kind in STATE_TYPES or kind.startswith(MODULE):
        try:
            attribute(module, target := props.get("target", ""))
        except AttributeError:
            raise ValueError(f"its target {target!r} is no attribute of the module") from None
        return "get_attr" if kind in STATE_TYPES else "call_module", target
    if kind.startswith(METHOD):
        method = kind.removeprefix(METHOD)
        if hasattr(torch.Tensor, method) or (original and original.target == method):
            return "call_method", method
    elif function := function_named(kind):
        return "call_function", function
    raise ValueError("PyTorch has no such operator")


def _register(module: fx.GraphModule, kind: str, value: Any) -> str:
    if not isinstance(value, torch.Tensor):
        raise ValueError(f"its value must be a tensor, not {type(value).__name__}")
    names = (f"computed_{k}" for k in count(len(module._buffers) + len(module._parameters)))
    name = next(name for name in names if not hasattr(module, name))
    if kind == "Parameter":
        module.register_parameter(name, torch.nn.Parameter(value.detach()))
    else:
        module.register_buffer(name, value.detach())
    return name
