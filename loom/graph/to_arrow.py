"""A graph as tables of vertices and edges, which every file format is written from too."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from loom.codec import UnstorableError, tagged
from loom.errors import ArgumentError
from loom.graph.arrow_parts import to_arrays
from loom.graph.arrow_values import decoded
from loom.graph.bulk import Flags, Integers, ranges, sort_order
from loom.graph.column import Column
from loom.graph.delta import Ports
from loom.graph.host import Host, host_of
from loom.graph.table_format import IN_PORT, METADATA_KEY, header_text, quoted
from loom.values import Props


def to_arrow(graph: Any) -> tuple[pa.Table, pa.Table]:
    with tables_of(graph) as tables:
        return _decoded(tables.vertices()), _decoded(tables.edges())


@contextmanager
def tables_of(graph: Any) -> Iterator[Tables]:
    """Other threads' changes wait for the block, so both tables show one state of the graph."""
    host = host_of(graph).in_memory()
    with host.store.lock:
        yield Tables(host)


class Tables:
    """Makes either table on request, in any thread. Columns that are dictionaries stay so."""

    def __init__(self, host: Host) -> None:
        self._store = host.store
        self._ids = self._store.vertex_ids()
        own = dict(host.graph.pmap)
        _require_storable(own, "the graph")
        fields = {quoted(key, ("_loom",)): tagged(value) for key, value in own.items()}
        self.header = header_text(fields, host.next_id, host.loops)
        self._edge_header = header_text({}, host.next_id, host.loops)

    def vertices(self) -> pa.Table:
        ids = self._ids
        props = _columns(self._store.props(ids), ("id",), lambda row: f"vertex {ids[row]}")
        return pa.table({"id": ids, **props}, metadata={METADATA_KEY: self.header})

    def edges(self, src: str = "src", dst: str = "dst") -> pa.Table:
        ins, outs = self._store.inputs(self._ids), self._store.outputs(self._ids)
        sources, targets, props, ports = ins.neighbours, ins.owners, ins.props, {}
        # Rows by target give every order of inputs, and outputs in ascending order.
        if _descents(outs).any():
            rows = _in_output_order(ins, outs)
            sources, targets, props = outs.owners, outs.neighbours, props.take(rows)
            if (descents := _descents(ins)).any():
                ports[IN_PORT] = _input_ports(ins, descents).take(rows)
        columns = _columns(
            props, (src, dst, IN_PORT), lambda row: f"edge ({sources[row]}, {targets[row]})"
        )
        columns = {src: sources, dst: targets, **columns, **ports}
        return pa.table(columns, metadata={METADATA_KEY: self._edge_header})


def _descents(ports: Ports) -> Flags:
    """For each row but the last, whether the next is a lower neighbour of the same vertex."""
    is_lower: Flags = ports.neighbours[1:] < ports.neighbours[:-1]
    is_lower &= ports.owners[1:] == ports.owners[:-1]
    return is_lower


def _in_output_order(ins: Ports, outs: Ports) -> Integers:
    """For each row of the outputs, the same edge's row among the inputs."""
    rows = np.empty(len(ins.neighbours), np.int64)
    rows[sort_order(outs.owners, outs.neighbours)] = sort_order(ins.neighbours)
    return rows


def _input_ports(ins: Ports, descents: Flags) -> pa.Array:
    """Each input's port, but null for vertices whose inputs ascend, as rows by source give them."""
    is_plain = np.ones(len(ins.vertices), bool)
    is_plain[ins.vertices.searchsorted(ins.owners[1:][descents])] = False
    return pa.array(ranges(np.zeros_like(ins.sizes), ins.sizes), mask=is_plain.repeat(ins.sizes))


def _columns(
    props: Column, reserved: Collection[str], owner: Callable[[int], str]
) -> dict[str, pa.Array]:
    try:
        return {quoted(key, reserved): array for key, array in to_arrays(props).items()}
    except (UnstorableError, UnicodeEncodeError):
        for row, own in enumerate(props.to_list()):
            _require_storable(own, owner(row))
        raise


def _require_storable(props: Props, owner: str) -> None:
    for key, value in props.items():
        try:
            if not isinstance(key, str):
                raise ValueError("a property's name must be a string")
            tagged(key), tagged(value)
        except ValueError as error:
            raise ArgumentError(f"{owner}, property {key!r}: {error}") from None


def _decoded(table: pa.Table) -> pa.Table:
    columns = [pa.chunked_array(map(decoded, c.chunks)) if len(c) else c for c in table.columns]
    return pa.table(columns, names=table.column_names, metadata=table.schema.metadata)
