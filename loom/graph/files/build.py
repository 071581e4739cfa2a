"""A graph put together from rows, with each fault reported where it stands in the file."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from loom.codec import untagged
from loom.errors import FileError
from loom.graph.assemble import assemble
from loom.graph.bulk import Integers, edge_array, integers
from loom.graph.column import Column
from loom.graph.files.columns import Layout, property_name
from loom.graph.files.records import FORMAT_VERSION, IN_PORT
from loom.graph.graph import Graph
from loom.values import ABSENT, NO_PROPS, EdgeId, Props, canonical

MAX_ID = 2**62
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,18})(\.0+)?")


class Row(NamedTuple):
    number: int
    ids: list[Any]
    port: Any
    props: Props


class Rows(NamedTuple):
    """A table. `unit` spells a row's number, as in "row {}"."""

    file: object
    unit: str
    rows: list[Row]

    def fault(self, number: int, cause: object) -> FileError:
        return FileError(f"{self.file}, {self.unit.format(number)}: {cause}")

    def add(self, number: int, layout: Layout, values: Sequence[Any]) -> None:
        props = {name: values[i] for i, name in layout.props if values[i] is not ABSENT}
        port = ABSENT if layout.port is None else values[layout.port]
        self.rows.append(Row(number, [values[i] for i in layout.ids], port, props or NO_PROPS))


def read_header(fields: Any, file: object) -> tuple[Props, int]:
    """The graph's own properties and next ID. Comes first, as a newer format may differ in all."""
    if not isinstance(fields, dict):
        raise FileError(f"{file}: the graph's properties must be a JSON object")
    if "_loom" not in fields:
        return fields, 0
    header = fields["_loom"]
    version = header.get("version") if isinstance(header, dict) else None
    if type(version) is not int or version < 1:
        raise FileError(f"{file}: '_loom' has no valid format version")
    if version > FORMAT_VERSION:
        raise FileError(
            f"{file}: the format version is {version}, and this Loom reads up to "
            f"{FORMAT_VERSION}; upgrade Loom"
        )
    next_id = header.get("next_id", 0)
    if type(next_id) is not int or not 0 <= next_id < 2**63:
        raise FileError(f"{file}: next_id {next_id!r} is not a vertex ID")
    try:
        return {property_name(k): untagged(v) for k, v in fields.items() if k != "_loom"}, next_id
    except FileError as error:
        raise FileError(f"{file}: {error}") from None


def build(vertices: Rows, edges: Rows, own: Props, next_id: int) -> Graph:
    ids, props = _add_vertices(vertices)
    ends, ports = _add_edges(edges, ids)
    columns = edge_array(ends).T
    edge_props = Column.of([row.props for row in edges.rows])
    graph = Graph._holding(
        assemble(
            integers(props), Column.of([*props.values()]), *columns, edge_props, ports, next_id
        )
    )
    graph.pmap.update(own)
    return graph


def _add_vertices(table: Rows) -> tuple[dict[int | str, int], dict[int, Props]]:
    props = {}
    rows: dict[int | str, Row] = {}
    for row in table.rows:
        key = _key(table, row, 0, "id")
        if (first := rows.setdefault(key, row)) is not row:
            earlier = table.unit.format(first.number)
            raise table.fault(row.number, f"id {key!r} is repeated from {earlier}")
    numbered = all(type(key) is int and 0 <= key <= MAX_ID for key in rows)
    ids = {key: int(key) if numbered else position for position, key in enumerate(rows)}
    for key in sorted(ids, key=ids.__getitem__):
        row = rows[key]
        if not numbered and "_id" in row.props:
            raise table.fault(row.number, "'_id' is needed to keep IDs that are names; rename it")
        props[ids[key]] = row.props if numbered else row.props | {"_id": row.ids[0]}
    return ids, props


def _add_edges(table: Rows, ids: dict[int | str, int]) -> tuple[list[EdgeId], Integers]:
    ends, ports = [], []
    for row in table.rows:
        tail, head = _key(table, row, 0, "source"), _key(table, row, 1, "target")
        for role, key in (("source", tail), ("target", head)):
            if key not in ids:
                raise table.fault(row.number, f"dangling edge: {role} {key!r} is not a vertex")
        ends.append((ids[tail], ids[head]))
        ports.append(MAX_ID)
        if row.port is not ABSENT and row.port is not None:
            if not (whole := _WHOLE.fullmatch(str(row.port))):
                raise table.fault(row.number, f"{IN_PORT} {row.port!r} is not a port number")
            ports[-1] = int(whole[1])
    return ends, np.unique(ports, return_inverse=True)[1]


def _key(table: Rows, row: Row, position: int, role: str) -> int | str:
    """What an ID is compared by: 7, 7.0 and "7" are one vertex, as exports mix them."""
    value = row.ids[position]
    if type(value) is int:
        return value
    if value is ABSENT or value is None or value == "" or value != value:
        raise table.fault(row.number, f"the {role} is empty")
    text = value if isinstance(value, str) else canonical(value) or str(value)
    return int(whole[1]) if (whole := _WHOLE.fullmatch(text)) else text
