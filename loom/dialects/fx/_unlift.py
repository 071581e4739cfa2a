"""An `ExportedProgram` as a module and its nodes, without a copy of each node.

`ExportedProgram.module` turns the inputs that stand for state into attributes, checks the other
inputs, and writes back what the program changed. It also copies and compiles the whole graph
several times. So it is given a shell: the program with nothing between its inputs and its results.
"""

from __future__ import annotations

from copy import copy
from typing import NamedTuple

from torch import fx
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind


class Code(NamedTuple):
    module: fx.GraphModule
    """Has the state, and takes and gives the right values."""
    nodes: list[fx.Node]
    stand_ins: dict[fx.Node, fx.Node]
    """The one of `nodes` that is meant by each operand which is not among them."""


def code_of(module: fx.GraphModule) -> Code:
    return Code(module, list(module.graph.nodes), {})


def unlift(program: ExportedProgram) -> Code:
    specs = program.graph_signature.input_specs
    if any(spec.kind == InputKind.TOKEN for spec in specs):
        return code_of(program.module())  # tokens are threaded through the calls themselves
    *nodes, output = program.graph.nodes
    placeholders = [node for node in nodes if node.op == "placeholder"]
    body = [node for node in nodes if node.op != "placeholder"]
    results = [node for node in output.all_input_nodes if node.op != "placeholder"]
    module = _shell(program, placeholders, results, output).module()
    for name, subgraph in program.graph_module.named_children():
        module.add_module(name, subgraph)

    find = module.graph.find_nodes
    stand_ins = dict(zip(find(op="call_function", target=_result), results, strict=True))
    inputs, state = iter(find(op="placeholder")), {n.target: n for n in find(op="get_attr")}
    for node, spec in zip(placeholders, specs, strict=True):
        stand_ins[node] = next(inputs) if spec.kind == InputKind.USER_INPUT else state[spec.target]
    kept = [node for node in module.graph.nodes if node not in stand_ins]
    cut = next(k for k, node in enumerate(kept) if node.op in ("call_function", "output"))
    return Code(module, kept[:cut] + body + kept[cut:], stand_ins)


def _shell(
    program: ExportedProgram, placeholders: list[fx.Node], results: list[fx.Node], output: fx.Node
) -> ExportedProgram:
    graph = fx.Graph()
    copies = {node: graph.node_copy(node) for node in placeholders}
    for node in results:
        copies[node] = graph.call_function(_result)
        copies[node].meta = copy(node.meta)
    graph.node_copy(output, copies.__getitem__)
    shell = copy(program)
    shell._graph_module = fx.GraphModule(program.graph_module, graph)
    shell._graph_module.meta.update(program.graph_module.meta)
    return shell


def _result() -> None:
    """A stand-in: `_shell` calls this once for each result, in place of the program's body."""
