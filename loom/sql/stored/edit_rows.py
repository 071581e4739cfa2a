"""The one way in which a stored graph's rows change. It keeps the columns that repeat others true.

These statements run without DuckDB's join ordering. The right side of each join is no larger than
the change, and its IDs tell the scan on the left which row groups to skip.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from loom.compile.statistics import Statistics
from loom.sql.session import Session
from loom.sql.stored.counts import count_rows
from loom.sql.stored.schema import EDGE_COLUMNS, VERTEX_COLUMNS


class NewRows(NamedTuple):
    """Queries for what a delta writes.

    `old_port` is the `out_port` that an edge has now, or NULL for a new one.
    """

    written: str
    """(id, type, props, exact): the vertices that are new or have new properties."""
    inputs: str
    """(src, dst, in_port, old_port, props, exact): all the inputs that the heads now have."""
    outputs: str
    """(src, dst, place, old_port): all the outputs that the tails now have, without gaps."""


class Effect(NamedTuple):
    vertices: int
    """How many more there are."""
    edges: int
    part: Statistics
    """Of the rows that were written."""


_HEADS = "(SELECT id FROM delta_named WHERE is_head)"
_TAILS = "(SELECT id FROM delta_named WHERE is_tail)"
_DEAD = "(SELECT id FROM delta_named WHERE is_dead)"


def rows_of(table: str, graph: int) -> str:
    return f"(FROM _loom.{table} WHERE graph = {graph:d})"


def rows_at(table: str, graph: int, key: str, vertices: str) -> str:
    """The rows whose `key` is an `id` of the relation `vertices`."""
    rows = rows_of(table, graph)
    return f"(SELECT r.* FROM {rows} r SEMI JOIN {vertices} wanted ON r.{key} = wanted.id)"


def shown_rows(graph: int) -> NewRows:
    """For the tables `delta_vertex`, `delta_input` and `delta_output`, which lack `old_port`."""

    def with_old_port(edges: str, end: str, vertices: str) -> str:
        old = rows_at("edge", graph, end, vertices)
        return f"SELECT e.*, out_port AS old_port FROM {edges} e LEFT JOIN {old} USING (src, dst)"

    inputs = with_old_port("delta_input", "dst", _HEADS)
    return NewRows("FROM delta_vertex", inputs, with_old_port("delta_output", "src", _TAILS))


def apply_edit(session: Session, graph: int, rows: NewRows, codes: Mapping[str, int]) -> Effect:
    """The caller has a transaction open, and shows each vertex that the delta names as a row of
    `delta_named(id, is_head, is_tail, is_dead)`.
    """
    with session.scratch() as make:
        make("fresh_port", _output_ports(rows))
        make("fresh_vertex", _fresh_vertices(graph, rows))
        make("fresh_edge", _fresh_edges(graph, rows))

        def replace(table: str, key: str, old: str, new: str) -> int:
            removed = session.count(
                f"DELETE FROM _loom.{table} WHERE graph = {graph:d} AND {key} IN ({old})"
            )
            return session.count(f"INSERT INTO _loom.{table} SELECT {graph:d}, {new}") - removed

        vertices = replace(
            "vertex",
            "id",
            f"SELECT id FROM fresh_vertex UNION ALL {_DEAD}",
            f"{VERTEX_COLUMNS} FROM fresh_vertex ORDER BY type, id",
        )
        edges = replace(
            "edge",
            "dst",
            f"SELECT dst FROM fresh_edge UNION ALL {_HEADS} UNION ALL {_DEAD}",
            f"{EDGE_COLUMNS} FROM fresh_edge ORDER BY dst_type, src_type, dst",
        )
        return Effect(vertices, edges, count_rows(session, codes, "fresh_vertex", "fresh_edge"))


def _output_ports(rows: NewRows) -> str:
    """Edges keep their numbers where they can, so that a hub's other rows need no write."""
    return f"""
    SELECT src, dst, old_port,
        place + max(coalesce(old_port, 0) - place) OVER (PARTITION BY src ORDER BY place)
            AS out_port
    FROM ({rows.outputs})"""


def _fresh_vertices(graph: int, rows: NewRows) -> str:
    """The rows of those that have new properties or degrees."""
    living = "(FROM delta_named WHERE NOT is_dead)"
    return f"""
    SELECT id, coalesce(w.type, old.type) AS type,
        if(is_head, coalesce(i.n, 0), coalesce(old.fan_in, 0)) AS fan_in,
        if(is_tail, coalesce(o.n, 0), coalesce(old.fan_out, 0)) AS fan_out,
        coalesce(w.props, old.props) AS props,
        if(w.props IS NULL, old.exact, w.exact) AS exact,
        coalesce(w.type <> old.type, false) AS retyped
    FROM {living}
    LEFT JOIN {rows_at("vertex", graph, "id", living)} old USING (id)
    LEFT JOIN ({rows.written}) w USING (id)
    LEFT JOIN (SELECT dst AS id, count(*) AS n FROM ({rows.inputs}) GROUP BY dst) i USING (id)
    LEFT JOIN (SELECT src AS id, count(*) AS n FROM fresh_port GROUP BY src) o USING (id)
    WHERE w.props IS NOT NULL OR (is_head AND coalesce(i.n, 0) <> old.fan_in)
        OR (is_tail AND coalesce(o.n, 0) <> old.fan_out)"""


def _fresh_edges(graph: int, rows: NewRows) -> str:
    """All the inputs of the heads. A stale vertex keeps its own, but a type or a port in those
    rows is no longer right.
    """
    retyped = "(SELECT id FROM fresh_vertex WHERE retyped)"
    ends = "(SELECT unnest([src, dst]) AS id FROM listed)"
    return f"""
    WITH stale AS MATERIALIZED (
        FROM (
            {retyped}
            UNION ALL SELECT dst FROM {rows_at("edge", graph, "src", retyped)}
            UNION ALL SELECT dst FROM fresh_port WHERE out_port <> old_port
        ) ANTI JOIN (FROM delta_named WHERE is_head OR is_dead) USING (id)
    ), listed AS MATERIALIZED (
        SELECT src, dst, in_port, old_port, props, exact FROM ({rows.inputs})
    ), types AS MATERIALIZED (
        SELECT id, type FROM {rows_at("vertex", graph, "id", ends)}
        ANTI JOIN fresh_vertex USING (id)
        UNION ALL SELECT id, type FROM fresh_vertex
    ), typed AS MATERIALIZED (
        SELECT listed.*, s.type AS src_type, t.type AS dst_type
        FROM listed JOIN types s ON s.id = src JOIN types t ON t.id = dst
        UNION ALL SELECT src, dst, in_port, out_port, e.props, e.exact,
            coalesce(s.type, src_type), coalesce(t.type, dst_type)
        FROM {rows_at("edge", graph, "dst", "stale")} e
        LEFT JOIN fresh_vertex s ON s.id = src LEFT JOIN fresh_vertex t ON t.id = dst
    ), inputs AS (
        SELECT dst, count(*) AS fan_in, bit_xor(src) AS sources, bit_xor(src_type) AS source_types
        FROM typed GROUP BY dst
    )
    SELECT src, dst, src_type, dst_type, fan_in,
        if(fan_in = 2, xor(sources, src), -1) AS peer,
        if(fan_in = 2, xor(source_types, src_type), -1) AS peer_type,
        in_port, coalesce(out_port, typed.old_port) AS out_port, props, exact
    FROM typed JOIN inputs USING (dst)
    LEFT JOIN (FROM fresh_port WHERE out_port IS DISTINCT FROM old_port) USING (src, dst)"""
