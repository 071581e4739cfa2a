"""The store of a graph in a database."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

import numpy as np
import pyarrow as pa

from loom.compile.json_layout import JsonLayout
from loom.compile.statistics import Statistics, widened
from loom.errors import GraphError, QueryError
from loom.graph.bulk import (
    NONE,
    Flags,
    Integers,
    among,
    distinct,
    positions_in,
    sort_order,
)
from loom.graph.column import NO_VALUES, Column
from loom.graph.delta import AnyDelta, Delta, Ports, Resolver, Store
from loom.graph.edit import Edit
from loom.interrupts import Shield
from loom.sql.stored.catalog import Catalog
from loom.sql.stored.counts import read_statistics, write_statistics
from loom.sql.stored.documents import decoded
from loom.sql.stored.edit_rows import NewRows, apply_edit, rows_at, rows_of, shown_rows
from loom.sql.stored.known_types import KnownTypes
from loom.sql.stored.schema import GRAPH_ROWS
from loom.sql.stored.stage_links import LinkStaging
from loom.sql.stored.stage_substitution import SubstitutionStaging
from loom.sql.stored.staging import StagedDelta, documents
from loom.sql.tables import Tables


class GraphRows(Store):
    """Has a session of its own, so that threads on different graphs do not meet."""

    loops: bool
    own_props: tuple[str, str | None]
    """The graph's own properties, as the next write will store them."""
    saved_props: tuple[str, str | None]
    _statistics: Statistics | None

    def __init__(self, catalog: Catalog, number: int) -> None:
        super().__init__()
        self.catalog, self.number, self.session = catalog, number, catalog.session()
        self.lock = self.session.lock
        self.codes = catalog.types
        self.deleted = self.in_transaction = self.is_broken = False
        self._read_header()

    @property
    def statistics(self) -> Statistics:
        if self._statistics is None:
            self._statistics = read_statistics(self.session, self.catalog, [self.number])
        return self._statistics

    def tables(self, *, several: bool = False) -> Tables:
        """With `several`, rows say that they are this graph's."""
        layout = JsonLayout((self.number,), several)
        return Tables(self.session, layout, self.statistics, range(self.next_id))

    def require_present(self) -> None:
        self.catalog.require_open()
        if self.deleted:
            raise GraphError("this graph was deleted from its database, or replaced")

    def start_over(self) -> None:
        """Forget what is known of the rows, since they have changed by other means than a delta."""
        for reader in self._readers:
            reader.overflow()
        self._read_header()

    def vertex_ids(self) -> Integers:
        self.require_present()
        ids: Integers = self.session.fetch_columns(f"SELECT id FROM {self._table('vertex')}")[0]
        return np.sort(ids)

    def has(self, vertices: Integers) -> Flags:
        return among(vertices, np.sort(self._read("vertex", "id", vertices)["id"].to_numpy()))

    def types_of(self, vertices: Integers) -> Integers:
        self.require_present()
        with self.lock:
            return self._known_types.of(vertices, self._read_types)

    def _read_types(self, vertices: Integers) -> Integers:
        rows = self._read("vertex", "id", vertices, "type")
        types = np.full(len(vertices), NONE)
        types[positions_in(vertices, rows["id"].to_numpy())] = rows["type"].to_numpy()
        return types

    def vertices_of(self, types: Flags) -> Integers:
        self.require_present()
        codes = ", ".join(map(str, [NONE, *types.nonzero()[0].tolist()]))
        query = f"SELECT id FROM {self._table('vertex')} WHERE type IN ({codes})"
        ids: Integers = self.session.fetch_columns(query, long=True)[0]
        return np.sort(ids)

    def present_types(self) -> Collection[int]:
        return self.statistics.vertices.keys()

    def props(self, vertices: Integers) -> Column:
        rows = self._read("vertex", "id", distinct(vertices), "props", "exact")
        order = sort_order(ids := rows["id"].to_numpy())
        return decoded(rows).take(order[positions_in(ids[order], vertices)])

    def inputs(self, vertices: Integers) -> Ports:
        rows = self._read("edge", "dst", vertices, "src", "in_port", "props", "exact")
        return _ports(vertices, rows, decoded(rows))

    def outputs(self, vertices: Integers) -> Ports:
        return _ports(vertices, self._read("edge", "src", vertices, "dst", "out_port"))

    def transaction(self) -> Shield[None]:
        """Within another, it is part of that one, and must not fail alone."""
        return Shield(self._transaction())

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self.lock:
            self.require_present()
            if self.in_transaction:
                was_broken, self.is_broken = self.is_broken, True
                yield
                self.is_broken = was_broken
                return
            try:
                self.in_transaction, self.is_broken = True, False
                with self.catalog.transaction(self.session):
                    yield
                    if self.is_broken:
                        raise GraphError(
                            "a write to the database failed halfway, and the block went on; "
                            "all of the block is undone"
                        )
                    # If a query was interrupted, this raises, while COMMIT would quietly roll back.
                    self.session.execute("SELECT 1")
            except BaseException:
                with suppress(QueryError):  # after a full disk, nothing more can be read
                    self.start_over()
                raise
            finally:
                self.in_transaction = False

    def resolver(self, edit: Edit) -> Resolver:
        self.require_present()
        kind = LinkStaging if edit.substitution is None else SubstitutionStaging
        return kind(self.session, self.number, self.codes, edit)

    def _write(self, delta: AnyDelta) -> None:
        self.catalog.require_writable()
        named = distinct(delta.vertices, delta.dead, delta.heads, delta.tails)
        tables = {}
        if len(named):
            roles = {"is_head": delta.heads, "is_tail": delta.tails, "is_dead": delta.dead}
            flags = {role: among(named, vertices) for role, vertices in roles.items()}
            tables["delta_named"] = pa.table({"id": named, **flags})
            if isinstance(delta, Delta):
                tables |= self._tables_of(delta)
        with self.transaction(), self.session.show(tables):
            self._known_types.forget(distinct(delta.vertices, delta.dead))
            if tables:
                rows = delta.rows if isinstance(delta, StagedDelta) else shown_rows(self.number)
                self._write_rows(rows)
            self.next_id, self.saved_props = delta.next_id, self.own_props
            self.session.execute(
                "UPDATE _loom.graph SET props = ?, exact = ?, next_id = ?, vertices = ?, edges = ? "
                "WHERE graph = ?",
                [*self.own_props, self.next_id, self.vertex_count, self.edge_count, self.number],
            )

    def _write_rows(self, rows: NewRows) -> None:
        known = self.statistics
        with self.session.optimizers.tuned("probe"):
            effect = apply_edit(self.session, self.number, rows, self.codes.by_text)
        self.vertex_count += effect.vertices
        self.edge_count += effect.edges
        self._statistics = widened(known, effect.part)
        if self._statistics is not known:
            write_statistics(self.session, {self.number: self._statistics}, replace=True)

    def _tables_of(self, delta: Delta) -> dict[str, pa.Table]:
        """Those that `shown_rows` reads."""
        ins, outs = delta.inputs, delta.outputs
        written = {"id": delta.vertices, "type": self.codes.of(delta.props)}
        written |= documents(delta.props, lambda row: int(delta.vertices[row]))
        inputs = {"src": ins.neighbours, "dst": ins.owners, "in_port": np.arange(len(ins.owners))}
        inputs |= documents(ins.props, lambda row: (int(ins.neighbours[row]), int(ins.owners[row])))
        outputs = {"src": outs.owners, "dst": outs.neighbours, "place": np.arange(len(outs.owners))}
        return {
            "delta_vertex": pa.table(written),
            "delta_input": pa.table(inputs),
            "delta_output": pa.table(outputs),
        }

    def _read(self, table: str, key: str, vertices: Integers, *columns: str) -> pa.Table:
        """The rows whose `key` is one of the `vertices`, with that column first."""
        self.require_present()
        rows = rows_at(table, self.number, key, "page")
        with self.session.show({"page": pa.table({"id": vertices})}):
            return self.session.fetch(f"SELECT {', '.join((key, *columns))} FROM {rows}")

    def _table(self, name: str) -> str:
        return rows_of(name, self.number)

    def _read_header(self) -> None:
        self._statistics = None
        self._known_types = KnownTypes()
        (row,) = self.session.execute(
            f"""SELECT props, exact, next_id, vertices, edges, loops
            FROM {GRAPH_ROWS} WHERE graph = {self.number}"""
        )
        self.own_props = self.saved_props = row[:2]
        self.next_id, self.vertex_count, self.edge_count, self.loops = row[2:]


def _ports(vertices: Integers, rows: pa.Table, props: Column = NO_VALUES) -> Ports:
    """Build `Ports` from rows of (vertex, neighbour, port number)."""
    owners, neighbours, numbers = (column.to_numpy() for column in rows.columns[:3])
    order = sort_order(places := positions_in(vertices, owners), numbers)
    sizes = np.bincount(places, minlength=len(vertices))
    props = props.take(order) if len(props) else NO_VALUES
    return Ports(vertices, sizes, neighbours[order], props)
