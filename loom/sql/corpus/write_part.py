"""Writes the Parquet files of one part of a corpus, a batch of rows at a time."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from hashlib import sha256
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from loom.codec import from_row
from loom.compile.flat_props import exact_entries, flat_props
from loom.compile.json_layout import JsonLayout
from loom.sql.corpus.folder import write_format
from loom.sql.session import Session
from loom.sql.stored.schema import GRAPH_ROWS, VISIBLE_PROPS
from loom.values import OPAQUE

_PLACELESS = """CASE WHEN json_exists({0}, '_source') OR json_exists({0}, '_import')
    THEN json_merge_patch({0}, '{{"_source":null,"_import":null}}')::TEXT ELSE {0} END AS {0}"""
PLACELESS_GRAPHS = f"""(
    SELECT * REPLACE ({_PLACELESS.format("props")}, {_PLACELESS.format("exact")}) FROM {GRAPH_ROWS}
)"""
"""The exporter's own paths are nothing to pass on, and a model that has moved is the same graph."""

_ROW_GROUP = 1 << 16
_FLAT = pa.map_(pa.string(), pa.string())


def write_part(session: Session, graphs: Mapping[str, tuple[int, str]], part: Path) -> None:
    """`graphs` has each graph's number in the database, and its digest."""
    types = session.execute("SELECT code, text FROM _loom.type")
    lent = {
        "chosen": pa.table(
            {
                "name": pa.array(graphs, pa.string()),
                "graph": pa.array([number for number, _ in graphs.values()], pa.int32()),
                "digest": pa.array([digest for _, digest in graphs.values()], pa.string()),
            }
        ),
        "coded": pa.table(
            {
                "code": pa.array([-1, 0, *(code for code, _ in types)], pa.int32()),
                "hash": pa.array([-1, 0, *(_type_code(text) for _, text in types)], pa.int64()),
                "text": pa.array([None, None, *(text for _, text in types)], pa.string()),
            }
        ),
    }
    with session.lend(lent):
        loops = "SELECT count(*) FROM _loom.edge SEMI JOIN chosen USING (graph) WHERE src = dst"
        chosen = f"{GRAPH_ROWS} r SEMI JOIN chosen USING (graph)"
        bodies = f"SELECT count(*) FROM {chosen} WHERE model <> r.name"
        write_format(part, loops=session.count(loops) > 0, bodies=session.count(bodies) > 0)
        for name, query in _queries().items():
            session.stream(query, _ROW_GROUP, partial(_write, path=part / f"{name}.parquet"))


def _type_code(text: str) -> int:
    """A hash, so that processes agree on it without meeting. A reader checks for collisions."""
    return 1 + (int.from_bytes(sha256(text.encode()).digest()[:8]) >> 2)


def _queries() -> dict[str, str]:
    """Rows are sorted by type, so that a typed pattern edge reads few row groups."""
    named = "JOIN chosen c USING (graph)"
    ends = "JOIN coded s ON s.code = src_type JOIN coded d ON d.code = dst_type"
    edge = "c.name AS graph, src, dst, r.graph AS _number, s.hash AS _src_type, d.hash AS _dst_type"
    by_types = "ORDER BY _dst_type, _src_type, _number, dst, src"
    props = f"{VISIBLE_PROPS} AS props"
    stored = f"CASE WHEN contains(r.props, '{OPAQUE}') THEN r.props END AS _props, exact AS _exact"
    edge_values = JsonLayout(None).source("edge_use")[0].this.sql("duckdb")
    operands = JsonLayout(None).source("operand")[0].this.sql("duckdb")
    return {
        "graphs": f"""SELECT c.name AS graph, r.props ->> '_type' AS type, {props},
            r.graph AS _number, digest AS _digest, {stored}, next_id AS _next_id,
            vertices AS _vertices, edges AS _edges, loops AS _loops, model AS _model
            FROM {PLACELESS_GRAPHS} r {named} ORDER BY _number""",
        "vertices": f"""SELECT c.name AS graph, id, text ->> '$' AS type, {props},
            fan_in AS in_degree, fan_out AS out_degree, r.graph AS _number, hash AS _type,
            concat(r.props, chr(10), r.exact) AS _flat, {stored}
            FROM _loom.vertex r {named} JOIN coded ON code = r.type ORDER BY _type, _number, id""",
        "edges": f"""SELECT {edge}, r.props ->> '_type' AS type, {props},
            fan_in AS _fan_in, peer AS _peer, p.hash AS _peer_type,
            in_port AS _in_port, out_port AS _out_port, {stored}
            FROM _loom.edge r {named} {ends} JOIN coded p ON p.code = peer_type {by_types}""",
        "edge_values": f"""SELECT {edge}, concat(props, chr(10), exact) AS _flat
            FROM ({edge_values}) r {named} {ends} {by_types}""",
        "operands": f"""SELECT {edge}, output, slot, from_end, fan_in
            FROM ({operands}) r {named} {ends} {by_types}""",
        "vertex_counts": f"""SELECT hash AS type, text, r.graph, rows, max_inputs, max_outputs
            FROM _loom.vertex_counts r {named} JOIN coded ON code = r.type""",
        "edge_counts": f"""SELECT s.hash AS src_type, d.hash AS dst_type, r.graph, rows,
            source_fan, target_fan, ascending FROM _loom.edge_counts r {named} {ends}""",
    }


def _write(batches: pa.RecordBatchReader, path: Path) -> None:
    schema = batches.schema
    if (flat := schema.get_field_index("_flat")) >= 0:
        schema = schema.set(flat, pa.field("_flat", _FLAT))
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for batch in batches:
            if flat >= 0:
                texts = pc.dictionary_encode(batch[flat])
                maps = pa.array(map(_flat, texts.dictionary.to_pylist()), _FLAT)
                batch = batch.set_column(flat, "_flat", maps.take(texts.indices))
            writer.write_batch(batch)


def _flat(text: str) -> list[tuple[str, str]]:
    """The second line has the `exact` properties, if those differ."""
    props, _, exact = text.partition("\n")
    entries = flat_props(props)
    entries += exact_entries(from_row(props, exact or None), dict(entries))
    return entries
