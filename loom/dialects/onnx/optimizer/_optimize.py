"""Run the rules in order, converting the model if one of them needs that."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import onnx

from loom import Graph
from loom.dialects.onnx._convert import ConversionError, convert
from loom.dialects.onnx._load import load
from loom.dialects.onnx._save import save
from loom.dialects.onnx._source import Source
from loom.dialects.onnx.optimizer import _cleanup
from loom.dialects.onnx.optimizer._gelu import FUSE_GELU, GELU_OPSET
from loom.dialects.onnx.optimizer._layer_norm import FUSE_LAYER_NORM, LAYER_NORM_OPSET
from loom.dialects.onnx.optimizer._linear import FOLD_BATCH_NORM, FUSE_GEMM
from loom.dialects.onnx.optimizer._merging import MERGE_CONSTANTS
from loom.dialects.onnx.optimizer._values import opset
from loom.engine import Rule, Runner
from loom.errors import ArgumentError, ArgumentTypeError


class _Stage(NamedTuple):
    """Rules that run together to a fixed point, if the model has `operator` at all."""

    rules: tuple[Rule, ...]
    operator: str | None = None
    opset: int = 0


_SWEEP = _Stage(_cleanup.REMOVE_DEAD)
_SIMPLIFYING = (
    _SWEEP,
    _Stage((_cleanup.REMOVE_IDENTITY,), "Identity"),
    _Stage((_cleanup.REMOVE_DROPOUT,), "Dropout"),
    _Stage((_cleanup.COMPOSE_TRANSPOSES, _cleanup.REMOVE_TRANSPOSE, *_SWEEP.rules), "Transpose"),
)
_FUSING = (
    *(_Stage((rule,), "Erf", GELU_OPSET) for rule in FUSE_GELU),
    *(_Stage((rule,), "ReduceMean", LAYER_NORM_OPSET) for rule in FUSE_LAYER_NORM),
    _Stage((FUSE_GEMM,), "MatMul"),
    _Stage((FOLD_BATCH_NORM,), "BatchNormalization"),
)
_FINISHING = (_SWEEP, _Stage(MERGE_CONSTANTS))

RULES: tuple[Rule, ...] = tuple(
    dict.fromkeys(rule for stage in (*_SIMPLIFYING, *_FUSING, *_FINISHING) for rule in stage.rules)
)
"""The optimizer's rules, in order. The forms of one rule share its name."""


@dataclass(frozen=True)
class Optimized:
    """What `optimize` made, and how."""

    graph: Graph
    """The optimized model, which `save` turns into a file or a `ModelProto`."""
    rewrites: dict[str, int]
    """For each rule that was not skipped, how many matches it rewrote."""
    converted: tuple[int, int] | None
    """The opset before and after, if a fusion needed a later one."""
    left_out: dict[str, str]
    """The rules that would fire at a later opset, each with why the model stayed below it."""


def optimize(
    model: str | os.PathLike[str] | onnx.ModelProto | Graph,
    *,
    skip: Iterable[str] = (),
    convert: bool = True,
) -> Optimized:
    """Apply `RULES`, except those named in `skip`, to a copy of a model.

    With `convert`, the opset is raised when a fusion that needs a later one has a match.
    """
    rewrites = dict.fromkeys(_chosen_names(skip), 0)
    graph = _own_graph(model)
    _run(graph, _SIMPLIFYING, rewrites)
    before = opset(graph)
    graph, left_out = _raise_opset(graph, _waiting(graph, rewrites), convert)
    _run(graph, (stage for stage in _FUSING if stage.opset <= opset(graph)), rewrites)
    _run(graph, _FINISHING, rewrites)
    change = None if opset(graph) == before else (before, opset(graph))
    return Optimized(graph, rewrites, change, left_out)


def _chosen_names(skip: Iterable[str]) -> list[str]:
    skipped = {skip} if isinstance(skip, str) else set(skip)
    names = list(dict.fromkeys(rule.name for rule in RULES))
    if unknown := sorted(map(repr, skipped.difference(names))):
        raise ArgumentError(f"no rule {', '.join(unknown)}; the rules are {', '.join(names)}")
    return [name for name in names if name not in skipped]


def _own_graph(model: str | os.PathLike[str] | onnx.ModelProto | Graph) -> Graph:
    if isinstance(model, str | os.PathLike | onnx.ModelProto):
        return load(model)
    if not isinstance(model, Graph):
        raise ArgumentTypeError(
            f"optimize takes a path, an onnx.ModelProto or a loom.Graph, not {type(model).__name__}"
        )
    if "opsets" not in model.pmap or "_source" not in model.pmap:
        raise ArgumentError("this graph is no ONNX model: make one with loom.dialects.onnx.load")
    copy: Graph = model.copy()
    return copy


def _operators(graph: Graph) -> set[str | None]:
    return {None, *(graph.pmap[vertex].get("_type") for vertex in graph.vertices)}


def _run(graph: Graph, stages: Iterable[_Stage], rewrites: dict[str, int]) -> None:
    """Run those rules of the stages that `rewrites` names, and add to their counts."""
    for stage in stages:
        rules = [rule for rule in stage.rules if rule.name in rewrites]
        if not rules or stage.operator not in _operators(graph):
            continue
        runner = Runner(snapshot=False)
        for rule in rules:
            runner.add_rule(rule)
        for rule, record in zip(rules, runner.execute(graph).rules.values(), strict=True):
            rewrites[rule.name] += record.matches


def _waiting(graph: Graph, names: Iterable[str]) -> dict[str, int]:
    """The rules that only the opset holds back, with the one they need; found by a trial run."""
    operators, waiting, trial = _operators(graph), {}, None
    for stage in _FUSING:
        (rule,) = stage.rules
        held_back = stage.opset > opset(graph) and stage.operator in operators
        if held_back and rule.name in names and rule.name not in waiting:
            trial = graph.copy() if trial is None else trial
            trial.pmap["opsets"] = {**graph.pmap["opsets"], "": stage.opset}
            if rule.apply(trial):
                waiting[rule.name] = stage.opset
    return waiting


def _raise_opset(
    graph: Graph, waiting: dict[str, int], allowed: bool
) -> tuple[Graph, dict[str, str]]:
    """The graph at the highest wanted opset that it can reach, and the rules beyond that."""
    left_out: dict[str, str] = {}
    for name, target in sorted(waiting.items(), key=lambda item: -item[1]):
        if not allowed:
            left_out[name] = f"it needs opset {target}, and conversion is turned off"
            continue
        try:
            return _converted(graph, target), left_out
        except ConversionError as error:
            left_out[name] = f"it needs opset {target}, and the model cannot be converted: {error}"
    return graph, left_out


def _converted(graph: Graph, target: int) -> Graph:
    """The same model at a later opset."""
    convert(model := save(graph), target)
    raised = load(model)
    # External weights are found from the original's path.
    source = Source(graph.pmap["_source"])
    source.model, source.checksum = raised.pmap["_source"].model, None
    raised.pmap["_source"] = source
    return raised
