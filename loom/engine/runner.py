"""`Runner`: rules in three phases, the middle one repeated until nothing changes."""

from __future__ import annotations

import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

from loom.engine.file_rule import FileRule
from loom.engine.progress import Progress
from loom.engine.recording import Recording
from loom.engine.result import Outcome
from loom.engine.rewrite_pass import RewritePass
from loom.engine.rules import RewriteRule, Rule, checked_result, name_of
from loom.engine.semi_naive import Step
from loom.errors import ArgumentError, ArgumentTypeError
from loom.graph.host import Host, host_of

_NAMES_SHOWN = 3


class RulePhase(Enum):
    """When a rule runs: once before the loop, in every iteration, or once after."""

    PRE = "pre"
    NORMAL = "normal"
    POST = "post"


@dataclass
class RuleRecord:
    """What one rule did in one execution."""

    applications: int = 0
    """How many of its calls changed the graph."""
    matches: int = 0
    """How many matches those calls rewrote, for a `RewriteRule`."""
    seconds: float = 0.0
    reasons: Counter[str] = field(default_factory=Counter)
    """Of the matches that it has left alone in the end, how many for each reason."""

    @property
    def skipped(self) -> int:
        """How many matches it has left alone."""
        return self.reasons.total()

    @property
    def reason(self) -> str | None:
        """The commonest reason for leaving a match alone."""
        return max(self.reasons, key=self.reasons.__getitem__, default=None)

    def add(self, other: RuleRecord) -> None:
        """Take in what the rule did to another graph."""
        self.applications += other.applications
        self.matches += other.matches
        self.seconds += other.seconds
        self.reasons += other.reasons


class RunnerResult(dict[str, Any]):
    """A dict of `iterations` and `modified`, with the attributes `converged` and `rules`."""

    converged: bool
    rules: dict[str, RuleRecord]
    graphs: dict[str, dict[str, int]]
    """For each graph of a database, how many matches each rule that fired there has rewritten."""


Watch: TypeAlias = Callable[[Mapping[str, Outcome]], None]
"""Is told the outcomes of the rewrite rules that have just changed the graph, by name."""


class Watchers(NamedTuple):
    after_pass: Watch | None = None
    after_round: Watch | None = None


class Runner(Recording):
    """Applies rules to a graph until it reaches a fixed point."""

    def __init__(self, snapshot: bool = True) -> None:
        super().__init__(snapshot)
        self._rules: list[tuple[Rule, RulePhase]] = []

    def add_rule(self, rule: Rule, phase: RulePhase = RulePhase.NORMAL) -> None:
        """Add a rule. Within a phase, rules run in the order in which they were added."""
        if not isinstance(rule, Rule):
            raise ArgumentTypeError(f"expected a Rule, not {rule!r}; wrap a function in RuleFn")
        if not isinstance(phase, RulePhase):
            raise ArgumentTypeError(f"phase must be a RulePhase, not {phase!r}")
        self._rules.append((rule, phase))

    def execute(
        self, graph: Any, max_iterations: int | None = None, verbose: bool = False
    ) -> RunnerResult:
        """Run PRE rules, then NORMAL rules until an iteration changes nothing, then POST rules.

        Stopping at `max_iterations` instead gives a warning, and `converged` is then false.
        """
        return self._execute(graph, host_of(graph), max_iterations, verbose)

    def _execute(
        self,
        graph: Any,
        host: Host,
        max_iterations: int | None,
        verbose: bool = False,
        program: Watchers | None = None,
    ) -> RunnerResult:
        """For a `program`, rules fire together wherever they can."""
        check_iterations(max_iterations)
        if self._history is not None:
            self._history.record(f"original #{self._next_number()}", host)
        with Progress() as progress:
            run = _Execution(self, graph, host, progress, verbose, program)
            run.once(RulePhase.PRE)
            fired = run.to_fixed_point(max_iterations)
            if fired:
                warnings.warn(
                    f"no fixed point after {run.iterations} iterations; "
                    f"these rules still fire: {', '.join(fired)}",
                    RuntimeWarning,
                    stacklevel=3,
                )
            run.once(RulePhase.POST)
        modified = any(record.applications for record in run.records.values())
        result = RunnerResult(iterations=run.iterations, modified=modified)
        result.converged, result.rules, result.graphs = not fired, run.records, {}
        return result


def check_iterations(limit: int | None, name: str = "max_iterations") -> None:
    if limit is not None and (type(limit) is not int or limit < 1):
        raise ArgumentError(f"{name} must be 1 or more, or None: {limit!r}")


def labels_of(rules: Iterable[Rule]) -> list[str]:
    return unique_labels(map(name_of, rules))


def unique_labels(names: Iterable[str]) -> list[str]:
    """The names, with a number after each that is taken."""
    labels: dict[str, None] = {}
    for name in names:
        label, copy = name, 1
        while label in labels:
            copy += 1
            label = f"{name} ({copy})"
        labels[label] = None
    return list(labels)


class _Turn(NamedTuple):
    """Rewrite rules that fire together in one `Step`, or else one rule of the user's own."""

    labels: list[str]
    action: Step | Rule


