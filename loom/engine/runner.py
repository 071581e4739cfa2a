"""`Runner`: rules in three phases, the middle one repeated until nothing changes."""

from __future__ import annotations

import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, TypeAlias

from loom.engine.progress import Progress
from loom.engine.recording import Recording
from loom.engine.result import Outcome
from loom.engine.rules import RewriteRule, Rule, checked_result, name_of
from loom.errors import ArgumentError, ArgumentTypeError
from loom.graph.host import Host, host_of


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


Watch: TypeAlias = Callable[[list[str], Mapping[str, RuleRecord]], None]
"""Called after each iteration with the rules that fired in it, and all records so far."""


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
        verbose: bool,
        watch: Watch | None = None,
    ) -> RunnerResult:
        check_iterations(max_iterations)
        if self._history is not None:
            self._history.record(f"original #{self._next_number()}", host)
        with Progress() as progress:
            run = _Execution(self, graph, host, progress, verbose)
            run.phase(RulePhase.PRE, "the PRE phase")
            iterations = 1
            while (fired := run.phase(RulePhase.NORMAL, f"iteration {iterations}")) and (
                iterations != max_iterations
            ):
                if watch:
                    watch(fired, run.records)
                iterations += 1
            if fired:
                warnings.warn(
                    f"no fixed point after {iterations} iterations; "
                    f"these rules still fire: {', '.join(fired)}",
                    RuntimeWarning,
                    stacklevel=3,
                )
            run.phase(RulePhase.POST, "the POST phase")
        modified = any(record.applications for record in run.records.values())
        result = RunnerResult(iterations=iterations, modified=modified)
        result.converged, result.rules, result.graphs = not fired, run.records, {}
        return result


def check_iterations(max_iterations: int | None) -> None:
    if max_iterations is not None and (type(max_iterations) is not int or max_iterations < 1):
        raise ArgumentError(f"max_iterations must be 1 or more, or None: {max_iterations!r}")


def labels_of(rules: Iterable[Rule]) -> list[str]:
    """Their names, with a number after each that is taken."""
    labels: dict[str, None] = {}
    for rule in rules:
        label, copy = name_of(rule), 1
        while label in labels:
            copy += 1
            label = f"{name_of(rule)} ({copy})"
        labels[label] = None
    return list(labels)


class _Execution:
    def __init__(
        self, runner: Runner, graph: Any, host: Host, progress: Progress, verbose: bool
    ) -> None:
        self.runner, self.graph, self.progress, self.verbose = runner, graph, progress, verbose
        self.host = host
        labels = labels_of(rule for rule, _ in runner._rules)
        self.records = {label: RuleRecord() for label in labels}
        self.rules = [(label, *entry) for label, entry in zip(labels, runner._rules, strict=True)]

    def phase(self, phase: RulePhase, place: str) -> list[str]:
        """Run the phase's rules once each, and name those that changed the graph."""
        fired = []
        for label, rule, _ in (entry for entry in self.rules if entry[2] is phase):
            self.progress.status = f"{place}: {label}"
            record, start = self.records[label], time.perf_counter()
            try:
                changed = self._apply(rule, label)
            except Exception as error:
                error.add_note(f"in rule {label!r}, {place}")
                raise
            record.seconds += time.perf_counter() - start
            if changed:
                record.applications += 1
                fired.append(label)
            if self.verbose:
                print(f"{place}: {label} {'changed the graph' if changed else 'changed nothing'}")
        return fired

    def _apply(self, rule: Rule, label: str) -> bool:
        history = self.runner._history
        rewrites = isinstance(rule, RewriteRule) and type(rule).apply is RewriteRule.apply
        with history.step(self.host, opaque=not rewrites) if history else nullcontext() as step:

            def keep(changed: bool) -> bool:
                if changed and step:
                    step.keep(f"{label} #{self.runner._next_number()}")
                return changed

            def count(outcome: Outcome) -> None:
                self.records[label].matches += len(outcome.applied) * keep(outcome.modified)
                self.records[label].reasons = outcome.reasons()

            if isinstance(rule, RewriteRule) and rewrites:
                return rule._frontiers.apply(self.host, step, count).modified
            changed = checked_result(rule, rule.apply(self.graph))
            self.host = host_of(self.graph)  # an HGraph must be read again
            return keep(changed)
