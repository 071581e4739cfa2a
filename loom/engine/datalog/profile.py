"""What each clause of a query cost, as a table."""

from __future__ import annotations

from collections.abc import Iterable

import pyarrow as pa

from loom.compile.datalog.push_demand import WANTED
from loom.language.tokens import Span
from loom.sql.datalog.evaluation import ClauseCost

_SCHEMA = pa.schema(
    {
        "ms": pa.float64(),
        "rounds": pa.int64(),
        "rows": pa.int64(),
        "place": pa.string(),
        "clause": pa.string(),
    }
)


def cost_table(costs: Iterable[ClauseCost]) -> pa.Table:
    """The engine may make several clauses of one that was written. Their figures are added."""
    by_place: dict[Span, list[ClauseCost]] = {}
    for cost in costs:
        if not cost.clause.relation.endswith(WANTED):
            by_place.setdefault(cost.clause.place, []).append(cost)
    rows = [
        {
            "ms": round(1000 * sum(cost.seconds for cost in own), 1),
            "rounds": max(cost.rounds for cost in own),
            "rows": sum(cost.rows for cost in own),
            "place": place.line,
            "clause": place.one_line,
        }
        for place, own in by_place.items()
    ]
    return pa.Table.from_pylist(rows, _SCHEMA).sort_by([("ms", "descending")])
