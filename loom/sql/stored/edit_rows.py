"""The one way in which a stored graph's rows change. It keeps the columns that repeat others true.

An edit is given as five relations in the session:

    written(id, type, props, exact)             vertices that are new or have new properties
    dead(id)                                    removed vertices
    ends(id, is_head, is_tail)                  living vertices whose inputs, or outputs, changed
    head_edge(src, dst, in_port, props, exact)  all the inputs that those heads now have
    tail_edge(src, dst, out_port)               all the outputs that those tails now have

Ports need not be dense; only their order counts.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from loom.compile.statistics import Statistics
from loom.sql.session import Session
from loom.sql.stored.counts import count_rows
from loom.sql.stored.schema import EDGE_COLUMNS, VERTEX_COLUMNS


class Effect(NamedTuple):
    vertices: int
    """How many more there are."""
    edges: int
    part: Statistics
    """Of the rows that were written."""


def rows_of(table: str, graph: int) -> str:
    return f"(FROM _loom.{table} WHERE graph = {graph:d})"


def typed_edges(edges: str, vertices: str) -> str:
    """A query for whole edge rows, in table order, given all inputs of some vertices."""
    return f"""
    WITH typed AS (
        SELECT e.*, s.type AS src_type FROM {edges} e JOIN {vertices} s ON s.id = e.src
    ), inputs AS (
        SELECT dst, count(*) AS fan_in, bit_xor(src) AS ids, bit_xor(src_type) AS types
        FROM typed GROUP BY dst
    )
    SELECT {EDGE_COLUMNS} FROM (
        SELECT typed.*, t.type AS dst_type, inputs.fan_in,
            if(inputs.fan_in = 2, xor(ids, src), -1) AS peer,
            if(inputs.fan_in = 2, xor(types, src_type), -1) AS peer_type
        FROM typed JOIN inputs USING (dst) JOIN {vertices} t ON t.id = typed.dst
    ) ORDER BY dst_type, src_type, dst"""


def apply_edit(session: Session, graph: int, codes: Mapping[str, int]) -> Effect:
    """The caller has a transaction open."""
    vertex, edge = rows_of("vertex", graph), rows_of("edge", graph)
    with session.scratch() as make:
        make(
            "fresh_vertex",
            f"""
            WITH touched AS (SELECT id FROM written UNION SELECT id FROM ends)
            SELECT id, coalesce(w.type, old.type) AS type,
                if(is_head, coalesce(i.n, 0), coalesce(old.fan_in, 0)) AS fan_in,
                if(is_tail, coalesce(o.n, 0), coalesce(old.fan_out, 0)) AS fan_out,
                coalesce(w.props, old.props) AS props,
                if(w.props IS NULL, old.exact, w.exact) AS exact,
                coalesce(w.type <> old.type, false) AS retyped
            FROM touched LEFT JOIN {vertex} old USING (id) LEFT JOIN written w USING (id)
            LEFT JOIN ends USING (id)
            LEFT JOIN (SELECT dst AS id, count(*) AS n FROM head_edge GROUP BY dst) i USING (id)
            LEFT JOIN (SELECT src AS id, count(*) AS n FROM tail_edge GROUP BY src) o USING (id)
            WHERE w.props IS NOT NULL OR (is_head AND coalesce(i.n, 0) <> old.fan_in)
                OR (is_tail AND coalesce(o.n, 0) <> old.fan_out)""",
        )
        # These keep their inputs, but a type or a port in those rows is no longer right.
        make(
            "stale_head",
            f"""
            SELECT id FROM fresh_vertex WHERE retyped
            UNION SELECT dst FROM {edge} WHERE src IN (SELECT id FROM fresh_vertex WHERE retyped)
            UNION SELECT dst FROM {edge} e JOIN tail_edge t USING (src, dst)
                WHERE t.out_port <> e.out_port
            EXCEPT (SELECT id FROM ends WHERE is_head UNION ALL FROM dead)""",
        )
        replaced = (
            "(FROM stale_head UNION ALL SELECT id FROM ends WHERE is_head UNION ALL FROM dead)"
        )
        make(
            "old_edge",
            f"SELECT src, dst, in_port, out_port, props, exact FROM {edge} WHERE dst IN {replaced}",
        )
        vertices = -session.count(
            f"""DELETE FROM _loom.vertex WHERE graph = {graph:d}
            AND id IN (SELECT id FROM fresh_vertex UNION ALL FROM dead)"""
        )
        vertices += session.count(
            f"""INSERT INTO _loom.vertex
            SELECT {graph:d}, {VERTEX_COLUMNS} FROM fresh_vertex ORDER BY type, id"""
        )
        make(
            "plain_edge",
            """
            SELECT src, dst, e.in_port, coalesce(t.out_port, old.out_port) AS out_port,
                e.props, e.exact
            FROM (
                SELECT src, dst, in_port, props, exact FROM head_edge UNION ALL
                SELECT src, dst, in_port, props, exact FROM old_edge WHERE dst IN (FROM stale_head)
            ) e LEFT JOIN tail_edge t USING (src, dst) LEFT JOIN old_edge old USING (src, dst)""",
        )
        make(
            "end_type",
            f"""SELECT id, type FROM {vertex}
            WHERE id IN (SELECT src FROM plain_edge UNION ALL SELECT dst FROM plain_edge)""",
        )
        make("fresh_edge", typed_edges("plain_edge", "end_type"))
        edges = -session.count(
            f"DELETE FROM _loom.edge WHERE graph = {graph:d} AND dst IN {replaced}"
        )
        edges += session.count(f"INSERT INTO _loom.edge SELECT {graph:d}, * FROM fresh_edge")
        return Effect(vertices, edges, count_rows(session, codes, "fresh_vertex", "fresh_edge"))
