"""What each operator of an e-graph costs, by the first `cost` statement that fits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np

from loom.engine.evaluate import Evaluator
from loom.engine.saturation.match import ClassForest, Snapshot
from loom.engine.saturation.search import Hunt, find_matches
from loom.engine.terms.search import TermSearch
from loom.errors import RewriteError
from loom.graph.column import Column
from loom.graph.reach import Floats
from loom.language.expression import Expression
from loom.language.selection import Condition
from loom.values import ABSENT


class Cost(NamedTuple):
    search: TermSearch
    amount: Expression


def operator_costs(snapshot: Snapshot, costs: Sequence[Cost], evaluator: Evaluator) -> Floats:
    """A statement does not fit where its amount cannot be computed."""
    amounts = np.ones(snapshot.egraph.size)
    deciders = np.full(len(amounts), len(costs))
    forest = ClassForest(snapshot, 0, with_fixed=True)
    for batches in find_matches([Hunt(cost.search, forest, math.inf) for cost in costs], evaluator):
        jobs = [(Condition(costs[number].amount, {}), found) for number, found in batches]
        for (number, found), computed in zip(batches, evaluator.computed_each(jobs), strict=True):
            own = _numbers(computed.values, costs[number].amount)
            operators = found.values[costs[number].search.body.roots[0]].vertices
            decides = ~np.isnan(own) & (deciders[operators] > number)
            amounts[operators[decides][::-1]] = own[decides][::-1]
            deciders[operators[decides]] = number
    return amounts


def _numbers(values: Column, amount: Expression) -> Floats:
    """NaN where there is none."""
    distinct, choice = values.distinct()
    numbers = np.full(len(distinct), math.nan)
    for position in np.flatnonzero(np.bincount(choice)).tolist():
        if (value := distinct[position]) is ABSENT or value is None:
            continue
        if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
            reason = f"a cost is a finite number from 0 up, and this is {value!r:.60}"
            raise RewriteError(str(amount.place.error(reason)))
        numbers[position] = value
    return numbers[choice]
