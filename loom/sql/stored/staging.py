"""What the SQL for every edit shares: its vertices, the tables that it reads, and its result."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from loom.graph.assign import assigned
from loom.graph.bulk import NO_IDS, Integers
from loom.graph.column import Column
from loom.graph.delta import Resolved, Resolver
from loom.graph.edit import Edges, Edit, Settings
from loom.graph.json_text import TEXT
from loom.graph.type_codes import UNTYPED, TypeCodes
from loom.sql.session import Session
from loom.sql.stored.documents import DOCUMENT, decoded, encoded
from loom.sql.stored.edit_json import with_value
from loom.sql.stored.edit_rows import NewRows, rows_at
from loom.values import NO_PROPS, OPAQUE

Make: TypeAlias = Callable[[str, str], int]


class StagedDelta(NamedTuple):
    """A delta whose rows wait in temporary tables. Python has only the IDs of its vertices."""

    next_id: int
    vertices: Integers
    dead: Integers
    heads: Integers
    tails: Integers
    rows: NewRows


class StagedEdges(NamedTuple):
    """Queries, with the columns that `NewRows` lists."""

    inputs: str
    """Also has `is_new`, and `changed` for an edge that has new properties."""
    outputs: str
    ends: str
    """(id, is_head, is_tail): the living vertices whose inputs, or outputs, change."""


class Staging(Resolver):
    """Works an edit out inside DuckDB. The caller has a transaction open."""

    def __init__(self, session: Session, graph: int, codes: TypeCodes, edit: Edit) -> None:
        super().__init__(edit)
        self._session = session
        self._graph = graph
        self._codes = codes

    @abstractmethod
    def _tables(self) -> Mapping[str, pa.Table]:
        """Those that `_stage_edges` reads."""

    @abstractmethod
    def _stage_edges(self, make: Make) -> StagedEdges: ...

    @contextmanager
    def resolved(self) -> Iterator[Resolved]:
        session, edit = self._session, self.edit
        created = {"id": edit.created, "type": self._codes.of(edit.props)}
        created |= documents(edit.props, lambda row: int(edit.created[row]))
        tables = {"edit_created": pa.table(created), **self._tables()}
        with (
            session.show(tables),
            session.optimizers.tuned("probe"),
            session.scratch() as make,
            self._staged_values(make) as (updates, updated),
        ):
            edges = self._stage_edges(make)
            ids, is_head, is_tail = session.fetch_columns(f"FROM ({edges.ends}) ORDER BY id")
            rows = NewRows(f"FROM edit_created {updates}", edges.inputs, edges.outputs)
            vertices = np.concatenate([updated, edit.created])
            heads, tails = ids[is_head], ids[is_tail]
            delta = StagedDelta(edit.next_id, vertices, self.removed, heads, tails, rows)
            changes = f"SELECT count(*) FROM ({edges.inputs}) WHERE is_new OR changed"
            modifies = len(vertices) > 0 or session.count(changes) > 0

            def added() -> Edges:
                query = f"SELECT src, dst FROM ({edges.inputs}) WHERE is_new"
                sources, targets = session.fetch_columns(query)
                return sources, targets

            yield Resolved(delta, modifies, added)

    def _pairs_in(self, edges: str) -> int:
        return self._session.count(f"SELECT count(*) FROM (SELECT DISTINCT src, dst FROM {edges})")

    def _edges_at(self, end: str, vertices: str) -> str:
        return rows_at("edge", self._graph, end, vertices)

    @contextmanager
    def _staged_values(self, make: Make) -> Iterator[tuple[str, Integers]]:
        """The existing vertices whose properties change: a further branch of a union, and IDs."""
        groups = self.edit.vertex_values
        if not groups:
            yield "", NO_IDS
            return
        ids = np.concatenate([vertices for vertices, _ in groups])
        values = Values([(len(vertices), settings) for vertices, settings in groups])
        table = pa.table({"id": ids, **values.columns(lambda row: int(ids[row]))})
        old = rows_at("vertex", self._graph, "id", "edit_vertex")
        rows = values.set_in(f"SELECT *, false AS changed FROM {old} JOIN edit_vertex USING (id)")
        with self._session.show({"edit_vertex": table}):
            make(
                "staged_vertex",
                f"""SELECT id, type, props, nullif(exact, props) AS exact
                FROM ({rows}) WHERE changed""",
            )
        (updated,) = self._session.fetch_columns("SELECT id FROM staged_vertex ORDER BY id")
        if not any(key[0] == "_type" for key in values.keys):
            yield "UNION ALL FROM staged_vertex", updated
            return
        # Codes belong to the whole database, and are handed out in Python.
        typed = "json_object('_type', json_extract(props, '/_type'))::TEXT"
        text = f"if(json_exists(props, '/_type'), {typed}, '{{}}')"
        types = self._session.fetch(
            f"SELECT DISTINCT {text} AS props, NULL::TEXT AS exact FROM staged_vertex"
        )
        codes = self._codes.of(decoded(types))
        codes[[OPAQUE in own for own in types["props"].to_pylist()]] = UNTYPED
        with self._session.show({"edit_type": pa.table({"text": types["props"], "code": codes})}):
            retyped = f"id, code, props, exact FROM staged_vertex JOIN edit_type ON text = {text}"
            yield f"UNION ALL SELECT {retyped}", updated


class Values:
    """The settings of several groups of rows, as a pair of JSON columns for each setting."""

    def __init__(self, groups: Sequence[tuple[int, Settings]]) -> None:
        """Each group has its number of rows."""
        self.keys: list[tuple[str, ...]] = []
        self._patches: list[Column] = []
        count, start = sum(size for size, _ in groups), 0
        bare = Column.repeated(NO_PROPS, count)
        for size, settings in groups:
            for key, values in settings:
                spread = Column.assembled(count, [(slice(start, start + size), values)])
                self.keys.append(key)
                self._patches.append(assigned(bare, [(key, spread)])[0])
            start += size

    def columns(self, place: Callable[[int], object]) -> dict[str, pa.Array]:
        """`place` names a row, for the error about a value that cannot be stored."""
        return {
            f"value{number}_{name}": texts
            for number, patch in enumerate(self._patches)
            for name, texts in documents(patch, place).items()
        }

    def column_names(self) -> list[str]:
        return [f"value{number}_{name}" for number in range(len(self.keys)) for name in DOCUMENT]

    def set_in(self, rows: str) -> str:
        for number, key in enumerate(self.keys):
            rows = with_value(rows, key, f"value{number}")
        return rows


def documents(props: Column, place: Callable[[int], object]) -> dict[str, pa.Array]:
    """Always in one type, since a table with other types must be registered again."""
    return {name: texts.cast(TEXT) for name, texts in encoded(props, place).items()}
