"""`loom match`: find a pattern in a model, a graph file or a database."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from loom.cli._destination import Destination
from loom.cli._formats import write_text
from loom.cli._options import (
    Format,
    FormatOption,
    GraphsOption,
    LimitOption,
    OutputOption,
    ParamOption,
    SourceArgument,
    UnlessOption,
    WhereOption,
    parse_parameters,
)
from loom.cli._output import print_error, printable
from loom.cli._pandas import without_pandas
from loom.cli._paths import is_database, is_model
from loom.cli._sources import open_database, open_with_bodies

if TYPE_CHECKING:
    import pyarrow as pa

    from loom.language.read_options import Select


_MISSES_SHOWN = 5
_MOST_HINTED = 1000
"""With more matches than this, a second search for the sake of a hint is not worth its time."""

_Find = Callable[[bool, int, bool], "pa.Table"]
"""Takes `induced`, `max_n`, and whether to add types and names."""


def match(
    context: typer.Context,
    source: SourceArgument,
    pattern: Annotated[
        str,
        typer.Argument(metavar="PATTERN", help="A term, such as 'Relu(Conv(...) as c)', or AQL."),
    ],
    graph: GraphsOption = None,
    where: WhereOption = None,
    unless: UnlessOption = None,
    param: ParamOption = None,
    induced: Annotated[
        bool, typer.Option(help="Whether AQL refuses further edges among a match's vertices.")
    ] = True,
    count: Annotated[bool, typer.Option("--count", help="Print the number of matches.")] = False,
    sql: Annotated[bool, typer.Option("--sql", help="Print the SQL, without running it.")] = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Print the plan, with estimated and actual rows.")
    ] = False,
    why_not: Annotated[
        bool, typer.Option("--why-not", help="Print the nearest misses, and what each fails.")
    ] = False,
    limit: LimitOption = 50,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Find a pattern, and print a row for each match."""
    if count + sql + explain + why_not > 1:
        raise typer.BadParameter("choose one of --count, --sql, --explain and --why-not")
    if count or sql or explain or why_not:
        if format is not None:
            raise typer.BadParameter(
                "--format does not go with --count, --sql, --explain or --why-not"
            )
        format = Format.TABLE
    destination, graphs = Destination(source, format, output), graph or []
    options: dict[str, Any] = {"params": parse_parameters(param or [])}

    if is_model(source) or is_database(source):  # neither can hold a value that needs pandas
        context.with_resource(without_pandas())

    from loom.aql import Pattern
    from loom.engine import IsoMatchPolicy, Processor
    from loom.language.read_options import select_option, unless_option, where_option
    from loom.sql.session import starting_duckdb

    select = select_option(pattern)  # a slip in it is reported before a large model is read
    if unless:
        options["unless"] = unless_option(unless)
    if where is not None:
        options["where"] = where_option(where, select)

    if isinstance(select, Pattern) and not is_database(source):
        context.with_resource(starting_duckdb())  # while the file is read
    processor = Processor(IsoMatchPolicy(induced=induced), snapshot=False)
    if why_not or sql or explain:
        describe: Callable[..., object] = processor.to_sql if sql else processor.explain
        if why_not:
            given = context.get_parameter_source("limit")
            limit = _MISSES_SHOWN if given is None or given.name == "DEFAULT" else limit
            describe = partial(processor.why_not, limit=limit)
        with open_with_bodies(source, graphs) as parts, destination.text() as file:
            for path, part in parts:
                if path:
                    print(f"\n-- In {printable(path)}:", file=file)
                print(describe(part, select, **options), file=file)
        return
    limit = 0 if count else destination.row_limit(limit)
    with _finder(source, graphs, select, options) as find:
        # One row beyond the limit tells whether there are more, without fetching them all.
        matches = find(induced, limit and limit + 1, not count)
        if count:
            with destination.text() as file:
                print(matches.num_rows, file=file)
        elif destination.format is Format.TABLE:
            _print(matches, limit, destination)
        else:
            destination.write(matches)
        is_whole = matches.num_rows <= min(limit or _MOST_HINTED, _MOST_HINTED)
        if (
            is_whole
            and induced
            and destination.format is Format.TABLE
            and isinstance(select, Pattern)
        ):
            _hint_at_more(find, matches.num_rows)


@contextmanager
def _finder(
    source: Path, graphs: list[str], select: Select, options: dict[str, Any]
) -> Iterator[_Find]:
    from loom.cli._match_rows import by_body, described_from_database, described_from_graph
    from loom.engine import IsoMatchPolicy, Processor

    def in_database(induced: bool, max_n: int, described: bool) -> pa.Table:
        matches = db.match(select, graphs or None, max_n=max_n, induced=induced, **options)
        return described_from_database(db, matches) if described else matches

    def in_file(induced: bool, max_n: int, described: bool) -> pa.Table:
        found = []
        processor = Processor(IsoMatchPolicy(induced=induced), snapshot=False)
        for path, part in parts:
            matches = processor.match(part, select, max_n=max_n, **options)
            found.append((path, described_from_graph(part, matches) if described else matches))
        return by_body(found)

    if is_database(source):
        with open_database(source) as db:
            yield in_database
    else:
        with open_with_bodies(source, graphs) as parts:
            yield in_file


def _hint_at_more(find: _Find, count: int) -> None:
    if find(False, count + 1, False).num_rows > count:
        print_error(
            "the pattern also fits where the vertices have further edges among them; "
            "--no-induced includes those",
            "note",
        )


def _print(matches: pa.Table, limit: int, destination: Destination) -> None:
    from loom.cli._match_rows import labelled

    shown = matches.slice(0, limit or None)
    with destination.text() as file:
        if shown.num_rows:
            write_text(labelled(shown), file)
        if shown.num_rows < matches.num_rows:
            print("More matches follow: --limit 0 shows all, and --count counts them.", file=file)
        else:
            print(f"{shown.num_rows:,} {'match' if shown.num_rows == 1 else 'matches'}", file=file)
