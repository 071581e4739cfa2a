"""Semi-naive Datalog as a plain loop of DuckDB statements: one query for each relation and round.

Symbols are coded as integers first. DuckDB plans each query itself, for the sizes of that round.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

Clauses = Sequence[tuple[str, Sequence[str]]]
"""Heads and bodies. An atom is a relation and its two variables, such as `edge x y`."""


def solve(
    connection: duckdb.DuckDBPyConnection,
    clauses: Clauses,
    facts: Mapping[str, pa.Table],
    goal: str,
) -> pa.Table:
    """The goal's rows, unsorted. All relations have the columns `a` and `b`."""
    symbols = _load(connection, facts)
    derived = list(dict.fromkeys(head.split()[0] for head, _ in clauses))
    for name in derived:
        connection.execute(f'CREATE TEMP TABLE "{name}" (a INTEGER, b INTEGER)')
        connection.execute(f'CREATE TEMP TABLE "new_{name}" (a INTEGER, b INTEGER)')

    is_first, added = True, 1
    while added:
        added = 0
        for name in derived:
            own = [clause for clause in clauses if clause[0].split()[0] == name]
            steps = " UNION ALL ".join(_steps(own, derived, is_first=is_first))
            query = f'({steps}) EXCEPT FROM "{name}"'
            connection.execute(f'CREATE OR REPLACE TEMP TABLE "new_{name}" AS {query}')
            added += connection.execute(f'INSERT INTO "{name}" FROM "new_{name}"').fetchall()[0][0]
        is_first = False

    rows = connection.sql(f'FROM "{goal}"').to_arrow_table()
    if symbols is None:
        return rows
    return pa.table([symbols.take(column) for column in rows.columns], rows.column_names)


def _load(connection: duckdb.DuckDBPyConnection, facts: Mapping[str, pa.Table]) -> pa.Array | None:
    """Gives the symbols, if the facts have any."""
    columns = [column for table in facts.values() for column in table.columns]
    symbols = None
    if not pa.types.is_integer(columns[0].type):
        chunks = [chunk for column in columns for chunk in column.chunks]
        symbols = pc.unique(pa.chunked_array(chunks))
    for name, table in facts.items():
        coded = [c if symbols is None else pc.index_in(c, symbols) for c in table.columns]
        connection.register("given", pa.table([c.cast(pa.int32()) for c in coded], ["a", "b"]))
        connection.execute(f'CREATE TEMP TABLE "{name}" AS FROM given')
    return symbols


def _steps(clauses: Clauses, derived: Sequence[str], *, is_first: bool) -> list[str]:
    steps = []
    for head, body in clauses:
        recursive = [n for n, atom in enumerate(body) if atom.split()[0] in derived]
        if is_first and not recursive:
            steps.append(_select(head, body, None))
        steps += [_select(head, body, position) for position in recursive]
    return steps or ["SELECT 0 AS a, 0 AS b WHERE FALSE"]


def _select(head: str, body: Sequence[str], new: int | None) -> str:
    """The atom at the position `new` reads only the last round's rows."""
    tables, tests = [], ["TRUE"]
    columns: dict[str, str] = {}
    for position, atom in enumerate(body):
        name, *variables = atom.split()
        table = f"new_{name}" if position == new else name
        tables.append(f'"{table}" t{position}')
        for variable, column in zip(variables, "ab", strict=True):
            own = f"t{position}.{column}"
            if columns.setdefault(variable, own) != own:
                tests.append(f"{columns[variable]} = {own}")
    a, b = (columns[variable] for variable in head.split()[1:])
    return f"SELECT {a} AS a, {b} AS b FROM {', '.join(tables)} WHERE {' AND '.join(tests)}"
