"""Semi-naive evaluation: after its first pass, a rule matches only around what has changed.

Whether some vertices form a match depends on their properties and their edges alone, and a
delta names both ends of every edge that comes or goes. So a match that binds no changed vertex
was there in the last pass too. Either it had nothing left to do then, or it is carried over.
"""

from __future__ import annotations

from collections.abc import Callable
from weakref import WeakKeyDictionary

from loom.engine.result import Outcome
from loom.engine.rewrite_pass import RewritePass
from loom.engine.snapshots import Step
from loom.graph.bulk import distinct
from loom.graph.delta import Changes, Store
from loom.graph.host import Host
from loom.sql.neighbourhood import Seeds


class Frontiers:
    """For one rule, where in each graph it has yet to look."""

    def __init__(self, rule: RewritePass) -> None:
        self._rule = rule
        self._unseen: WeakKeyDictionary[Store, Changes] = WeakKeyDictionary()

    def apply(
        self,
        host: Host,
        step: Step | None = None,
        finish: Callable[[Outcome], None] = lambda outcome: None,
    ) -> Outcome:
        """One pass, which is undone if it or `finish` raises."""
        rule, transaction = self._rule, self._rule.transaction(host)
        unseen = self._unseen.get(store := host.store)
        if unseen is not None and not unseen:
            return Outcome(rule.search.pattern.names)
        with transaction:
            # Set again only at the end, so that a pass which fails is followed by a full one.
            self._unseen.pop(store, None)
            seeds, later = _seeds(store, unseen), store.watch()
            outcome = rule.apply(host, seeds, step)
            finish(outcome)
            for matches in filter(len, outcome.unfinished(rule.repeats)):
                later.add(matches.columns[0])  # one vertex is enough to find a match again
            if self._is_local():
                self._unseen[store] = later
        return outcome

    def _is_local(self) -> bool:
        """Whether unchanged vertices are sure to give the same matches with the same effect."""
        search, rewrite = self._rule.search, self._rule.rewrite
        # Two matches can set values on one existing edge, and then even an idle one has a say.
        contends = not search.query.induced and any(link.assignments for link in rewrite.links)
        reads_afar = search.filters_in_python or search.query.paths or search.query.unless
        return not (reads_afar or search.max_n or contends)


def _seeds(store: Store, unseen: Changes | None) -> Seeds | None:
    """The vertices to match around, or None where matching in full is needed or cheaper."""
    if unseen is None or unseen.unknown or unseen.count > 10_000 + store.vertex_count:
        return None
    written, heads, tails = unseen.vertices()
    return Seeds(distinct(written, heads), tails)
