"""Merge equal constants. Weights are not in the database, so a first rule labels the equal ones."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from loom import Graph
from loom.dialects.onnx._constants import constant_digest
from loom.dialects.onnx._operands import Value
from loom.dialects.onnx.optimizer._building import rule
from loom.dialects.onnx.optimizer._values import is_model_output
from loom.engine import RuleFn

_NAMING = "merge-constants", "Keep one of several constants of equal type, shape and bytes"
_LABELS = ("_kept_as", "_copy_of")


def _equal_constants(graph: Graph) -> Iterator[list[int]]:
    alike: dict[Any, list[int]] = defaultdict(list)
    for vertex in graph.vertices:
        props = graph.pmap[vertex]
        is_constant = props.get("_type") in ("Constant", "Initializer") and not props.get("domain")
        if is_constant and not is_model_output(graph, Value(vertex)):
            alike[props.get("dtype"), tuple(props.get("shape", ()))].append(vertex)
    for candidates in alike.values():
        equal: dict[Any, list[int]] = defaultdict(list)
        for vertex in candidates if len(candidates) > 1 else ():
            if (digest := constant_digest(graph, vertex)) is not None:
                equal[digest].append(vertex)
        yield from (group for group in equal.values() if len(group) > 1)


def _label_copies(graph: Graph) -> bool:
    """Label each group of equal constants, and take off the labels that have served."""
    wanted = {}
    for kept, *copies in _equal_constants(graph):
        wanted[kept] = {"_kept_as": kept}
        wanted |= {copy: {"_copy_of": kept} for copy in copies}
    changed = False
    for vertex in graph.vertices:
        props, labels = graph.pmap[vertex], wanted.get(vertex, {})
        if (present := {key: props[key] for key in _LABELS if key in props}) != labels:
            for key in present:
                del props[key]
            props.update(labels)
            changed = True
    return changed


MERGE_CONSTANTS = (
    RuleFn(_label_copies, *_NAMING),
    rule(
        *_NAMING,
        "kept {_kept_as >= 0}; copy {_copy_of >= 0, _copy_of: kept._kept_as}",
        "kept {rewire_out: copy}",
    ),
)
