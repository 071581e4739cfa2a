"""Matches, numbered in order: in memory or, for a stored graph, in a temporary table."""

from __future__ import annotations

import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import count

import numpy as np
import pyarrow as pa

from loom.compile.select_matches import node_columns
from loom.errors import QueryError
from loom.graph.bulk import Integers
from loom.sql.session import Session

_numbers = count()


class Hits(ABC):
    """`created` is the range of IDs for the rule's new vertices, wherever it is taken."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def columns(self, start: int = 0, stop: int | None = None) -> list[Integers]:
        """The vertices of each node, for a run of matches."""

    @abstractmethod
    def pick(self, matches: Integers, *, keep: bool) -> Hits:
        """Only these matches, which are in ascending order, or all but these; numbered anew."""

    @abstractmethod
    def lent(self, session: Session, created: range = range(0)) -> AbstractContextManager[None]:
        """Makes the table `hit` that `select_delta` reads."""

    def may_overlap(self) -> bool:
        return len(self) > 1

    def bindings(self, created: range, stop: int | None = None) -> list[Integers]:
        """The columns, and then one for each created node."""
        each = len(created) // len(self)
        ids = [created[offset::each][:stop] for offset in range(each)]
        return self.columns(0, stop) + [np.arange(r.start, r.stop, r.step) for r in ids]


class HitsInMemory(Hits):
    def __init__(self, columns: Sequence[Integers]) -> None:
        self._columns = columns

    def __len__(self) -> int:
        return len(self._columns[0]) if self._columns else 0

    def columns(self, start: int = 0, stop: int | None = None) -> list[Integers]:
        return [column[start:stop] for column in self._columns]

    def pick(self, matches: Integers, *, keep: bool) -> Hits:
        return HitsInMemory([c[matches] if keep else np.delete(c, matches) for c in self._columns])

    def lent(self, session: Session, created: range = range(0)) -> AbstractContextManager[None]:
        columns = [np.arange(len(self)), *self.bindings(created)]
        return session.lend(
            {"hit": pa.table(columns, names=["m", *node_columns(len(columns) - 1)])}
        )

    def may_overlap(self) -> bool:
        return not np.diff(np.sort(np.concatenate(self._columns))).all()


class HitsInTable(Hits):
    """The table is dropped some time after this object is."""

    def __init__(self, session: Session, width: int, rows: str, order: str | None = None) -> None:
        self._session, self._width, self._name = session, width, f"hits_{next(_numbers)}"
        self._nodes = ", ".join(node_columns(width))
        while session.litter:
            session.execute(f"DROP TABLE IF EXISTS {session.litter.pop()}")
        self._length = session.count(
            f"""CREATE TEMP TABLE {self._name} AS
            SELECT row_number() OVER (ORDER BY {order or self._nodes}) - 1 AS m, {self._nodes}
            FROM ({rows})""",
            long=True,
        )
        weakref.finalize(self, session.litter.append, self._name)

    def __len__(self) -> int:
        return self._length

    def columns(self, start: int = 0, stop: int | None = None) -> list[Integers]:
        chosen = f"m >= {start:d} AND m < {self._length if stop is None else stop:d}"
        return self._session.fetch_columns(
            f"SELECT {self._nodes} FROM {self._name} WHERE {chosen} ORDER BY m"
        )

    def pick(self, matches: Integers, *, keep: bool) -> Hits:
        rows = f"FROM {self._name} {'SEMI' if keep else 'ANTI'} JOIN picked USING (m)"
        with self._session.lend({"picked": pa.table({"m": matches})}):
            return HitsInTable(self._session, self._width, rows, order="m")

    @contextmanager
    def lent(self, session: Session, created: range = range(0)) -> Iterator[None]:
        each = len(created) // len(self)
        new = "".join(
            f", {created.start + offset} + m * {each} AS n{self._width + offset}"
            for offset in range(each)
        )
        session.execute(f"CREATE OR REPLACE TEMP VIEW hit AS SELECT *{new} FROM {self._name}")
        try:
            yield
        finally:
            with suppress(QueryError):  # a failed transaction refuses it, and drops it anyway
                session.execute("DROP VIEW hit")
