"""`loom query`: print a relation of a rule file, or how one of its rows is derived."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from loom.cli._destination import Destination
from loom.cli._formats import write_text
from loom.cli._functions import FunctionsOption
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
from loom.cli._sources import open_database, open_with_bodies
from loom.errors import ArgumentError

if TYPE_CHECKING:
    import pyarrow as pa

    from loom import Database, Graph, Program

    _Subjects = Sequence[tuple[str, Graph | Database | None]]
    """What a query runs on, each with its path. Only a body's is not empty."""


def query(
    rules: Annotated[Path, typer.Argument(metavar="FILE", help="A rule file with relations.")],
    show: Annotated[
        list[str],
        typer.Option(
            metavar="RELATION",
            help="Such as reach, or 'reach(17, v)'. With several, -o is a folder.",
        ),
    ],
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="[SOURCE]", help="An ONNX model, LLVM IR, MLIR, a graph file or a database."
        ),
    ] = None,
    graph: GraphOption = None,
    facts: FactsOption = None,
    param: ParamOption = None,
    functions: FunctionsOption = None,
    why: Annotated[
        bool, typer.Option("--why", help="Print how the row in --show is derived.")
    ] = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Print each clause's time, rounds and rows.")
    ] = False,
    max_iterations: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Allow a recursion so many rounds.")
    ] = None,
    limit: LimitOption = 50,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Compute a Datalog relation, and print its rows."""
    if why and (format is not None or max_iterations or explain or len(show) > 1):
        raise typer.BadParameter(
            "--why takes one --show, and does not go with --format, --max-iterations or --explain"
        )
    if graph is not None and source is None:
        raise typer.BadParameter("--graph chooses within a database, and none is given")
    goals = list(dict.fromkeys(show))
    destination_at = partial(Destination, source, rules=[rules], facts=facts)
    if len(goals) == 1 or explain:
        destinations = [destination_at(Format.TABLE if why else format, output)]
    else:
        destinations = [destination_at(format, own) for own in _files(goals, format, output)]
    params, row = parse_parameters(param or []), _row(goals[0]) if why else None

    from loom.cli._fact_files import FactFiles
    from loom.cli._match_rows import by_body

    program = read_program(rules)
    tables = FactFiles(program, facts)
    options: dict[str, Any] = {"params": params, "max_iterations": max_iterations}
    with _subjects(source, graph, is_one=why) as subjects:
        facts_of = {
            path: program._facts_in_bodies(tables) if path else tables for path, _ in subjects
        }
        if row:
            derivation = _derivation(program, subjects, row, facts_of, params)
            with destinations[0].text() as file:
                print(*map(printable, derivation.split("\n")), sep="\n", file=file)
            return
        found: list[tuple[str, dict[str, pa.Table]]] = []
        for path, subject in subjects:
            if explain:
                own = {"": program.profile(subject, goals, facts_of[path], **options)}
            else:
                own = program.query(subject, goals, facts_of[path], **options)
            found.append((path, own))
    results = {goal: by_body([(path, own[goal]) for path, own in found]) for goal in found[0][1]}
    if output is not None and len(results) > 1:
        output.mkdir(parents=True, exist_ok=True)
    for number, (goal, rows) in enumerate(results.items()):
        if output is None and len(results) > 1:
            if number > 0:
                print()
            print(printable(goal))
        _write(rows, destinations[number], destinations[number].row_limit(limit))


def _files(goals: list[str], format: Format | None, folder: Path | None) -> list[Path | None]:
    """Where each of several relations goes."""
    if folder is None:
        if format not in (None, Format.TABLE):
            raise typer.BadParameter("several relations in that format need a folder: give -o")
        return [None] * len(goals)
    if folder.exists() and not folder.is_dir():
        raise typer.BadParameter(f"with several --show, -o is a folder, and {folder} is a file")
    names = [re.split(r"\W", goal.strip())[0] for goal in goals]
    if len({name.casefold() for name in names}) < len(names):
        raise typer.BadParameter("each file is named after its relation, so those must differ")
    suffix = "txt" if format is Format.TABLE else (format or Format.CSV).value
    return [folder / f"{name}.{suffix}" for name in names]


def _row(show: str) -> tuple[str, list[Any]]:
    name, bracket, rest = show.strip().removesuffix(".").partition("(")
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        if bracket and rest.endswith(")"):
            return name.strip(), list(ast.literal_eval(f"[{rest[:-1]}]"))
    raise typer.BadParameter("--why needs a row of constants, such as --show 'reach(0, 5)'")


def _derivation(
    program: Program,
    subjects: _Subjects,
    row: tuple[str, list[Any]],
    facts_of: Mapping[str, Mapping[str, Any]],
    params: Mapping[str, Any],
) -> str:
    """In the first graph in which the row holds. If there is none, the main graph says so."""
    refusals = []
    for path, subject in subjects:
        try:
            derivation = program.why(subject, *row, facts_of[path], params=params)
        except ArgumentError as error:
            refusals.append(error)
        else:
            return f"In {path}:\n{derivation}" if path else str(derivation)
    raise refusals[0]


@contextmanager
def _subjects(source: Path | None, graph: str | None, *, is_one: bool) -> Iterator[_Subjects]:
    if source is None:
        yield [("", None)]
    elif graph is None and not is_one and is_database(source):
        with open_database(source) as db:
            yield [("", db)]
    else:
        with open_with_bodies(source, [] if graph is None else [graph]) as parts:
            yield parts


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
