"""Run the rule files on a model, and convert it if a fusion needs that."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import onnx

from loom import Graph, Program, edit
from loom.dialects.onnx._bodies import visit_bodies
from loom.dialects.onnx._body import needs_later_ir
from loom.dialects.onnx._load import build_graph, loading
from loom.dialects.onnx._operator import opset_of
from loom.dialects.onnx._protos import LATER_OPSET
from loom.dialects.onnx._raise_opset import waiting_operators
from loom.dialects.onnx._save import reloaded
from loom.dialects.onnx._source import source_of
from loom.dialects.onnx.optimizer._bind_sizes import bind_inputs, bind_outputs
from loom.dialects.onnx.optimizer._branches import (
    INLINE_BRANCHES,
    has_decided_if,
    has_inner_if,
    inline_branches,
)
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
    """The opset before and after, if they differ."""
    left_out: dict[str, str]
    """The rules that would fire at a later opset, each with why the model stayed below it."""
    gain: Gain | None = None
    """What `convert=True` would bring, if it was not given and a fusion waits for it."""


class _Goal(NamedTuple):
    """Which opset the result is to have. With neither field, it keeps its own."""

    opset: int | None
    follows_fusions: bool


def optimize(
    model: Model,
    *,
    skip: Iterable[str] = (),
    convert: bool = False,
    rules: Iterable[str | os.PathLike[str]] | str | os.PathLike[str] = (),
    functions: Mapping[str, Callable[..., Any]] | None = None,
    sizes: Mapping[str, int] | None = None,
    opset: int | None = None,
) -> Optimized:
    """Apply `RULES`, except those named in `skip`, to a copy of a model.

    `sizes` gives numbers to sizes that the inputs name. The result has exactly `opset`, or else
    `GraphError` is raised. Without that, `convert` raises the opset as far as fusions need it.
    `rules` names further rule files, which run beside the optimizer's own and may call `functions`.
    """
    _check_opset(opset)
    paths = [rules] if isinstance(rules, str | os.PathLike) else rules
    callable_by_rules = {**FUNCTIONS, **(functions or {})}
    programs = [_PROGRAM, *(Program.read(path, callable_by_rules) for path in paths)]
    names = _chosen_rules(programs, skip)
    goal = _Goal(opset, follows_fusions=convert and opset is None)
    with ExitStack() as reading:
        return _optimized(_own_graphs(model, reading), programs, names, goal, sizes, convert)


def _optimized(
    graphs: Iterator[Graph],
    programs: Sequence[Program],
    names: Sequence[str],
    goal: _Goal,
    sizes: Mapping[str, int] | None,
    convert: bool,
) -> Optimized:
    graph = next(graphs)
    before = opset_of(graph)
    if source_of(graph).model.training_info:
        reason = "the model has training information, which may read or change any value"
        if sizes or goal.opset not in (None, before):
            raise GraphError(f"neither sizes nor the opset can be changed: {reason}")
        return Optimized(graph, dict.fromkeys(names, 0), None, dict.fromkeys(names, reason))
    # If the model has outgrown its budget, start again and let each rewrite add less.
    for growth in GROWTH_LIMITS:
        run = Run(programs, names, growth, is_nonempty=convert)
        budget = Budget(graph)
        if sizes:
            bind_inputs(graph, sizes)
        graph, left_out = _rewritten(graph, run, budget, goal)
        if budget.allows(graph) or growth == GROWTH_LIMITS[-1]:
            break
        graph = next(graphs)
    if sizes:
        bind_outputs(graph, sizes)
    gain = None
    if not convert:
        trial = Run(programs, names, growth, is_nonempty=True)
        left_out, gain = _forgone(graph, trial, goal.opset or _fusion_opset(graph))
    converted = None if opset_of(graph) == before else (before, opset_of(graph))
    return Optimized(graph, run.rewrites, converted, left_out, gain)


def _check_opset(opset: int | None) -> None:
    latest = onnx.defs.onnx_opset_version()
    if opset is not None and (type(opset) is not int or not 1 <= opset <= latest):
        raise ArgumentError(f"the opset must be a number from 1 to {latest}, not {opset!r}")


def _chosen_rules(programs: Sequence[Program], skip: Iterable[str]) -> list[str]:
    skipped = {skip} if isinstance(skip, str) else set(skip)
    names = list(dict.fromkeys(rule.name for program in programs for rule in program.rules))
    names.append(INLINE_BRANCHES)
    if unknown := sorted(map(repr, skipped.difference(names))):
        raise ArgumentError(f"no rule {', '.join(unknown)}; the rules are {', '.join(names)}")
    return [name for name in names if name not in skipped]


def _rewritten(graph: Graph, run: Run, budget: Budget, goal: _Goal) -> tuple[Graph, dict[str, str]]:
    """The optimized graph, and the reason for each fusion that no conversion made room for."""
    while True:  # each turn leaves fewer Ifs
        _simplify(graph, run, goal)
        if has_decided_if(graph) and (inlined := _inlined(graph, run, budget)):
            graph = inlined
            continue
        graph, left_out = _finished(graph, run, budget, goal)
        may_inline = has_inner_if(graph) or has_decided_if(graph)
        if not (may_inline and (inlined := _inlined(graph, run, budget))):
            return graph, left_out
        graph = inlined


def _simplify(graph: Graph, run: Run, goal: _Goal) -> None:
    run.prepare(graph)
    names = [name for name in run.rewrites if name not in (*_FUSION_OPSETS, _LAST)]
    # On the way down, no rule should make what only the later opset has.
    run.apply(graph, names, opset=min(opset_of(graph), goal.opset or opset_of(graph)))


def _inlined(graph: Graph, run: Run, budget: Budget) -> Graph | None:
    if INLINE_BRANCHES not in run.rewrites:
        return None
    inlined, count = inline_branches(graph)
    if not count:
        return None
    run.count({INLINE_BRANCHES: count})
    budget.excuse(graph, inlined)
    return inlined


def _finished(graph: Graph, run: Run, budget: Budget, goal: _Goal) -> tuple[Graph, dict[str, str]]:
    """Fuse and convert a simplified graph, and optimize its bodies."""
    unfused, opset = sum(run.rewrites.values()), opset_of(graph)
    left_out: dict[str, str] = {}
    if goal.follows_fusions:
        graph, left_out = _converted_and_fused(graph, run)
    else:
        run.apply(graph, _fusions(run), opset=goal.opset or opset)
    if goal.opset not in (None, opset):
        graph = reloaded(graph, goal.opset)
        run.prepare(graph)
    visit_bodies(graph, lambda _, body: _optimize_body(body, run, budget))
    if sum(run.rewrites.values()) > unfused or opset_of(graph) != opset:
        run.apply(graph, list(run.rewrites))
    elif _LAST in run.rewrites:
        run.apply(graph, [_LAST])
    # Only a user's rule can have made a node that is still waiting.
    if waiting := _later_operators(graph):
        if goal.opset:
            return reloaded(graph, goal.opset), left_out  # which refuses, and names that node
        if not goal.follows_fusions:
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
                    raise _UndoError
        except _UndoError:
            run.rewrites = counts


class _UndoError(Exception):
    """Takes back the changes of an `edit`."""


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


def _forgone(graph: Graph, trial: Run, ceiling: int) -> tuple[dict[str, str], Gain | None]:
    """The fusions that `convert` would allow up to an opset, and their gain."""
    opset = opset_of(graph)
    with _taken_back(graph):
        trial.prepare(graph)
        fired = trial.fired(graph, _fusions(trial), opset=ceiling)
        if not fired:
            return {}, None
        target = max(opset, *map(_FUSION_OPSETS.__getitem__, fired))
        cleanups = [name for name in trial.rewrites if name in _AFTER_FUSIONS]
        trial.fired(graph, cleanups, opset=target)
        gain = Gain(target, count_nodes(graph), dict(fired))
    reasons = {}
    for name in fired:
        if _FUSION_OPSETS[name] > opset:
            reasons[name] = f"it needs opset {_FUSION_OPSETS[name]}, and conversion is turned off"
        else:
            reasons[name] = "onnxruntime refuses an empty Attention, and a size here may be 0"
    return reasons, gain


@contextmanager
def _taken_back(graph: Graph) -> Iterator[None]:
    """A trial, which costs less than one on a copy."""
    with suppress(_UndoError), edit(graph):
        yield
        raise _UndoError


def _own_graphs(model: Model, reading: ExitStack) -> Iterator[Graph]:
    """The same model again and again, each time as a graph that nobody else has."""
    if isinstance(model, str | os.PathLike | onnx.ModelProto):
        graph = reading.enter_context(loading(model))
    elif not isinstance(model, Graph):
        raise ArgumentTypeError(
            f"optimize takes a path, an onnx.ModelProto or a loom.Graph, not {type(model).__name__}"
        )
    elif "opsets" not in model.pmap or "_source" not in model.pmap:
        raise ArgumentError("this graph is no ONNX model: make one with loom.dialects.onnx.load")
    elif _later_operators(model):  # the caller's own rules have already asked for that opset
        graph = _reloaded(model)
    else:
        while True:
            yield model.copy()
    source = source_of(graph)
    yield graph
    reading.close()  # which gives the source its checksum
    while True:
        yield build_graph(source)


def _reloaded(graph: Graph) -> Graph:
    """The same model, at the opset that its nodes need."""
    try:
        return reloaded(graph)
    except GraphError as error:
        raise GraphError(f"the model cannot be converted: {error.__cause__ or error}") from error
