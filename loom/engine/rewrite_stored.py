"""Rewrites the graphs of a database: in batches, each of which is one graph to the rules."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from loom.engine.convergence import Convergence
from loom.engine.dialect import dialect_type
from loom.engine.file_rule import FileRule
from loom.engine.graph_union import GraphUnion
from loom.engine.misspelt_types import misspelt_types
from loom.engine.result import Outcome
from loom.engine.rules import RewriteRule, Rule
from loom.engine.runner import RuleRecord, Runner, RunnerResult, labels_of
from loom.engine.semi_naive import Frontiers
from loom.engine.separable import is_separable
from loom.engine.snapshots import EditRecorder
from loom.errors import LoomError
from loom.graph.bulk import distinct
from loom.graph.host import Host, host_of
from loom.language.statements import RuleStatement
from loom.sql.database import Database
from loom.sql.stored.packed import Packed, pack
from loom.sql.stored.side_by_side import Member, SideBySide
from loom.values import OPERAND_TYPE, Props

BATCH_VERTICES = 500_000
_ENGINE_KEYS = ("_type", "_output_keys", "_source_keys", "_parallel", OPERAND_TYPE)
"""The graph's own properties that the engine reads."""


def rewrite_stored(
    db: Database,
    graphs: Iterable[str] | str | None,
    rules: Sequence[FileRule],
    statements: Sequence[RuleStatement],
    max_iterations: int | None,
    *,
    dry_run: bool,
) -> RunnerResult:
    """`statements` are all of the program's, and `rules` those that are to be applied."""
    together = all(is_separable(rule.rewrite_pass) for rule in rules)
    with db._side_by_side(graphs, writes=not dry_run) as stored:
        run = _Run(stored, rules, statements, max_iterations, dry_run)
        for batch in _batches(stored.members, together):
            run.rewrite(batch)
        for message in run.doubts or ():
            warnings.warn(message, UserWarning, stacklevel=3)
    return run.result


def _shared_props(member: Member) -> Props | None:
    """The own properties on which a batch agrees. None if the graph must be alone."""
    dialect = dialect_type(member.own_props.get("_type"))
    if (keys := dialect.graph_keys if dialect else ()) is None:
        return None
    return {key: member.own_props[key] for key in (*_ENGINE_KEYS, *keys) if key in member.own_props}


def _batches(members: Sequence[Member], together: bool) -> Iterator[list[Member]]:
    alike: defaultdict[object, list[Member]] = defaultdict(list)
    for member in members:
        shared = _shared_props(member) if together else None
        alike[member.number if shared is None else (repr(shared), member.loops)].append(member)
    for group in alike.values():
        batch, size = list[Member](), 0
        for member in group:
            if batch and size + member.next_id > BATCH_VERTICES:
                yield batch
                batch, size = [], 0
            batch.append(member)
            size += member.next_id
        yield batch


class _Run:
    def __init__(
        self,
        stored: SideBySide,
        rules: Sequence[FileRule],
        statements: Sequence[RuleStatement],
        max_iterations: int | None,
        dry_run: bool,
    ) -> None:
        self._stored, self._rules, self._statements = stored, rules, statements
        self._max_iterations, self._dry_run = max_iterations, dry_run
        self.doubts: list[str] | None = None
        """The warnings about misspelt types that every batch has given."""
        self.result = RunnerResult(iterations=1, modified=False)
        self.result.converged = True
        self.result.rules = {label: RuleRecord() for label in labels_of(rules)}
        self.result.graphs = {member.name: {} for member in stored.members}

    def rewrite(self, batch: Sequence[Member]) -> None:
        try:
            changed = self._changed(batch)
        except LoomError as error:
            if len(batch) == 1:
                error.add_note(f"in the graph {batch[0].name!r}")
                raise
        else:
            self._stored.write(changed)
            return
        for member in batch:  # to learn which of them fails
            self.rewrite([member])

    def _changed(self, batch: Sequence[Member]) -> list[tuple[Member, Packed]]:
        shared = _shared_props(batch[0]) if len(batch) > 1 else batch[0].own_props
        union = GraphUnion(batch, self._stored.read(batch), shared or {})
        doubts = list(misspelt_types(union.host, self._statements))
        runner, counters = Runner(snapshot=False), [_Counter(own, union) for own in self._rules]
        for rule, counter in zip(self._rules, counters, strict=True):
            runner.add_rule(_CountedRule(rule, counter))
        watch = None if self._max_iterations else Convergence(union.host)
        result = runner._execute(union.graph, union.host, self._max_iterations, False, watch)
        fired = sum((counter.counts for counter in counters), np.zeros(len(batch))).nonzero()[0]
        graphs = () if self._dry_run else union.apart(fired)
        changed = [(member, pack(host_of(graph))) for member, graph in graphs]
        self.doubts = [own for own in doubts if self.doubts is None or own in self.doubts]
        self._add(batch, result, counters)
        return changed

    def _add(self, batch: Sequence[Member], result: RunnerResult, counters: list[_Counter]) -> None:
        total = self.result
        total["iterations"] = max(total["iterations"], result["iterations"])
        total["modified"] |= result["modified"]
        total.converged &= result.converged
        for (label, record), counter in zip(result.rules.items(), counters, strict=True):
            total.rules[label].applications += counter.applications
            total.rules[label].matches += int(counter.counts.sum())
            total.rules[label].seconds += record.seconds
            total.rules[label].reasons += record.reasons
            for position in counter.counts.nonzero()[0].tolist():
                total.graphs[batch[position].name][label] = int(counter.counts[position])


class _Counter(Frontiers):
    """Passes of one rule, each of which is accounted to the members that it changes."""

    def __init__(self, rule: FileRule, union: GraphUnion) -> None:
        super().__init__(rule.rewrite_pass)
        self._union, self.applications = union, 0
        self.counts = np.zeros(len(union.members), np.int64)

    def apply(
        self,
        host: Host,
        step: EditRecorder | None = None,
        finish: Callable[[Outcome], None] = lambda outcome: None,
    ) -> Outcome:
        union, changes = self._union, host.store.watch()
        outcome = super().apply(host, step, finish)
        if outcome.modified:
            union.adopt(matched := outcome.applied.columns[0])
            counts = np.bincount(union.owners(matched), minlength=len(self.counts))
            # A rule that only sets values also matches where they are set already.
            touched = matched if changes.unknown else np.concatenate(changes.vertices())
            changed = distinct(union.owners(touched))
            self.counts[changed] += counts[changed]
            self.applications += len(changed)
        return outcome


class _CountedRule(RewriteRule):
    def __init__(self, rule: Rule, counter: _Counter) -> None:
        Rule.__init__(self, rule.name, rule.description)
        self._frontiers = counter
