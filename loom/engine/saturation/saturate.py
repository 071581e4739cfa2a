"""Runs the rules until they add nothing or reach a limit, and writes the cheapest form back."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from loom.engine.bindings import Bindings
from loom.engine.evaluate import Evaluator
from loom.engine.functions import Functions
from loom.engine.progress import Progress
from loom.engine.rewrite_pass import not_computed
from loom.engine.runner import RuleRecord
from loom.engine.saturation.costs import Cost, operator_costs
from loom.engine.saturation.extract import extract
from loom.engine.saturation.facts import Contradiction
from loom.engine.saturation.grow import Grower
from loom.engine.saturation.load import load
from loom.engine.saturation.match import ClassForest, ClassReader, Snapshot
from loom.engine.saturation.search import Hunt, find_matches
from loom.engine.saturation.write_back import write_back
from loom.engine.terms.rewrite_pass import TermPass
from loom.errors import RewriteError
from loom.graph.bulk import NO_IDS, NONE, Integers, positions_in
from loom.graph.column import Column
from loom.graph.dialect import dialect_of
from loom.graph.host import Host
from loom.language.selection import Applied, Condition, Typed

Stop: TypeAlias = Literal["saturated", "max_nodes", "max_iterations"]

_SPARE_NODES, _NODES_PER_VERTEX = 50_000, 10
_ITERATIONS = 100
_FIRST_MATCHES = 1000
"""A rule may have so many matches in a round, and two for each vertex, before it is paused."""
_WIDENING = 4
"""After a pause it may have so many times more."""
_PAUSE_ROUNDS = 3
_MATCHES_PER_NODE = 50
"""A rule with more matches than this for each of `max_nodes` has reached that limit."""


@dataclass
class Saturation:
    """What `Program.saturate` did."""

    stop: Stop
    nodes: int
    classes: int
    cost: tuple[float, float]
    """Before and after."""
    iterations: int
    modified: bool
    rules: dict[str, RuleRecord]
    """A rule's `matches` are those that added something to the e-graph."""


class Theory(NamedTuple):
    """A rule file, as saturation reads it."""

    rules: Sequence[tuple[str, TermPass]]
    """With their names. The two directions of a `<->` share theirs."""
    costs: Sequence[Cost]
    inferred: Sequence[str]
    params: Mapping[str, Any] | None
    functions: Functions


@dataclass
class _Schedule:
    name: str
    rule: TermPass
    most_matches: int
    since: int = 0
    """It has seen all matches whose operators have earlier stamps."""
    paused_until: int = 0
    roots: list[Integers] = field(default_factory=list)
    """The classes that it has added to in this round."""


def saturate(
    host: Host, theory: Theory, effects: Integers, max_nodes: int | None, max_iterations: int | None
) -> Saturation:
    with Progress() as progress:
        progress.status = "reading the graph"
        run = _Run(host, theory, effects, max_nodes)
        stop = run.to_saturation(max_iterations or _ITERATIONS, progress)

        progress.status = "choosing the cheapest form"
        snapshot = run.snapshot()
        costs = operator_costs(snapshot, theory.costs, run.evaluator())
        costs = run.egraph.as_of_survivors(costs)
        before = after = float(costs[: len(run.loaded.ids)].sum())
        choice = extract(run.loaded, costs)
        if choice and write_back(host, run.loaded, choice, Column.concat(run.grower.written)):
            after = choice.cost
    return Saturation(
        stop=stop,
        nodes=len(snapshot.alive),
        classes=len(snapshot.leaders),
        cost=(_plain(before), _plain(after)),
        iterations=run.egraph.round,
        modified=after < before,
        rules=run.records,
    )


def _plain(cost: float) -> float:
    return int(cost) if cost == int(cost) else cost


