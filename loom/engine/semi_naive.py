"""Semi-naive evaluation: after its first pass, a rule matches only around what has changed.

Whether some vertices form a match depends on their properties and their edges alone, and a
delta names both ends of every edge that comes or goes. So a match that binds no changed vertex
was there in the last pass too. Either it had nothing left to do then, or it is carried over.
Paths and `unless` see further, so their changes are first traced to the vertices of a match.
"""

from __future__ import annotations

from collections.abc import Callable
from weakref import WeakKeyDictionary

from loom.engine.request import Request
from loom.engine.result import Outcome
from loom.engine.rewrite_pass import RewritePass
from loom.engine.snapshots import EditRecorder
from loom.graph.bulk import distinct
from loom.graph.delta import Changes, Store
from loom.graph.host import Host
from loom.graph.memory import MemoryStore
from loom.sql.neighbourhood import Seeds


class Frontiers:
    """For one rule, where in each graph it has yet to look."""

    def __init__(self, rule: RewritePass) -> None:
        self._rule = rule
        self._unseen: WeakKeyDictionary[Store, Changes] = WeakKeyDictionary()

    def apply(
        self,
        host: Host,
        step: EditRecorder | None = None,
        finish: Callable[[Outcome], None] = lambda outcome: None,
    ) -> Outcome:
        """One pass, which is undone if it or `finish` raises."""
        rule, unseen = self._rule, self._unseen.get(store := host.store)
        if (unseen is not None and not unseen) or not rule.search.is_possible(host):
            rule.check(host)
            if unseen is not None:
                unseen.clear()
            elif rule.is_local:
                self._unseen[store] = store.watch()
            finish(outcome := Outcome(rule.search.names))
            return outcome
        with rule.transaction(host):
            # Set again only at the end, so that a pass which fails is followed by a full one.
            self._unseen.pop(store, None)
            seeds, later = _seeds(rule.search, store, unseen), store.watch()
            outcome = rule.apply(host, seeds, step)
            finish(outcome)
            for matches in filter(len, outcome.unfinished(rule.repeats)):
                later.add(matches.columns[0])  # one vertex is enough to find a match again
            if rule.is_local and not outcome.is_partial:
                self._unseen[store] = later
        return outcome


def _seeds(search: Request, store: Store, unseen: Changes | None) -> Seeds | None:
    """The vertices to match around, or None where matching in full is needed or cheaper."""
    if unseen is None or unseen.unknown or unseen.count > 10_000 + store.vertex_count // 4:
        return None
    if not isinstance(store, MemoryStore):  # a database's scans are pruned by type, not by ID
        return None
    written, heads, tails = unseen.vertices()
    return search.seeds_for(store, Seeds(distinct(written, heads), tails))
