"""Semi-naive evaluation: after its first pass, a rule matches only around what has changed.

Whether some vertices form a match depends on their properties and their edges alone, and a
delta names both ends of every edge that comes or goes. So a match that binds no changed vertex
was there in the last pass too. Either it had nothing left to do then, or it is carried over.
Paths and `unless` see further, so their changes are first traced to the vertices of a match.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary

from loom.engine.result import Outcome
from loom.engine.rewrite_pass import RewritePass
from loom.engine.snapshots import EditRecorder
from loom.graph.bulk import NO_IDS, distinct
from loom.graph.delta import Changes, Store
from loom.graph.host import Host
from loom.sql.neighbourhood import Seeds


class Step:
    """Rules that fire together, and where in each graph they have yet to look."""

    def __init__(self, rules: Sequence[RewritePass]) -> None:
        self._rules = rules
        self._is_local = all(rule.is_local for rule in rules)
        self._unseen: WeakKeyDictionary[Store, Changes] = WeakKeyDictionary()

    def apply(
        self,
        host: Host,
        recorder: EditRecorder | None = None,
        finish: Callable[[list[Outcome]], None] = lambda outcomes: None,
    ) -> list[Outcome]:
        """One pass, with an outcome for each rule. It is undone if it or `finish` raises."""
        first, *others = self._rules
        store = host.store
        unseen = self._unseen.get(store)
        if unseen is not None and not unseen:
            first.check(host)
            return [Outcome(rule.search.names) for rule in self._rules]
        for rule in others if unseen is None else ():
            rule.check(host)
        with first.transaction(host):
            # Set again only at the end, so that a pass which fails is followed by a full one.
            self._unseen.pop(store, None)
            later = store.watch()
            outcomes = first.apply(host, self._seeds(store, unseen), recorder, others)
            finish(outcomes)
            for rule, outcome in zip(self._rules, outcomes, strict=True):
                for vertices in outcome.unfinished(rule.repeats):
                    later.add(NO_IDS, vertices)  # one vertex is enough to find a match again
            if self._is_local and not any(outcome.is_partial for outcome in outcomes):
                self._unseen[store] = later
        return outcomes

    def _seeds(self, store: Store, unseen: Changes | None) -> Seeds | None:
        """The vertices to match around, or None where matching in full is needed or cheaper."""
        if unseen is None or unseen.unknown or unseen.count > 10_000 + store.vertex_count:
            return None
        written, heads, tails = unseen.vertices()
        seeds: Seeds | None = Seeds(distinct(written, heads), tails, written)
        for rule in self._rules:
            seeds = seeds and rule.search.seeds_for(store, seeds)
        return seeds
