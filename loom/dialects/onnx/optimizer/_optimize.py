"""Run the rule files on a model, and convert it if a fusion needs that."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import onnx

from loom import Graph, Program, edit
from loom.dialects.onnx._bodies import visit_bodies
from loom.dialects.onnx._load import load
from loom.dialects.onnx._operator import opset_of
from loom.dialects.onnx._protos import LATER_OPSET
from loom.dialects.onnx._prove import infer_shapes
from loom.dialects.onnx._save import reloaded
from loom.dialects.onnx._source import source_of
from loom.dialects.onnx.optimizer._functions import FUNCTIONS
from loom.dialects.onnx.optimizer._keeping import keeping_named_values
from loom.engine import Rule
from loom.errors import ArgumentError, ArgumentTypeError, GraphError

Model = str | os.PathLike[str] | onnx.ModelProto | Graph

_PROGRAM = Program('use "loom/onnx/optimize.loom".', FUNCTIONS)

RULES: tuple[Rule, ...] = tuple(_PROGRAM.rules)
"""The optimizer's rules, in order. The forms of one rule share its name."""

_FUSION_OPSETS = {
    "fuse-layer-norm": 17,
    "fuse-gelu": 20,
    **dict.fromkeys(("fuse-rms-norm", "fuse-rotary", "fuse-attention"), 23),
    "fuse-silu": 24,
}
_LAST = "fuse-split"
"""It takes the Slices that a fusion may need."""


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
    model: Model,
    *,
    skip: Iterable[str] = (),
    convert: bool = True,
    rules: Iterable[str | os.PathLike[str]] | str | os.PathLike[str] = (),
) -> Optimized:
    """Apply `RULES`, except those named in `skip`, to a copy of a model.

    With `convert`, the opset is raised when a fusion that needs a later one has a match.
    `rules` names further rule files, which run beside the optimizer's own.
    """
    graph, paths = _own_graph(model), [rules] if isinstance(rules, str | os.PathLike) else rules
    programs = [_PROGRAM, *(Program.read(path, FUNCTIONS) for path in paths)]
    run, before = _Run(programs, skip), opset_of(graph)
    if source_of(graph).model.training_info:
        reason = "the model has training information, which may read or change any value"
        return Optimized(graph, run.rewrites, None, dict.fromkeys(run.rewrites, reason))
    infer_shapes(graph)
    run.apply(graph, [name for name in run.rewrites if name not in (*_FUSION_OPSETS, _LAST)])
    unfused = sum(run.rewrites.values())
    graph, left_out = _fused(graph, run, convert)
    visit_bodies(graph, lambda _, body: _optimize_body(body, run))
    if sum(run.rewrites.values()) > unfused:
        run.apply(graph, list(run.rewrites))
    elif _LAST in run.rewrites:
        run.apply(graph, [_LAST])
    change = None if opset_of(graph) == before else (before, opset_of(graph))
    return Optimized(graph, run.rewrites, change, left_out)


class _Run:
    def __init__(self, programs: Sequence[Program], skip: Iterable[str]) -> None:
        self._programs, skipped = programs, {skip} if isinstance(skip, str) else set(skip)
        names = list(dict.fromkeys(rule.name for program in programs for rule in program.rules))
        if unknown := sorted(map(repr, skipped.difference(names))):
            raise ArgumentError(f"no rule {', '.join(unknown)}; the rules are {', '.join(names)}")
        self.rewrites = {name: 0 for name in names if name not in skipped}

    def apply(self, graph: Graph, names: Sequence[str]) -> None:
        self.count(self.fired(graph, names))

    def fired(self, graph: Graph, names: Sequence[str], **params: Any) -> dict[str, int]:
        """Run these rules to a fixed point, and give the counts of those that did something."""
        counts: dict[str, int] = {}
        with keeping_named_values(graph):
            settled, turn = 0, 0
            while settled < len(self._programs):
                program = self._programs[turn % len(self._programs)]
                own = [rule.name for rule in program.rules if rule.name in names]
                result = program.rewrite(graph, params, only=own)
                for name, record in zip(own, result.rules.values(), strict=True):
                    counts[name] = counts.get(name, 0) + record.matches
                settled, turn = 1 if result["modified"] else settled + 1, turn + 1
        return {name: count for name, count in counts.items() if count}

    def count(self, counts: dict[str, int]) -> None:
        for name, count in counts.items():
            self.rewrites[name] += count


def _optimize_body(body: Graph, run: _Run) -> None:
    """Its fusions are those of the opset that the model has reached."""
    infer_shapes(body)
    run.apply(body, [name for name in run.rewrites if name not in _FUSION_OPSETS])
    if fused := run.fired(body, [name for name in run.rewrites if name in _FUSION_OPSETS]):
        run.count(fused)
        run.apply(body, list(run.rewrites))


def _fused(graph: Graph, run: _Run, may_convert: bool) -> tuple[Graph, dict[str, str]]:
    """Apply the fusions of the highest opset that the model can be converted to.

    Returns the fused graph, and the reason for each fusion that was left out.
    """
    names, left_out = [name for name in _FUSION_OPSETS if name in run.rewrites], dict[str, str]()
    while True:
        target = 0
        try:
            with edit(graph):  # which takes the fusions back if the model cannot be converted
                latest = max(opset_of(graph), *_FUSION_OPSETS.values())
                fired, fused = run.fired(graph, names, opset=latest), graph
                target = max(map(_FUSION_OPSETS.__getitem__, fired), default=0)
                if any(LATER_OPSET in graph.pmap[vertex] for vertex in graph.vertices):
                    if not may_convert:
                        raise GraphError("conversion is turned off")
                    infer_shapes(fused := _reloaded(graph))
        except GraphError as error:
            if target <= opset_of(graph):
                raise
            reason = f"it needs opset {target}, and {error}"
            left_out |= {name: reason for name in fired if _FUSION_OPSETS[name] == target}
            names = [name for name in names if _FUSION_OPSETS[name] < target]
            continue
        run.count(fired)
        return fused, left_out


def _own_graph(model: Model) -> Graph:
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


def _reloaded(graph: Graph) -> Graph:
    """The same model, at the opset that its nodes need."""
    try:
        return reloaded(graph)
    except GraphError as error:
        raise GraphError(f"the model cannot be converted: {error.__cause__ or error}") from error
