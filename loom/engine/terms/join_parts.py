"""Joins the matches of several roots, on the names that they share and on equal values."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.engine.bindings import Bindings
from loom.engine.evaluate import Evaluator
from loom.engine.terms.starred import list_numbers
from loom.errors import QueryError
from loom.graph.bulk import NONE, Flags, Integers, ranges, row_ranks, run_starts, sort_order
from loom.language.expression import INPUTS_KEY, Expression, Given, Read
from loom.language.questions import asks_relations
from loom.language.selection import Condition
from loom.sql.matcher import most_rows
from loom.thresholds import SPARE_PAIRS

_INPUTS = (INPUTS_KEY,)


@dataclass
class Effort:
    """How thorough a join is to be, and whether one has passed anything over."""

    pairs_per_row: int = 0
    """With 0, all pairs. Else, of many rows that are alike, only the first pair with the others."""
    is_partial: bool = False


def join_parts(
    parts: Sequence[Bindings],
    roots: Sequence[str],
    conditions: Sequence[Condition],
    evaluator: Evaluator,
    effort: Effort,
) -> Bindings:
    """The combinations that could pass the conditions."""
    found, *waiting = parts
    while waiting and len(found):
        # A part that shares nothing yet would multiply the rows.
        position = next((i for i, part in enumerate(waiting) if _shared(found, part)), 0)
        found = _join(found, waiting.pop(position), roots, conditions, evaluator, effort)
    return found


def on_join_keys(
    conditions: Sequence[Condition], found: Bindings, evaluator: Evaluator
) -> tuple[list[Condition], Bindings]:
    """Apply the conditions that only compare two roots' IDs or keys. The others remain."""
    others = []
    for condition in conditions:
        holds = _compared(condition, found, evaluator) if len(found) else None
        if holds is None:
            others.append(condition)
        elif not holds.all():
            found = found.take(holds)
    return others, found


def _compared(condition: Condition, found: Bindings, evaluator: Evaluator) -> Flags | None:
    expression, reads = condition.expression, condition.reads
    if len(reads) != 2 or not all(read.name in found.values for read in reads):
        return None
    match expression.tree:
        case ast.Compare(Given(input=Read(_, ())), [ast.Lt()], [Given(input=Read(_, ()))]):
            return found.values[reads[0].name].vertices < found.values[reads[1].name].vertices
        case ast.Compare(Given(), [ast.Eq()], [Given()]) if reads[0].key == reads[1].key == _INPUTS:
            sides = _sides(expression)[0]
            one, other = (evaluator.computed(own, found, condition.values).values for own in sides)
            return one.equals(other)
    return None


