"""`loom match`: find a pattern in a model."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loom.cli._output import print_table

if TYPE_CHECKING:
    import pyarrow as pa

    from loom import Graph


def match(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="An ONNX file.")],
    pattern: Annotated[
        str, typer.Argument(metavar="PATTERN", help="AQL, such as 'c {Conv} => r {Relu}'.")
    ],
    count: Annotated[bool, typer.Option("--count", help="Print the number of matches.")] = False,
    sql: Annotated[bool, typer.Option("--sql", help="Print the SQL, without running it.")] = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Print the plan, with estimated and actual rows.")
    ] = False,
    limit: Annotated[
        int, typer.Option(min=0, metavar="N", help="Rows in the table; 0 for all.")
    ] = 50,
) -> None:
    """Find a pattern in a model, and print a row for each match."""
    if count + sql + explain > 1:
        raise typer.BadParameter("choose one of --count, --sql and --explain")

    from loom.aql import parse

    select = parse(pattern)  # a slip in the pattern is reported before a large model is read

    from loom.dialects.onnx import load
    from loom.engine import Processor

    graph, processor = load(model), Processor(snapshot=False)
    if count:
        print(processor.match(graph, select).num_rows)
    elif sql:
        print(processor.to_sql(graph, select))
    elif explain:
        print(processor.explain(graph, select))
    else:
        # One row beyond the limit tells whether there are more, without fetching them all.
        _print_matches(graph, processor.match(graph, select, max_n=limit and limit + 1), limit)


def _print_matches(graph: Graph, matches: pa.Table, limit: int) -> None:
    shown = matches.slice(0, limit or None).to_pylist()
    if shown:
        rows = ([_label(graph, vertex) for vertex in row.values()] for row in shown)
        print_table(matches.column_names, rows)
    if len(shown) < matches.num_rows:
        print("More matches follow: --limit 0 shows all, and --count counts them.")
    else:
        print(f"{len(shown):,} {'match' if len(shown) == 1 else 'matches'}")


def _label(graph: Graph, vertex: int) -> str:
    props = graph.pmap[vertex]
    # Nodes need no name in ONNX, but the values that they produce do.
    name = props["name"] or next(filter(None, props.get("outputs", ())), f"#{vertex}")
    return f"{props['_type']} {name}"
