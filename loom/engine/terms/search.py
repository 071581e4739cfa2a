"""Matching terms: a query for each form, then the conditions, then the first match of each root."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa

from loom.compile.plan_match import can_match
from loom.compile.resolve_pattern import Query
from loom.compile.resolve_term import Component, Located, Variant, resolve_term
from loom.engine.bindings import Bindings, Lists, Values
from loom.engine.evaluate import Evaluator
from loom.engine.policy import MatchPolicy
from loom.engine.request import Request, matcher_for, read_only, statistics_of
from loom.engine.terms.join_parts import join_parts
from loom.engine.terms.starred import list_numbers, operands_of
from loom.graph.bulk import (
    NONE,
    Integers,
    distinct,
    first_of_each_set,
    row_ranks,
    run_starts,
    sort_order,
)
from loom.graph.host import Host
from loom.language.expression import Expression, Read
from loom.language.selection import Condition, Selection
from loom.sql.neighbourhood import Seeds

ROOT = "_root"
"""The name of the root's column where a term names nothing."""

VARIANT, OPERATORS, VARIABLES, COUNTED = "#variant", "#operators", "#variables", "#counted"
"""What a pass needs to know of each match. `COUNTED` has the vertices whose uses it has counted."""


@dataclass
class Survey:
    """How thorough a search is to be, and whether it passed anything over."""

    effort: int = 0
    """See `join_parts`."""
    is_partial: bool = False


class TermSearch(Request):
    pattern: Selection

    def __init__(
        self, pattern: Selection, policy: MatchPolicy, *, every_way: bool = False, **options: Any
    ) -> None:
        """With `every_way`, a root has a match for each way in which it fits."""
        super().__init__(pattern, policy, **options)
        self.variants, self._every_way = resolve_term(pattern), every_way
        self.names = self.names or (ROOT,)

    def queries(self) -> Iterator[tuple[Query, bool, int]]:
        queries = (part.query for variant in self.variants for part in variant.components)
        return ((query, False, 0) for query in dict.fromkeys(queries))

    def parts(self, names: Collection[str]) -> Iterator[tuple[Query, list[int]]]:
        for variant in self.variants:
            for part in variant.components:
                nodes = {place.node for name, place in part.values.items() if name in names}
                # No query has the operands that a starred name stands for, so they may be anywhere.
                reads_lists = any(read.key for read in _reads(variant.conditions)) and part.starred
                yield part.query, [] if reads_lists else sorted(nodes)

    def is_possible(self, host: Host) -> bool:
        return any(_is_possible(host, variant) for variant in self.variants)

    def table(self, host: Host) -> pa.Table:
        return self.matches(host).table(self.names)

    def all_conditions(self) -> list[Expression]:
        own = (
            condition.expression for variant in self.variants for condition in variant.conditions
        )
        return list(dict.fromkeys([*own, *self.conditions]))

    def conditions_of(self, variant: Variant) -> list[Condition]:
        return [*variant.conditions, *(Condition(condition, {}) for condition in self.conditions)]

    def matches(
        self, host: Host, seeds: Seeds | None = None, survey: Survey | None = None
    ) -> Bindings:
        """Sorted by their roots. With a `survey`, roots in another order are another match."""
        evaluator, roots, notes = self.evaluator(host), self.pattern.roots, survey or Survey()
        evaluator.require_params(self.all_conditions())
        with host.store.lock:
            parts = []
            for number, variant in enumerate(self.variants):
                if _is_possible(host, variant):
                    found = self._of_variant(evaluator, variant, seeds, notes)
                    parts += [self._named(found, number)] if found else []
            if not parts:
                return Bindings.of(
                    [*roots, *self.names], [np.empty(0, np.int64)] * (len(roots) + len(self.names))
                )
            found = Bindings.concat(parts)
            if len(parts) > 1 or len(roots) > 1:
                found = found.take(sort_order(*_root_keys(found, roots)))
            if self.unless:
                found = found.take(~self.excluded(host, found))
        if self.filters_in_python:
            found = found.take(self._passing_in_python(host, found))
        if not self._every_way:
            is_first = run_starts(*_root_keys(found, roots))
            found = found if is_first.all() else found.take(is_first)
            if self.deduplicate and len(roots) > 1 and len(found) and not survey:
                values = Values.concat([found.values[root] for root in roots])
                found = found.take(first_of_each_set(np.split(row_ranks(*values), len(roots))))
        return found.take(slice(self.max_n)) if self.max_n else found

    def _of_variant(
        self, evaluator: Evaluator, variant: Variant, seeds: Seeds | None, survey: Survey
    ) -> Bindings | None:
        """Sorted by the first root, and then by the order of commutative operands."""
        conditions = self.conditions_of(variant)
        seeds = _widened(evaluator.host, seeds, variant, conditions)
        own, later = _by_component(variant, conditions)

        def parts(seeds: Seeds | None) -> list[Bindings]:
            return [
                evaluator.passing(tests, component_matches(evaluator.host, part, seeds))
                for part, tests in zip(variant.components, own, strict=True)
            ]

        def join(left: Bindings, right: Bindings) -> Bindings:
            if not (left and right):
                return left.take(slice(0))
            both, is_whole = join_parts(left, right, later, evaluator, survey.effort)
            survey.is_partial |= not is_whole
            return both

        found_apart = parts(seeds)
        if seeds and len(found_apart) > 1 and any(found_apart):
            found_apart = parts(_siblings(evaluator.host, seeds, found_apart))
        if not (found := reduce(join, found_apart)):
            return None
        for one, other in combinations(self.pattern.roots, 2):
            found = found.take(np.any(np.not_equal(found.values[one], found.values[other]), 0))
        operators = (fact.value for fact in variant.applied)
        found = evaluator.without_namesakes(found, operators, _reads(conditions))
        if self.unless and any(condition.expression.calls_python for condition in later):
            found = found.take(~self.excluded(evaluator.host, found))  # Python comes last
        found = evaluator.passing(later, found)
        swaps = [value.vertices for name, value in found.values.items() if name.startswith("#swap")]
        if swaps and len(found):
            found = found.take(sort_order(found.values[self.pattern.roots[0]].vertices, *swaps))
        return found

    def _named(self, found: Bindings, number: int) -> Bindings:
        """With the same names for all variants."""
        variant, selection, count = self.variants[number], self.pattern, len(found)
        values = {name: found.value(name) for name in (*selection.roots, *selection.names)}
        values |= {ROOT: values[selection.roots[0]], VARIANT: Values.of(np.full(count, number))}
        lists = {name: found.lists.get(name) or Lists.of([], count) for name in selection.starred}
        counted = [read.name for read in _reads(variant.conditions) if read.kind == "degree"]
        groups = {OPERATORS: variant.operators, VARIABLES: variant.variables, COUNTED: counted}
        for group, names in groups.items():
            columns = {
                id(v): v
                for name in names
                if name in found.values
                for v in [found.values[name].vertices]
            }
            lists[group] = Lists.of(list(columns.values()), count)
        return Bindings(values, lists)

    def _passing_in_python(self, host: Host, found: Bindings) -> Integers:
        """The first row of each root that passes."""
        roots = run_starts(*_root_keys(found, self.pattern.roots)).cumsum().tolist()
        rows: list[int] = []
        policy: Any = self.policy
        with read_only(host):
            for row, match in enumerate(found.dicts(self.names)):
                if rows and roots[rows[-1]] == roots[row]:
                    continue
                if self.checks and not policy.check(host.graph, self.pattern, dict(match)):
                    continue
                if self.where is None or self.where(host.graph, list(match.values())):
                    rows.append(row)
                    if len(rows) == self.max_n and len(self.pattern.roots) == 1:
                        break
        return np.array(rows, np.int64)


