"""Matching terms: the trees of each form, their conditions, then the first match of each root."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa

from loom.compile.resolve_pattern import Query
from loom.compile.resolve_term import Branch, Variant
from loom.compile.rule import Body
from loom.engine.bindings import Bindings, Lists, Values
from loom.engine.evaluate import Evaluator
from loom.engine.namesakes import without_namesakes
from loom.engine.policy import MatchPolicy
from loom.engine.request import Request, read_only
from loom.engine.terms.forest import SWAP
from loom.engine.terms.join_parts import Effort, join_parts, on_join_keys
from loom.engine.terms.match_branches import Roots, match_branches
from loom.graph.bulk import (
    NO_IDS,
    NONE,
    Integers,
    distinct,
    first_of_each_set,
    row_ranks,
    run_starts,
    sort_order,
)
from loom.graph.delta import Store
from loom.graph.host import Host
from loom.language.expression import INPUTS_KEY
from loom.language.selection import Condition, Selection
from loom.sql.neighbourhood import Seeds

ROOT = "_root"
"""The name of the root's column where a term names nothing."""
OPERATORS, VARIABLES = "#operators", "#variables"
TESTED, COUNTED = "#tested", "#counted"
"""The vertices for which a match must stay as it is, and those whose uses it has counted."""


class TermSearch(Request):
    pattern: Selection

    def __init__(self, body: Body, policy: MatchPolicy, **options: Any) -> None:
        super().__init__(body, policy, **options)
        self.variants = body.variants
        self.branches = [branch for variant in self.variants for branch in variant.branches]
        self.names = self.names or (ROOT,)
        reads = (read for condition in body.conditions for read in condition.reads)
        self._reads_inputs_below = any(
            read.key == (INPUTS_KEY,) and read.name not in body.roots for read in reads
        )

    def queries(self) -> Iterator[tuple[Query, bool, int]]:
        queries = (part.query for variant in self.variants for part in variant.components)
        return ((query, False, 0) for query in dict.fromkeys(queries))

    def seeds_for(self, store: Store, changes: Seeds) -> Seeds | None:
        if self._reads_inputs_below:
            changes = changes._replace(written=None)  # as a vertex's inputs are then a value of it
        return super().seeds_for(store, changes)

    def explain(self, host: Host) -> Iterator[str]:
        """Each lookup of each form, with the rows that are left after it."""
        roots = Roots(host, self.branches)
        forest = roots.forest(roots.near(None))
        for branch in self.branches:
            counts: list[int] = []
            forest.matches(branch, counts)
            steps = zip_longest(branch.steps(), counts, fillvalue=0)
            yield from (f"{step:<50}  {count:>12,}" for step, count in steps)

    def table(self, host: Host) -> pa.Table:
        return self.matches(host).table(self.names)

    def tested(self, variant: Variant) -> list[str]:
        """The names for which another value might not do."""
        reads = (read for test in self.body.conditions_of(variant) for read in test.reads)
        read_names = (read.name for read in reads if read.kind != "count")
        vetoed = (name for other in self.unless for name in other.pattern.names)
        return [*variant.operators, *variant.typed, *read_names, *vetoed]

    def matches(self, host: Host, seeds: Seeds | None = None) -> Bindings:
        """Sorted by their roots."""
        evaluator = self.evaluator(host)
        evaluator.require_params(self.body.conditions)
        with host.store.lock:
            (ways,) = find_ways(evaluator, [self], seeds, Effort())
        found = self.chosen(host, ways)
        roots = self.pattern.roots
        if self.deduplicate and len(roots) > 1 and len(found):
            values = Values.concat([found.values[root] for root in roots])
            found = found.take(first_of_each_set(np.split(row_ranks(*values), len(roots))))
        return found.take(slice(self.max_n)) if self.max_n else found

    def chosen(self, host: Host, ways: Sequence[Bindings]) -> Bindings:
        """Of each form's ways in turn, the first for each root that Python's filters pass."""
        if ways and self.filters_in_python:
            found = _by_root(self, ways)
            return found.take(self._passing_in_python(host, found))
        return _by_root(self, ways) if self.every_way else first_ways(self, ways)

    def combined(
        self,
        evaluator: Evaluator,
        variant: Variant,
        parts: Sequence[Bindings],
        conditions: Sequence[Condition],
        effort: Effort,
    ) -> Bindings:
        """The matches of a form's roots together, as far as they could pass the conditions."""
        found = join_parts(parts, self.body.roots, conditions, evaluator, effort)
        if not len(found):
            return found
        for one, other in combinations(self.body.roots, 2):
            found = found.take(np.any(np.not_equal(found.values[one], found.values[other]), 0))
        return found

    def named(self, variant: Variant, found: Bindings) -> Bindings:
        """With the same names for all forms, and a root's ways as they are written first."""
        body = self.body
        swaps = [value.vertices for name, value in found.values.items() if name.startswith(SWAP)]
        roots = found.values[body.roots[0]].vertices
        if swaps and not (roots[1:] > roots[:-1]).all():
            found = found.take(sort_order(roots, *swaps))
        values = {name: found.value(name) for name in (*body.roots, *body.names)}
        values[ROOT] = values[body.roots[0]]
        lists = {name: found.lists.get(name) or Lists.of([], len(found)) for name in body.starred}
        groups = {
            OPERATORS: variant.operators,
            VARIABLES: variant.variables,
            TESTED: self.tested(variant),
            COUNTED: variant.counted,
        }
        for group, names in groups.items():
            columns = (found.values[name].vertices for name in names if name in found.values)
            unlike = {id(column): column for column in columns}
            lists[group] = Lists.of(list(unlike.values()), len(found))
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


