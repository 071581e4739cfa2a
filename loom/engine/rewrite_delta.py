"""A rule and its matches to a delta: joins of the matches with the port lists around them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from loom.compile.resolve_pattern import Field, Pair
from loom.compile.resolve_rewrite import Assignment, End, Rewrite
from loom.engine.result import Matches
from loom.graph.assign import assigned
from loom.graph.bulk import NONE, Flags, Integers, among, distinct, joined, positions_in, sort_order
from loom.graph.column import Column
from loom.graph.delta import Delta
from loom.graph.dialect import Rewritten
from loom.graph.host import Host
from loom.graph.tracked import plain_copy
from loom.graph.uses import carried, folded
from loom.graph.wiring import NO_EDGES, Edges, Links, Placement, Wiring, all_of, edges_at
from loom.language.expression import Expression
from loom.values import NO_PROPS, source_keys

_RANKS_PER_MATCH = 1 << 20


class RewriteDelta:
    """Reads the graph, which must not change meanwhile. The matches have a column for each node."""

    def __init__(self, host: Host, rewrite: Rewrite, found: Matches) -> None:
        self.rewrite, self.store = rewrite, host.store
        matches, self._computed = found.columns, found.computed
        self.keeps_parallel = host.graph.pmap.get("_parallel") is True
        self._source_keys = source_keys(host.graph.pmap)
        self.numbers = np.arange(len(matches[0]))
        each, first = len(rewrite.created), host.next_id
        self.created = np.arange(first, first + each * len(self.numbers))
        self.bindings = [*matches, *(self.created[offset::each] for offset in range(each))]
        self.next_id = first + len(self.created)
        dead = np.concatenate([self.numbers[:0], *(matches[node] for node in rewrite.deleted)])
        order = sort_order(dead)
        self.dead, self._deleters = dead[order], order % len(self.numbers)
        self.cut = all_of(*map(self._edges, rewrite.cut_edges))

    def idle(self) -> Flags:
        """The matches that a rule which only sets values and adds edges would leave as they are."""
        rewrite, busy = self.rewrite, np.zeros(len(self.numbers), bool)
        for node, values in rewrite.node_assignments.items():
            busy |= self._assign(self.store.props(self.bindings[node]), values, self.numbers)[1]
        links = [((link.tail.node, link.head.node), link.assignments) for link in rewrite.links]
        for pair, values in (*rewrite.edge_assignments.items(), *links):
            rows = self.wiring.ins.find(*self._edges(pair)[::-1])
            _, changed = self._assign(self.wiring.props_at(rows), values, self.numbers)
            busy |= (rows == NONE) | changed
        return ~busy

    def delta(self, *, keep_dying: bool) -> tuple[Delta, Placement, bool]:
        """The delta, its edges, and whether it changes anything. `keep_dying` removes nothing."""
        vertices, props = self._vertices()
        old_props, modified = self.wiring.ins.props, len(vertices) > 0
        for pair, values in self.rewrite.edge_assignments.items():
            rows = self.wiring.ins.find(*self._edges(pair)[::-1])
            written, changed = self._assign(old_props.take(rows), values, self.numbers)
            old_props, modified = old_props.replaced(rows, written), modified or bool(changed.any())
        placed = self.wiring.place(old_props, self.link_props, self._merge, keep_dying=keep_dying)
        dead = self.dead[:0] if keep_dying else self.dead
        delta = Delta(self.next_id, vertices, props, dead, placed.inputs, placed.outputs)
        modified |= placed.merged or len(placed.added) > 0 or self.rewrite.always_changes
        return delta, placed, modified

    def report(self) -> Rewritten:
        written = distinct(self.created, *(self.bindings[n] for n in self.rewrite.node_assignments))
        replaced = []
        for node, (heir, *_) in self.rewrite.out_heirs.items():
            props, heirs = self.store.props(self.bindings[node]), self.bindings[heir.node].tolist()
            replaced += [
                (own, 0, vertex, 0) for own, vertex in zip(props.to_list(), heirs, strict=True)
            ]
        released = distinct(self.store.inputs(self.dead).neighbours, self.cut[0])
        return Rewritten(written.tolist(), replaced, released[~among(released, self.dead)].tolist())

    @cached_property
    def wiring(self) -> Wiring:
        dying = edges_at(self.store, self.dead) if len(self.dead) else NO_EDGES
        rows = np.concatenate([self._crossing_links(dying), *self._inner_links()], axis=1)
        *columns, self.link_matches, self.inner_links = rows
        written = all_of(*map(self._edges, self.rewrite.edge_assignments))
        return Wiring(self.store, Links(*columns), self.dead, all_of(dying, self.cut), written)

    @cached_property
    def link_props(self) -> Column:
        """Each link's properties: its origin's, then the source's keys, then the rule's values."""
        links, props = self.wiring.links, self.wiring.inherited()
        if self._source_keys:
            (rows,) = ((links.src != links.old_src) & (links.out_anchor != NONE)).nonzero()
            carriers = self.wiring.ins.find(links.out_anchor[rows], links.src[rows])
            values = carried(props.take(rows), self.wiring.props_at(carriers), self._source_keys)
            props = props.replaced(rows, values)
        return self._with_link_values(props, np.arange(len(props)))[0]

    def _vertices(self) -> tuple[Integers, Column]:
        """Those that are new, or whose properties change."""
        ids, props = [self.numbers[:0]], []
        for node, vertices in enumerate(self.bindings):
            values = self.rewrite.node_assignments.get(node, ())
            if node in self.rewrite.created:
                ids.append(vertices)
                bare = Column.repeated(NO_PROPS, len(vertices))
                props.append(self._assign(bare, values, self.numbers)[0])
            elif values:
                written, changed = self._assign(self.store.props(vertices), values, self.numbers)
                ids.append(vertices[changed])
                props.append(written.take(changed))
        order = sort_order(vertices := np.concatenate(ids))
        return vertices[order], Column.concat(props).take(order)

    def _assign(
        self, props: Column, assignments: Sequence[Assignment], matches: Integers
    ) -> tuple[Column, Flags]:
        def column(value: Any) -> Column:
            if isinstance(value, Field):
                return self.store.props(self.bindings[value.node][matches]).get(value.key)
            if isinstance(value, Expression):
                return self._computed[value].take(matches)
            return Column.repeated(plain_copy(value), len(props))

        return assigned(props, [(key, column(value)) for key, value in assignments])

    def _with_link_values(self, props: Column, links: Integers) -> tuple[Column, Flags]:
        changed = np.zeros(len(links), bool)
        for number, link in enumerate(self.rewrite.links):
            if link.assignments:
                (rows,) = (self.inner_links[links] == number).nonzero()
                matches = self.link_matches[links[rows]]
                values, changed[rows] = self._assign(props.take(rows), link.assignments, matches)
                props = props.replaced(rows, values)
        return props, changed

    def _merge(self, survivors: Column, links: Integers) -> tuple[Column, Flags]:
        """A rewired edge becomes a further use if the graph keeps those. Others set values."""
        (uses,) = ((self.wiring.links.old_src[links] != NONE) & self.keeps_parallel).nonzero()
        props, changed = self._with_link_values(survivors, links)
        further, changed[uses] = self.link_props.take(links[uses]), True
        return props.replaced(uses, survivors.take(uses).map(folded, further)), changed

    def _inner_links(self) -> list[Integers]:
        """The edges that the right side adds, with the same rows as `_crossing_links` gives."""
        tables = []
        for number, link in enumerate(self.rewrite.links):
            origin = map(self._bound, link.origin or (NONE, NONE))
            tags = self.numbers, np.full(len(self.numbers), number)
            tables.append(np.array([*self._end(link.tail), *self._end(link.head), *origin, *tags]))
        return tables

    def _crossing_links(self, dying: Edges) -> Integers:
        """Edges between a deleted vertex and one outside its match, with each end handed on.

        The rows are those of `Links`, then the match, then the number among the rule's own links.
        """
        at = positions_in(self.dead, dying[1])
        matches = self._deleters[np.where(at == NONE, positions_in(self.dead, dying[0]), at)]
        others, crosses = np.where(at == NONE, dying[1], dying[0]), np.ones(len(at), bool)
        for vertices in self.bindings[: self.rewrite.matched]:
            crosses &= vertices[matches] != others
        old = np.array([*dying, matches, np.full(len(at), NONE)])[:, crosses]
        rows, tails = self._heirs(self.rewrite.out_heirs, old[0], old[1])
        old = old[:, rows]
        rows, heads = self._heirs(self.rewrite.in_heirs, old[1], old[0])
        links = np.concatenate([tails[:, rows], heads, old[:, rows]])
        return links[:, links[0] != links[3]]

    def _heirs(
        self, heirs: Mapping[int, tuple[End, ...]], vertices: Integers, neighbours: Integers
    ) -> tuple[Integers, Integers]:
        """Move the edge ends at deleted vertices to the vertices that inherit them.

        Returns the position in `vertices` that each end came from, and the ends. An end at a
        surviving vertex keeps its port.
        """
        (rows,) = (~among(vertices, self.dead)).nonzero()
        ends = np.array([vertices[rows], neighbours[rows], np.full(len(rows), NONE)])
        if not heirs:
            return rows, ends
        table = np.concatenate(
            [[self.bindings[node], *self._end(end)] for node in heirs for end in heirs[node]],
            axis=1,
        )
        table = table[:, sort_order(table[0])]
        handed, at = joined(table[0], vertices)
        return np.concatenate([rows, handed]), np.concatenate([ends, table[1:, at]], axis=1)

    def _end(self, end: End) -> list[Integers]:
        ranks = self.numbers * (_RANKS_PER_MATCH if end.rank != NONE else 0) + end.rank
        return [self._bound(end.node), self._bound(end.anchor), ranks]

    def _bound(self, node: int) -> Integers:
        return np.full(len(self.numbers), NONE) if node == NONE else self.bindings[node]

    def _edges(self, pair: Pair) -> Edges:
        return self.bindings[pair[0]], self.bindings[pair[1]]