class _Execution:
    def __init__(
        self,
        runner: Runner,
        graph: Any,
        host: Host,
        progress: Progress,
        verbose: bool,
        program: Watchers | None,
    ) -> None:
        self._runner = runner
        self._graph = graph
        self._host = host
        self._progress = progress
        self._verbose = verbose
        self._program = program
        labels = labels_of(rule for rule, _ in runner._rules)
        self.records = {label: RuleRecord() for label in labels}
        self.iterations = 0
        self._rules: dict[RulePhase, dict[str, Rule]] = {phase: {} for phase in RulePhase}
        for label, (rule, phase) in zip(labels, runner._rules, strict=True):
            self._rules[phase][label] = rule

    def once(self, phase: RulePhase) -> None:
        self._round(self._turns(self._rules[phase]), f"the {phase.name} phase")

    def to_fixed_point(self, max_iterations: int | None) -> list[str]:
        """Each stage in turn. Gives the rules that still fire if `max_iterations` ends it."""
        fired: dict[str, Outcome] = {}
        for stage in _stages(self._rules[RulePhase.NORMAL]):
            turns, first = self._turns(stage), self.iterations
            while max_iterations is None or self.iterations < first + max_iterations:
                self.iterations += 1
                fired = self._round(turns, f"iteration {self.iterations}")
                if not fired:
                    break
                if self._program and self._program.after_round:
                    self._program.after_round(fired)
            if fired:
                break
        return list(fired)

    def _turns(self, rules: Mapping[str, Rule]) -> list[_Turn]:
        if self._program is None:
            return [_Turn([label], _action_of(rule)) for label, rule in rules.items()]
        groups: list[dict[str, RewritePass]] = []
        previous = None
        for label, rule in rules.items():
            assert isinstance(rule, FileRule)
            if previous is None or not previous.fires_with(rule.rewrite_pass):
                groups.append({})
            groups[-1][label] = previous = rule.rewrite_pass
        return [_Turn(list(group), Step(list(group.values()))) for group in groups]

    def _round(self, turns: Sequence[_Turn], place: str) -> dict[str, Outcome]:
        """Take each turn once, and give the outcomes of the rules that changed the graph."""
        fired: dict[str, Outcome] = {}
        for labels, action in turns:
            self._progress.status = f"{place}: {_some(labels)}"
            start = time.perf_counter()
            try:
                outcomes = self._apply(labels, action)
            except Exception as error:
                rule = f"rule {labels[0]!r}, " if len(labels) == 1 else ""
                error.add_note(f"in {rule}{place}")
                raise
            seconds = (time.perf_counter() - start) / len(labels)
            for label, outcome in zip(labels, outcomes, strict=True):
                self._note(label, outcome, seconds, place)
            changed = _changed(labels, outcomes)
            if changed and self._program and self._program.after_pass:
                self._program.after_pass(changed)
            fired |= changed
        return fired

    def _note(self, label: str, outcome: Outcome, seconds: float, place: str) -> None:
        record = self.records[label]
        record.seconds += seconds
        record.reasons = outcome.reasons()
        if outcome.modified:
            record.applications += 1
            record.matches += len(outcome.applied)
        if self._verbose:
            effect = "changed the graph" if outcome.modified else "changed nothing"
            print(f"{place}: {label} {effect}")

    def _apply(self, labels: list[str], action: Step | Rule) -> list[Outcome]:
        history = self._runner._history
        is_opaque = not isinstance(action, Step)
        with history.step(self._host, opaque=is_opaque) if history else nullcontext() as recorder:

            def keep(outcomes: list[Outcome]) -> None:
                if recorder and (changed := _changed(labels, outcomes)):
                    recorder.keep(f"{_some(list(changed))} #{self._runner._next_number()}")

            if isinstance(action, Step):
                return action.apply(self._host, recorder, keep)
            outcomes = [Outcome((), modified=checked_result(action, action.apply(self._graph)))]
            self._host = host_of(self._graph)  # an HGraph must be read again
            keep(outcomes)
            return outcomes


def _stages(rules: Mapping[str, Rule]) -> Iterator[dict[str, Rule]]:
    """The rules of a file start a new stage after each `then`. There is at least one."""
    stage: dict[str, Rule] = {}
    number = 0
    for label, rule in rules.items():
        if isinstance(rule, FileRule):
            if rule.stage > number and stage:
                yield stage
                stage = {}
            number = rule.stage
        stage[label] = rule
    yield stage


def _action_of(rule: Rule) -> Step | Rule:
    is_plain = isinstance(rule, RewriteRule) and type(rule).apply is RewriteRule.apply
    return rule._step if isinstance(rule, RewriteRule) and is_plain else rule


def _changed(labels: Sequence[str], outcomes: Sequence[Outcome]) -> dict[str, Outcome]:
    return {label: own for label, own in zip(labels, outcomes, strict=True) if own.modified}


def _some(labels: Sequence[str]) -> str:
    shown = ", ".join(labels[:_NAMES_SHOWN])
    more = len(labels) - _NAMES_SHOWN
    return f"{shown} and {more} more" if more > 0 else shown
