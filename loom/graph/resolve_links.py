"""An edit's new, redirected and removed edges in NumPy: joins with the port lists around them."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from functools import cached_property

import numpy as np

from loom.graph.assign import assigned
from loom.graph.bulk import (
    NO_IDS,
    NONE,
    Flags,
    Integers,
    among,
    joined,
    positions_in,
    run_starts,
    sort_order,
)
from loom.graph.column import Column
from loom.graph.delta import Delta, Resolved, Resolver, Store
from loom.graph.edit import NO_EDGES, Edges, Edit, Heirs, Links, Redirections
from loom.graph.uses import carried, folded
from loom.graph.wiring import Wiring, all_of, edges_at

_NO_LINKS = np.empty((len(Links._fields) + 2, 0), np.int64)


class LinkResolver(Resolver):
    def __init__(self, store: Store, edit: Edit) -> None:
        super().__init__(edit)
        self._store = store
        dying = edges_at(store, edit.dead) if len(edit.dead) else NO_EDGES
        tables = [
            self._crossing_links(edit.redirections, dying) if edit.redirections else _NO_LINKS
        ]
        for group, new in enumerate(edit.new_edges):
            count = len(new.links.src)
            tables.append(np.array([*new.links, np.arange(count), np.full(count, group)]))
        *columns, rows, groups = np.concatenate(tables, axis=1)
        self._link_groups: Integers = groups
        """Each link's position in `new_edges`; NONE for one that is redirected."""
        self._link_rows: Integers = rows
        """Its row there, or that of its match."""
        written = all_of(*(values.edges for values in edit.edge_values))
        self._wiring = Wiring(store, Links(*columns), edit.dead, all_of(dying, edit.cut), written)

    def resolved(self) -> AbstractContextManager[Resolved]:
        edit, wiring = self.edit, self._wiring
        vertices, props = self._vertices()
        old_props = wiring.ins.props
        modifies = len(vertices) > 0
        for (sources, targets), settings in edit.edge_values:
            rows = wiring.ins.find(targets, sources)
            written, changed = assigned(old_props.take(rows), settings)
            old_props = old_props.replaced(rows, written)
            modifies |= bool(changed.any())
        placed = wiring.place(
            old_props, self._link_props, self._merge, keep_dying=edit.postpones_removal
        )
        delta = Delta(edit.next_id, vertices, props, self.removed, placed.inputs, placed.outputs)
        modifies |= placed.merged or len(placed.added) > 0
        added = wiring.links.src[placed.added], wiring.links.dst[placed.added]
        return nullcontext(Resolved(delta, modifies, lambda: added))

    def lossy_merges(self) -> Integers:
        wiring, links = self._wiring, self._wiring.links
        keys = (self._link_rows, self._link_groups + 1, links.old_src + 1, links.old_dst + 1)
        order = sort_order(links.src, links.dst, *keys)
        is_first = run_starts(links.src[order], links.dst[order])
        firsts, taken = order[is_first][is_first.cumsum() - 1], wiring.taken()[order]
        checked = (~is_first | (taken != NONE)) & (links.old_src[order] != NONE)
        if not checked.any():
            return NO_IDS
        props = Column.concat([wiring.ins.props, self._link_props])
        survivors = np.where(taken == NONE, firsts + len(wiring.ins.props), taken)[checked]
        same = props.take(survivors).equals(self._link_props.take(order[checked]))
        matches: Integers = self._link_rows[order[checked][~same]]
        return matches

    @cached_property
    def _link_props(self) -> Column:
        """Each link's properties: its origin's, then the source's keys, then its own values."""
        links, props = self._wiring.links, self._wiring.inherited()
        for group, new in enumerate(self.edit.new_edges):
            if new.props is not None:
                props = props.replaced(np.flatnonzero(self._link_groups == group), new.props)
        if keys := self.edit.source_keys:
            (rows,) = ((links.src != links.old_src) & (links.out_anchor != NONE)).nonzero()
            carriers = self._wiring.ins.find(links.out_anchor[rows], links.src[rows])
            values = carried(props.take(rows), self._wiring.ins.props_at(carriers), keys)
            props = props.replaced(rows, values)
        return self._with_link_values(props, np.arange(len(props)))[0]

    def _vertices(self) -> tuple[Integers, Column]:
        """Those that are new, or whose properties change."""
        ids, props = [self.edit.created], [self.edit.props]
        if not self.edit.vertex_values:
            return ids[0], props[0]
        for vertices, settings in self.edit.vertex_values:
            written, changed = assigned(self._store.props(vertices), settings)
            ids.append(vertices[changed])
            props.append(written.take(changed))
        order = sort_order(vertices := np.concatenate(ids))
        return vertices[order], Column.concat(props).take(order)

    def _with_link_values(self, props: Column, links: Integers) -> tuple[Column, Flags]:
        changed = np.zeros(len(links), bool)
        for group, new in enumerate(self.edit.new_edges):
            if new.settings:
                (rows,) = (self._link_groups[links] == group).nonzero()
                own = self._link_rows[links[rows]]
                settings = [(key, values.take(own)) for key, values in new.settings]
                written, changed[rows] = assigned(props.take(rows), settings)
                props = props.replaced(rows, written)
        return props, changed

    def _merge(self, survivors: Column, links: Integers) -> tuple[Column, Flags]:
        redirections = self.edit.redirections
        are_uses = [new.are_uses for new in self.edit.new_edges]
        are_uses.append(redirections is not None and redirections.are_uses)  # for the group NONE
        (uses,) = np.array(are_uses)[self._link_groups[links]].nonzero()
        props, changed = self._with_link_values(survivors, links)
        further, changed[uses] = self._link_props.take(links[uses]), True
        return props.replaced(uses, survivors.take(uses).map(folded, further)), changed

    def _crossing_links(self, redirections: Redirections, dying: Edges) -> Integers:
        """Edges between a dead vertex and one outside its match, with each end handed on.

        The rows are those of `Links`, then the match, then the group NONE.
        """
        dead = self.edit.dead
        at = positions_in(dead, dying[1])
        matches = redirections.removers[np.where(at == NONE, positions_in(dead, dying[0]), at)]
        others, crosses = np.where(at == NONE, dying[1], dying[0]), np.ones(len(at), bool)
        for vertices in redirections.matches:
            crosses &= vertices[matches] != others
        old = np.array([*dying, matches, np.full(len(at), NONE)])[:, crosses]
        rows, tails = self._handed_on(redirections.outputs, old[0], old[1])
        old = old[:, rows]
        rows, heads = self._handed_on(redirections.inputs, old[1], old[0])
        links = np.concatenate([tails[:, rows], heads, old[:, rows]])
        return links[:, links[0] != links[3]]

    def _handed_on(
        self, heirs: Heirs, vertices: Integers, neighbours: Integers
    ) -> tuple[Integers, Integers]:
        """Move the edge ends at dead vertices to the vertices that inherit them.

        Returns the position in `vertices` that each end came from, and the ends. An end at a
        surviving vertex keeps its port.
        """
        (rows,) = (~among(vertices, self.edit.dead)).nonzero()
        ends = np.array([vertices[rows], neighbours[rows], np.full(len(rows), NONE)])
        if not len(heirs.old):
            return rows, ends
        handed, at = joined(heirs.old, vertices)
        inherited = np.array([heirs.new[at], heirs.anchor[at], heirs.rank[at]])
        return np.concatenate([rows, handed]), np.concatenate([ends, inherited], axis=1)
