"""Rewrites the graphs of a database: in batches, each of which is one graph to the rules."""

from __future__ import annotations

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from loom.engine.convergence import Convergence
from loom.engine.file_rule import FileRule
from loom.engine.graph_union import GraphUnion
from loom.engine.misspelt_types import misspelt_types
from loom.engine.result import Outcome
from loom.engine.runner import RuleRecord, Runner, RunnerResult, Watchers, labels_of
from loom.engine.separable import is_separable
from loom.errors import LoomError
from loom.graph.bulk import Integers
from loom.graph.dialect import dialect_type
from loom.graph.host import host_of
from loom.language.statements import RuleStatement
from loom.sql.database import Database
from loom.sql.stored.packed import Packed, pack
from loom.sql.stored.side_by_side import Member, SideBySide
from loom.thresholds import BATCH_VERTICES
from loom.values import OPERAND_TYPE, Props

_ENGINE_KEYS = ("_type", "_output_keys", "_source_keys", "_parallel", OPERAND_TYPE)
"""The graph's own properties that the engine reads."""


def rewrite_stored(
    db: Database,
    graphs: Iterable[str] | str | None,
    rules: Sequence[FileRule],
    body_rules: Callable[[], Sequence[FileRule]],
    statements: Sequence[RuleStatement],
    max_iterations: int | None,
    *,
    dry_run: bool,
) -> RunnerResult:
    """`statements` are all of the program's, and `rules` those that are to be applied.

    `body_rules` gives the same rules, with the facts that hold in a body.
    """
    together = all(is_separable(rule.rewrite_pass) for rule in rules)
    with db._side_by_side(graphs, writes=not dry_run) as stored:
        run = _Run(stored, rules, statements, max_iterations, dry_run)
        for members in filter(None, stored.stages()):
            run.rules = body_rules() if members[0].is_body else rules
            for batch in _batches(members, together):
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
        self._stored, self.rules, self._statements = stored, rules, statements
        self._max_iterations, self._dry_run = max_iterations, dry_run
        self.doubts: list[str] | None = None
        """The warnings about misspelt types that every batch has given."""
        self.result = RunnerResult(iterations=1, modified=False)
        self.result.converged = True
        self.result.rules = {label: RuleRecord() for label in labels_of(rules)}
        self.result.graphs = {member.label.owner: {} for member in stored.members()}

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
        runner, counter = Runner(snapshot=False), _Counter(union)
        for rule in self.rules:
            runner.add_rule(rule)
        watchers = Watchers(counter, None if self._max_iterations else Convergence(union.host))
        result = runner._execute(union.graph, union.host, self._max_iterations, program=watchers)
        fired = sum(counter.counts.values(), np.zeros(len(batch))).nonzero()[0]
        graphs = () if self._dry_run else union.apart(fired)
        changed = [(member, pack(host_of(graph))) for member, graph in graphs]
        self.doubts = [own for own in doubts if self.doubts is None or own in self.doubts]
        self._add(batch, result, counter)
        return changed

    def _add(self, batch: Sequence[Member], result: RunnerResult, counter: _Counter) -> None:
        total = self.result
        total["iterations"] = max(total["iterations"], result["iterations"])
        total["modified"] |= result["modified"]
        total.converged &= result.converged
        for label, record in result.rules.items():
            counts = counter.counts[label]
            own = replace(
                record, applications=counter.applications[label], matches=int(counts.sum())
            )
            total.rules[label].add(own)
            for position in counts.nonzero()[0].tolist():
                fired = total.graphs[batch[position].label.owner]
                fired[label] = fired.get(label, 0) + int(counts[position])


class _Counter:
    """Accounts each pass to the members that it changes."""

    def __init__(self, union: GraphUnion) -> None:
        self._union = union
        self._changes = union.host.store.watch()
        self.applications = Counter[str]()
        self.counts: defaultdict[str, Integers] = defaultdict(
            lambda: np.zeros(len(union.members), np.int64)
        )

    def __call__(self, outcomes: Mapping[str, Outcome]) -> None:
        union = self._union
        union.adopt(outcomes.values())
        # A rule that only sets values also matches where they are set already.
        is_changed = np.full(len(union.members), self._changes.unknown)
        is_changed[union.owners(np.concatenate(self._changes.vertices()))] = True
        self._changes.clear()
        for label, outcome in outcomes.items():
            owners = union.owners(outcome.applied.columns[0])
            counts = np.bincount(owners, minlength=len(is_changed)) * is_changed
            self.counts[label] += counts
            self.applications[label] += int(np.count_nonzero(counts))
