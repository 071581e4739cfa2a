"""Reads many stored graphs as the parts of one, and writes them back, in one transaction."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from loom.codec import from_row
from loom.graph.bulk import NO_IDS, Integers, places_of, sort_order
from loom.graph.column import Column
from loom.graph.delta import Delta, Ports
from loom.sql.session import Session
from loom.sql.stored.catalog import Catalog
from loom.sql.stored.counts import among_graphs
from loom.sql.stored.documents import decoded
from loom.sql.stored.packed import Packed, delete_graphs, insert_headers, insert_packed
from loom.sql.stored.schema import GRAPH_ROWS
from loom.values import ABSENT, Props


class Member(NamedTuple):
    """A stored graph, without its rows."""

    number: int
    name: str
    own_props: Props
    next_id: int
    loops: bool


def offsets_of(members: Sequence[Member]) -> Integers:
    """What is added to each one's IDs, and then the first ID that none has had."""
    return np.cumsum([0, *(member.next_id for member in members)])


class SideBySide:
    """The session has a transaction open."""

    def __init__(self, session: Session, catalog: Catalog, numbers: Sequence[int]) -> None:
        self._session, self._catalog = session, catalog
        rows = session.execute(
            f"""SELECT graph, name, props, exact, next_id, loops
            FROM {GRAPH_ROWS} WHERE {among_graphs(numbers)} ORDER BY graph"""
        )
        self.members = [
            Member(number, name, from_row(props, exact), next_id, loops)
            for number, name, props, exact, next_id, loops in rows
        ]
        self.written: list[str] = []

    def read(self, members: Sequence[Member]) -> Delta:
        """One graph that has them all, each with its offset. They are in ascending order."""
        numbers, offsets = np.array([member.number for member in members]), offsets_of(members)

        def rows_of(table: str, *ends: str, others: str) -> tuple[pa.Table, list[Integers]]:
            rows = self._session.fetch(
                f"""SELECT graph, {", ".join(ends)}, {others}, props, exact FROM _loom.{table}
                WHERE graph BETWEEN {numbers[0]} AND {numbers[-1]}
                AND {among_graphs(numbers.tolist())}""",
                long=True,
            )
            shift = offsets[places_of(numbers, rows["graph"].to_numpy().astype(np.int64))]
            return rows, [rows[end].to_numpy() + shift for end in ends]

        vertices, (ids,) = rows_of("vertex", "id", others="type")
        props = decoded(vertices, self._types(vertices["type"].to_numpy()))
        ids, props = ids[order := sort_order(ids)], props.take(order)
        edges, (sources, targets) = rows_of("edge", "src", "dst", others="in_port, out_port")

        def grouped(ends: Integers, port: str) -> tuple[Integers, Integers]:
            places = places_of(ids, ends)
            return np.bincount(places, minlength=len(ids)), sort_order(
                places, edges[port].to_numpy()
            )

        sizes, order = grouped(targets, "in_port")
        inputs = Ports(ids, sizes, sources[order], decoded(edges).take(order))
        sizes, order = grouped(sources, "out_port")
        return Delta(
            int(offsets[-1]), ids, props, NO_IDS, inputs, Ports(ids, sizes, targets[order])
        )

    def write(self, graphs: Sequence[tuple[Member, Packed]]) -> None:
        """Replace the rows of these graphs. Each keeps its name and its place in the order."""
        if graphs:
            names = {member.number: member.name for member, _ in graphs}
            delete_graphs(self._session, list(names))
            rows: Mapping[int, Packed] = {member.number: packed for member, packed in graphs}
            insert_headers(self._session, names, insert_packed(self._session, self._catalog, rows))
            self.written += names.values()

    def _types(self, codes: Integers) -> Column:
        """The `_type` for each code, if it is a string.

        Other types are left absent, since their JSON text may not restore the exact value.
        """
        by_text = dict(self._catalog.types.by_text)
        names = [ABSENT] * (len(by_text) + 1)
        for text, code in by_text.items():
            names[code] = json.loads(text) if text.startswith('"') else ABSENT
        return Column.of(names).take(codes.astype(np.int64))
