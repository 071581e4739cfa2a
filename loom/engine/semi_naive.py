"""Semi-naive evaluation: after its first pass, a rule matches only around what has changed.

Whether some vertices form a match depends on their properties and their edges alone, and the
journal names both ends of every edge that comes or goes. So a match that binds no changed vertex
was there in the last pass too. Either it had nothing left to do then, or it is carried over.
"""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary

from loom.engine.result import Outcome
from loom.engine.rewrite_pass import RewritePass
from loom.engine.snapshots import Step
from loom.graph.host import Host
from loom.graph.journal import Changes

_MAX_SEEDED_NODES = 12
"""Each node costs one more query, starting from that node."""
_MOST_CARRIED = 50_000
_ALWAYS_FEW = 64


class Frontiers:
    """For one rule, where in each graph it has yet to look."""

    def __init__(self, rule: RewritePass) -> None:
        self._rule = rule
        self._unseen: WeakKeyDictionary[Any, Changes] = WeakKeyDictionary()

    def apply(self, host: Host, step: Step | None) -> Outcome:
        if host.journal is None or not self._is_local():
            return self._rule.apply(host, step=step)
        host.journal.publish()
        seeds = self._seeds(host, self._unseen.pop(host.graph, None))
        unseen = host.journal.watch()
        outcome = self._rule.apply(host, seeds, step)
        for hits in outcome.unfinished(self._rule.repeats):
            unseen.unknown |= len(hits) > _MOST_CARRIED
            for column in () if unseen.unknown else hits.columns():
                unseen.props.update(column.tolist())
        # Set last, so that a pass which fails is followed by a full one.
        self._unseen[host.graph] = unseen
        return outcome

    def _is_local(self) -> bool:
        """Whether unchanged vertices are sure to give the same matches with the same effect."""
        search, rewrite = self._rule.search, self._rule.rewrite
        # Two matches can set values on one existing edge, and then even an idle one has a say.
        contends = not search.query.induced and any(link.assignments for link in rewrite.links)
        reads_afar = search.filters_in_python or search.query.paths or search.query.unless
        return not (reads_afar or search.max_n or contends)

    def _seeds(self, host: Host, unseen: Changes | None) -> set[int] | None:
        """The vertices to match around, or None where matching in full is needed or cheaper."""
        if unseen is None or unseen.unknown:
            return None
        seeds, nodes = unseen.vertices(), len(self._rule.search.query.names)
        few = len(seeds) <= max(_ALWAYS_FEW, host.graph.num_vx // (8 * max(nodes, 1)))
        return seeds if not seeds or (few and nodes <= _MAX_SEEDED_NODES) else None
