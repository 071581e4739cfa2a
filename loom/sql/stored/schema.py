"""The tables of a database file, and the views that users read."""

from __future__ import annotations

from collections.abc import Sequence

from loom.values import OPAQUE

FORMAT_VERSION = 3

GRAPH_ROWS = """(
    SELECT * REPLACE (coalesce(loops, false) AS loops) FROM (
        FROM _loom.graph UNION ALL BY NAME SELECT false AS loops, '' AS model WHERE false
    )
)"""
"""`_loom.graph` with today's columns. A read-only file is not migrated, and may lack some.

`model` is the name of the graph, or for a body that of its model. It is null for a graph that came
without word of its bodies.
"""

VERTEX_COLUMNS = "id, type, fan_in, fan_out, props, exact"
EDGE_COLUMNS = (
    "src, dst, src_type, dst_type, fan_in, peer, peer_type, in_port, out_port, props, exact"
)
VISIBLE_PROPS = f"replace(r.props, '{OPAQUE}', 'null')"

_TABLES = f"""
CREATE SCHEMA _loom;
CREATE TABLE _loom.format (version INTEGER);
INSERT INTO _loom.format VALUES ({FORMAT_VERSION});
CREATE TABLE _loom.type (code INTEGER, text TEXT);
CREATE TABLE _loom.graph (
    graph INTEGER, name TEXT, props TEXT, exact TEXT, next_id BIGINT, vertices BIGINT, edges BIGINT,
    loops BOOLEAN DEFAULT false, model TEXT
);
CREATE TABLE _loom.vertex (
    graph INTEGER, id BIGINT, type INTEGER, fan_in INTEGER, fan_out INTEGER, props TEXT, exact TEXT
);
CREATE TABLE _loom.edge (
    graph INTEGER, src BIGINT, dst BIGINT, src_type INTEGER, dst_type INTEGER,
    fan_in INTEGER, peer BIGINT, peer_type INTEGER, in_port BIGINT, out_port BIGINT,
    props TEXT, exact TEXT
);
CREATE TABLE _loom.vertex_counts (
    graph INTEGER, type INTEGER, rows BIGINT, max_inputs BIGINT, max_outputs BIGINT
);
CREATE TABLE _loom.edge_counts (
    graph INTEGER, src_type INTEGER, dst_type INTEGER,
    rows DOUBLE, source_fan DOUBLE, target_fan DOUBLE, ascending BOOLEAN
);
"""

GRAPH_TABLES = ("graph", "vertex", "edge", "vertex_counts", "edge_counts")
"""Those that have rows for each graph."""


def create_statements() -> str:
    return _TABLES + views() + _walk_macros(None)


def migration_to(version: int) -> str:
    """What makes this version from the one before."""
    return {
        2: "ALTER TABLE _loom.graph ADD COLUMN loops BOOLEAN DEFAULT false",
        3: f"ALTER TABLE _loom.graph ADD COLUMN model TEXT; {owners_view('VIEW IF NOT EXISTS')}",
    }[version]


def owners_view(kind: str, chosen: str = "true") -> str:
    return f"""CREATE {kind} owners AS
        SELECT r.name AS graph, coalesce(r.model, r.name) AS model
        FROM {GRAPH_ROWS} r WHERE {chosen};"""


def views(only: Sequence[int] | None = None) -> str:
    """The stable interface; given numbers, temporary views of a graph and perhaps its bodies."""
    kind, chosen = ("VIEW", "true")
    if only is not None:
        kind, chosen = "TEMP VIEW", f"r.graph IN ({', '.join(map(str, only))})"
    props = f"{VISIBLE_PROPS}::JSON AS props"
    named = "JOIN _loom.graph g ON g.graph = r.graph"
    return f"""
    CREATE {kind} graphs AS
        SELECT r.name AS graph, r.props ->> '_type' AS type, {props}
        FROM _loom.graph r WHERE {chosen};
    {owners_view(kind, chosen)}
    CREATE {kind} vertices AS
        SELECT g.name AS graph, r.id, t.name AS type, {props}
        FROM _loom.vertex r {named}
        LEFT JOIN (SELECT code, text ->> '$' AS name FROM _loom.type) t ON t.code = r.type
        WHERE {chosen};
    CREATE {kind} edges AS
        SELECT g.name AS graph, r.src, r.dst, r.props ->> '_type' AS type, {props}
        FROM _loom.edge r {named} WHERE {chosen};
    CREATE {kind} degrees AS
        SELECT g.name AS graph, r.id, r.fan_in AS in_degree, r.fan_out AS out_degree
        FROM _loom.vertex r {named} WHERE {chosen};
    """ + ("" if only is None else _walk_macros(only[0]))


def _walk_macros(main: int | None) -> str:
    """`descendants` and `ancestors`: the vertices that one or more edges lead to, or come from.

    Given a `main` graph, they are temporary, and need no name for that one.
    """
    statements, for_one = [], main is not None
    is_main = f"graph = (SELECT name FROM _loom.graph g WHERE g.graph = {main})"
    for name, near, far in (("descendants", "src", "dst"), ("ancestors", "dst", "src")):

        def walk(chosen: str, near: str = near, far: str = far) -> str:
            return f"""TABLE (
                WITH RECURSIVE step AS MATERIALIZED (SELECT src, dst FROM edges WHERE {chosen}),
                reached(id) AS (
                    SELECT {far} FROM step WHERE {near} = vertex_id
                    UNION SELECT step.{far} FROM reached JOIN step ON step.{near} = reached.id
                )
                SELECT id FROM reached
            )"""

        forms = [f"(graph_name, vertex_id) AS {walk('graph = graph_name')}"]
        forms += [f"(vertex_id) AS {walk(is_main)}"] * for_one
        statements.append(f"CREATE {'TEMP ' * for_one}MACRO {name}{', '.join(forms)};")
    return "\n".join(statements)
