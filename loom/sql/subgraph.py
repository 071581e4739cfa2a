"""What a narrowed query sees: some vertices, and all the edges among them, as a graph."""

from __future__ import annotations

from functools import partial

import numpy as np
import pyarrow as pa

from loom.compile.layout import ColumnLayout
from loom.compile.plan import Plan
from loom.compile.resolve_pattern import Query
from loom.graph.bulk import Integers, among, positions_in
from loom.graph.delta import Ports, Reader
from loom.sql import mirror_rows
from loom.sql.kept_rows import as_batch, in_batches
from loom.sql.session import scratch_session
from loom.sql.tables import Tables
from loom.sql.tally import count_part


def subgraph_tables(store: Reader, query: Query, vertices: Integers) -> Tables:
    """The statistics are the subgraph's own, so the rest of the graph is never read."""
    inputs = _inputs_among(store, vertices, with_props=bool(query.edge_keys))
    fan_out = np.bincount(positions_in(vertices, inputs.neighbours), minlength=len(vertices))
    statistics = count_part(store, inputs, fan_out)
    layout = ColumnLayout(query.vertex_keys, query.edge_keys)
    ids = range(vertices[0], vertices[-1] + 1) if len(vertices) else range(0)
    return Tables(scratch_session(), layout, statistics, ids, partial(_rows, store, inputs))


def subgraph_rows(store: Reader, plan: Plan, vertices: Integers) -> dict[str, pa.Table]:
    """For a plan that was made for the whole graph."""
    with_props = bool(plan.query.edge_keys)
    return _rows(store, _inputs_among(store, vertices, with_props=with_props), plan)


def _inputs_among(store: Reader, vertices: Integers, *, with_props: bool) -> Ports:
    inputs = store.inputs(vertices) if with_props else store.sources(vertices)
    (rows,) = among(inputs.neighbours, vertices).nonzero()
    sizes = np.diff(rows.searchsorted(inputs.sizes.cumsum()), prepend=0)
    props = inputs.props.take(rows) if with_props else inputs.props
    return Ports(vertices, sizes, inputs.neighbours.take(rows), props)


def _rows(store: Reader, inputs: Ports, plan: Plan) -> dict[str, pa.Table]:
    query, reads = plan.query, plan.reads
    relations = {"edge": mirror_rows.edge_rows(store, inputs)}
    if query.edge_keys:
        rows = mirror_rows.rows_of_types(store, inputs, reads.uses)
        relations["edge_use"] = mirror_rows.use_rows(store, inputs, rows, query.edge_keys)
    if reads.vertices:
        vertices = mirror_rows.of_types(store, inputs.vertices, reads.vertices)
        relations["vertex"] = mirror_rows.vertex_rows(
            store, vertices, query.vertex_keys, query.degrees
        )
    return {
        name: pa.Table.from_batches(in_batches(as_batch(columns)))
        for name, columns in relations.items()
    }
