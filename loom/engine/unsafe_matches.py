"""What `safe=True` skips: matches that would cut off a consumer, merge edges or close a cycle."""

from __future__ import annotations

import numpy as np

from loom.compile.resolve_rewrite import NONE, Rewrite
from loom.compile.select_conflicts import select_colliding, select_cutting
from loom.engine.assign_values import Values
from loom.engine.find_cycles import closing_matches, may_close_cycle
from loom.engine.place_edges import link_props
from loom.graph.bulk import Integers
from loom.graph.host import Host
from loom.sql.delta import Links, generated
from loom.sql.hits import Hits
from loom.sql.matcher import Matcher
from loom.values import EdgeId, Props, same_value

CUTS_OFF = "it would cut off a consumer outside the match"
MERGES = "it would merge two edges whose properties differ"
CLOSES_CYCLE = "it would close a cycle"


class Safety:
    """Each check gives the numbers of the matches that fail it, in ascending order."""

    def __init__(self, host: Host, matcher: Matcher, rewrite: Rewrite) -> None:
        self.host, self.rewrite = host, rewrite
        self.plan, self.tables = matcher.plan, matcher.tables

    def cutting(self, hits: Hits) -> Integers:
        plan, rewrite, (session, layout, *_) = self.plan, self.rewrite, self.tables
        key = ("cutting", plan.query, plan.types, layout)
        if not (sql := generated(rewrite, key, lambda: select_cutting(plan, rewrite, layout))):
            return np.empty(0, np.int64)
        with hits.lent(session):
            return np.unique(session.fetch_columns(sql)[0]).astype(np.int64)

    def together(self, hits: Hits) -> tuple[str, Integers]:
        """The matches that are unsafe beside earlier ones, by the first check that any fails."""
        next_id = self.host.next_id
        created = range(next_id, next_id + len(hits) * len(self.rewrite.created))
        if len(merging := self._merging(hits, created)):
            return MERGES, merging
        closing: list[int] = []
        if may_close_cycle(self.plan.query, self.rewrite):
            vertices = [column.tolist() for column in hits.bindings(created)]
            closing = closing_matches(self.host, self.rewrite, vertices)
        return CLOSES_CYCLE, np.array(closing, np.int64)

    def _merging(self, hits: Hits, created: range) -> Integers:
        host, plan, rewrite, (session, layout, *_) = self.host, self.plan, self.rewrite, self.tables
        key = ("colliding", plan.types, layout)
        sql = generated(rewrite, key, lambda: select_colliding(rewrite, plan.types, layout))
        if not sql or host.graph.pmap.get("_parallel") is True:
            return np.empty(0, np.int64)
        with hits.lent(session, created):
            *columns, taken = session.fetch_columns(sql)
        if not len(taken):
            return np.empty(0, np.int64)
        links = Links(*(column.astype(np.int64) for column in columns))
        involved, renumbered = np.unique(links.m, return_inverse=True)
        vertices = [column.tolist() for column in hits.pick(involved, keep=True).columns()]
        host.prefetch(vertices)
        props = link_props(host, links._replace(m=renumbered), Values(host, rewrite, vertices))
        survivors: dict[EdgeId, Props] = {}
        merging = set()
        for row, edge in enumerate(zip(links.src.tolist(), links.dst.tolist(), strict=True)):
            survivor = survivors.setdefault(edge, host.props(edge) if taken[row] else props[row])
            if links.old_src[row] != NONE and not same_value(survivor, props[row]):
                merging.add(int(links.m[row]))
        return np.array(sorted(merging), np.int64)