@dataclass
class _Form:
    """One form of one search, on its way through the stages."""

    search: TermSearch
    variant: Variant
    ways: list[Bindings]
    """Those of its search, to which it adds."""
    parts: list[Bindings]
    """The matches of each root's tree, and in the end of them all."""


def find_ways(
    evaluator: Evaluator, searches: Sequence[TermSearch], seeds: Seeds | None, effort: Effort
) -> list[list[Bindings]]:
    """For each search, all the ways in which each of its forms fits.

    Each stage serves all the searches at once, so that more rules take no more statements.
    """
    host = evaluator.host
    trees = match_branches(host, [branch for own in searches for branch in own.branches], seeds)
    results: list[list[Bindings]] = [[] for _ in searches]
    forms = [
        _Form(search, variant, ways, parts)
        for search, ways in zip(searches, results, strict=True)
        for variant in search.variants
        if (parts := _parts(host, trees, variant, seeds))
    ]

    tests = [
        _by_branch(form.variant, form.search.body.conditions_of(form.variant)) for form in forms
    ]
    jobs = [
        (own, part)
        for form, (by_branch, _) in zip(forms, tests, strict=True)
        for own, part in zip(by_branch, form.parts, strict=True)
    ]
    passed = iter(evaluator.passing_each(jobs))
    jobs = []
    for form, (_, later) in zip(forms, tests, strict=True):
        form.parts = [next(passed) for _ in form.parts]
        found = _joined(evaluator, form, later, effort)
        jobs.append(on_join_keys(later, found, evaluator))

    for form, found in zip(forms, evaluator.passing_each(jobs), strict=True):
        if len(found):
            form.ways.append(form.search.named(form.variant, found))
    return results


def _parts(
    host: Host, trees: Mapping[Branch, Bindings], variant: Variant, seeds: Seeds | None
) -> list[Bindings]:
    """The matches of each root's tree, or none if one has none."""
    parts = [trees[branch] for branch in variant.branches if branch in trees]
    if seeds is not None and parts and len(variant.branches) > 1:
        trees = match_branches(host, variant.branches, _siblings(variant, parts))
        parts = [trees[branch] for branch in variant.branches if branch in trees]
    return parts if len(parts) == len(variant.branches) else []


def _siblings(variant: Variant, found: Sequence[Bindings]) -> Seeds | None:
    """Seeds for all that can be joined with these matches; None if that may be anywhere."""
    for name in variant.shared_names:
        if name in found[0].values:
            vertices = distinct(*(part.values[name].vertices for part in found))
            return Seeds(vertices, NO_IDS)
        lists = [part.lists[name] for part in found]
        if all(own.sizes.all() for own in lists):
            firsts = distinct(*(own.items.vertices[own.starts] for own in lists))
            if firsts[0] != NONE:
                return Seeds(firsts, NO_IDS)
    return None


def _by_branch(
    variant: Variant, conditions: Sequence[Condition]
) -> tuple[list[list[Condition]], list[Condition]]:
    """Those that each root can test alone, and those that wait until all are joined."""
    bound = [branch.names for branch in variant.branches]
    own: list[list[Condition]] = [[] for _ in bound]
    later = []
    for condition in conditions:
        names = {read.name for read in condition.reads} & frozenset().union(*bound)
        able = [tests for tests, known in zip(own, bound, strict=True) if names <= known]
        if condition.expression.calls_python or not able:
            later.append(condition)
        else:
            for tests in able:
                tests.append(condition)
    return own, later


def _joined(evaluator: Evaluator, form: _Form, later: list[Condition], effort: Effort) -> Bindings:
    """The form's matches, but for the conditions that need all roots, or Python."""
    search = form.search
    found = search.combined(evaluator, form.variant, form.parts, later, effort)
    if not len(found):
        return found
    operators = (fact.value for fact in form.variant.applied)
    reads = (
        read for condition in search.body.conditions_of(form.variant) for read in condition.reads
    )
    found = without_namesakes(evaluator.host, found, operators, reads)
    return found.take(~search.excluded(evaluator.host, found)) if search.unless else found


def first_ways(search: Request, ways: Sequence[Bindings]) -> Bindings:
    """Of each form's ways in turn, the first for each root."""
    found = _by_root(search, ways)
    is_first = run_starts(*_root_keys(found, search.body.roots))
    return found if is_first.all() else found.take(is_first)


def _by_root(search: Request, ways: Sequence[Bindings]) -> Bindings:
    roots = search.body.roots
    if not ways:
        names = list(dict.fromkeys([*roots, *search.names]))
        return Bindings.of(names, [NO_IDS] * len(names))
    found = Bindings.concat(ways)
    if len(ways) == len(roots) == 1:
        return found
    return found.take(sort_order(*_root_keys(found, roots)))


def _root_keys(found: Bindings, roots: Sequence[str]) -> list[Integers]:
    return [column for root in roots for column in found.values[root]]
