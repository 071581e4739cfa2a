"""A rule and its matches to an edit: each action is a projection of the matches."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from loom.compile.resolve_pattern import Field, Pair
from loom.compile.resolve_rewrite import Assignment, End, InnerLink, Rewrite
from loom.engine.result import Matches
from loom.graph.assign import assigned
from loom.graph.bulk import NO_IDS, NONE, Flags, Integers, among, distinct, sort_order
from loom.graph.column import Column
from loom.graph.dialect import Rewritten
from loom.graph.edit import (
    Edges,
    EdgeValues,
    Edit,
    Heirs,
    Links,
    NewEdges,
    Redirections,
    Settings,
    VertexValues,
)
from loom.graph.host import Host
from loom.graph.tracked import plain_copy
from loom.graph.wiring import all_of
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
        each, self._first = len(rewrite.created), host.next_id
        self.created = np.arange(self._first, self._first + each * len(self.numbers))
        self.bindings = [*matches, *(self.created[offset::each] for offset in range(each))]

    @cached_property
    def edit(self) -> Edit:
        rewrite = self.rewrite
        dead = np.concatenate([NO_IDS, *(self.bindings[node] for node in rewrite.deleted)])
        order = sort_order(dead)
        return Edit(
            next_id=self._first + len(self.created),
            created=self.created,
            props=self._new_props(),
            vertex_values=[
                VertexValues(self.bindings[node], self._settings(values))
                for node, values in rewrite.node_assignments.items()
                if node not in rewrite.created
            ],
            edge_values=[
                EdgeValues(self._edges(pair), self._settings(values))
                for pair, values in rewrite.edge_assignments.items()
            ],
            new_edges=[self._new_edges(link) for link in rewrite.links],
            redirections=self._redirections(order % len(self.numbers)),
            source_keys=self._source_keys,
            dead=dead[order],
            cut=all_of(*map(self._edges, rewrite.cut_edges)),
        )

    def idle(self) -> Flags:
        """The matches that a rule which only sets values and adds edges would leave as they are."""
        edit, busy = self.edit, np.zeros(len(self.numbers), bool)
        for vertices, settings in edit.vertex_values:
            busy |= assigned(self.store.props(vertices), settings)[1]
        links = [((new.links.src, new.links.dst), new.settings) for new in edit.new_edges]
        for (sources, targets), settings in (*edit.edge_values, *links):
            inputs = self.store.inputs(distinct(targets))
            rows = inputs.find(targets, sources)
            busy |= (rows == NONE) | assigned(inputs.props_at(rows), settings)[1]
        return ~busy

    def report(self) -> Rewritten:
        written = distinct(self.created, *(self.bindings[n] for n in self.rewrite.node_assignments))
        replaced = []
        for node, (heir, *_) in self.rewrite.out_heirs.items():
            props, heirs = self.store.props(self.bindings[node]), self.bindings[heir.node].tolist()
            replaced += [
                (own, 0, vertex, 0) for own, vertex in zip(props.to_list(), heirs, strict=True)
            ]
        dead = self.edit.dead
        released = distinct(self.store.inputs(dead).neighbours, self.edit.cut[0])
        return Rewritten(written.tolist(), replaced, released[~among(released, dead)].tolist())

    def _new_props(self) -> Column:
        bare, pieces = Column.repeated(NO_PROPS, len(self.numbers)), []
        for node in self.rewrite.created:
            settings = self._settings(self.rewrite.node_assignments.get(node, ()))
            pieces.append((self.bindings[node] - self._first, assigned(bare, settings)[0]))
        return Column.assembled(len(self.created), pieces)

    def _settings(self, assignments: Sequence[Assignment]) -> Settings:
        return [(key, self._column(value)) for key, value in assignments]

    def _column(self, value: Any) -> Column:
        if isinstance(value, Field):
            return self.store.props(self.bindings[value.node]).get(value.key)
        if isinstance(value, Expression):
            return self._computed[value]
        return Column.repeated(plain_copy(value), len(self.numbers))

    def _new_edges(self, link: InnerLink) -> NewEdges:
        """A rewired edge becomes a further use if the graph keeps those."""
        origin = map(self._bound, link.origin or (NONE, NONE))
        links = Links(*self._end(link.tail), *self._end(link.head), *origin)
        are_uses = self.keeps_parallel and link.origin is not None
        return NewEdges(links, are_uses, self._settings(link.assignments))

    def _redirections(self, removers: Integers) -> Redirections | None:
        rewrite = self.rewrite
        if not (rewrite.in_heirs or rewrite.out_heirs):
            return None
        inputs, outputs = self._heirs(rewrite.in_heirs), self._heirs(rewrite.out_heirs)
        matches = self.bindings[: rewrite.matched]
        return Redirections(inputs, outputs, matches, removers, self.keeps_parallel)

    def _heirs(self, heirs: Mapping[int, tuple[End, ...]]) -> Heirs:
        if not heirs:
            return Heirs()
        table = np.concatenate(
            [[self.bindings[node], *self._end(end)] for node in heirs for end in heirs[node]],
            axis=1,
        )
        return Heirs(*table[:, sort_order(table[0])])

    def _end(self, end: End) -> list[Integers]:
        ranks = self.numbers * (_RANKS_PER_MATCH if end.rank != NONE else 0) + end.rank
        return [self._bound(end.node), self._bound(end.anchor), ranks]

    def _bound(self, node: int) -> Integers:
        return np.full(len(self.numbers), NONE) if node == NONE else self.bindings[node]

    def _edges(self, pair: Pair) -> Edges:
        return self.bindings[pair[0]], self.bindings[pair[1]]
