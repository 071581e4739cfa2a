"""`loom query`: print a relation of a rule file, or how one of its rows is derived."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from loom.cli._destination import Destination
from loom.cli._formats import write_text
from loom.cli._options import (
    FactsOption,
    Format,
    FormatOption,
    GraphOption,
    LimitOption,
    OutputOption,
    ParamOption,
    parse_parameters,
)
from loom.cli._output import printable
from loom.cli._paths import is_database
from loom.cli._rule_files import read_program
from loom.cli._sources import open_database, open_graph

if TYPE_CHECKING:
    import pyarrow as pa

    from loom import Database, Graph


def query(
    rules: Annotated[Path, typer.Argument(metavar="FILE", help="A rule file with relations.")],
    show: Annotated[
        str, typer.Option(metavar="RELATION", help="Such as reach, or 'reach(17, v)'.")
    ],
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="[SOURCE]", help="An ONNX model, LLVM IR, a graph file or a database."
        ),
    ] = None,
    graph: GraphOption = None,
    facts: FactsOption = None,
    param: ParamOption = None,
    why: Annotated[
        bool, typer.Option("--why", help="Print how the row in --show is derived.")
    ] = False,
    max_iterations: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Allow a recursion so many rounds.")
    ] = None,
    limit: LimitOption = 50,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Compute a Datalog relation, and print its rows."""
    if why and (format is not None or max_iterations):
        raise typer.BadParameter("--why does not go with --format or --max-iterations")
    if graph is not None and source is None:
        raise typer.BadParameter("--graph chooses within a database, and none is given")
    destination = Destination(
        source, Format.TABLE if why else format, output, rules=[rules], facts=facts
    )
    params, row = parse_parameters(param or []), _row(show) if why else None

    from loom.cli._fact_files import FactFiles

    program = read_program(rules)
    tables = FactFiles(program, facts)
    with _subject(source, graph, is_one=why) as subject:
        if row:
            derivation = program.why(subject, *row, tables, params=params)
            with destination.text() as file:
                print(*map(printable, str(derivation).split("\n")), sep="\n", file=file)
        else:
            rows = program.query(
                subject, show, tables, params=params, max_iterations=max_iterations
            )
            _write(rows, destination, destination.row_limit(limit))


def _row(show: str) -> tuple[str, list[Any]]:
    name, bracket, rest = show.strip().removesuffix(".").partition("(")
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        if bracket and rest.endswith(")"):
            return name.strip(), list(ast.literal_eval(f"[{rest[:-1]}]"))
    raise typer.BadParameter("--why needs a row of constants, such as --show 'reach(0, 5)'")


@contextmanager
def _subject(
    source: Path | None, graph: str | None, *, is_one: bool
) -> Iterator[Graph | Database | None]:
    if source is None:
        yield None
    elif graph is None and not is_one and is_database(source):
        with open_database(source) as db:
            yield db
    else:
        with open_graph(source, [] if graph is None else [graph]) as (_, one):
            yield one


def _write(rows: pa.Table, destination: Destination, limit: int) -> None:
    import pyarrow as pa

    from loom.cli._fact_cells import guarded

    if not rows.num_columns:
        rows = pa.table({"holds": [rows.num_rows > 0]})
    if destination.format is Format.CSV:
        rows = pa.table(list(map(guarded, rows.columns)), rows.column_names)
    if destination.format is not Format.TABLE:
        nested = [i for i, kind in enumerate(rows.schema.types) if isinstance(kind, pa.JsonType)]
        destination.write(rows, nested)
        return
    with destination.text() as file:
        write_text(rows.slice(0, limit or None), file)
        if 0 < limit < rows.num_rows:
            print(f"{limit:,} of {rows.num_rows:,} rows: --limit 0 shows all.", file=file)
