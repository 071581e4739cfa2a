"""Arrow tables of any size to a stored graph's rows, checked and in the order of their tables.

Rows pass through sorts on disk. What joins would look up is in arrays with an entry for each
vertex, by its place among the ascending IDs. That takes a fraction of the time of joins in SQL.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from loom.errors import ArgumentError
from loom.graph import arrow
from loom.graph.arrow_values import coded, is_text, repeats_often
from loom.graph.assemble import fold_repeats, input_order
from loom.graph.bulk import NONE, run_starts, sorted_rows
from loom.graph.json_text import TEXT
from loom.graph.rows import ENDS, Origin, Rows, first_repeat, places_of_ends
from loom.graph.type_codes import TypeCodes
from loom.sql.stored import spill
from loom.sql.stored.documents import DOCUMENT, decoded, encoded
from loom.sql.stored.spill import Sorter, Spill
from loom.sql.tally import Tally


class Staged:
    """Reads and checks everything as it is made. `tally` is complete once all rows are taken."""

    def __init__(self, disk: Spill, vertices: Any, edges: Any, codes: TypeCodes) -> None:
        self.tally = Tally()
        schema, batches = _batches(vertices, "vertices", ("id",))
        self.header = arrow.read_metadata(schema)
        by_id = Sorter(disk)
        for rows in batches:
            by_id.add(rows.ids[0], {"type": codes.of(rows.props).astype(np.int32), **_kept(rows)})
        self._ids = disk.zeros(by_id.count, np.int64)
        self._types, self._fan_in, self._fan_out = (
            disk.zeros(by_id.count, np.int32) for _ in range(3)
        )
        self._place = np.int32 if by_id.count < 2**31 else np.int64  # half the bytes to sort
        self._vertices, self._edges = Sorter(disk), Sorter(disk)
        self._place_vertices(by_id)
        by_target = Sorter(disk)
        for rows in _batches(edges, "edges", ENDS)[1]:
            tails, heads = (at.astype(self._place) for at in places_of_ends(self._ids, rows))
            ports = {} if rows.ports is None else {"port": rows.ports}
            by_target.add(heads, {"tail": tails, **ports, **_kept(rows)})
        self._type_count = len(codes.by_text) + 1
        for inputs in by_target.batches(whole_keys=True):
            self._add_inputs(inputs)
        self.next_id = max(self.header.next_id, int(self._ids[-1]) + 1 if by_id.count else 0)

    def vertex_rows(self) -> Iterator[pa.Table]:
        for rows in self._vertices.batches(whole_keys=False):
            types, places = rows["key"].to_numpy(), rows["place"].to_numpy()
            fans = {"fan_in": self._fan_in[places], "fan_out": self._fan_out[places]}
            self.tally.add_vertices(types, *fans.values())
            yield pa.table({"id": self._ids[places], "type": types, **fans, **_texts(rows)})

    def edge_rows(self) -> Iterator[pa.Table]:
        for rows in self._edges.batches(whole_keys=False):
            tails, heads, peers = (rows[name].to_numpy() for name in ("tail", "head", "peer"))
            ends = {"src": self._ids[tails], "dst": self._ids[heads]}
            ends |= {"src_type": self._types[tails], "dst_type": self._types[heads]}
            self.tally.add_edges(*ends.values())
            target = {
                "fan_in": self._fan_in[heads],
                "peer": np.where(peers == NONE, NONE, self._ids[peers]),
                "peer_type": np.where(peers == NONE, NONE, self._types[peers]),
            }
            ports = {"in_port": rows["port"], "out_port": rows["row"]}
            yield pa.table(ends | target | ports | _texts(rows))

    def _place_vertices(self, by_id: Sorter) -> None:
        repeats = []
        for rows in by_id.batches(whole_keys=True):
            ids, types = rows["key"].to_numpy(), rows["type"].to_numpy()
            repeats.append(first_repeat(ids, rows["row"].to_numpy()))
            start, stop = self._vertices.count, self._vertices.count + len(rows)
            self._ids[start:stop], self._types[start:stop] = ids, types
            places = np.arange(start, stop, dtype=self._place)
            self._vertices.add(types, {"place": places, **_documents(rows)})
        if found := min(filter(None, repeats), default=None):
            raise Origin("vertices").repeated(found[0], found[1], "id", found[2])

    def _add_inputs(self, rows: pa.Table) -> None:
        """Takes all the rows of edges into some vertices."""
        tails, heads = rows["tail"].to_numpy(), rows["key"].to_numpy()
        if not run_starts(*sorted_rows([heads, tails])).all():
            kept, props = fold_repeats(tails, heads, decoded(rows))
            rows, tails, heads = rows.take(kept).drop_columns(DOCUMENT), tails[kept], heads[kept]
            for name, texts in encoded(props, lambda row: "a repeated edge").items():
                rows = rows.append_column(name, texts)
        (starts,) = run_starts(heads).nonzero()
        sizes = np.diff(starts, append=len(heads))
        self._fan_in[heads[starts]] = sizes
        np.add.at(self._fan_out, tails, np.int32(1))
        given = rows["port"].to_numpy() if "port" in rows.column_names else None
        ports = np.empty(len(heads), np.int32)
        ports[input_order(heads, given)] = np.arange(len(heads)) - starts.repeat(sizes)
        peers, pairs = np.full_like(tails, NONE), starts[sizes == 2]
        peers[pairs], peers[pairs + 1] = tails[pairs + 1], tails[pairs]
        key = self._types[heads] * np.int64(self._type_count) + self._types[tails]
        columns = {"tail": tails, "head": heads, "peer": peers, "port": ports, "row": rows["row"]}
        self._edges.add(key, columns | _documents(rows))


def _kept(rows: Rows) -> dict[str, Any]:
    numbers = np.arange(rows.origin.first_row, rows.origin.first_row + len(rows.props))
    return {"row": numbers, **encoded(rows.props, rows.origin.place)}


def _documents(rows: pa.Table) -> dict[str, Any]:
    return {name: rows[name] for name in DOCUMENT}


def _texts(rows: pa.Table) -> dict[str, Any]:
    """In one type, which all batches of a stream must have."""
    return {name: rows[name].cast(TEXT) for name in DOCUMENT}


def _batches(data: Any, name: str, ends: tuple[str, ...]) -> tuple[pa.Schema, Iterator[Rows]]:
    if hasattr(data, "scanner"):  # a pyarrow.dataset.Dataset
        data = data.scanner().to_reader()
    if not isinstance(data, pa.RecordBatchReader):
        data = arrow.as_table(data, name, ends).to_reader()
    ranges = {key: ids for key, ids in arrow.pandas_ranges(data.schema).items() if key in ends}
    arrow.check_columns([*data.schema.names, *ranges], name, ends)

    def rows() -> Iterator[Rows]:
        first = 0
        for table in _evenly(data):
            if any(len(ids) < first + len(table) for ids in ranges.values()):
                raise _not_the_index(name, ranges)
            for key, ids in ranges.items():
                table = arrow.with_range(table, key, ids[first : first + len(table)])
            yield arrow.rows_of(
                _compact(arrow.without_row_labels(table)), Origin(name, first), ends
            )
            first += len(table)
        if any(len(ids) > first for ids in ranges.values()):
            raise _not_the_index(name, ranges)

    return data.schema, rows()


def _not_the_index(name: str, ranges: dict[str, range]) -> ArgumentError:
    return ArgumentError(
        f"{name} has no column {next(iter(ranges))!r}, and pandas' index of that name has another "
        "number of rows; write the tables with index=True"
    )


def _evenly(reader: pa.RecordBatchReader) -> Iterator[pa.Table]:
    """The rows in batches of one size, however the reader cuts them."""
    waiting, count = [], 0
    for batch in chain(reader, [None]):
        if batch is not None:
            waiting.append(batch)
            count += len(batch)
        while count >= (1 if batch is None else spill.BATCH_ROWS):
            table = pa.Table.from_batches(waiting, reader.schema)
            yield table[: spill.BATCH_ROWS]
            waiting = table[spill.BATCH_ROWS :].to_batches()
            count = sum(map(len, waiting))


def _compact(table: pa.Table) -> pa.Table:
    """Text that repeats is hashed once here, and then spelt once."""
    for position, column in enumerate(table.columns):
        if is_text(column.type) and repeats_often(max(column.chunks, key=len)):
            array = coded(column.cast(TEXT).combine_chunks())
            table = table.set_column(position, table.field(position).name, array)
    return table
