"""Edge properties that describe the source, for uses that are new or have another source."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from loom.graph.bulk import NONE, Flags, row_ranks
from loom.graph.operands import Uses
from loom.graph.uses import carried


def with_source_keys(uses: Uses, is_changed: Flags, known: Uses, keys: Sequence[str]) -> Uses:
    """Each changed use takes these keys from a `known` use of the same value, if there is one."""
    (rows,), count = is_changed.nonzero(), len(known.sources)
    if not (count and len(rows)):
        return uses
    ranks = row_ranks(
        np.append(known.sources, uses.sources[rows]), np.append(known.outputs, uses.outputs[rows])
    )
    by_rank = np.full(int(ranks.max()) + 1, NONE)
    by_rank[ranks[:count]] = np.arange(count)
    carriers = by_rank[ranks[count:]]
    rows, carriers = rows[carriers != NONE], carriers[carriers != NONE]
    props = carried(uses.props.take(rows), known.props.take(carriers), keys)
    return uses._replace(props=uses.props.replaced(rows, props))
