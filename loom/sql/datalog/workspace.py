"""The temporary tables in which one evaluation keeps its relations."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any

import pyarrow as pa

from loom.compile.datalog.kinds import Kind, Table
from loom.compile.datalog.select_clause import Context, Property
from loom.compile.expressions import formula
from loom.compile.expressions.comparison import normal_json
from loom.compile.expressions.dynamic import constant
from loom.compile.expressions.spellings import DUCKDB
from loom.language.clauses import Fragment
from loom.sql.datalog.columns import Values
from loom.sql.kept_rows import in_batches
from loom.sql.session import Session
from loom.thresholds import FAN_SAMPLE_ROWS

_LENT = "lent"


class Workspace:
    """Has a session to itself. Its tables go when that is closed."""

    def __init__(self, session: Session, params: Mapping[str, Any]) -> None:
        self.session = session
        self.inputs = 0
        """How many rows were given."""
        self._numbers = count()
        self._fans: dict[tuple[str, int, int], float] = {}
        self.context = Context(lambda name: constant(params[name]), {}, self._fan)

    def add_columns(
        self, key: str | Fragment | Property, columns: Sequence[Values], *, is_set: bool
    ) -> None:
        """DuckDB reads a set where it is."""
        kinds = tuple(column.kind for column in columns)
        name = self.lend([column.array for column in columns])
        self.context.tables[key] = Table(name, kinds, len(columns[0].array))
        if not is_set:
            values = {f"c{i}": formula.column(f"c{i}") for i in range(len(kinds))}
            nested = [own for own, kind in zip(values, kinds, strict=True) if kind == "json"]
            forms = values | {own: normal_json(values[own]) for own in nested}
            self.store(
                key, f"SELECT DISTINCT * FROM ({formula.select(forms, name, DUCKDB)})", kinds
            )
        self.inputs += len(columns[0].array)

    def add_query(self, key: Fragment | Property, query: str, kinds: Sequence[Kind]) -> None:
        name, rows = self.table(query, long=True)
        self.context.tables[key] = Table(name, tuple(kinds), rows)
        self.inputs += rows

    def lend(self, columns: Sequence[pa.Array]) -> str:
        name = f"{_LENT}{next(self._numbers)}"
        batch = pa.record_batch(list(columns), [f"c{i}" for i in range(len(columns))])
        self.session.keep(name, pa.Table.from_batches(in_batches(batch), batch.schema))
        return name

    def new_name(self) -> str:
        return f"relation{next(self._numbers)}"

    def table(self, query: str, *, long: bool = False) -> tuple[str, int]:
        """Its name, and how many rows it has."""
        name = self.new_name()
        return name, self.session.count(f"CREATE TEMP TABLE {name} AS {query}", long=long)

    def store(self, key: str | Fragment | Property, query: str, kinds: tuple[Kind, ...]) -> None:
        name, rows = self.table(query)
        self.context.tables[key] = Table(name, kinds, rows)

    def copy_lent(self, is_read: Callable[[str | Fragment | Property], bool]) -> None:
        """DuckDB would hash an Arrow table again in each round, but its own only once."""
        for key, table in list(self.context.tables.items()):
            if table.name.startswith(_LENT) and is_read(key):
                self.store(key, f"FROM {table.name}", table.kinds)

    def _fan(self, table: Table, column: int) -> float:
        """A table that grows is counted again when it has doubled."""
        key = table.name, column, int(table.rows).bit_length()
        if key not in self._fans:
            # Of the pairs of rows that share a value, a sample has the square of its share.
            every = max(1, int(table.rows) // FAN_SAMPLE_ROWS)
            sample = f"USING SAMPLE {100 / every}% (bernoulli, 0)" if every > 1 else ""
            values = f"SELECT c{column} FROM {table.name} {sample}"
            groups = f"SELECT CAST(count(*) AS DOUBLE) AS n FROM ({values}) GROUP BY c{column}"
            ((others,),) = self.session.execute(f"SELECT sum(n * (n - 1)) / sum(n) FROM ({groups})")
            self._fans[key] = 1.0 + every * (others or 0.0)
        return self._fans[key]
