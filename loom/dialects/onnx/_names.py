"""Unique names for values and nodes, the same on every run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Set

import onnx

from loom.dialects.onnx._operands import Value
from loom.dialects.onnx._plan import Plan
from loom.dialects.onnx._scopes import all_names, own_names
from loom.dialects.onnx._wiring import bodies


class Names:
    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)
        self._suffixes: Counter[str] = Counter()

    def fresh(self, wish: str) -> str:
        name = wish
        while name in self.taken:
            self._suffixes[wish] += 1
            name = f"{wish}_{self._suffixes[wish]}"
        self.taken.add(name)
        return name


def name_values(plan: Plan) -> tuple[dict[Value, str], Names]:
    """Inputs and outputs have the first claim, then values that had their name in the source."""
    named = {Value(vertex, 0): part.name for vertex, part in plan.of_kind("input")}
    outputs = [(part.reads()[0], part.name) for _, part in plan.of_kind("output")]
    names = Names([*named.values(), *(name for _, name in outputs)])
    for value, name in outputs:
        if plan.parts[value.vertex].results[value.output] == name:
            named.setdefault(value, name)
    for value, name in outputs:
        if plan.parts[value.vertex].kind == "node":
            named.setdefault(value, name)

    waiting = []
    for vertex, part in plan.parts.items():
        for output, wish in enumerate(part.results):
            if not wish or (value := Value(vertex, output)) in named:
                continue
            if part.old_results[output : output + 1] == [wish] and wish not in names.taken:
                named[value] = names.fresh(wish)
            else:
                waiting.append((value, wish))
    for _, part in plan.of_kind("node"):
        names.taken.update(*map(all_names, bodies(part.proto)))
    return named | {value: names.fresh(wish) for value, wish in waiting}, names


def name_nodes(plan: Plan) -> tuple[dict[int, str], Names]:
    nodes, named, kept = plan.of_kind("node"), {}, set()
    for vertex, part in nodes:
        if part.position is not None and part.position not in kept:
            kept.add(part.position)
            if part.name == plan.source.model.graph.node[part.position].name:
                named[vertex] = part.name
    names = Names(named.values())
    for vertex, part in nodes:
        if vertex not in named:
            named[vertex] = names.fresh(part.name or part.proto.op_type)
    return named, names


def rename_in_bodies(
    node: onnx.NodeProto, renamed: Mapping[str, str], outer: Set[str], names: Names
) -> None:
    """Make a node's bodies read outer values under their new names, and define none of `outer`.

    This recurses only on the nesting of bodies, which protobuf bounds.
    """
    for body in bodies(node):
        own = own_names(body)
        scope = {old: new for old, new in renamed.items() if old not in own}
        # Rename the body's own values that would shadow an outer value's name.
        scope |= {
            name: names.fresh(name) for name in sorted((own & set(scope.values())) | (own & outer))
        }
        sparse = [tensor.values for tensor in body.sparse_initializer]
        for value in (*body.input, *body.output, *body.value_info, *body.initializer, *sparse):
            value.name = scope.get(value.name, value.name)
        for inner in body.node:
            inner.input[:] = [scope.get(name, name) for name in inner.input]
            inner.output[:] = [scope.get(name, name) for name in inner.output]
            rename_in_bodies(inner, scope, outer, names)
