"""The checked way from rows to a graph, which tables and files of every format take."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from loom.errors import ArgumentError, LoomError
from loom.graph.assemble import ascending, assemble
from loom.graph.bulk import NONE, Integers, places_of
from loom.graph.column import Column
from loom.graph.delta import Delta
from loom.graph.table_format import Header

ENDS = ("src", "dst")


class Origin:
    """Where rows came from, which words their faults. This one is a table given as an argument."""

    def __init__(self, name: object, first_row: int = 0) -> None:
        self.name, self.first_row = name, first_row

    def place(self, row: int) -> str:
        return f"{self.name} row {self.first_row + row}"

    def fault(self, row: int, cause: object) -> LoomError:
        return ArgumentError(f"{self.place(row)}: {cause}")

    def repeated(self, row: int, earlier: int, column: str, vertex: int) -> LoomError:
        return self.fault(row, f"{column} {vertex} is repeated")

    def dangling(self, row: int, end: int, vertex: int) -> LoomError:
        return self.fault(row, f"{ENDS[end]} {vertex} is not a vertex")


class Rows(NamedTuple):
    """Vertices, which have one column of IDs, or edges, which have two."""

    origin: Origin
    ids: list[Integers]
    props: Column
    ports: Integers | None = None


class Assembled(NamedTuple):
    """All that a new graph is made of."""

    contents: Delta
    header: Header


def assemble_rows(vertices: Rows, edges: Rows, header: Header) -> Assembled:
    """The graph, or an error that names the first bad row."""
    order = id_order(vertices.ids[0], vertices.origin)
    ids, (sources, targets) = vertices.ids[0][order], edges.ids
    places_of_ends(ids, edges)
    props = vertices.props.take(order)
    contents = assemble(ids, props, sources, targets, edges.props, edges.ports, header.next_id)
    return Assembled(contents, header)


def id_order(ids: Integers, origin: Origin, column: str = "id") -> Integers | slice:
    """The ascending order of rows whose IDs must differ."""
    order = ascending(ids)
    if (repeat := first_repeat(ids[order], np.arange(len(ids))[order])) is not None:
        row, earlier, vertex = repeat
        raise origin.repeated(row, earlier, column, vertex)
    return order


def first_repeat(ids: Integers, rows: Integers) -> tuple[Any, Any, Any] | None:
    """Given IDs in stable order: the first row to repeat one, the row that had it, and the ID."""
    if not len(repeats := np.flatnonzero(ids[1:] == ids[:-1])):
        return None
    at = repeats[rows[repeats + 1].argmin()]
    return rows[at + 1], rows[at], ids[at]


def places_of_ends(ids: Integers, edges: Rows) -> list[Integers]:
    """Where each source, and each target, stands in the ascending `ids`, which must have it."""
    places = [places_of(ids, ends) for ends in edges.ids]
    for end, found in enumerate(places):
        if found.min(initial=0) == NONE:
            raise edges.origin.dangling(row := int(found.argmin()), end, edges.ids[end][row])
    return places
