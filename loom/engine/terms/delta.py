"""Term rules and their chosen matches to an edit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate
from operator import mul
from typing import NamedTuple

import numpy as np

from loom.engine.bindings import Bindings, Values
from loom.engine.terms.firing import fixed_among
from loom.engine.terms.placing import anchors, inherited
from loom.engine.terms.search import OPERATORS, VARIABLES
from loom.graph.assign import assigned
from loom.graph.blocks import Blocks, Insertion
from loom.graph.bulk import (
    NO_IDS,
    NONE,
    Flags,
    Integers,
    among,
    distinct,
    ranges,
    row_ranks,
    sort_order,
)
from loom.graph.column import Column
from loom.graph.dialect import Dialect, Rewritten
from loom.graph.edit import Edit, Settings
from loom.graph.host import Host
from loom.graph.operands import new_uses
from loom.graph.substitution import Substitution, Uses, ValueIndex, substituted
from loom.language.replacement import Origin, Replacement
from loom.values import operand_type, source_keys


class Forwarding:
    """The values that the matches replace, each with the one in its place."""

    def __init__(self, old: Values, new: Values, matches: Integers) -> None:
        self.old = ValueIndex(*old)
        self.matches: Integers = matches[self.old.order]
        self.new = new.take(self.old.order)
        # What replaces one root may be the root of another match, and so on along a chain.
        rows, following = np.arange(len(matches)), self.find(self.new, self.matches)
        last, least = np.where(following == NONE, rows, following), self.matches
        for _ in range(len(rows).bit_length()):
            if (following[last] == NONE).all():
                break
            last, least = last[last], np.minimum(least, least[last])
        self.new = self.new.take(last)
        self.circular: Integers = least[last[following[last] != NONE]]
        """A match of each set that replace one another in a circle."""

    def find(self, values: Values, readers: Integers | None = None) -> Integers:
        """The row that replaces each value, or NONE.

        `readers` has the match that reads each value. A right side that reads its own root means
        the old value, so that one is not replaced.
        """
        rows = self.old.find(*values)
        if readers is not None:
            rows[self.matches[rows] == readers] = NONE
        return rows


class Chosen(NamedTuple):
    """The matches of one rule. Each replaces at least one root."""

    right: Replacement
    roots: Sequence[str]
    found: Bindings


class Bound(NamedTuple):
    """Vertices, each beside the number of a match that has it."""

    matches: Integers
    vertices: Integers


class TermDelta:
    """Reads the graph, which must not change meanwhile. Matches are numbered through all parts."""

    def __init__(
        self,
        host: Host,
        parts: Sequence[Chosen],
        dialect: Dialect | None,
        *,
        postpones_removal: bool,
    ) -> None:
        self.host = host
        self.store = host.store
        self.parts = parts
        self._placement = dialect.placement if dialect else None
        counts = [len(part.found) for part in parts]
        sizes = [len(part.right.vertices) for part in parts]
        self.starts = [0, *accumulate(counts)]
        """The number of each part's first match."""
        self._first = host.next_id
        self._firsts = list(accumulate(map(mul, counts, sizes), initial=self._first))
        self.created = np.arange(self._first, self._firsts[-1])
        self.makers = np.arange(self.starts[-1]).repeat(np.repeat(sizes, counts))
        """The match that makes each new vertex."""
        self.operators = self._bound(lambda name: name == OPERATORS)

        olds, news, numbers = [], [], []
        for number, part in enumerate(parts):
            for root, result in zip(part.roots, part.right.results, strict=True):
                olds.append(part.found.values[root])
                news.append(self.values_of(number, result))
                numbers.append(np.arange(self.starts[number], self.starts[number + 1]))
        old, self._results = Values.concat(olds), Values.concat(news)
        differs = np.any(np.not_equal(old, self._results), 0)
        matches = np.concatenate(numbers)[differs]
        self._forwarding = Forwarding(old.take(differs), self._results.take(differs), matches)
        self._operands, self._operand_rows = self._forwarded_operands()
        self.resolver = self.store.resolver(self._edit(dialect, postpones_removal))

    def values_of(self, part: int, source: Origin) -> Values:
        right, _, found = self.parts[part]
        if isinstance(source.origin, int):
            first, stop = self._firsts[part : part + 2]
            vertices = np.arange(first + source.origin, stop, len(right.vertices))
            return Values.of(vertices, source.output or 0)
        values = found.value(source.origin)
        return values if source.output is None else Values.of(values.vertices, source.output)

    def idle(self) -> Flags:
        """The matches whose roots nothing uses, while other outputs of those vertices are used."""
        change, readers = self._forwarding, self.resolver.readers
        is_idle = np.ones(self.starts[-1], bool)
        is_idle[change.matches[readers.rows.compress(readers.rows != NONE)]] = False
        if is_idle.any():
            is_idle[change.matches[~among(change.old.vertices, distinct(readers.sources))]] = False
        return is_idle

    def looping(self) -> Integers:
        """Matches that would shorten a cycle to less than the graph can hold."""
        change, readers = self._forwarding, self.resolver.readers
        if len(change.circular) or self.host.loops:
            return change.circular
        rows = np.concatenate([readers.rows, self._operand_rows])
        targets = np.concatenate([readers.targets, self._operands.targets])
        (moved,) = (rows != NONE).nonzero()
        rows = rows[moved]
        looping: Integers = rows[change.new.vertices[rows] == targets[moved]]
        return change.matches[looping]

    def insertion(self) -> Insertion | None:
        """Of the new vertices into their roots' blocks, if the graph has blocks."""
        if self._placement is None or not len(self.created):
            return None
        blocks = Blocks(self.store, self._placement)
        roots = np.concatenate([anchors(blocks, *part) for part in self.parts])[self.makers]
        types, choice = self.resolver.edit.props.get(("_type",)).distinct()
        is_placed = np.array([own not in self._placement.unplaced_types for own in types])[choice]
        insertion = Insertion(
            self.store, self._placement, self.created[is_placed], roots[is_placed]
        )
        return insertion if len(insertion.new) else None

    def report(self) -> Rewritten:
        change, dead = self._forwarding, self.resolver.dead
        props = self.store.props(change.old.vertices).to_list()
        numbers = (column.tolist() for column in (change.old.outputs, *change.new))
        replaced = list(zip(props, *numbers, strict=True))
        released = distinct(change.old.roots, self.store.inputs(dead).neighbours)
        return Rewritten(self.created.tolist(), replaced, released[~among(released, dead)].tolist())

    def _edit(self, dialect: Dialect | None, postpones_removal: bool) -> Edit:
        graph_props, operators = self.host.graph.pmap, self.operators.vertices
        substitution = Substitution(
            old=self._forwarding.old,
            new_vertices=self._forwarding.new.vertices,
            new_outputs=self._forwarding.new.outputs,
            operands=self._operands,
            operand_type=operand_type(graph_props),
            operators=operators,
            released=self._removable(self._kept(dialect)),
        )
        return Edit(
            next_id=self._first + len(self.created),
            created=self.created,
            props=self._new_props(),
            substitution=substitution,
            source_keys=[key for key in source_keys(graph_props) if key != "output"],
            postpones_removal=postpones_removal,
        )

    def _forwarded_operands(self) -> tuple[Uses, Integers]:
        """Those of the new vertices, and the row of the forwarding that changed each, or NONE."""
        values, targets, slots = self._new_operands()
        rows = self._forwarding.find(values, self.makers[targets - self._first])
        sources = substituted(values.vertices, rows, self._forwarding.new.vertices)
        outputs = substituted(values.outputs, rows, self._forwarding.new.outputs)
        return new_uses(self.host.graph.pmap, sources, outputs, targets, slots), rows

    def _new_operands(self) -> tuple[Values, Integers, Integers]:
        """The operands of the new vertices, as values, targets and slots, in port order."""
        values, targets, slots = [], [NO_IDS], [NO_IDS]
        for part, (right, _, found) in enumerate(self.parts):
            for number, vertex in enumerate(right.vertices):
                own = self.values_of(part, Origin(number)).vertices
                slot = np.zeros(len(found), np.int64)
                for operand in vertex.operands:
                    if operand.is_starred:
                        lists = found.lists[str(operand.origin)]
                        matches, items = lists.flat()
                        values.append(items)
                        targets.append(own[matches])
                        slots.append(ranges(slot, lists.sizes))
                        slot = slot + lists.sizes
                    else:
                        values.append(self.values_of(part, operand))
                        targets.append(own)
                        slots.append(slot)
                        slot = slot + 1
        sources, heads = Values.concat(values), np.concatenate(targets)
        order = sort_order(heads)
        order = order[sources.vertices[order] != NONE]
        return sources.take(order), heads[order], np.concatenate(slots)[order]

    def _kept(self, dialect: Dialect | None) -> Integers:
        """The matched operators that the dialect does not let go."""
        kept = fixed_among(self.store, dialect, self.operators.vertices)
        if dialect is None or not dialect.effect_key:
            return kept
        inner = distinct(self.operators.vertices)
        inner = inner.compress(~among(inner, self._forwarding.old.roots))
        marks, choice = self.store.props(inner).get((dialect.effect_key,)).distinct()
        return distinct(kept, inner.compress(np.array([mark is True for mark in marks])[choice]))

    def _removable(self, fixed: Integers) -> Integers:
        """An operator stays if it is a result, or a variable of each match that has it."""
        matches, operators = self.operators
        known = distinct(operators)
        owners, variables = self._bound(lambda name: name == VARIABLES or name[0] != "#")
        (both,) = among(variables, known).nonzero()
        if len(both):
            # The few operators that are variables somewhere may be so in their own match.
            (doubtful,) = among(operators, distinct(variables[both])).nonzero()
            ranks = row_ranks(
                np.append(matches[doubtful], owners[both]),
                np.append(operators[doubtful], variables[both]),
            )
            is_operator = np.ones(len(operators), bool)
            is_operator[doubtful] = ~among(ranks[: len(doubtful)], distinct(ranks[len(doubtful) :]))
            known = distinct(operators.compress(is_operator), self._forwarding.old.roots)
        own_roots = self._results.vertices[self._forwarding.find(self._results) == NONE]
        staying = distinct(self._forwarding.new.vertices, own_roots, fixed)
        return known.compress(~among(known, staying))

    def _bound(self, is_wanted: Callable[[str], bool]) -> Bound:
        """The vertices in the lists whose names are wanted."""
        matches, vertices = [], []
        for part, start in zip(self.parts, self.starts, strict=False):
            for name in filter(is_wanted, part.found.lists):
                rows, items = part.found.lists[name].flat()
                matches.append(rows + start)
                vertices.append(items.vertices)
        return Bound(np.concatenate(matches), np.concatenate(vertices))

    def _new_props(self) -> Column:
        vertices = [
            (self.values_of(part, Origin(number)).vertices - self._first, vertex, found)
            for part, (right, _, found) in enumerate(self.parts)
            for number, vertex in enumerate(right.vertices)
        ]
        typed = Column.of(
            [{} if own.type is None else {"_type": own.type} for _, own, _ in vertices]
        )
        defaults: list[Settings] = [()] * len(vertices)
        if placement := self._placement:
            parts = (part for part in self.parts if part.right.vertices)
            defaults = [own for part in parts for own in inherited(self.host, placement, *part)]
        pieces = []
        for number, (rows, vertex, found) in enumerate(vertices):
            stated = [(key, found.computed[expression]) for key, expression in vertex.values]
            values = [*defaults[number], *stated]
            pieces.append((rows, assigned(typed.take(np.full(len(rows), number)), values)[0]))
        return Column.assembled(len(self.created), pieces)
