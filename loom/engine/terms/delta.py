"""Term rules and their chosen matches to a delta."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate
from operator import mul
from typing import NamedTuple

import numpy as np

from loom.engine.bindings import Bindings, Values
from loom.engine.terms.search import OPERATORS, VARIABLES
from loom.engine.terms.source_keys import with_source_keys
from loom.graph.assign import assigned
from loom.graph.bulk import (
    NO_IDS,
    NONE,
    Flags,
    Integers,
    among,
    distinct,
    joined,
    positions_in,
    ranges,
    row_ranks,
    sort_order,
)
from loom.graph.column import Column
from loom.graph.delta import Delta
from loom.graph.dialect import Rewritten
from loom.graph.edit import Edges
from loom.graph.host import Host
from loom.graph.operands import Uses, new_uses, relisted, uses_into, with_outputs
from loom.language.replacement import Origin, Replacement
from loom.values import operand_type, source_keys


class Substitution:
    """The values that the matches replace, each with the one in its place."""

    def __init__(self, old: Values, new: Values, matches: Integers) -> None:
        self.vertices = distinct(old.vertices)
        self._width = int(old.outputs.max(initial=0)) + 2
        order = sort_order(keys := self._keys_of(old))
        self._keys = keys[order]
        self.matches: Integers = matches[order]
        self.old, self.new = old.take(order), new.take(order)
        # What replaces one root may be the root of another match, and so on along a chain.
        rows, following = np.arange(len(order)), self.find(self.new, self.matches)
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
        rows = positions_in(self._keys, self._keys_of(values))
        if readers is not None:
            rows[self.matches[rows] == readers] = NONE
        return rows

    def _keys_of(self, values: Values) -> Integers:
        places = positions_in(self.vertices, values.vertices)
        keys: Integers = places * self._width + values.outputs.clip(max=self._width - 1)
        return keys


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

    def __init__(self, host: Host, parts: Sequence[Chosen]) -> None:
        self.host = host
        self.store = host.store
        self.parts = parts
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
        self.substitution = Substitution(old.take(differs), self._results.take(differs), matches)
        self._roots = self.substitution.vertices
        self._heads = distinct(self.store.outputs(self._roots).neighbours)
        self._old_uses = uses_into(self.store, self._heads, operand_type(host.graph.pmap))
        self._old_rows = self.substitution.find(
            Values(self._old_uses.sources, self._old_uses.outputs)
        )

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
        change, is_idle = self.substitution, np.ones(self.starts[-1], bool)
        is_idle[change.matches[self._old_rows.compress(self._old_rows != NONE)]] = False
        sizes = self.store.outputs(self._roots).sizes[
            positions_in(self._roots, change.old.vertices)
        ]
        is_idle[change.matches[sizes == 0]] = False
        return is_idle

    def looping(self) -> Integers:
        """Matches that would shorten a cycle to less than the graph can hold."""
        if len(self.substitution.circular) or self.host.loops:
            return self.substitution.circular
        uses, rows = self._uses
        looping: Integers = rows[(uses.sources == uses.targets) & (rows != NONE)]
        return self.substitution.matches[looping]

    def dead(self, fixed: Integers = NO_IDS) -> Integers:
        """The matched operators that nothing uses any more, but for the `fixed` ones."""
        waiting = self._removable(fixed)
        uses, others = self._uses[0], self.store.outputs(waiting)
        is_other = ~among(others.neighbours, self._heads)
        sources = positions_in(
            waiting, np.concatenate([uses.sources, others.owners.compress(is_other)])
        )
        targets = positions_in(
            waiting, np.concatenate([uses.targets, others.neighbours.compress(is_other)])
        )
        users = np.bincount(sources.compress(sources != NONE), minlength=len(waiting))
        (inner,) = ((sources != NONE) & (targets != NONE)).nonzero()
        inner = inner[sort_order(targets[inner])]
        sources, targets, (newest,) = sources[inner], targets[inner], (users == 0).nonzero()
        while len(newest):
            freed = sources[joined(targets, newest)[1]]
            np.subtract.at(users, freed, 1)
            newest = distinct(freed[users[freed] == 0])
        return waiting.compress(users == 0)

    def delta(self, dead: Integers) -> tuple[Delta, Edges]:
        """The delta, and the edges that it adds."""
        uses, rows = self._uses
        is_changed = (rows != NONE) | (uses.targets >= self._first)
        lives = ~among(uses.targets, dead)
        heads = distinct(self._heads.compress(~among(self._heads, dead)), self.created)
        tails = distinct(
            uses.sources.compress(is_changed & lives),
            self._roots,
            self.store.inputs(dead).neighbours,
        )
        tails = tails.compress(~among(tails, dead))
        inputs, outputs, added = relisted(self.store, heads, uses.take(lives), tails, dead)
        next_id = self._first + len(self.created)
        return Delta(next_id, self.created, self._new_props(), dead, inputs, outputs), added

    def report(self, dead: Integers) -> Rewritten:
        change = self.substitution
        props = self.store.props(change.old.vertices).to_list()
        numbers = (column.tolist() for column in (change.old.outputs, *change.new))
        replaced = list(zip(props, *numbers, strict=True))
        released = distinct(self._roots, self.store.inputs(dead).neighbours)
        return Rewritten(self.created.tolist(), replaced, released[~among(released, dead)].tolist())

    @cached_property
    def _uses(self) -> tuple[Uses, Integers]:
        """The operands, after the rewrite, of the roots' users and of the new vertices.

        Also gives the row of the substitution that changed each operand, or NONE.
        """
        old, (values, targets, slots) = self._old_uses, self._new_operands()
        new_rows = self.substitution.find(values, self.makers[targets - self._first])
        values = self._substituted(values, new_rows)
        new = new_uses(self.host.graph.pmap, *values, targets, slots)
        sources, outputs = self._substituted(Values(old.sources, old.outputs), self._old_rows)
        old = with_outputs(old._replace(sources=sources), outputs)
        uses, rows = old.followed_by(new), np.concatenate([self._old_rows, new_rows])
        if keys := [key for key in source_keys(self.host.graph.pmap) if key != "output"]:
            matched = distinct(self.operators.vertices)
            is_changed = (rows != NONE) | (uses.targets >= self._first)
            uses = with_source_keys(uses, is_changed, uses_into(self.store, matched, None), keys)
        return uses, rows

    def _substituted(self, values: Values, rows: Integers) -> Values:
        (changed,) = (rows != NONE).nonzero()
        vertices, outputs = values.vertices.copy(), values.outputs.copy()
        vertices[changed], outputs[changed] = self.substitution.new.take(rows[changed])
        return Values(vertices, outputs)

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
            known = distinct(operators.compress(is_operator), self._roots)
        own_roots = self._results.vertices[self.substitution.find(self._results) == NONE]
        staying = distinct(self.substitution.new.vertices, own_roots, fixed)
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
        pieces = []
        for number, (rows, vertex, found) in enumerate(vertices):
            values = [(key, found.computed[expression]) for key, expression in vertex.values]
            pieces.append((rows, assigned(typed.take(np.full(len(rows), number)), values)[0]))
        return Column.assembled(len(self.created), pieces)
