"""Adds the right sides of matches to the e-graph, and notes that each equals its root."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from loom.engine.apply_delta import apply_edit
from loom.engine.bindings import Bindings, Values
from loom.engine.saturation.egraph import HEAD, EGraph
from loom.engine.saturation.load import labels_of, learn_from_scratch
from loom.engine.saturation.match import Snapshot
from loom.engine.saturation.row_table import Rows
from loom.engine.saturation.write_back import substituting
from loom.engine.terms.rewrite_pass import TermPass
from loom.graph.assign import assigned
from loom.graph.bulk import NO_IDS, NONE, Flags, Integers, distinct, positions_in, row_ranks
from loom.graph.column import Column
from loom.graph.delta import Delta
from loom.graph.dialect import Dialect, Rewritten
from loom.language.replacement import NewVertex, Origin


class Growth(NamedTuple):
    changes: Flags
    """The matches that added an operator, an equality or a fact."""
    roots: Integers
    """Their roots' classes."""


class Grower:
    def __init__(self, egraph: EGraph, dialect: Dialect | None) -> None:
        self._egraph, self._dialect = egraph, dialect
        self.written: list[Column] = []
        """The properties of the new operators as the rules gave them, without a dialect's."""
        self._unstored: list[Column] = []
        self._typed = cache(_typed)  # since a column of many parts is slow to read

    def end_round(self) -> None:
        """Store the new operators together. Only a dialect needs them any sooner."""
        egraph, scratch = self._egraph, self._egraph.scratch
        if self._unstored:
            created = np.arange(scratch.next_id, egraph.size)
            scratch.apply(Delta(egraph.size, created, Column.concat(self._unstored)))
            self._unstored.clear()

    def grow(self, snapshot: Snapshot, rule: TermPass, found: Bindings) -> Growth:
        egraph, right = self._egraph, rule.right
        if not (found := self._with_all_outputs(rule, found)):
            return Growth(np.zeros(0, bool), NO_IDS)
        roots = [egraph.class_of(found.values[root]) for root in rule.roots]
        changes = np.zeros(len(found), bool)
        made: list[Integers] = []
        for number, vertex in enumerate(right.vertices):
            position = (
                right.results.index(Origin(number)) if Origin(number) in right.results else None
            )
            root = None if position is None else found.values[rule.roots[position]]
            operators = self._operators(snapshot, rule, number, found, made, root, changes)
            made.append(operators)
            changes |= self._learn(vertex, found, operators)
        for root_classes, result in zip(roots, right.results, strict=True):
            classes = egraph.class_of(_values_of(result, found, made))
            differs = (classes != root_classes) & (classes != NONE)
            egraph.unite(root_classes[differs], classes[differs])
            changes |= differs
        return Growth(changes, np.concatenate([own[changes] for own in roots]))

    def _with_all_outputs(self, rule: TermPass, found: Bindings) -> Bindings:
        """An operator has only the outputs that were known when it was added."""
        origins = (own for own in _origins(rule) if own.output and isinstance(own.origin, str))
        named = [_values_of(own, found, []) for own in origins]
        named += (found.values[root] for root in rule.roots if found.values[root].outputs.any())
        lacks = [self._egraph.class_of(values) == NONE for values in named]
        return found.take(~np.any(lacks, 0)) if lacks else found

    def _operators(
        self,
        snapshot: Snapshot,
        rule: TermPass,
        number: int,
        found: Bindings,
        made: list[Integers],
        root: Values | None,
        changes: Flags,
    ) -> Integers:
        """One vertex of the right side, for each match."""
        egraph, vertex = self._egraph, rule.right.vertices[number]
        # Without braces, one row of properties serves all the matches.
        count = len(found) if vertex.values else 1
        props = self._typed(vertex.type).take(np.zeros(count, np.int64))
        props = assigned(props, [(key, found.computed[own]) for key, own in vertex.values])[0]
        labels = np.broadcast_to(egraph.labels.of_props(props), len(found))
        homes = None if root is None else egraph.class_of(root)
        if self._dialect and homes is not None and not vertex.operands:
            # A dialect may give a constant its root's type.
            facts = [own.numbers_of(homes).tolist() for own in egraph.facts.values()]
            labels = egraph.labels.of_contents(zip(labels.tolist(), *facts, strict=True))

        outputs = 1 + max([0, *(own.output or 0 for own in _origins(rule) if own.origin == number)])
        operators = np.empty(len(found), np.int64)
        for matches, rows in self._rows(vertex, found, made):
            rows[:, 0], rows[:, 1] = labels[matches], outputs
            first = egraph.size
            operators[matches], makers = egraph.find_or_add(
                rows, None if homes is None else homes[matches]
            )
            if len(makers):
                makers = makers if isinstance(matches, slice) else matches[makers]
                changes[makers] = True
                replaced = root.take(makers) if root and not vertex.operands else None
                self._to_scratch(snapshot, first, props.take(makers % count), replaced)
        return operators

    def _rows(
        self, vertex: NewVertex, found: Bindings, made: list[Integers]
    ) -> Iterator[tuple[Integers | slice, Rows]]:
        """For each number of operands, the matches that have so many, and their rows."""
        class_of = self._egraph.class_of
        lists = {
            n: found.lists[str(o.origin)] for n, o in enumerate(vertex.operands) if o.is_starred
        }
        groups: list[Integers | slice] = [slice(None)]
        if lists:
            shapes = row_ranks(*(own.sizes for own in lists.values()))
            groups = [(shapes == shape).nonzero()[0] for shape in distinct(shapes)]
        for matches in groups:
            columns: list[Integers] = []
            for position, operand in enumerate(vertex.operands):
                if operand.is_starred:
                    own = lists[position].take(matches)
                    columns += list(class_of(own.flat()[1]).reshape(len(own.sizes), -1).T)
                else:
                    columns.append(class_of(_values_of(operand, found, made).take(matches)))
            while columns and columns[-1].max() == NONE:
                columns.pop()
            count = len(found) if isinstance(matches, slice) else len(matches)
            rows = np.empty((count, HEAD + len(columns)), np.int32)
            for position, column in enumerate(columns, HEAD):
                rows[:, position] = column
            yield matches, rows

    def _learn(self, vertex: NewVertex, found: Bindings, operators: Integers) -> bool:
        """Take in the inferred properties that the braces give. Gives whether any is news."""
        egraph, is_news = self._egraph, False
        for key, expression in vertex.values:
            if len(key) == 1 and key[0] in egraph.facts:
                numbers = egraph.facts[key[0]].numbered(found.computed[expression])
                is_news |= egraph.learn(key[0], egraph.class_of(Values.of(operators)), numbers)
        return is_news

    def _to_scratch(
        self, snapshot: Snapshot, first: int, props: Column, replaced: Values | None
    ) -> None:
        egraph, scratch = self._egraph, self._egraph.scratch
        self.written.append(props)
        if self._dialect is None:
            self._unstored.append(props)
            return
        created = np.arange(first, egraph.size)
        operands = egraph.operands(created)
        owners = egraph.owners[operands.classes]
        sources = Values(owners, egraph.outputs_of(operands.classes, owners))
        numbers = positions_in(snapshot.leaders, operands.classes)
        (known,) = (numbers != NONE).nonzero()
        sources.vertices[known], sources.outputs[known] = snapshot.spokesmen.take(numbers[known])
        apply_edit(
            scratch, substituting(scratch, props, sources, operands.operators, operands.slots)
        )

        roots = []
        if replaced is not None:
            old = scratch.store.props(replaced.vertices).to_list(), replaced.outputs.tolist()
            roots = [(*own, 0) for own in zip(*old, created.tolist(), strict=True)]
        self._dialect.after_pass(Rewritten(created.tolist(), roots, []))
        egraph.relabel(created, labels_of(egraph, created))
        learn_from_scratch(egraph, created)


def _typed(kind: str | None) -> Column:
    return Column.repeated({} if kind is None else {"_type": kind}, 1)


def _values_of(source: Origin, found: Bindings, made: list[Integers]) -> Values:
    if isinstance(source.origin, int):
        return Values.of(made[source.origin], source.output or 0)
    values = found.value(source.origin)
    return values if source.output is None else Values.of(values.vertices, source.output)


def _origins(rule: TermPass) -> list[Origin]:
    return [
        *rule.right.results,
        *(own for vertex in rule.right.vertices for own in vertex.operands),
    ]
