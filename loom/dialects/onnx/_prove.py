"""Infer the results of a graph's nodes: of all at once, or downstream of a change."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from heapq import heapify, heappop, heappush
from typing import Any

from loom import topological_order
from loom.dialects.onnx._call import Known
from loom.dialects.onnx._constants import is_constant
from loom.dialects.onnx._fixed import GROWTH, MOST_GROWTH, mark_fixed
from loom.dialects.onnx._infer import (
    completed,
    contradicts,
    result_types,
    set_result_types,
    with_symbols,
    without_symbols,
)
from loom.dialects.onnx._infer_items import constant_items
from loom.dialects.onnx._load import BOUNDARY_TYPES
from loom.dialects.onnx._operator import NONEMPTY, SYMBOL_COUNT, Operator, is_trained
from loom.dialects.onnx._sizes import INVENTED

_MOST_VISITS = 64
"""To one vertex in a pass. Only a cycle, which an AQL rule can make, comes near that."""


def infer_shapes(graph: Any, growth: int = MOST_GROWTH, *, is_nonempty: bool = False) -> None:
    """Keep only the shapes that follow from the inputs and constants, and name each open size.

    From then on the graph has `is_fixed`, and rules are taken to replace values by equal ones.
    A value of over `growth` bytes is fixed only if it replaces constants that are as large.
    """
    graph.pmap[SYMBOL_COUNT] = 0
    graph.pmap[GROWTH] = growth
    graph.pmap[NONEMPTY] = is_nonempty
    for vertex in topological_order(graph):
        props = graph.pmap[vertex]
        if is_constant(props):
            props.pop("items", None)
            props.update({} if is_trained(graph, props) else constant_items(props))
        elif props.get("_type") not in BOUNDARY_TYPES:
            # A runtime refuses a model whose declared dtype is wrong, so that can stay.
            dtypes = [{"dtype": k["dtype"]} if "dtype" in k else {} for k in result_types(props)]
            set_result_types(props, inferred_results(graph, vertex, dtypes))


def inferred_results(graph: Any, vertex: int, expected: Sequence[Known]) -> list[Known]:
    """What is known of a node's results. `expected` fills in what inference leaves open."""
    is_proven = SYMBOL_COUNT in graph.pmap
    try:
        operator = Operator(graph, vertex)
        inferred = operator.result_types() or ()
    except ValueError:  # `save` reports such a node, unless a later rule mends it
        operator, inferred = None, ()
    results = [
        completed(inferred[output] if output < len(inferred) else {}, known, is_proven)
        for output, known in enumerate(expected)
    ]
    if not is_proven:
        return list(map(without_symbols, results))
    results = [with_symbols(known, partial(_invent, graph)) for known in results]
    if operator:
        mark_fixed(graph, operator, results)
    return results


def _invent(graph: Any) -> str:
    graph.pmap[SYMBOL_COUNT] += 1
    return f"{INVENTED}{graph.pmap[SYMBOL_COUNT]}"


def update_readers(graph: Any, changed: Mapping[int, bool]) -> None:
    """Infer anew downstream, as far as types change.

    Each vertex comes with whether its type is now another, and not merely better known. What its
    readers had is then void.
    """
    is_void: dict[int, bool] = {}
    for vertex, is_other in changed.items():
        for reader in graph.out_vx(vertex):
            is_void[reader] = is_void.get(reader, False) or is_other
    heapify(waiting := list(is_void))
    visits: defaultdict[int, int] = defaultdict(int)
    while waiting:
        props, is_other = graph.pmap[vertex := heappop(waiting)], is_void.pop(vertex)
        visits[vertex] += 1
        if props.get("_type") in BOUNDARY_TYPES:
            continue
        before = result_types(props)
        after: list[Known] = [{} for _ in before] if is_other else before
        if visits[vertex] <= _MOST_VISITS:
            after = inferred_results(graph, vertex, after)
        if after != before:
            set_result_types(props, after)
            is_other = is_other or any(map(contradicts, before, after))
            for reader in graph.out_vx(vertex):
                if reader not in is_void:
                    heappush(waiting, reader)
                is_void[reader] = is_void.get(reader, False) or is_other
