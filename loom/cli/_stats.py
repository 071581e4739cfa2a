"""`loom stats`: operator counts and the commonest chains, for each graph and overall."""

from __future__ import annotations

from itertools import combinations, groupby
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from loom.cli._destination import Destination
from loom.cli._options import Format, FormatOption, GraphsOption, OutputOption, SourceArgument
from loom.cli._output import print_table, printable
from loom.cli._sources import open_database

if TYPE_CHECKING:
    import pyarrow as pa

# A model's inputs, weights and outputs are no operators, and would top every list.
_STATISTICS = """
WITH operators AS MATERIALIZED (
    SELECT v.graph, v.id, coalesce(v.type, '(untyped)') AS type
    FROM vertices v JOIN graphs g USING (graph) SEMI JOIN chosen USING (graph)
    WHERE (g.type = 'onnx' AND v.type IN ('Input', 'Initializer', 'Output')) IS NOT TRUE
), counted AS (
    SELECT graph, 'operator' AS kind, type AS name, count(*) AS count FROM operators GROUP BY ALL
    UNION ALL {chains}
)
SELECT graph, kind, name, sum(count)::BIGINT AS count, count(*) AS graphs
FROM counted GROUP BY GROUPING SETS ((graph, kind, name), (kind, name))
QUALIFY kind = 'operator' OR {top} = 0
    OR row_number() OVER (PARTITION BY graph, kind ORDER BY sum(count) DESC, name) <= {top}
ORDER BY graph NULLS LAST, kind DESC, 4 DESC, name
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
        chosen = pa.table({"graph": pa.array(names, pa.string())})
        text = _STATISTICS.format(chains=_chains(length), top=top)
        table = db.sql(text, chosen=chosen).to_arrow_table()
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
    """SQL that counts the paths through `length` different operators, by their types."""
    name = " || ' => ' || ".join(f"v{i}.type" for i in range(length))
    joins = " ".join(
        f"JOIN edges e{i} ON e{i}.graph = v{i - 1}.graph AND e{i}.src = v{i - 1}.id "
        f"JOIN operators v{i} ON v{i}.graph = e{i}.graph AND v{i}.id = e{i}.dst"
        for i in range(1, length)
    )
    distinct = " AND ".join(f"v{i}.id <> v{j}.id" for i, j in combinations(range(length), 2))
    return (
        f"SELECT v0.graph, 'chain', {name}, count(*) FROM operators v0 {joins} "
        f"WHERE {distinct} GROUP BY ALL"
    )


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
