"""`loom mine`: the patterns of operators that graphs have most often, as terms."""

from __future__ import annotations

from enum import StrEnum
from typing import Annotated

import typer

from loom.cli._destination import Destination
from loom.cli._options import Format, FormatOption, GraphsOption, OutputOption, SourceArgument
from loom.cli._output import print_table
from loom.cli._sources import open_database


class Measure(StrEnum):
    PLACES = "places"
    GRAPHS = "graphs"


def mine(
    source: SourceArgument,
    graph: GraphsOption = None,
    size: Annotated[
        int, typer.Option(min=2, max=32, metavar="N", help="The most operators in a pattern.")
    ] = 4,
    top: Annotated[
        int, typer.Option(min=1, metavar="N", help="Patterns to list for each size.")
    ] = 10,
    by: Annotated[Measure, typer.Option(help="What makes a pattern common.")] = Measure.PLACES,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """List the commonest patterns of operators, as terms for rules."""
    destination = Destination(source, format, output)

    import pyarrow as pa

    from loom.engine.mining.frequent_patterns import frequent_patterns

    with open_database(source, graph or []) as db:
        found = frequent_patterns(db, graph or None, size, top, by_graphs=by is Measure.GRAPHS)
    if destination.format is not Format.TABLE:
        kinds = {"size": "int64", "pattern": "string", "graphs": "int64", "places": "int64"}
        destination.write(pa.Table.from_pylist([own._asdict() for own in found], pa.schema(kinds)))
        return
    with destination.text() as file:
        if found:
            rows = ((str(o.size), f"{o.graphs:,}", f"{o.places:,}", o.pattern) for o in found)
            print_table(["size", "graphs", "places", "pattern"], rows, file)
        else:
            print("No operator reads another", file=file)
