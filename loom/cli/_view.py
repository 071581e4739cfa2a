"""`loom view`: draw a graph as a page."""

from __future__ import annotations

from loom.cli._options import GraphOption, OutputOption, SourceArgument
from loom.cli._sources import open_graph
from loom.cli._writing import check_target


def view(source: SourceArgument, graph: GraphOption = None, output: OutputOption = None) -> None:
    """Draw a graph in the browser, or as an HTML file."""
    if output is not None:
        check_target(output, source)
    with open_graph(source, [] if graph is None else [graph]) as (name, host):
        host.view(title=name, path=output)
