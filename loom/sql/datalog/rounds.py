"""A recursion as statements on tables, for when a recursive query does not fit in memory.

DuckDB can spill tables, joins and groups to disk, but not the rows that such a query has seen.
"""

from __future__ import annotations

from loom.compile.datalog.select_recursion import Recursion
from loom.sql.session import Session


def run_in_rounds(session: Session, recursion: Recursion, known: str) -> None:
    """Leaves the table `known`, with the rows of the recursive query."""
    new, merged = f"{known}_new", recursion.merged_columns
    columns = ", ".join(f"{column} AS c{number}" for number, column in enumerate(merged))
    has_extremes = any("(" in column for column in merged)

    def distinct(parts: list[str]) -> str:
        return f"SELECT {columns} FROM (({') UNION ALL ('.join(parts)})) GROUP BY ALL"

    def store(name: str, query: str) -> int:
        return session.count(f"CREATE OR REPLACE TEMP TABLE {name} AS {query}")

    store(known, f"SELECT DISTINCT * FROM ({distinct(recursion.bases())})")
    store(new, f"FROM {known}")
    found = distinct(recursion.steps(new, known) + [f"FROM {known}"] * has_extremes)
    while store(new, f"({found}) EXCEPT FROM {known}"):
        if has_extremes:
            store(known, distinct([f"FROM {known}", f"FROM {new}"]))
        else:
            session.execute(f"INSERT INTO {known} FROM {new}")
        for counter in recursion.counters(new):
            session.execute(f"SELECT 1 {counter}")
