"""`loom stats`: operator counts and the commonest chains, for each graph and overall."""

from __future__ import annotations

from itertools import groupby
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from loom.cli._destination import Destination
from loom.cli._options import Format, FormatOption, GraphsOption, OutputOption, SourceArgument
from loom.cli._output import print_table, printable
from loom.cli._sources import open_database

if TYPE_CHECKING:
    import pyarrow as pa

    from loom import Database

# A model's inputs, weights and outputs are no operators, and would top every list.
_STATISTICS = """
WITH operators AS MATERIALIZED (
    SELECT v.graph, v.id, coalesce(v.type, '(untyped)') AS type
    FROM vertices v JOIN graphs g USING (graph) SEMI JOIN chosen USING (graph)
    WHERE (g.type = 'onnx' AND v.type IN ('Input', 'Initializer', 'Output')) IS NOT TRUE
), steps AS MATERIALIZED (
    SELECT e.graph, src, dst, v.type, coalesce(s.component = d.component, false) AS on_cycle
    FROM edges e JOIN operators v ON v.graph = e.graph AND v.id = dst
    LEFT JOIN cyclic s ON s.graph = e.graph AND s.id = src
    LEFT JOIN cyclic d ON d.graph = e.graph AND d.id = dst
    WHERE src <> dst
), by_graph AS (
    SELECT graph, 'operator' AS kind, type AS name, count(*) AS count FROM operators GROUP BY ALL
    UNION ALL {chains}
), counted AS (
    SELECT shown AS graph, kind, name, sum(count) AS count
    FROM by_graph JOIN chosen USING (graph) GROUP BY shown, kind, name
)
SELECT graph, kind, name, sum(count)::BIGINT AS count, count(*) AS graphs
FROM counted GROUP BY GROUPING SETS ((graph, kind, name), (kind, name))
QUALIFY kind = 'operator' OR {top} = 0
    OR row_number() OVER (PARTITION BY graph, kind ORDER BY sum(count) DESC, name) <= {top}
ORDER BY graph NULLS LAST, kind DESC, 4 DESC, name
"""

# A graph whose edges all lead to greater IDs has no cycle.
_EDGES_OF_UNORDERED_GRAPHS = """
SELECT graph, list(src) AS sources, list(dst) AS targets FROM edges
WHERE graph IN (SELECT graph FROM edges SEMI JOIN chosen USING (graph) WHERE src > dst)
GROUP BY graph
"""


def stats(
    source: SourceArgument,
    graph: GraphsOption = None,
    length: Annotated[
        int, typer.Option(min=2, max=6, metavar="N", help="Operators in a chain.")
    ] = 3,
    top: Annotated[int, typer.Option(min=0, metavar="N", help="Chains to list; 0 for all.")] = 10,
    overall: Annotated[
        bool, typer.Option("--overall", help="Leave out the figures for each graph.")
    ] = False,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Count operators and the commonest chains of them."""
    destination = Destination(source, format, output)

    import pyarrow as pa

    with open_database(source, graph or []) as db:
        names = set(graph or db.names)
        # A body counts towards its model, unless only the body was chosen.
        shown = {name: name for name in names}
        shown |= {body: name for name in names for body in db._directory.bodies.get(name, ())}
        columns = [pa.array(own, pa.string()) for own in (list(shown), list(shown.values()))]
        chosen = pa.table(columns, ["graph", "shown"])
        cyclic = _cyclic_vertices(db, chosen)
        text = _STATISTICS.format(chains=_chains(length), top=top)
        table = db.sql(text, chosen=chosen, cyclic=cyclic).to_arrow_table()
    if overall:
        table = table.filter(table["graph"].is_null())
    if destination.format is not Format.TABLE:
        destination.write(table)
        return
    if len(names) == 1 and not overall:
        table = table.filter(table["graph"].is_valid())  # the totals would only repeat it
    with destination.text() as file:
        _print(table, file)


def _chains(length: int) -> str:
    """SQL that counts the paths through `length` different operators, by their types.

    Paths with the same types and the same end are extended as one, so none is ever listed. They
    differ only in `seen`: the vertices behind them that a cycle could lead back to.
    """
    paths = "SELECT graph, id, type AS name, []::BIGINT[] AS seen, 1 AS count FROM operators"
    end = "dst AS id, CASE WHEN on_cycle THEN list_append(p.seen, src) ELSE [] END AS seen,"
    for steps_left in reversed(range(length - 1)):
        paths = f"""
            SELECT p.graph, {end if steps_left else ""}
                p.name || ' => ' || s.type AS name, sum(p.count) AS count
            FROM ({paths}) p JOIN steps s ON s.graph = p.graph AND src = p.id
            WHERE NOT list_contains(p.seen, dst) GROUP BY ALL"""
    return f"SELECT graph, 'chain', name, count FROM ({paths})"


def _cyclic_vertices(db: Database, chosen: pa.Table) -> pa.Table:
    """Each vertex on a cycle, and a number for its strongly connected component."""
    import numpy as np
    import pyarrow as pa

    from loom.graph.reach import components

    schema = pa.schema({"graph": pa.string(), "id": pa.int64(), "component": pa.int64()})
    tables = [schema.empty_table()]
    unordered = db.sql(_EDGES_OF_UNORDERED_GRAPHS, chosen=chosen).to_arrow_table()
    for graph, sources, targets in zip(*unordered.columns, strict=True):
        ids, places = np.unique(np.append(sources.values, targets.values), return_inverse=True)
        numbers = components(len(ids), *np.split(places, 2))
        is_cyclic = np.bincount(numbers)[numbers] > 1
        columns = [pa.repeat(graph, is_cyclic.sum()), ids[is_cyclic], numbers[is_cyclic]]
        tables.append(pa.table(columns, schema=schema))
    return pa.concat_tables(tables)


def _print(table: pa.Table, file: TextIO) -> None:
    if not table.num_rows:
        print("No operators", file=file)
    for graph, of_graph in groupby(table.to_pylist(), lambda row: row["graph"]):
        print("All graphs" if graph is None else f"Graph {printable(graph)}", end="\n\n", file=file)
        figures = ["count", "graphs"] if graph is None else ["count"]
        for kind, rows in groupby(of_graph, lambda row: row["kind"]):
            cells = ([row["name"], *(f"{row[key]:,}" for key in figures)] for row in rows)
            print_table([kind, *figures], cells, file)
            print(file=file)
