"""Uses, and the edges that stand for them.

`Mul(x, x)` uses `x` twice, while a graph shows one edge for each pair. That edge has the first
use's properties, and lists the others' under `_also`. Queries read a row for each use.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from loom.graph.arrow_parts import Records
from loom.graph.assign import assigned
from loom.graph.bulk import Integers, integers, ranges
from loom.graph.column import Column
from loom.values import ABSENT, ALSO, Props, parallel_props


def unfolded(props: Column) -> tuple[Integers, Column]:
    """For each use of these edges, in order, the row of its edge and its properties."""
    several = with_further_uses(props)
    if not len(several):
        return np.arange(len(props)), props
    edges, choice = props.take(several).distinct()
    uses = [[_own(edge), *parallel_props(edge)] if edge is not ABSENT else [] for edge in edges]
    sizes = integers([len(own) for own in uses])
    counts = sizes[choice]
    further = (counts - 1).cumsum()
    firsts = several + further - (counts - 1)
    places = ranges(firsts, counts)
    # The row rises with each use, but for the further ones of an edge.
    steps = np.ones(len(props) + further[-1], np.int64)
    steps[places] = 0
    steps[firsts] = 1
    steps[0] = 0
    rows = steps.cumsum(out=steps)
    picks = ranges((sizes.cumsum() - sizes)[choice], counts)
    listed = Column.of([use for own in uses for use in own]).take(picks)
    return rows, props.take(rows).replaced(places, listed)


def folded(first: Props, *others: Props) -> Props:
    """The properties of one edge that stands for all the uses of these."""
    further = parallel_props(first)
    for other in others:
        further += [_own(other), *parallel_props(other)]
    return {**first, ALSO: further}


def carried(props: Column, carriers: Column, keys: Sequence[str]) -> Column:
    """The edges' properties, with each carrier's values for these keys in every use."""
    several = with_further_uses(props)

    def in_further_uses(own: Props, carrier: Props) -> Props:
        values = {key: carrier[key] for key in keys if key in carrier}
        further = [use | values for use in parallel_props(own)]
        return {**own, ALSO: further} if further else own

    props = props.replaced(
        several, props.take(several).map(in_further_uses, carriers.take(several))
    )
    return assigned(props, [((key,), carriers.get((key,))) for key in keys])[0]


def _own(edge: Props) -> Props:
    """The properties of an edge's first use."""
    return {key: edge[key] for key in edge if key != ALSO or not parallel_props(edge)}


def with_further_uses(props: Column) -> Integers:
    """The rows that have the key for those."""
    # The rows of a table without that column are not looked at.
    candidates = props.rows_in(lambda part: not isinstance(part, Records) or ALSO in part.fields)
    flags = np.zeros(len(candidates), bool)
    for part, positions, rows in props.take(candidates).groups():
        if isinstance(part, Records):
            flags[positions] = part.get(rows, ALSO).present()
        else:
            edges, choice = part.distinct(rows)
            flags[positions] = np.array([ALSO in edge for edge in edges])[choice]
    return candidates.compress(flags)
