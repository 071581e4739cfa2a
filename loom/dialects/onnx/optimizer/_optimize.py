"""Run the rule files on a model, and convert it if a fusion needs that."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import onnx

from loom import Graph, Program, edit
from loom.dialects.onnx._bodies import visit_bodies
from loom.dialects.onnx._body import needs_later_ir
from loom.dialects.onnx._load import load
from loom.dialects.onnx._operator import opset_of
from loom.dialects.onnx._protos import LATER_OPSET
from loom.dialects.onnx._raise_opset import waiting_operators
from loom.dialects.onnx._save import reloaded
from loom.dialects.onnx._source import source_of
from loom.dialects.onnx.optimizer._budget import GROWTH_LIMITS, Budget, count_nodes
from loom.dialects.onnx.optimizer._functions import FUNCTIONS
from loom.dialects.onnx.optimizer._run import Run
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
_AFTER_FUSIONS = (
    "remove-dead",
    "fold-constants",
    "merge-constants",
    "merge-nodes",
    "merge-shapes",
    "fold-shapes",
    "compose-transposes",
    "simplify-attention",
)
"""The rules that clear away most of what the fusions leave."""


@dataclass(frozen=True)
class Gain:
    """An estimate for the main graph. It assumes that the model can be converted."""

    opset: int
    nodes: int
    """How many would be left."""
    fusions: dict[str, int]
    """For each rule that was left out, how many matches it has."""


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
    gain: Gain | None = None
    """What `convert=True` would bring, if it was not given and a fusion waits for it."""


def optimize(
    model: Model,
    *,
    skip: Iterable[str] = (),
    convert: bool = False,
    rules: Iterable[str | os.PathLike[str]] | str | os.PathLike[str] = (),
) -> Optimized:
    """Apply `RULES`, except those named in `skip`, to a copy of a model.

    With `convert`, the opset is raised when a fusion that needs a later one has a match.
    `rules` names further rule files, which run beside the optimizer's own.
    """
    original = _own_graph(model)
    paths = [rules] if isinstance(rules, str | os.PathLike) else rules
    programs = [_PROGRAM, *(Program.read(path, FUNCTIONS) for path in paths)]
    names = _chosen_rules(programs, skip)
    if source_of(original).model.training_info:
        reason = "the model has training information, which may read or change any value"
        return Optimized(original, dict.fromkeys(names, 0), None, dict.fromkeys(names, reason))
    # If the model has outgrown its budget, start again and let each rewrite add less.
    for growth in GROWTH_LIMITS:
        run = Run(programs, names, growth, is_nonempty=convert)
        budget = Budget(original)
        graph, left_out = _rewritten(original.copy(), run, budget, convert)
        if budget.allows(graph):
            break
    if convert:
        opsets = opset_of(original), opset_of(graph)
        return Optimized(graph, run.rewrites, opsets if opsets[0] != opsets[1] else None, left_out)
    left_out, gain = _forgone(graph, Run(programs, names, growth, is_nonempty=True))
    return Optimized(graph, run.rewrites, None, left_out, gain)


def _chosen_rules(programs: Sequence[Program], skip: Iterable[str]) -> list[str]:
    skipped = {skip} if isinstance(skip, str) else set(skip)
    names = list(dict.fromkeys(rule.name for program in programs for rule in program.rules))
    if unknown := sorted(map(repr, skipped.difference(names))):
        raise ArgumentError(f"no rule {', '.join(unknown)}; the rules are {', '.join(names)}")
    return [name for name in names if name not in skipped]


def _rewritten(
    graph: Graph, run: Run, budget: Budget, convert: bool
) -> tuple[Graph, dict[str, str]]:
    """The optimized graph, and the reason for each fusion that no conversion made room for."""
    run.prepare(graph)
    run.apply(graph, [name for name in run.rewrites if name not in (*_FUSION_OPSETS, _LAST)])
    unfused = sum(run.rewrites.values())
    left_out: dict[str, str] = {}
    if convert:
        graph, left_out = _converted_and_fused(graph, run)
    else:
        run.apply(graph, _fusions(run))
    visit_bodies(graph, lambda _, body: _optimize_body(body, run, budget))
    if sum(run.rewrites.values()) > unfused:
        run.apply(graph, list(run.rewrites))
    elif _LAST in run.rewrites:
        run.apply(graph, [_LAST])
    # Only a user's rule can have made a node that is still waiting.
    if waiting := _later_operators(graph):
        if not convert:
            opset = max(waiting)
            raise GraphError(
                f"a rule's {waiting[opset]} needs opset {opset}, and the model has "
                f"{opset_of(graph)}. Allow the conversion with --convert or convert=True, or keep "
                f"the rule out with `if $opset >= {opset}`"
            )
        graph = _reloaded(graph)
    return graph, left_out


def _fusions(run: Run) -> list[str]:
    return [name for name in _FUSION_OPSETS if name in run.rewrites]


def _fusion_opset(graph: Graph) -> int:
    return max(opset_of(graph), *_FUSION_OPSETS.values())


def _later_operators(graph: Graph) -> dict[int, str]:
    """For each later opset that some node needs, the operator of one such node."""
    operators = waiting_operators(source_of(graph).model)
    for vertex in graph.vertices:
        props = graph.pmap[vertex]
        if LATER_OPSET in props:
            operators[props[LATER_OPSET]] = props["_type"]
    return operators


def _optimize_body(body: Graph, run: Run, budget: Budget) -> None:
    """Its fusions are those of the opset that the model has reached."""
    counts = dict(run.rewrites)
    with budget.counting(body):
        try:
            with edit(body):
                run.prepare(body)
                run.apply(body, [name for name in run.rewrites if name not in _FUSION_OPSETS])
                if fused := run.fired(body, _fusions(run)):
                    run.count(fused)
                    run.apply(body, list(run.rewrites))
                if needs_later_ir(body):
                    raise _LaterIrError
        except _LaterIrError:
            run.rewrites = counts


class _LaterIrError(Exception):
    """Takes back the changes to a body."""


def _converted_and_fused(graph: Graph, run: Run) -> tuple[Graph, dict[str, str]]:
    """Apply the fusions of the highest opset that the model can be converted to.

    Returns the fused graph, and the reason for each fusion that was left out.
    """
    names = _fusions(run)
    left_out: dict[str, str] = {}
    while True:  # each failure drops the fusions of the highest opset
        target = 0
        try:
            with edit(graph):  # which takes the fusions back if the model cannot be converted
                fired = run.fired(graph, names, opset=_fusion_opset(graph))
                target = max(map(_FUSION_OPSETS.__getitem__, fired), default=0)
                fused = graph
                if _later_operators(graph):
                    fused = _reloaded(graph)
                    run.prepare(fused)
        except GraphError as error:
            if target <= opset_of(graph):
                raise
            reason = f"it needs opset {target}, and {error}"
            left_out |= {name: reason for name in fired if _FUSION_OPSETS[name] == target}
            names = [name for name in names if _FUSION_OPSETS[name] < target]
            continue
        run.count(fired)
        return fused, left_out


def _forgone(graph: Graph, trial: Run) -> tuple[dict[str, str], Gain | None]:
    """The fusions that a conversion would allow, and their gain, as tried on a copy."""
    copy, opset = graph.copy(), opset_of(graph)
    trial.prepare(copy)
    fired = trial.fired(copy, _fusions(trial), opset=_fusion_opset(graph))
    if not fired:
        return {}, None
    reasons = {}
    for name in fired:
        if _FUSION_OPSETS[name] > opset:
            reasons[name] = f"it needs opset {_FUSION_OPSETS[name]}, and conversion is turned off"
        else:
            reasons[name] = "onnxruntime refuses an empty Attention, and a size here may be 0"
    target = max(opset, *map(_FUSION_OPSETS.__getitem__, fired))
    trial.fired(copy, [name for name in trial.rewrites if name in _AFTER_FUSIONS], opset=target)
    return reasons, Gain(target, count_nodes(copy), fired)


def _own_graph(model: Model) -> Graph:
    if isinstance(model, str | os.PathLike | onnx.ModelProto):
        return load(model)
    if not isinstance(model, Graph):
        raise ArgumentTypeError(
            f"optimize takes a path, an onnx.ModelProto or a loom.Graph, not {type(model).__name__}"
        )
    if "opsets" not in model.pmap or "_source" not in model.pmap:
        raise ArgumentError("this graph is no ONNX model: make one with loom.dialects.onnx.load")
    if _later_operators(model):  # the caller's own rules have already asked for that opset
        return _reloaded(model)
    copy: Graph = model.copy()
    return copy


def _reloaded(graph: Graph) -> Graph:
    """The same model, at the opset that its nodes need."""
    try:
        return reloaded(graph)
    except GraphError as error:
        raise GraphError(f"the model cannot be converted: {error.__cause__ or error}") from error
