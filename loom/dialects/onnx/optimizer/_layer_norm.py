"""Fuse (x - mean) / sqrt(variance + epsilon), with the scale and the bias that follow it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from loom import Graph
from loom.dialects.onnx._operands import Value
from loom.dialects.onnx.optimizer._building import fill_initializer, rule, stand_in
from loom.dialects.onnx.optimizer._values import (
    constant,
    is_number,
    last_sizes,
    operands,
    opset,
    other_operand,
    scalar,
    shape_of,
)
from loom.engine import RewriteRule

LAYER_NORM_OPSET = 17

_NORMALIZE = """
    x ={index: 0}> mean {ReduceMean, domain: "", attrs.keepdims: 1, @out: 1};
    mean ={index: 1}> centred {Sub, domain: "", @out: 2};
    centred ={index: 0}> square {Pow | Mul, domain: "", @out: 1};
    square ={index: 0}> variance {ReduceMean, domain: "", attrs.keepdims: 1, @out: 1};
    variance => padded {Add, domain: "", @out: 1} => root {Sqrt, domain: "", @out: 1};
    root ={index: 1}> normal {Div, domain: ""};
    centred ={index: 0}> normal
"""
_SCALE = '; normal => scaled {Mul, domain: ""}; scale => scaled'
_SHIFT = '; scaled => shifted {Add, domain: ""}; bias => shifted'


class _Norm(NamedTuple):
    reads: list[Value]
    sizes: list[int]
    epsilon: float
    dtype: str


def _reduced_axes(graph: Graph, node: int, x: Value) -> int:
    """How many axes the node reduces if they are the last ones, and otherwise 0."""
    axes = graph.pmap[node]["attrs"].get("axes")
    if axes is None:
        given = constant(graph, operands(graph, node).get(1))
        axes = [] if given is None else given.ravel().tolist()
    shape = shape_of(graph, x)
    from_end = sorted(axis - len(shape) if shape and axis >= 0 else axis for axis in axes)
    return len(axes) if from_end == list(range(-len(axes), 0)) else 0


def _squares(graph: Graph, square: int, centred: int, x: Value) -> bool:
    second = operands(graph, square).get(1)
    if graph.pmap[square]["_type"] == "Mul":
        return second == Value(centred)
    return is_number(graph, second, 2, x)


def _recognize(graph: Graph, match: dict[str, int]) -> _Norm | None:
    x = operands(graph, match["mean"])[0]
    if operands(graph, match["centred"]).get(0) != x:
        return None
    if not _squares(graph, match["square"], match["centred"], x):
        return None
    count = _reduced_axes(graph, match["mean"], x)
    if not count or count != _reduced_axes(graph, match["variance"], x):
        return None
    sizes = [size for size in last_sizes(graph, x)[-count:] if isinstance(size, int) and size]
    epsilon = scalar(graph, other_operand(graph, match["padded"], Value(match["variance"])), x)
    # The fused operator works in float32, which would cost float64 its precision.
    if len(sizes) != count or epsilon is None or epsilon.dtype.name not in ("float16", "float32"):
        return None
    reads = [x]
    for before, node in (("normal", "scaled"), ("scaled", "shifted")):
        if node in match:
            weight = other_operand(graph, match[node], Value(match[before]))
            if weight is None or shape_of(graph, weight) != sizes:
                return None
            reads.append(weight)
    return _Norm(reads, sizes, float(epsilon), epsilon.dtype.name)


def _is_layer_norm(graph: Graph, **match: int) -> bool:
    return opset(graph) >= LAYER_NORM_OPSET and _recognize(graph, match) is not None


def _fuse(graph: Graph, **match: int) -> bool:
    norm = _recognize(graph, match)
    assert norm is not None
    if "ones" in match:
        ones = np.ones(norm.sizes, norm.dtype)
        norm.reads.append(fill_initializer(graph, match["ones"], "layer_norm_scale", ones))
    last = next(match[node] for node in ("shifted", "scaled", "normal") if node in match)
    attrs = {"axis": -len(norm.sizes), "epsilon": norm.epsilon}
    return stand_in(graph, match["norm"], last, norm.reads, **attrs)


def _variant(select: str, last: str, weights: str) -> RewriteRule:
    return rule(
        "fuse-layer-norm",
        f"Fuse a normalization over the last axes into LayerNormalization "
        f"(opset {LAYER_NORM_OPSET})",
        select,
        f"x ={{index: 0}}> norm {{LayerNormalization, rewire_out: {last}}}; {weights}",
        where=_is_layer_norm,
        finalize=_fuse,
    )


# The longest form comes first, since each contains the next.
FUSE_LAYER_NORM = (
    _variant(
        _NORMALIZE + _SCALE + _SHIFT, "shifted", "scale ={index: 1}> norm; bias ={index: 2}> norm"
    ),
    _variant(_NORMALIZE + _SCALE, "scaled", "scale ={index: 1}> norm"),
    _variant(_NORMALIZE, "normal", "ones {Initializer} ={index: 1}> norm"),
)
