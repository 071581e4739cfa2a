"""Replace each If whose condition is constant by the branch that it takes.

No rule can do that, since a graph's vertices do not show a body's nodes.
"""

from __future__ import annotations

from collections import Counter

import onnx

from loom import Graph
from loom.dialects.onnx._attributes import domain_name
from loom.dialects.onnx._constants import is_constant
from loom.dialects.onnx._load import build_graph
from loom.dialects.onnx._names import Names, rename_in_bodies
from loom.dialects.onnx._operands import uses_of
from loom.dialects.onnx._save import Built
from loom.dialects.onnx._scopes import (
    Constants,
    Owner,
    all_graphs,
    all_nodes,
    constants_as_nodes,
    own_names,
    replace_all,
    visible_constants,
)
from loom.dialects.onnx._source import source_of
from loom.dialects.onnx._wiring import bodies

INLINE_BRANCHES = "inline-branches"
"""It is counted and skipped under this name, as a rule is."""
DESCRIPTION = "Replace an If whose condition is constant by its branch"


def has_decided_if(graph: Graph) -> bool:
    """Among its own vertices."""
    props = graph.pmap
    ifs = (vertex for vertex in graph.vertices if props[vertex]["_type"] == "If")
    uses = (use for vertex in ifs for use in uses_of(graph, vertex, props))
    return any(use.slot == 0 and is_constant(props[use.value.vertex]) for use in uses)


def has_inner_if(graph: Graph) -> bool:
    model = source_of(graph).model
    owners: list[Owner] = [body for node in model.graph.node for body in bodies(node)]
    owners += model.functions
    return any(node.op_type == "If" for owner in owners for node in all_nodes(owner))


def inline_branches(graph: Graph) -> tuple[Graph, int]:
    """The model without such Ifs at any depth, and how many it had."""
    built = Built(graph, convert=False)
    model = built.model
    count = sum(_Inliner(own, model.ir_version).run() for own in (model.graph, *model.functions))
    if not count:
        return graph, 0
    built.result.has_new_bodies = True
    return build_graph(built.result), count


class _Inliner:
    """For the main graph or a function, with the bodies in it."""

    def __init__(self, root: Owner, ir_version: int) -> None:
        self._root, self._ir_version = root, ir_version
        inner = (own for node in root.node for body in bodies(node) for own in all_graphs(body))
        defined = Counter(name for own in (root, *inner) for name in own_names(own))
        self._repeated = {name for name, count in defined.items() if count > 1}
        self._names = Names(defined)
        self._count = 0

    def run(self) -> int:
        self._inline_within(self._root, {})
        return self._count

    def _inline_within(self, owner: Owner, outer: Constants) -> None:
        """This recurses only on the nesting of bodies."""
        constants = visible_constants(owner, outer, self._ir_version)
        node_names = Names(node.name for node in owner.node)
        nodes, before = [], self._count
        for node in owner.node:
            branch = _taken_branch(node, constants)
            if branch is None:
                for body in bodies(node):
                    self._inline_within(body, constants)
                nodes.append(node)
                continue
            self._inline_within(branch, constants)
            # In the wider scope, a value must not have the name of any other.
            rename_in_bodies(node, {}, self._repeated, self._names)
            self._move_constants(branch, owner)
            for inner in branch.node:
                if inner.name:
                    inner.name = node_names.fresh(inner.name)
            nodes += branch.node
            for value, name in zip(branch.output, node.output, strict=True):
                if name:
                    nodes.append(onnx.helper.make_node("Identity", [value.name], [name]))
            self._count += 1
        if self._count > before:
            replace_all(owner.node, nodes)

    def _move_constants(self, branch: onnx.GraphProto, owner: Owner) -> None:
        if isinstance(owner, onnx.FunctionProto) or self._ir_version < 4:
            constants_as_nodes(branch)
        else:
            owner.initializer.extend(branch.initializer)
            owner.value_info.extend(branch.value_info)


def _taken_branch(node: onnx.NodeProto, constants: Constants) -> onnx.GraphProto | None:
    if node.op_type != "If" or domain_name(node.domain) or len(node.input) != 1:
        return None
    if node.input[0] not in constants:
        return None
    condition = onnx.numpy_helper.to_array(constants[node.input[0]])
    if condition.size != 1:
        return None
    name = "then_branch" if condition.item() else "else_branch"
    # In a function, the caller may give the branch.
    branch = next((own.g for own in node.attribute if own.name == name and own.HasField("g")), None)
    if branch is None or branch.sparse_initializer or branch.quantization_annotation:
        return None
    return branch if len(branch.output) == len(node.output) else None
