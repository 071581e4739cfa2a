"""`edit`: changes to a graph of any kind, one at a time or in bulk, all or nothing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from loom.engine.apply_delta import apply_edit
from loom.errors import ArgumentError, ArgumentTypeError, GraphError
from loom.graph import arrow
from loom.graph.assemble import input_order
from loom.graph.bulk import NONE, Integers, distinct, positions_in
from loom.graph.edit import Edit, Links, NewEdges, VertexValues
from loom.graph.graph import vertex_list
from loom.graph.host import Host, host_of
from loom.graph.rows import ENDS
from loom.interrupts import Shield


def edit(graph: Any, *, only: Iterable[int] | None = None) -> AbstractContextManager[Change]:
    """Undo all that the block did to the graph if it raises. Blocks nest, and may hold rewrites.

    `only` promises that the block makes ordinary calls on just these vertices, new ones and the
    edges among them. That spares an `HGraph` a copy, and a stored graph a commit.
    """
    return Shield(_editing(host_of(graph), None if only is None else vertex_list(only)))


@contextmanager
def _editing(host: Host, only: list[int] | None) -> Iterator[Change]:
    change = Change(host)
    if only is not None:
        change._refusal = "an edit with `only` takes no bulk calls; leave `only` out"
    try:
        with host.undoing("everything") if only is None else host.undoing_only(only):
            yield change
    finally:
        change._refusal = "this edit has ended; open another with loom.edit(graph)"


class Change:
    """What `edit` gives: calls that change many vertices or edges at once, each all or nothing.

    A table is anything that `Graph.from_arrow` takes, but only the `add` calls take lists of dicts.
    """

    def __init__(self, host: Host) -> None:
        self._host, self._refusal = host, ""

    def add_vertices(self, table: Any) -> list[int]:
        """Add a vertex for each row, and give their IDs. An `id` column must hold new ones."""
        with self._call() as host:
            if arrow.is_dicts(table):
                has_ids = any("id" in row for row in table)
            else:
                has_ids = "id" in (table := arrow.as_table(table, "vertices", ())).column_names
            rows, _ = arrow.read_rows(table, "vertices", ("id",) * has_ids)
            ids = rows.ids[0] if has_ids else np.arange(host.next_id, host.next_id + len(table))
            if len(used := np.flatnonzero(ids < host.next_id)):
                raise ArgumentError(
                    f"vertices row {used[0]}: id {ids[used[0]]} is not new; the next is "
                    f"{host.next_id}. Leave the column out to have IDs chosen"
                )
            order = arrow.ascending_order(ids, "vertices")
            props = rows.props.take(order)
            next_id = int(ids.max(initial=host.next_id - 1)) + 1
            apply_edit(host, Edit(next_id, ids[order], props))
            return list(ids.tolist())

    def add_edges(self, table: Any) -> None:
        """Add an edge, last among the ports, for each row. A pair that has one gains a use."""
        with self._call() as host:
            rows, _ = arrow.read_rows(table, "edges", ENDS)
            sources, targets = map(self._present, rows.ids, ("edges", "edges"), ENDS)
            if not host.loops and len(loops := np.flatnonzero(sources == targets)):
                raise GraphError(
                    f"edges row {loops[0]}: ({sources[loops[0]]}, {sources[loops[0]]}) is a "
                    "self-loop, which only a Graph(loops=True) can hold"
                )
            none, ranks = np.full(len(sources), NONE), np.arange(len(sources))
            in_ranks = np.empty_like(ranks)
            in_ranks[input_order(targets, rows.ports)] = ranks
            links = Links(sources, none, ranks, targets, none, in_ranks, none, none)
            new = NewEdges(links, are_uses=True, props=rows.props)
            apply_edit(host, Edit(host.next_id, new_edges=[new]))

    def set(self, table: Any) -> None:
        """Set the properties of the vertices in the column `id`. A null sets nothing."""
        with self._call() as host:
            table = arrow.as_table(table, "vertices", ("id",))
            ids = self._existing(table, "vertices", "id")
            arrow.ascending_order(ids, "vertices")  # which refuses a repeated one
            values = arrow.properties(table, ("id",))
            keys = [(key,) for key in arrow.property_keys(table, ("id",)).values()]
            settings = [(key, values.get(key)) for key in keys]
            apply_edit(host, Edit(host.next_id, vertex_values=[VertexValues(ids, settings)]))

    def remove_vertices(self, ids: Any) -> None:
        """Remove these vertices, with their edges."""
        with self._call() as host:
            if not isinstance(ids, Iterable):
                raise ArgumentTypeError(f"ids must be a collection of vertices, not {ids!r}")
            ids = ids if isinstance(ids, np.ndarray | pa.Array | pa.ChunkedArray) else list(ids)
            table = arrow.as_table({"id": ids}, "ids", ("id",))
            dead = distinct(self._existing(table, "ids", "id"))
            apply_edit(host, Edit(host.next_id, dead=dead))

    def redirect(self, table: Any) -> None:
        """Make every use of `old` a use of `new`, in the same port, for all rows at once.

        In a graph without loops, a `new` that itself uses `old` goes on doing so.
        """
        with self._call() as host:
            table = arrow.as_table(table, "redirect", ("old", "new"))
            old, new = (self._existing(table, "redirect", end) for end in ("old", "new"))
            order = arrow.ascending_order(old, "redirect", "old")
            uses = host.store.outputs(old[order])
            ranks = order[positions_in(uses.vertices, uses.owners)]
            moves = (new[ranks] != uses.owners) & (host.loops | (new[ranks] != uses.neighbours))
            ranks, sources, targets = ranks[moves], uses.owners[moves], uses.neighbours[moves]
            none = np.full(len(ranks), NONE)
            links = Links(new[ranks], none, ranks, targets, sources, none, sources, targets)
            new_edges = [NewEdges(links, are_uses=True)]
            apply_edit(host, Edit(host.next_id, new_edges=new_edges, cut=(sources, targets)))

    def _call(self) -> Shield[Host]:
        return Shield(self._undoing())

    @contextmanager
    def _undoing(self) -> Iterator[Host]:
        host = self._host
        if self._refusal:
            raise GraphError(self._refusal)
        host.require_writable()
        host.exposed()
        with host.undoing("everything" if host.vinit or host.einit else "nothing"):
            yield host

    def _existing(self, table: pa.Table, name: str, column: str) -> Integers:
        return self._present(arrow.id_column(table, name, column), name, column)

    def _present(self, ids: Integers, name: str, column: str) -> Integers:
        known = distinct(ids)
        if len(rows := np.flatnonzero(~self._host.store.has(known)[positions_in(known, ids)])):
            raise GraphError(f"{name} row {rows[0]}: {column} {ids[rows[0]]} is not a vertex")
        return ids