def _join(
    left: Bindings,
    right: Bindings,
    roots: Sequence[str],
    conditions: Sequence[Condition],
    evaluator: Evaluator,
    effort: Effort,
) -> Bindings:
    few = SPARE_PAIRS + len(left) + len(right)
    groups = _Groups(left, right, [], evaluator)
    if groups.pairs > len(left) + len(right):
        plain = [condition for condition in conditions if not condition.expression.calls_python]
        groups = _Groups(left, right, plain, evaluator)
    if groups.pairs > few:
        # Python for each row is still quicker than for each pair. Most rows need none.
        left, right = groups.with_partners(left, right, roots)
        left, right = (_able(part, conditions, evaluator) for part in (left, right))
        groups = _Groups(left, right, conditions, evaluator)

    budget = effort.pairs_per_row * few
    if budget and groups.pairs > budget:
        groups.keep_first(budget // len(right))
        effort.is_partial = True
    if groups.pairs > most_rows(32 * (len(left.values) + len(right.values))):
        raise QueryError(
            f"the roots combine in {groups.pairs:,} ways, too many for memory. Let them share a "
            "name, or add a condition that two of their values are equal"
        )
    lefts, rights = groups.paired()
    one, other = left.take(lefts), right.take(rights)
    return Bindings(one.values | other.values, one.lists | other.lists)


class _Groups:
    """The rows of two sides, grouped by all that must be equal."""

    def __init__(
        self, left: Bindings, right: Bindings, conditions: Sequence[Condition], evaluator: Evaluator
    ) -> None:
        count = len(left) + len(right)
        keys = [np.zeros(count, np.int64)]
        for name in _shared(left, right):
            if name in left.lists:
                keys.append(list_numbers([left.lists[name], right.lists[name]]))
            else:
                keys += map(np.append, left.values[name], right.values[name])
        keys += _equal_values(left, right, conditions, evaluator)
        ranks = row_ranks(*(key + 1 for key in keys))
        is_known = np.all([key[: len(left)] != NONE for key in keys], 0)
        (self._lefts,) = is_known.nonzero()
        self._left_groups = ranks[self._lefts]
        self._rights = sort_order(ranks[len(left) :])
        self._sizes = np.bincount(ranks[len(left) :], minlength=count)

    @property
    def pairs(self) -> int:
        return int(self._sizes[self._left_groups].sum())

    def with_partners(
        self, left: Bindings, right: Bindings, roots: Sequence[str]
    ) -> tuple[Bindings, Bindings]:
        """The rows that meet one with another root. A row that meets itself is no match."""
        sizes = self._sizes[self._left_groups]
        has_partner = sizes > 0
        ours = [root for root in roots if root in left.values and root not in right.values]
        theirs = [root for root in roots if root in right.values and root not in left.values]
        if ours and theirs:
            (single,) = (sizes == 1).nonzero()
            partners = self._rights[(self._sizes.cumsum() - 1)[self._left_groups[single]]]
            sides = (
                left.values[ours[0]].take(self._lefts[single]),
                right.values[theirs[0]].take(partners),
            )
            has_partner[single] = np.any(np.not_equal(*sides), 0)
        is_met = np.zeros(len(self._sizes), bool)
        is_met[self._left_groups[has_partner]] = True
        rights = np.sort(self._rights[is_met.repeat(self._sizes)])
        return left.take(self._lefts[has_partner]), right.take(rights)

    def keep_first(self, count: int) -> None:
        """Keep only so many left rows of each group."""
        order = sort_order(self._left_groups)
        is_first = run_starts(self._left_groups[order])
        places = np.arange(len(order)) - is_first.nonzero()[0][is_first.cumsum() - 1]
        kept = np.sort(order[places < count])
        self._lefts, self._left_groups = self._lefts[kept], self._left_groups[kept]

    def paired(self) -> tuple[Integers, Integers]:
        sizes = self._sizes[self._left_groups]
        starts = (self._sizes.cumsum() - self._sizes)[self._left_groups]
        return self._lefts.repeat(sizes), self._rights[ranges(starts, sizes)]


def _shared(left: Bindings, right: Bindings) -> list[str]:
    values = [name for name in left.values if name in right.values]
    return values + [name for name in left.lists if name in right.lists]


def _able(part: Bindings, conditions: Sequence[Condition], evaluator: Evaluator) -> Bindings:
    """The rows that pass the conditions on this part alone, but for those that call functions."""
    own = [
        condition
        for condition in conditions
        if _can_read(*condition, part) and not condition.expression.calls_function
    ]
    return evaluator.passing(own, part)


def _equal_values(
    left: Bindings, right: Bindings, conditions: Sequence[Condition], evaluator: Evaluator
) -> Iterator[Integers]:
    """For each `==` between the sides, numbers that equal values share; NONE for an unknown one."""
    for expression, names in conditions:
        for sides in () if asks_relations(expression) else _sides(expression):
            tables = list(zip(sides, (left, right), strict=True))
            if all(_can_read(side, names, found) for side, found in tables):
                columns = [evaluator.computed(side, found, names).values for side, found in tables]
                # What JSON cannot hold goes in one group, which the condition then sorts out.
                texts = pa.concat_arrays([column.texts() for column in columns]).fill_null("")
                is_known = np.concatenate([column.present() for column in columns])
                is_known &= pc.not_equal(texts, "null").to_numpy(zero_copy_only=False)
                numbers = np.asarray(pc.dictionary_encode(texts).indices, np.int64)
                yield np.where(is_known, numbers, NONE)


def _can_read(side: Expression, names: Mapping[str, str], found: Bindings) -> bool:
    wanted = {names.get(name, name) for name in side.names}
    return bool(wanted) and wanted <= {*found.values, *found.lists}


@lru_cache(maxsize=512)
def _sides(condition: Expression) -> list[tuple[Expression, Expression]]:
    """Those of an `==`, both ways round."""
    match condition.tree:
        case ast.Compare(left, [ast.Eq()], [right]):
            one = Expression(left, condition.text, condition.place)
            other = Expression(right, condition.text, condition.place)
            return [(one, other), (other, one)]
    return []
