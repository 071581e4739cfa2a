"""A node of a graph that rules are changing: which version of its operator it is, and its types."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import count
from typing import Any

import onnx

from loom.dialects.onnx._attributes import is_implied, rank_defaults, read_attributes
from loom.dialects.onnx._call import Call, Known
from loom.dialects.onnx._infer import infer, result_type, with_symbols
from loom.dialects.onnx._load import TRAINED
from loom.dialects.onnx._operands import Value, check_arity, edge_uses, operand_slots, uses_of
from loom.dialects.onnx._protos import LATER_OPSET, OWN_KEYS, operator_schema
from loom.dialects.onnx._sizes import opaque

Schema = onnx.defs.OpSchema

SYMBOL_COUNT = "_symbols"
"""On a graph that `infer_shapes` has been through, how many names it has invented."""
NONEMPTY = "_nonempty"
"""On such a graph, whether the user has promised that no open size is 0."""
_MOST_RESULTS = 1 << 16


def opset_of(graph: Any, domain: str = "") -> int:
    """A graph that was not loaded from a model, such as a test's, may give `opset` or nothing."""
    if isinstance(opsets := graph.pmap.get("opsets"), Mapping):
        return int(opsets.get(domain, 1))
    opset = graph.pmap.get("opset")
    return 1 if domain else opset if type(opset) is int else onnx.defs.onnx_opset_version()


def is_trained(graph: Any, props: Mapping[str, Any]) -> bool:
    """Whether it is an initializer that the model's training steps may change."""
    return props.get("_type") == "Initializer" and "_origin" in props and TRAINED in graph.pmap


class Operator:
    """Raises `ValueError` if the edges into the vertex give no order of operands."""

    def __init__(self, graph: Any, vertex: int) -> None:
        self._graph, self._vertex, self._props = graph, vertex, graph.pmap[vertex]
        self._type, self._domain = str(self._props.get("_type")), self._props.get("domain") or ""
        self._opset = opset_of(graph, self._domain)
        self._uses = uses_of(graph, vertex, graph.pmap)
        self._call: Call | None = None
        self.is_standard = not self._domain

    def settle(self) -> None:
        """Note the first opset that has the operator as written, and fill in its defaults."""
        fitting = [found for found in self._versions() if self._fits(found[1])]
        if not fitting:
            return  # not one of ONNX's operators, or a bad node that `save` will report
        # A later version may also be the first to take the operands' dtypes.
        accepted = (found for found in fitting if infer(found[1], self._as_call(*found)))
        opset, schema = fitting[0] if len(fitting) == 1 else next(accepted, fitting[0])
        self._props.pop(LATER_OPSET, None)
        if opset > self._opset:
            self._props[LATER_OPSET] = opset
        if "_origin" not in self._props:
            attrs = _defaults(self._type, self._domain, opset) | self._attrs(schema)
            shapes = dict(enumerate((k or {}).get("shape", []) for k in self._operands(schema)))
            implied = rank_defaults(self._type, attrs, lambda slot: list(shapes.get(slot, ())))
            self._props["attrs"] = attrs if self._domain else implied | attrs

    def result_count(self) -> int:
        return self._result_count(self._schema())

    def result_types(self) -> list[Known] | None:
        schema, call = self._schema(), self.call()
        return infer(schema, call) if schema and call else None

    def call(self) -> Call | None:
        """None for an operator that ONNX does not know."""
        if self._call is None and (schema := self._schema()):
            self._call = self._as_call(self._version(), schema)
        return self._call

    def values(self) -> list[Value | None]:
        return operand_slots(self._uses, self._schema(), is_new="_origin" not in self._props)

    def _version(self) -> int:
        return max(self._opset, int(self._props.get(LATER_OPSET, 0)))

    def _schema(self) -> Schema | None:
        return operator_schema(self._type, self._domain, self._version())

    def _versions(self) -> Iterator[tuple[int, Schema]]:
        last = self._opset if self._domain else max(self._opset, onnx.defs.onnx_opset_version())
        for opset in range(self._opset, last + 1):
            schema = operator_schema(self._type, self._domain, opset)
            if schema and not schema.deprecated and opset in (self._opset, schema.since_version):
                yield opset, schema

    def _fits(self, schema: Schema) -> bool:
        try:
            check_arity(operand_slots(self._uses, schema, is_new=True), schema)
        except ValueError:
            return False
        if "_origin" in self._props:
            return True  # `save` drops what its former operator left in `attrs`
        attrs, declared = self._attrs(schema), schema.attributes
        unknown = (key for key in attrs if key not in declared and not is_implied(key, attrs[key]))
        missing = (key for key in declared if declared[key].required and key not in attrs)
        return not any(unknown) and not any(missing)

    def _attrs(self, schema: Schema) -> dict[str, Any]:
        props = self._props
        attrs = dict(props["attrs"]) if isinstance(props.get("attrs"), Mapping) else {}
        settable = _settable(self._type, self._domain, schema.since_version)
        attrs |= {key: props[key] for key in settable if key in props}
        return {key: attrs[key] for key in sorted(attrs) if attrs[key] is not None}

    def _operands(self, schema: Schema) -> list[Known | None]:
        slots = operand_slots(self._uses, schema, is_new="_origin" not in self._props)
        return [value and self._known(value) for value in slots]

    def _known(self, value: Value) -> Known:
        props = self._graph.pmap[value.vertex]
        known = result_type(props, value.output)
        if props.get("_type") == "Input" and SYMBOL_COUNT in self._graph.pmap:
            # The vertex keeps its sizes as declared, since `save` writes those.
            names = (opaque(props.get("name"), axis) for axis in count())
            return with_symbols(known, names.__next__)
        has_value = props.get("_type") in ("Initializer", "Constant") and "value" in props
        if has_value and "items" not in known and not is_trained(self._graph, props):
            known["value"] = props["value"]
        return known

    def _as_call(self, opset: int, schema: Schema) -> Call:
        attrs, operands = self._attrs(schema), self._operands(schema)
        is_nonempty = self._graph.pmap.get(NONEMPTY, False)
        return Call(self._type, opset, attrs, operands, self._result_count(schema), is_nonempty)

    def _result_count(self, schema: Schema | None) -> int:
        if outputs := self._props.get("outputs"):
            return min(len(outputs), schema.max_output) if schema else len(outputs)
        graph, vertex = self._graph, self._vertex
        uses = (use for reader in graph.out_vx(vertex) for use in edge_uses(graph, vertex, reader))
        counts = [1, *(use.get("output", 0) + 1 for use in uses)]
        if schema:
            counts.append(schema.min_output)
        # Split has a result for every part, even a part that nothing reads.
        if schema and self._type == "Split":
            attrs, sizes = self._attrs(schema), [*self._operands(schema), None, None][1] or {}
            listed = len(attrs["split"]) if isinstance(attrs.get("split"), list) else 0
            counts += [attrs.get("num_outputs"), listed, *sizes.get("shape", ())]
        return max(n for n in counts if isinstance(n, int) and n <= _MOST_RESULTS)


@cache
def _settable(op_type: str, domain: str, opset: int) -> frozenset[str]:
    schema = operator_schema(op_type, domain, opset)
    return frozenset(schema.attributes.keys() - OWN_KEYS if schema else ())


@cache
def _defaults(op_type: str, domain: str, opset: int) -> dict[str, Any]:
    schema = operator_schema(op_type, domain, opset)
    return read_attributes(a.default_value for a in schema.attributes.values()) if schema else {}
