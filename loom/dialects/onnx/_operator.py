"""A node of a graph that rules are changing: which version of its operator it is, and its types."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import onnx

from loom.dialects.onnx._attributes import is_implied, rank_defaults, read_attributes
from loom.dialects.onnx._infer import Known, infer, result_type
from loom.dialects.onnx._operands import Value, check_arity, edge_uses, operand_slots, uses_of
from loom.dialects.onnx._protos import LATER_OPSET, OWN_KEYS, operator_schema

Schema = onnx.defs.OpSchema

_MOST_RESULTS = 1 << 16


def opset_of(graph: Any, domain: str = "") -> int:
    """A graph that was not loaded from a model, such as a test's, may give `opset` or nothing."""
    if isinstance(opsets := graph.pmap.get("opsets"), Mapping):
        return int(opsets.get(domain, 1))
    opset = graph.pmap.get("opset")
    return 1 if domain else opset if type(opset) is int else onnx.defs.onnx_opset_version()


class Operator:
    """Raises `ValueError` if the edges into the vertex give no order of operands."""

    def __init__(self, graph: Any, vertex: int) -> None:
        self._graph, self._vertex, self._props = graph, vertex, graph.pmap[vertex]
        self._type, self._domain = str(self._props.get("_type")), self._props.get("domain") or ""
        self._opset = opset_of(graph, self._domain)
        self._uses = uses_of(graph, vertex, graph.pmap)

    def settle(self) -> None:
        """Note the first opset that has the operator as written, and fill in its defaults."""
        fitting = [found for found in self._versions() if self._fits(found[1])]
        if not fitting:
            return  # it is another maker's, or else `save` says what is wrong
        # A later version may also be the first to take the operands' dtypes.
        accepted = (found for found in fitting if self._infer(found[1]) is not None)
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
        return None if (schema := self._schema()) is None else self._infer(schema)

    def _schema(self) -> Schema | None:
        opset = max(self._opset, self._props.get(LATER_OPSET, 0))
        return operator_schema(self._type, self._domain, opset)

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
        attrs |= {key: props[key] for key in schema.attributes.keys() - OWN_KEYS if key in props}
        return {key: attrs[key] for key in sorted(attrs) if attrs[key] is not None}

    def _operands(self, schema: Schema) -> list[Known | None]:
        slots = operand_slots(self._uses, schema, is_new="_origin" not in self._props)
        return [value and self._known(value) for value in slots]

    def _known(self, value: Value) -> Known:
        props = self._graph.pmap[value.vertex]
        known = result_type(props, value.output)
        if props.get("_type") in ("Initializer", "Constant") and props.get("value") is not None:
            known["value"] = props["value"]
        return known

    def _infer(self, schema: Schema) -> list[Known] | None:
        operands = self._operands(schema)
        return infer(schema, self._attrs(schema), operands, self._result_count(schema))

    def _result_count(self, schema: Schema | None) -> int:
        if outputs := self._props.get("outputs"):
            return min(len(outputs), schema.max_output) if schema else len(outputs)
        graph, vertex = self._graph, self._vertex
        uses = (use for reader in graph.out_vx(vertex) for use in edge_uses(graph, vertex, reader))
        counts = [1, *(use.get("output", 0) + 1 for use in uses)]
        if schema:
            counts.append(schema.min_output)
        if schema and self._type == "Split":  # it gives all its parts, read or not
            attrs, sizes = self._attrs(schema), [*self._operands(schema), None, None][1] or {}
            listed = len(attrs["split"]) if isinstance(attrs.get("split"), list) else 0
            counts += [attrs.get("num_outputs"), listed, *sizes.get("shape", ())]
        return max(count for count in counts if isinstance(count, int) and count <= _MOST_RESULTS)


@cache
def _defaults(op_type: str, domain: str, opset: int) -> dict[str, Any]:
    schema = operator_schema(op_type, domain, opset)
    return read_attributes(a.default_value for a in schema.attributes.values()) if schema else {}
