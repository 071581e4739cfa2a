"""`loom export`: write a graph as JSON, tables or an ONNX model, or add graphs to a corpus."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from loom.cli._import_names import RECORD_KEY
from loom.cli._options import GraphsOption, SourceArgument
from loom.cli._output import print_error
from loom.cli._paths import code_dialect, is_code, is_database
from loom.cli._sources import open_database, open_graph, open_with_bodies
from loom.cli._writing import check_target
from loom.errors import ArgumentError

if TYPE_CHECKING:
    from loom import Graph


class GraphFormat(StrEnum):
    JSON = "json"
    CSV = "csv"
    PARQUET = "parquet"
    CORPUS = "corpus"
    ONNX = "onnx"


def export(
    source: SourceArgument,
    graph: GraphsOption = None,
    format: Annotated[
        GraphFormat | None,
        typer.Option("--format", help="By default the output's suffix, or JSON."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="PATH", help="A file, or a folder for tables."),
    ] = None,
) -> None:
    """Write graphs as JSON, CSV, Parquet, ONNX, a compiler's IR or a corpus for Spark."""
    if format is GraphFormat.CORPUS:
        _add_to_corpus(source, graph, output)
        return
    if output is not None:
        check_target(output, source)
        if format is None and is_code(output):
            code_dialect(output).save(_load(source, graph or []), output)
            return
        format = format or GraphFormat.__members__.get(output.suffix[1:].upper())
        if format is None:
            raise typer.BadParameter(
                "give --format, or an output named .json, .csv, .parquet, .onnx"
            )
        if format is GraphFormat.ONNX:
            _write_model(source, graph or [], output)
            return
    elif format is GraphFormat.ONNX:
        raise typer.BadParameter("a model is written to a file: give -o")
    elif format not in (None, GraphFormat.JSON):
        raise typer.BadParameter("vertices and edges are two tables: give -o")

    from loom.graph.files import write_graph

    loaded = _load(source, graph or [])
    if output is not None:
        write_graph(loaded, output, str(format))
        return
    with TemporaryDirectory(prefix="loom-") as folder:
        write_graph(loaded, path := Path(folder, "graph.json"))
        typer.echo(path.read_bytes().rstrip())


def _add_to_corpus(source: Path, graphs: list[str] | None, folder: Path | None) -> None:
    if folder is None:
        raise typer.BadParameter("a corpus is a folder: give -o")
    with open_database(source, graphs or []) as db:
        added = len(db.export_parquet(folder, graphs or None))
        present = len(set(graphs or db.names)) - added
    print(f"Added {added} graph{'s' * (added != 1)}; the corpus had {present} already.")


def _write_model(source: Path, graphs: list[str], output: Path) -> None:
    from loom.dialects.onnx._save import Built

    with open_graph(source, graphs) as (name, graph):
        if graph.pmap.get("_type") != "onnx":
            raise ArgumentError(f"the graph {name!r} did not come from an ONNX model")
        built = Built(graph)
    built.require_as_valid_as_loaded()
    built.write(output)


def _load(source: Path, graphs: list[str]) -> Graph:
    with open_with_bodies(source, graphs) as ((_, graph), *bodies):
        if bodies:
            print_error(
                "a graph file holds one graph, so the bodies and functions are left out; "
                "ONNX and a corpus keep them",
                "note",
            )
        loaded: Graph = graph.load() if is_database(source) else graph  # type: ignore[attr-defined]
    for key in (RECORD_KEY, "_source"):
        loaded.pmap.pop(key, None)  # the exporter's own paths are nothing to pass on
    return loaded
