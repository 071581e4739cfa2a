"""`loom rewrite`: apply one rule to a model or a graph file, and write the result."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loom.cli._options import ParamOption, UnlessOption, parse_parameters
from loom.cli._output import printable
from loom.cli._paths import is_database, is_model, require_readable
from loom.cli._sources import read_file
from loom.cli._writing import check_target
from loom.errors import ArgumentError

if TYPE_CHECKING:
    from collections.abc import Mapping


_SKIPS_SHOWN = 20


def rewrite(
    source: Annotated[
        Path, typer.Argument(metavar="SOURCE", help="An ONNX model or a graph file.")
    ],
    select: Annotated[str, typer.Option(metavar="PATTERN", help="What to find, in AQL.")],
    rewrite: Annotated[str, typer.Option(metavar="PATTERN", help="What to put in its place.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="PATH", help="Where to write the result.")
    ],
    unless: UnlessOption = None,
    param: ParamOption = None,
    safe: Annotated[
        bool | None,
        typer.Option(
            "--safe/--no-safe",
            help="Skip matches that would cut off a consumer or close a cycle. On for ONNX.",
            show_default=False,
        ),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check/--no-check", help="Write only what onnx.checker accepts.")
    ] = True,
) -> None:
    """Apply a rule once, and write the result."""
    require_readable(source)
    if is_database(source):
        raise ArgumentError(f"{source} is a database: give a model or a graph file")
    check_target(output, source)
    is_onnx, params = is_model(source), parse_parameters(param or [])
    if is_onnx and not is_model(output):
        raise typer.BadParameter("a model is written as a model: give an output such as out.onnx")
    if not is_onnx and output.suffix.lower() not in (".json", ".csv", ".parquet"):
        raise typer.BadParameter("give an output named .json, .csv or .parquet")

    from loom import write_graph
    from loom.aql import parse
    from loom.engine import Processor

    # A slip in a pattern is reported before a large model is read.
    found, replacement, exceptions = parse(select), parse(rewrite), [*map(parse, unless or [])]
    if is_onnx:
        from loom.dialects import onnx

    graph = onnx.load(source) if is_onnx else read_file(source)
    names = {vertex: graph.pmap[vertex].get("name") for vertex in graph.vertices}
    result = Processor(snapshot=False).run(
        graph,
        select=found,
        rewrite=replacement,
        unless=exceptions or None,
        params=params,
        overlap="skip",
        safe=is_onnx if safe is None else safe,
    )
    if is_onnx:
        onnx.save(graph, output, check=check)
    else:
        write_graph(graph, output)

    print(f"{len(result['matches']):,} applied, {len(result.skipped):,} skipped")
    for skip in result.skipped[:_SKIPS_SHOWN]:
        print(printable(f"  {_label(skip.match, names)}: {skip.reason}"))
    if len(result.skipped) > _SKIPS_SHOWN:
        print(f"  ... and {len(result.skipped) - _SKIPS_SHOWN:,} more")


def _label(match: Mapping[str, int], names: Mapping[int, object]) -> str:
    return ", ".join(
        f"{node}={vertex}" + (f" ({names[vertex]})" if names.get(vertex) else "")
        for node, vertex in match.items()
    )
