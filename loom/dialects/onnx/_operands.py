"""A vertex's edges, resolved into the value in each operand slot."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import onnx

_Option = onnx.defs.OpSchema.FormalParameterOption
_MOST_SLOTS = 1 << 20


class Value(NamedTuple):
    """One result of one vertex."""

    vertex: int
    output: int = 0


class Use(NamedTuple):
    value: Value
    slot: int | None
    captured: str | None


def edge_uses(graph: Any, producer: int, consumer: int) -> list[Mapping[str, Any]]:
    """The properties of each use that one edge stands for."""
    edge = graph.pmap[producer, consumer]
    return [edge, *edge.get("_also", ())]


def set_uses(graph: Any, producer: int, consumer: int, uses: list[dict[str, Any]]) -> None:
    """Make an edge stand for just these uses, and add it if it is missing."""
    first, *further = uses
    graph.add_edge(producer, consumer)
    graph.pmap[producer, consumer] = first | {"_also": further} if further else first


def uses_of(graph: Any, vertex: int, props: Mapping[int, Mapping[str, Any]]) -> list[Use]:
    """What a vertex reads, in port order."""
    uses = []
    for producer in graph.in_vx(vertex):
        source = props[producer]
        if source.get("_type") == "Output":
            raise ValueError(f"it reads vertex {producer}, which is an Output")
        for use in edge_uses(graph, producer, vertex):
            output = _position(use, "output")
            if source.get("_type") in ("Input", "Initializer"):
                output = 0
            elif output is None and sum(map(bool, source.get("outputs", ()))) > 1:
                raise ValueError(
                    f"vertex {producer} has several results, and the edge from it does not say "
                    "which it carries: set its output, or inherit the edge with rewire_in"
                )
            value = Value(producer, output or 0)
            uses.append(Use(value, _position(use, "index"), use.get("captured")))
    return uses


def operand_slots(
    uses: list[Use], schema: onnx.defs.OpSchema | None, is_new: bool
) -> list[Value | None]:
    """`is_new` says that the indices were written for some other operator."""
    uses = [use for use in uses if use.captured is None]
    placed = {use.slot: use.value for use in uses if use.slot is not None}
    loose = [use.value for use in reversed(uses) if use.slot is None]
    if len(placed) + len(loose) < len(uses):
        is_list = schema is not None and _option(schema, 0) == _Option.Variadic
        return _by_port_order(uses, is_list)
    if len(set(loose)) > 1 and len({value.vertex for value in loose}) < len(loose):
        raise ValueError(_ambiguous(uses))
    slots: list[Value | None] = []
    while placed or loose:
        slots.append(placed.pop(len(slots), None) or (loose.pop() if loose else None))
    if schema is not None:
        gaps = {_option(schema, index) for index, value in enumerate(slots) if value is None}
        if gaps == {_Option.Variadic} and (is_new or len(schema.inputs) == 1):
            return [value for value in slots if value]
        if is_new and gaps and _Option.Optional not in gaps:
            return [value for value in slots if value]  # as when Mul(c, x) becomes Neg(x)
    return slots


def check_arity(slots: list[Value | None], schema: onnx.defs.OpSchema) -> None:
    if len(slots) > schema.max_input:
        raise ValueError(f"it has {len(slots)} operands, and takes at most {schema.max_input}")
    for index in range(max(len(slots), schema.min_input)):
        is_absent = index >= len(slots) or slots[index] is None
        if is_absent and _option(schema, index) != _Option.Optional:
            raise ValueError(f"no edge gives its operand {index}")


def _by_port_order(uses: list[Use], is_list: bool) -> list[Value | None]:
    """A port holds all uses of one producer, and no port marks an absent operand."""
    producers = {use.value.vertex for use in uses}
    has_repeats = len(producers) < len(uses) and len({use.value for use in uses}) > 1
    if has_repeats or any((use.slot or 0) >= len(uses) for use in uses):
        raise ValueError(_ambiguous(uses))
    # Where slots have roles, the ports must agree with each index that is not in dispute:
    # Add(b, MatMul(x, w)) would otherwise become Gemm(b, x, w).
    claims = Counter(use.slot for use in uses)
    if not is_list and any(
        use.slot not in (None, port) and claims[use.slot] == 1 for port, use in enumerate(uses)
    ):
        raise ValueError(_ambiguous(uses))
    return [use.value for use in uses]


def _ambiguous(uses: list[Use]) -> str:
    found = ", ".join(f"{use.slot} from vertex {use.value.vertex}" for use in uses[:8])
    return f"the order of its operands is ambiguous (index {found}): give each edge its own index"


def _option(schema: onnx.defs.OpSchema, index: int) -> Any:
    formals = schema.inputs
    if index < len(formals):
        return formals[index].option
    return _Option.Variadic if schema.max_input > index else _Option.Single


def _position(use: Mapping[str, Any], key: str) -> int | None:
    value = use.get(key)
    if value is None:
        return None
    if isinstance(value, bool) or not hasattr(value, "__index__") or not 0 <= value < _MOST_SLOTS:
        raise ValueError(f"an edge into it has the {key} {value!r}, which is not a position")
    return int(value)
