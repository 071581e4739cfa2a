"""Joins the matches of roots that share no vertex, on their starred names and on equal values."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.engine.bindings import Bindings
from loom.engine.evaluate import Evaluator
from loom.engine.terms.starred import list_numbers
from loom.errors import QueryError
from loom.graph.bulk import NONE, Integers, ranges, row_ranks, run_starts, sort_order
from loom.language.expression import Expression
from loom.language.selection import Condition
from loom.sql.matcher import most_rows

_SPARE_PAIRS = 10_000


def join_parts(
    left: Bindings,
    right: Bindings,
    conditions: Sequence[Condition],
    evaluator: Evaluator,
    effort: int,
) -> tuple[Bindings, bool]:
    """The pairs that could pass the conditions, and whether those are all.

    With an `effort`, there are at most about so many for each row. Of many rows that are alike,
    only the first are then paired with the others.
    """
    keys = [list_numbers([left.lists[n], right.lists[n]]) for n in left.lists if n in right.lists]
    plain = [condition for condition in conditions if not condition.expression.calls_python]
    keys += _equal_values(left, right, plain, evaluator)
    if not keys:  # Python for each row is still quicker than for each pair
        keys += _equal_values(left, right, conditions, evaluator)
    ranks = (
        row_ranks(*(key + 1 for key in keys))
        if keys
        else np.zeros(len(left) + len(right), np.int64)
    )
    (lefts,) = np.all([np.ones(len(ranks), bool), *(key != NONE for key in keys)], 0)[
        : len(left)
    ].nonzero()
    rights = sort_order(ranks[len(left) :])
    counts = np.bincount(ranks[len(left) :], minlength=int(ranks.max()) + 1)
    budget = effort * (_SPARE_PAIRS + len(ranks))
    is_whole = not effort or counts[ranks[lefts]].sum() <= budget
    if not is_whole:
        lefts = lefts[sort_order(ranks[lefts])]
        is_first = run_starts(ranks[lefts])
        places = np.arange(len(lefts)) - is_first.nonzero()[0][is_first.cumsum() - 1]
        lefts = np.sort(lefts[places < budget // len(right)])
    sizes = counts[ranks[lefts]]
    if (total := int(sizes.sum())) > most_rows(32 * (len(left.values) + len(right.values))):
        raise QueryError(
            f"the roots combine in {total:,} ways, too many for memory. Let them share a name, "
            "or add a condition that two of their values are equal"
        )
    one = left.take(lefts.repeat(sizes))
    other = right.take(rights[ranges((counts.cumsum() - counts)[ranks[lefts]], sizes)])
    return Bindings(one.values | other.values, one.lists | other.lists), bool(is_whole)


def _equal_values(
    left: Bindings, right: Bindings, conditions: Sequence[Condition], evaluator: Evaluator
) -> Iterator[Integers]:
    """For each `==` between the sides, numbers that equal values share; NONE for an unknown one."""
    for expression, names in conditions:
        for sides in _sides(expression):
            tables = list(zip(sides, (left, right), strict=True))
            if all(_can_read(side, names, found) for side, found in tables):
                columns = [evaluator.computed(side, found, names).values for side, found in tables]
                # What JSON cannot hold goes in one group, which the condition then sorts out.
                texts = pa.concat_arrays([column.texts() for column in columns]).fill_null("")
                is_known = np.concatenate([column.present() for column in columns])
                is_known &= pc.not_equal(texts, "null").to_numpy(zero_copy_only=False)
                yield np.where(
                    is_known, np.asarray(pc.dictionary_encode(texts).indices, np.int64), NONE
                )


def _can_read(side: Expression, names: Mapping[str, str], found: Bindings) -> bool:
    wanted = {names.get(name, name) for name in side.names}
    return bool(wanted) and wanted <= {*found.values, *found.lists}


@lru_cache(maxsize=512)
def _sides(condition: Expression) -> list[tuple[Expression, Expression]]:
    """Those of an `==`, both ways round."""
    match condition.tree:
        case ast.Compare(left, [ast.Eq()], [right]):
            one, other = (
                Expression(side, condition.text, condition.place) for side in (left, right)
            )
            return [(one, other), (other, one)]
    return []
