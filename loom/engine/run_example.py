"""Run one `test` of a rule file: build its graph, apply the rules, and compare the result."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from loom.engine.bindings import Bindings
from loom.engine.evaluate import Evaluator
from loom.graph import Graph
from loom.graph.bulk import NONE
from loom.graph.dialect import Rewritten, dialect_of
from loom.graph.host import host_of
from loom.graph.operands import uses_into
from loom.graph.uses import folded
from loom.language.examples import Example, Node, Value, Values
from loom.values import ABSENT, RESULTS, Props, json_form, lookup, output_keys, same_value

_Found = tuple[int, int]
"""A vertex and one of its outputs."""

_MOST_SHOWN = 60


def run_example(
    example: Example, rewrite: Callable[[Graph], Any], params: Mapping[str, Any] | None
) -> str | None:
    """What differs from the example's right side, or None if nothing does."""
    run = _Run(example, params)
    rewrite(run.graph)
    return run.difference()


class _Run:
    def __init__(self, example: Example, params: Mapping[str, Any] | None) -> None:
        self._example, self._vertices = example, dict[Node, int]()
        self._evaluator = Evaluator(host_of(Graph()), params, {})
        self.graph = Graph()
        self.graph.pmap.update(self._props(example.values, {}), _source_keys=["output"])
        for node in example.nodes:
            own = {"_type": node.type} if node.type else {"_type": "Input", "name": node.name}
            self._vertices[node] = self._add(self._props(node.values, own), node.operands)
        self._outputs = [self._add({"_type": "Output"}, [root]) for root in example.before]
        if dialect := dialect_of(self.graph):
            self.graph.pmap["_output_keys"] = list(dialect.output_keys)
            dialect.after_pass(Rewritten(list(self._vertices.values()), [], []))

    def difference(self) -> str | None:
        found = [self._operands(v) if self.graph.check_vx(v) else [] for v in self._outputs]
        roots = [operands[0] if len(operands) == 1 else None for operands in found]
        reasons = map(self._mismatch, self._example.after, roots)
        if (reason := next(filter(None, reasons), None)) is None:
            return None
        budget = [_MOST_SHOWN]
        spelt = ", ".join(self._spelt(root, budget) for root in roots)
        return f"{reason}\nexpected: {self._example.expected}\nfound:    {spelt}"

    def _add(self, props: Props, operands: list[Value]) -> int:
        vertex: int = self.graph.add_vx()
        self.graph.pmap[vertex] = props
        uses: dict[int, list[Props]] = {}
        for index, (node, output) in enumerate(operands):
            uses.setdefault(self._vertices[node], []).append({"index": index, "output": output})
        for source, own in uses.items():
            self.graph.add_edge(source, vertex)
            self.graph.pmap[source, vertex] = folded(*own) if len(own) > 1 else own[0]
        return vertex

    def _computed(self, values: Values) -> list[tuple[tuple[str, ...], Any]]:
        row, computed = Bindings.of([""], [np.zeros(1, np.int64)]), []
        for key, expression in values:
            (value,) = self._evaluator.computed(expression, row).values.to_list()
            if value is ABSENT:
                raise expression.place.error(f"{expression.text} cannot be computed")
            computed.append((key, value))
        return computed

    def _props(self, values: Values, props: Props) -> Props:
        for (*path, last), value in self._computed(values):
            inner = props
            for step in path:
                inner[step] = dict(inner[step]) if isinstance(inner.get(step), dict) else {}
                inner = inner[step]
            inner[last] = value
        return props

    def _operands(self, vertex: int) -> list[_Found | None]:
        uses = uses_into(host_of(self.graph).store, np.array([vertex]), None)
        values = zip(uses.sources.tolist(), uses.outputs.tolist(), strict=True)
        slots = dict(zip(uses.slots.tolist(), values, strict=True))
        return [slots.get(slot) for slot in range(max(slots, default=NONE) + 1)]

    def _mismatch(self, expected: Value, found: _Found | None) -> str | None:
        """Only the properties that the test writes are compared."""
        node, label = expected.node, expected.node.type or expected.node.name
        if found is None:
            return f"{label} is missing"
        vertex, props = found[0], self.graph.pmap[found[0]]
        is_seen = node in self._vertices
        if self._vertices.setdefault(node.stands_for or node, vertex) != vertex:
            return f"{self._label(vertex)} stands in place of {'the shared ' * is_seen}{label}"
        if node.type and props.get("_type") != node.type:
            return f"{self._label(vertex)} stands in place of {label}"
        if found[1] != expected.output:
            return f"output {found[1]} of {label} stands in place of output {expected.output}"
        if is_seen:
            return None
        for key, value in self._computed(node.values):
            is_per_output = found[1] and key[0] in output_keys(self.graph.pmap)
            actual = lookup(props, (RESULTS, found[1], *key) if is_per_output else key)
            if not same_value(None if actual is ABSENT else actual, value):
                return f"{'.'.join(key)} of {label} is {_shown(actual)}, not {_shown(value)}"
        if node.type is None:
            return None
        if len(operands := self._operands(vertex)) != len(node.operands):
            return f"{label} has {len(operands)} operands, not {len(node.operands)}"
        return next(filter(None, map(self._mismatch, node.operands, operands)), None)

    def _label(self, vertex: int) -> str:
        named = (node.name for node in self._example.nodes if self._vertices[node] == vertex)
        return next(named, "") or str(self.graph.pmap[vertex].get("_type"))

    def _spelt(self, found: _Found | None, budget: list[int]) -> str:
        budget[0] -= 1
        if found is None or budget[0] < 0:
            return "nothing" if found is None else "..."
        text, operands = self._label(found[0]), self._operands(found[0])
        if operands or text == self.graph.pmap[found[0]].get("_type"):
            text += f"({', '.join(self._spelt(operand, budget) for operand in operands)})"
        return text + f"[{found[1]}]" * bool(found[1])


def _shown(value: Any) -> str:
    return "missing" if value is ABSENT else json.dumps(json_form(value), default=lambda _: "...")