class _Run:
    def __init__(
        self, host: Host, theory: Theory, effects: Integers, max_nodes: int | None
    ) -> None:
        dialect = dialect_of(host.graph)
        inferred = [*dict.fromkeys([*theory.inferred, *(dialect.inferred_keys if dialect else ())])]
        self._theory = theory
        self.loaded = load(host, inferred, effects, _leaf_types(theory))
        self.egraph = self.loaded.egraph
        self.grower = Grower(self.egraph, dialect_of(self.egraph.scratch.graph))
        self.records = {name: RuleRecord() for name, _ in theory.rules}
        size = len(self.loaded.ids)
        self._max_nodes = max_nodes or _SPARE_NODES + _NODES_PER_VERTEX * size
        self._schedules = [_Schedule(*own, _FIRST_MATCHES + 2 * size) for own in theory.rules]
        self._spokesmen = NO_IDS, NO_IDS
        """The last snapshot's classes, and the operator that stood for each."""

    def evaluator(self) -> Evaluator:
        theory = self._theory
        return Evaluator(
            self.egraph.scratch, theory.params, theory.functions, ClassReader(self.egraph)
        )

    def snapshot(self) -> Snapshot:
        snapshot = Snapshot(self.egraph, self.loaded.is_fixed)
        # A class that has gained a constant shows conditions another value.
        leaders, before = self._spokesmen
        numbers = positions_in(snapshot.leaders, leaders)
        has_another = (numbers != NONE) & (snapshot.spokesmen.vertices[numbers] != before)
        self.egraph.touch(leaders[has_another])
        self._spokesmen = snapshot.leaders, snapshot.spokesmen.vertices
        return snapshot

    def to_saturation(self, max_iterations: int, progress: Progress) -> Stop:
        egraph = self.egraph
        expressions = [own.amount for own in self._theory.costs]
        for search in (own.search for own in self._theory.costs):
            expressions += search.body.conditions
        for _, rule in self._theory.rules:
            expressions += [*rule.search.body.conditions, *rule.values]
        self.evaluator().require_params(expressions)
        try:
            egraph.rebuild()
            while egraph.round < max_iterations:
                progress.status = f"iteration {egraph.round + 1}: {egraph.is_alive.sum():,} nodes"
                if stop := self._round():
                    return stop
        except Contradiction as error:
            raise self._contradicted(*error.args) from None
        return "max_iterations"

    def _round(self) -> Stop | None:
        egraph, start = self.egraph, time.perf_counter()
        snapshot = self.snapshot()
        active = [own for own in self._schedules if own.paused_until <= egraph.round]
        # Stamps do not tell which combinations of several roots are new.
        starts = [own.since if len(own.rule.roots) == 1 else 0 for own in active]
        forests = {since: ClassForest(snapshot, since) for since in set(starts)}
        hunts = [
            Hunt(own.rule.search, forests[since], own.most_matches)
            for own, since in zip(active, starts, strict=True)
        ]
        egraph.round += 1
        matches, is_full = self._apply(snapshot, active, hunts)
        self.grower.end_round()
        egraph.rebuild()

        for name in {own.name for own in active}:
            self.records[name].matches += matches[name]
            self.records[name].applications += matches[name] > 0
            self.records[name].seconds += (time.perf_counter() - start) / len(active)
        for own, hunt in zip(active, hunts, strict=True):
            if hunt.is_cut_short:
                is_full |= own.most_matches > _MATCHES_PER_NODE * self._max_nodes
                own.most_matches *= _WIDENING
                own.paused_until = egraph.round + _PAUSE_ROUNDS
            else:
                own.since = egraph.round
        if is_full:
            return "max_nodes"
        paused = [own for own in self._schedules if own.since < egraph.round]
        are_all_paused = all(own.paused_until > egraph.round for own in self._schedules)
        if are_all_paused or not matches.total():
            for own in paused:  # as no other rule wants a turn
                own.paused_until = 0
        return None if paused or matches.total() else "saturated"

    def _apply(
        self, snapshot: Snapshot, active: list[_Schedule], hunts: list[Hunt]
    ) -> tuple[Counter[str], bool]:
        """How many of each rule's matches added something, and whether the e-graph is full."""
        egraph, evaluator, matches = self.egraph, self.evaluator(), Counter[str]()
        most = self._max_nodes + egraph.size - len(snapshot.alive)
        for own in self._schedules:
            own.roots.clear()
        for batches in find_matches(hunts, evaluator):
            due = [(active[number], found) for number, found in batches]
            for own, found in self._with_values(due, evaluator):
                own.roots.append(egraph.class_of(found.values[own.rule.roots[0]]))
                growth = self.grower.grow(snapshot, own.rule, found)
                own.roots[-1] = growth.roots
                matches[own.name] += int(growth.changes.sum())
            if egraph.size > most:
                return matches, True
        return matches, False

    def _with_values(
        self, due: list[tuple[_Schedule, Bindings]], evaluator: Evaluator
    ) -> list[tuple[_Schedule, Bindings]]:
        """The matches for which all values on the right can be computed, with those."""
        for tier in range(max((len(own.rule.tiers) for own, _ in due), default=0)):
            wanted = [[*own.rule.tiers, *[[]] * tier][tier] for own, _ in due]
            jobs = [
                (Condition(e, {}), found)
                for (_, found), values in zip(due, wanted, strict=True)
                for e in values
            ]
            # Constants that fold into ever greater ones must not end the run.
            results = iter(evaluator.within_limits(jobs))
            for position, ((own, found), values) in enumerate(zip(due, wanted, strict=True)):
                fails = np.zeros(len(found), bool)
                for expression, computed in zip(values, results, strict=False):
                    found.computed = {**found.computed, expression: computed.values}
                    if count := int((computed.fails & ~fails).sum()):
                        self.records[own.name].reasons[not_computed(expression, computed)] += count
                    fails |= computed.fails
                due[position] = own, found.take(~fails)
            due = [(own, found) for own, found in due if found]
        return due

    def _contradicted(self, where: int, key: str, first: Any, second: Any) -> RewriteError:
        classes = self.egraph.classes
        fired = [own for own in self._schedules if any(map(len, own.roots))]
        there = [own for own in fired if (classes[np.concatenate(own.roots)] == where).any()]
        names = list(dict.fromkeys(repr(own.name) for own in there or fired))
        cause = f"the rule {' or '.join(names)}" if names else "merging equal operators"
        return RewriteError(
            f"{cause} makes two values equal whose {key} is {first!r} and {second!r}"
        )


def _leaf_types(theory: Theory) -> set[str]:
    types = set[str]()
    for _, rule in theory.rules:
        types.update(own.type for own in rule.right.vertices if own.type and not own.operands)
        for form in rule.search.pattern.forms:
            applied = (fact for fact in form if isinstance(fact, Applied))
            leaves = {own.value for own in applied if not (own.leading or own.trailing or own.rest)}
            typed = (fact for fact in form if isinstance(fact, Typed) and fact.value in leaves)
            types.update(name for own in typed if not own.is_excluded for name in own.types)
    return types
