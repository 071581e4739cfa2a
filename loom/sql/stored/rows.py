"""One stored graph's rows: reading pages of them, and writing edits."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pyarrow as pa

from loom.compile.statistics import Statistics, widened
from loom.errors import GraphError, QueryError
from loom.graph.bulk import collector_paused
from loom.graph.journal import Changes
from loom.graph.store import Store
from loom.sql.stored.catalog import Catalog
from loom.sql.stored.codec import decode, decode_all, encode, encode_all
from loom.sql.stored.counts import read_statistics, write_statistics
from loom.sql.stored.edit_rows import apply_edit, rows_of
from loom.values import EdgeId, Props


class GraphRows:
    """Has a session of its own, so that threads on different graphs do not meet."""

    next_id: int
    vertex_count: int
    edge_count: int
    _statistics: Statistics | None
    _own_props: tuple[str, str | None]

    def __init__(self, catalog: Catalog, number: int) -> None:
        self.catalog, self.number, self.session = catalog, number, catalog.session()
        self.vertex, self.edge = rows_of("vertex", number), rows_of("edge", number)
        self.deleted = self.in_transaction = False
        self._read_header()

    @property
    def statistics(self) -> Statistics:
        if self._statistics is None:
            codes = self.catalog.types.by_text
            self._statistics = read_statistics(self.session, codes, [self.number])
        return self._statistics

    def own_props(self) -> Props:
        return decode(*self._own_props)

    def require_present(self) -> None:
        self.catalog.require_open()
        if self.deleted:
            raise GraphError("this graph was deleted from its database, or replaced")

    def vertex_ids(self) -> list[int]:
        (ids,) = self.session.fetch_columns(f"SELECT id FROM {self.vertex} ORDER BY id")
        return list(ids.tolist())

    def edge_ids(self) -> list[EdgeId]:
        ends = self.session.fetch_columns(
            f"SELECT src, dst FROM {self.edge} ORDER BY src, out_port"
        )
        return list(zip(*(column.tolist() for column in ends), strict=True))

    def read_page(self, vertices: list[int] | None) -> Store:
        """These vertices, or all, with their edges and port lists."""
        self.require_present()
        ids = np.array(vertices or [0], np.int64)

        def chosen(column: str) -> str:
            between = f"{column} BETWEEN {ids.min()} AND {ids.max()}"
            return "true" if vertices is None else f"{between} AND {column} IN (FROM page)"

        with self.session.lend({"page": pa.table({"id": ids})}):
            fetch = self.session.fetch
            own = fetch(
                f"SELECT id, props, exact FROM {self.vertex} WHERE {chosen('id')} ORDER BY id"
            )
            sides = [
                fetch(
                    f"SELECT src, dst, props, exact FROM {self.edge} "
                    f"WHERE {chosen(end)} ORDER BY {end}, {port}"
                )
                for end, port in (("dst", "in_port"), ("src", "out_port"))
            ]
        page = Store()
        with collector_paused():
            page.vertex_props.update(zip(own["id"].to_pylist(), decode_all(own), strict=True))
            for rows, ports, near in zip(sides, (page.inputs, page.outputs), (1, 0), strict=True):
                edges = list(zip(rows["src"].to_pylist(), rows["dst"].to_pylist(), strict=True))
                if near or vertices is not None:
                    page.edge_props.update(zip(edges, decode_all(rows), strict=True))
                for edge in edges:
                    ports.setdefault(edge[near], []).append(edge[1 - near])
        page.next_id = self.next_id
        return page

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Within another, it is part of that one."""
        with self.session.lock:
            self.require_present()
            if self.in_transaction:
                yield
                return
            self.in_transaction = True
            try:
                with self.catalog.transaction(self.session):
                    yield
            except BaseException:
                with suppress(QueryError):  # after a full disk, nothing more can be read
                    self._read_header()
                raise
            finally:
                self.in_transaction = False

    def write_back(self, cache: Store, changes: Changes, own_props: Props) -> None:
        """Write what changed in the cache. Writing the same changes again does no harm."""
        encoded = encode(dict(own_props), lambda: "the graph's own properties")
        if not changes and encoded == self._own_props and cache.next_id == self.next_id:
            return
        self.catalog.require_writable()
        lent = self._as_edit(cache, changes) if changes else {}
        with self.transaction(), self.session.lend(lent):
            self._own_props, self.next_id = encoded, cache.next_id
            if changes:
                self.commit_edit()
            else:
                self._write_header()

    def commit_edit(self) -> None:
        """Apply the edit that the session holds; see `edit_rows`."""
        known = self.statistics
        with self.session.optimizers.tuned("all"):
            effect = apply_edit(self.session, self.number, self.catalog.types.by_text)
        self.vertex_count += effect.vertices
        self.edge_count += effect.edges
        self._statistics = widened(known, effect.part)
        if self._statistics is not known:
            write_statistics(self.session, self.number, self._statistics, replace=True)
        self._write_header()

    def _as_edit(self, cache: Store, changes: Changes) -> dict[str, pa.Table]:
        def ids(values: Any) -> pa.Array:
            return pa.array(list(values), pa.int64())

        def ports(edges: list[tuple[int, int, int]], name: str) -> dict[str, pa.Array]:
            return {key: ids(e[i] for e in edges) for i, key in enumerate(("src", "dst", name))}

        alive = {vertex for vertex in changes.vertices() if vertex in cache.vertex_props}
        written = sorted(changes.props & alive)
        heads, tails = changes.inputs & alive, changes.outputs & alive
        ends = sorted(heads | tails)
        props = [cache.vertex_props[vertex] for vertex in written]
        ins = [(s, t, i) for t in heads for i, s in enumerate(cache.inputs.get(t, ()))]
        outs = [(s, t, i) for s in tails for i, t in enumerate(cache.outputs.get(s, ()))]
        vertex_json = encode_all(props, written.__getitem__)
        edge_json = encode_all((cache.edge_props[edge[:2]] for edge in ins), lambda i: ins[i][:2])
        flags = {
            name: pa.array([vertex in chosen for vertex in ends], pa.bool_())
            for name, chosen in (("is_head", heads), ("is_tail", tails))
        }
        return {
            "written": pa.table(
                {"id": ids(written), "type": self.catalog.types.of(props), **vertex_json}
            ),
            "dead": pa.table({"id": ids(changes.vertices() - alive)}),
            "ends": pa.table({"id": ids(ends), **flags}),
            "head_edge": pa.table(ports(ins, "in_port") | edge_json),
            "tail_edge": pa.table(ports(outs, "out_port")),
        }

    def _read_header(self) -> None:
        self._statistics = None
        ((props, exact, self.next_id, self.vertex_count, self.edge_count),) = self.session.execute(
            f"SELECT props, exact, next_id, vertices, edges FROM {rows_of('graph', self.number)}"
        )
        self._own_props = props, exact

    def _write_header(self) -> None:
        self.session.execute(
            "UPDATE _loom.graph SET props = ?, exact = ?, next_id = ?, vertices = ?, edges = ? "
            "WHERE graph = ?",
            [*self._own_props, self.next_id, self.vertex_count, self.edge_count, self.number],
        )
