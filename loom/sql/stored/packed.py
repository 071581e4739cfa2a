"""A graph as rows that any database can take, so that another process may prepare them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from loom.codec import to_row
from loom.compile.statistics import Statistics
from loom.graph.bulk import NONE, Integers, sort_order
from loom.graph.host import Host
from loom.graph.memory import MemoryStore
from loom.graph.type_codes import UNTYPED
from loom.sql.mirror_rows import edge_rows
from loom.sql.session import Session
from loom.sql.stored.catalog import Catalog
from loom.sql.stored.counts import among_graphs, write_statistics
from loom.sql.stored.documents import encoded
from loom.sql.stored.schema import EDGE_COLUMNS, GRAPH_TABLES, VERTEX_COLUMNS
from loom.sql.tally import Tally
from loom.values import Props

_TYPE_COLUMNS = ("type", "src_type", "dst_type", "peer_type")


class Header(NamedTuple):
    """What is stored about a graph, besides its rows."""

    own_props: tuple[str, str | None]
    next_id: int
    vertices: int
    edges: int
    statistics: Statistics


class Packed(NamedTuple):
    """Its type codes are its own, and the header's statistics say what they stand for."""

    header: Header
    vertices: dict[str, Any]
    edges: dict[str, Any]
    bodies: Mapping[str, Packed] | None = None
    """By path. None if it is unknown whether there are any."""


class Label(NamedTuple):
    """The columns `name` and `model` of `_loom.graph`."""

    name: str
    model: str | None

    @property
    def owner(self) -> str:
        return self.model or self.name


def encoded_own(props: Props, *, lossy: bool = False) -> tuple[str, str | None]:
    return to_row(props, lambda: "the graph's own properties", lossy=lossy)


def pack(host: Host, *, lossy: bool = False) -> Packed:
    """With `lossy`, what cannot be stored is left out, and is no error."""
    host = host.in_memory()
    own_props = encoded_own(dict(host.graph.pmap), lossy=lossy)
    store: MemoryStore = host.store  # type: ignore[assignment]
    whole, slots = store.whole(), store.all_slots()
    ids, ins, outs, types = whole.vertices, whole.inputs, whole.outputs, store.types[slots]
    vertices = {"id": ids, "type": types, "fan_in": ins.sizes, "fan_out": outs.sizes}
    vertices |= encoded(whole.props, lambda row: int(ids[row]), lossy=lossy)
    edges = edge_rows(store, ins)
    sources, targets = ins.neighbours, ins.owners
    edges |= {"in_port": np.arange(len(sources)), "out_port": outs.find(sources, targets)}
    edges |= encoded(ins.props, lambda row: (int(sources[row]), int(targets[row])), lossy=lossy)
    tally = Tally()
    tally.add_vertices(types, ins.sizes, outs.sizes)
    tally.add_edges(sources, targets, edges["src_type"], edges["dst_type"])
    statistics = replace(tally.statistics(store.codes.by_text), loops=host.loops)
    header = Header(own_props, host.next_id, len(ids), len(sources), statistics)
    return Packed(header, vertices, edges)


def insert_packed(
    session: Session, catalog: Catalog, graphs: Mapping[int, Packed]
) -> dict[int, Header]:
    """Write the rows of graphs, given by number, in the caller's transaction."""
    headers, vertex_tables, edge_tables = {}, [], []
    for number, (header, vertices, edges, _) in graphs.items():
        codes = _codes_in(catalog, header.statistics)
        headers[number] = header._replace(statistics=_recoded(header.statistics, codes.tolist()))
        vertex_tables.append(_sorted_table(number, vertices, codes, "type"))
        edge_tables.append(_sorted_table(number, edges, codes, "dst_type", "src_type"))
    for name, columns, tables in (
        ("vertex", VERTEX_COLUMNS, vertex_tables),
        ("edge", EDGE_COLUMNS, edge_tables),
    ):
        with session.lend({"packed": _one_table(tables)}):
            session.execute(f"INSERT INTO _loom.{name} SELECT graph, {columns} FROM packed")
    return headers


def insert_headers(
    session: Session, labels: Mapping[int, Label], headers: Mapping[int, Header]
) -> None:
    write_statistics(session, {number: header.statistics for number, header in headers.items()})
    rows = [
        (number, labels[number].name, *own_props, *sizes, statistics.loops, labels[number].model)
        for number, (own_props, *sizes, statistics) in headers.items()
    ]
    session.insert("_loom.graph", rows)


def delete_graphs(session: Session, numbers: Sequence[int]) -> None:
    for table in GRAPH_TABLES if numbers else ():
        session.execute(f"DELETE FROM _loom.{table} WHERE {among_graphs(numbers)}")


def _codes_in(catalog: Catalog, statistics: Statistics) -> Integers:
    """An array that maps the graph's type codes to the database's. NONE maps to itself."""
    used = {text: code for text, code in statistics.codes.items() if code in statistics.vertices}
    codes = np.full(len(statistics.codes) + 2, NONE)
    codes[[UNTYPED, *used.values()]] = [UNTYPED, *catalog.types.of_texts(used)]
    return codes


def _recoded(known: Statistics, codes: list[int]) -> Statistics:
    def by_type(counts: Mapping[int, int]) -> dict[int, int]:
        return {codes[code]: count for code, count in counts.items()}

    return replace(
        known,
        codes={text: codes[code] for text, code in known.codes.items() if code in known.vertices},
        vertices=by_type(known.vertices),
        edges={(codes[s], codes[t]): counts for (s, t), counts in known.edges.items()},
        max_inputs=by_type(known.max_inputs),
        max_outputs=by_type(known.max_outputs),
    )


def _sorted_table(number: int, rows: dict[str, Any], codes: Integers, *keys: str) -> pa.Table:
    rows = rows | {name: codes[rows[name]] for name in _TYPE_COLUMNS if name in rows}
    order = sort_order(*(rows[key] for key in keys))
    graph = pa.array(np.full(len(order), number, np.int32))
    return pa.table(rows).take(order).append_column("graph", graph)


def _one_table(tables: list[pa.Table]) -> pa.Table:
    """Graphs differ in the width of their IDs, and in whether their texts are a dictionary."""
    if len(tables) == 1:
        return tables[0]
    schema = pa.schema(
        (field.name, pa.int64() if pa.types.is_integer(field.type) else pa.large_string())
        for field in tables[0].schema
    )
    return pa.concat_tables([table.cast(schema) for table in tables]).combine_chunks()