def component_matches(host: Host, part: Component, seeds: Seeds | None) -> Bindings:
    """Those that have the component's shape, whatever the conditions say."""
    with matcher_for(host, part.query, False, seeds) as matcher:
        columns = [column.to_numpy() for column in matcher.fetch().columns]

    @cache
    def values(place: Located) -> Values:
        vertices = columns[place.node]
        return (
            Values(vertices, columns[place.output])
            if place.is_column
            else Values.of(vertices, place.output)
        )

    found = {name: values(place) for name, place in part.values.items()}
    for number in range(len(columns) - len(part.query.swaps), len(columns)):
        found[f"#swap {part.query.names[0]} {number}"] = Values.of(columns[number])
    lists: dict[str, Lists] = {}
    agrees = np.ones(len(columns[0]), bool)
    for name, value, before, after in part.starred:
        operands = operands_of(host, found[value].vertices, before, after)
        if lists.setdefault(name, operands) is not operands:
            agrees &= np.equal(*np.split(list_numbers([lists[name], operands]), 2))
    return Bindings(found, lists) if agrees.all() else Bindings(found, lists).take(agrees)


def _is_possible(host: Host, variant: Variant) -> bool:
    return all(can_match(part.query, statistics_of(host)) for part in variant.components)


def _root_keys(found: Bindings, roots: Sequence[str]) -> list[Integers]:
    return [column for root in roots for column in found.values[root]]


def _reads(conditions: Sequence[Condition]) -> Iterator[Read]:
    for expression, names in conditions:
        yield from (
            read._replace(name=names.get(read.name, read.name)) for read in expression.reads
        )


def _by_component(
    variant: Variant, conditions: Sequence[Condition]
) -> tuple[list[list[Condition]], list[Condition]]:
    """Those that each component can test alone, and those that wait until all are joined."""
    bound = [{*part.values, *(rest.name for rest in part.starred)} for part in variant.components]
    own: list[list[Condition]] = [[] for _ in bound]
    later = []
    for condition in conditions:
        names = {read.name for read in _reads([condition])} & set().union(*bound)
        able = [tests for tests, known in zip(own, bound, strict=True) if names <= known]
        if condition.expression.calls_python or not able:
            later.append(condition)
        else:
            for tests in able:
                tests.append(condition)
    return own, later


def _widened(
    host: Host, seeds: Seeds | None, variant: Variant, conditions: Sequence[Condition]
) -> Seeds | None:
    """With the changes that the conditions see, though no query does."""
    if seeds is None:
        return None
    starred = {rest.name for part in variant.components for rest in part.starred}
    vertices, reads = seeds.vertices, list(_reads(conditions))
    if any(read.name in starred and read.key for read in reads):
        vertices = distinct(vertices, host.store.outputs(vertices).neighbours)
    if any(read.kind == "degree" for read in reads):
        vertices = distinct(vertices, seeds.tails)
    return Seeds(vertices, seeds.tails)


def _siblings(host: Host, seeds: Seeds, parts: Sequence[Bindings]) -> Seeds | None:
    """Seeds for all that can be joined with these matches; None if that may be anywhere."""
    for name in set(parts[0].lists).intersection(*(part.lists for part in parts)):
        lists = [part.lists[name] for part in parts]
        if all(own.sizes.all() for own in lists):
            firsts = distinct(*(own.items.vertices[own.starts] for own in lists))
            if firsts[0] != NONE:
                return Seeds(
                    distinct(seeds.vertices, host.store.outputs(firsts).neighbours), seeds.tails
                )
    return None
