"""Rules that take a node into the linear operator before it."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from loom import Graph
from loom.dialects.onnx._operands import Value
from loom.dialects.onnx.optimizer._building import fill_initializer, rule, stand_in
from loom.dialects.onnx.optimizer._values import (
    constant,
    is_in_memory,
    operands,
    opset,
    other_operand,
    shape_of,
)

_MODERN_OPSET = 7
"""Before it, broadcasting and inference mode were asked for by attributes."""


def _gemm_operands(graph: Graph, product: int, total: int) -> list[Value] | None:
    read, addend = operands(graph, product), other_operand(graph, total, Value(product))
    if addend is None or read.keys() != {0, 1} or opset(graph) < _MODERN_OPSET:
        return None
    a, b, c = (shape_of(graph, value) for value in (read[0], read[1], addend))
    if a is None or b is None or c is None or len(a) != 2 or len(b) != 2 or len(c) > 2:
        return None
    # Add broadcasts both ways, but Gemm only its addend.
    sizes = zip(reversed(c), (b[1], a[0]), strict=False)
    fits = all(size == 1 or (isinstance(size, int) and size == full) for size, full in sizes)
    return [read[0], read[1], addend] if fits else None


def _is_gemm(graph: Graph, product: int, total: int) -> bool:
    return _gemm_operands(graph, product, total) is not None


def _fuse_gemm(graph: Graph, product: int, total: int, gemm: int) -> bool:
    reads = _gemm_operands(graph, product, total)
    assert reads is not None
    return stand_in(graph, gemm, total, reads, alpha=1.0, beta=1.0, transA=0, transB=0)


def _folded(graph: Graph, conv: int, norm: int) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """The weight and bias that do the work of both nodes, if there are such."""
    read, statistics = operands(graph, conv), operands(graph, norm)
    weight = constant(graph, read.get(1))
    if weight is None or weight.dtype.name not in ("float32", "float64") or weight.ndim < 3:
        return None
    # Output channels are the weight's first axis, whatever the number of groups.
    arrays = [constant(graph, statistics.get(slot)) for slot in (1, 2, 3, 4)]
    arrays.append(constant(graph, read[2]) if 2 in read else np.zeros(len(weight)))
    vectors = [a.astype(np.float64) for a in arrays if a is not None and a.shape == (len(weight),)]
    if len(vectors) != len(arrays):
        return None
    scale, shift, mean, variance, bias = vectors
    with np.errstate(all="ignore"):
        factor = scale / np.sqrt(variance + graph.pmap[norm]["attrs"].get("epsilon", 1e-5))
        new_weight = weight * factor.astype(weight.dtype).reshape(-1, *[1] * (weight.ndim - 1))
        new_bias = ((bias - mean) * factor + shift).astype(weight.dtype)
    finite = np.isfinite(new_weight).all() and np.isfinite(new_bias).all()
    return (new_weight, new_bias) if finite else None


def _can_fold(graph: Graph, conv: int, norm: int) -> bool:
    props = graph.pmap[norm]
    # Until opset 14, it is having further results, read or not, that means training.
    training = props["attrs"].get("training_mode") or any(props.get("outputs", [])[1:])
    if training or not props["attrs"].get("spatial", 1) or opset(graph) < _MODERN_OPSET:
        return False
    # External weights may be larger than memory.
    weight = operands(graph, conv).get(1)
    if weight is None or not is_in_memory(graph, weight):
        return False
    return _folded(graph, conv, norm) is not None


def _fold(graph: Graph, conv: int, norm: int, weight: int, bias: int, folded: int) -> bool:
    arrays, read = _folded(graph, conv, norm), operands(graph, conv)
    assert arrays is not None
    stem = graph.pmap[read[1].vertex].get("name") or "conv"
    reads = [
        read[0],
        fill_initializer(graph, weight, f"{stem}_folded", arrays[0]),
        fill_initializer(graph, bias, f"{stem}_folded_bias", arrays[1]),
    ]
    stand_in(graph, folded, norm, reads, **graph.pmap[conv]["attrs"])
    graph.pmap[folded]["name"] = graph.pmap[conv].get("name", "")
    return True


FUSE_GEMM = rule(
    "fuse-gemm",
    "Fuse a MatMul of two matrices and an Add into Gemm",
    """
    product {MatMul, domain: "", dtype: "float16" | "float32" | "float64", @out: 1};
    a ={index: 0}> product; b ={index: 1}> product;
    product => total {Add, domain: ""}; c => total
    """,
    "a ={index: 0}> gemm {Gemm, rewire_out: total}; b ={index: 1}> gemm; c ={index: 2}> gemm",
    where=_is_gemm,
    finalize=_fuse_gemm,
)
FOLD_BATCH_NORM = rule(
    "fold-batch-norm",
    "Fold an inference-time BatchNormalization into the weights of its Conv",
    """
    x ={index: 0}> conv {Conv, domain: "", @out: 1};
    conv ={index: 0}> norm {BatchNormalization, domain: ""}
    """,
    """
    x ={index: 0}> folded {Conv, rewire_out: norm};
    weight {Initializer} ={index: 1}> folded; bias {Initializer} ={index: 2}> folded
    """,
    where=_can_fold,
    finalize=_fold,
)
