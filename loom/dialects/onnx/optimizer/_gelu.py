"""Fuse 0.5 * x * (1 + erf(x / sqrt(2))), however its product is grouped and ordered."""

from __future__ import annotations

import math

from loom import Graph
from loom.dialects.onnx._operands import Value
from loom.dialects.onnx.optimizer._building import rule, stand_in
from loom.dialects.onnx.optimizer._values import is_number, operands, opset, other_operand
from loom.engine import RewriteRule

GELU_OPSET = 20

_GATE = """
    x => scaled {Div | Mul, domain: "", @out: 1} => erf {Erf, domain: "", @out: 1};
    erf => gate {Add, domain: "", @out: 1};
    inner {Mul, domain: "", @out: 1} => outer {Mul, domain: ""};
"""


def _argument(graph: Graph, x: int, scaled: int) -> Value | None:
    """The result of `x` that `scaled` divides by the root of 2, if it does."""
    read = operands(graph, scaled)
    divides = graph.pmap[scaled]["_type"] == "Div"
    for slot in (0,) if divides else (0, 1):
        value = read.get(slot)
        number = math.sqrt(2 if divides else 0.5)
        if value and value.vertex == x and is_number(graph, read.get(1 - slot), number, value):
            return value
    return None


def _is_gelu(
    graph: Graph, x: int, scaled: int, erf: int, gate: int, inner: int, outer: int
) -> bool:
    value = _argument(graph, x, scaled)
    if value is None or opset(graph) < GELU_OPSET:
        return False
    factors = [*operands(graph, inner).values(), other_operand(graph, outer, Value(inner))]
    rest = [factor for factor in factors if factor not in (value, Value(gate))]
    return (
        (len(factors), factors.count(value), factors.count(Value(gate))) == (3, 1, 1)
        and is_number(graph, rest[0], 0.5, value)
        and is_number(graph, other_operand(graph, gate, Value(erf)), 1, value)
    )


def _fuse(graph: Graph, x: int, scaled: int, outer: int, gelu: int) -> bool:
    value = _argument(graph, x, scaled)
    assert value is not None
    return stand_in(graph, gelu, outer, [value], approximate="none")


def _variant(product: str) -> RewriteRule:
    return rule(
        "fuse-gelu",
        f"Fuse the Erf form of GELU into Gelu (opset {GELU_OPSET})",
        _GATE + product,
        "x ={index: 0}> gelu {Gelu, rewire_out: outer}",
        where=_is_gelu,
        finalize=_fuse,
    )


FUSE_GELU = (_variant("gate => inner"), _variant("gate => outer; x => inner"))
