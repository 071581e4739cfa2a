"""`loom sql`: run a query on the views of a model, a graph file or a database."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from loom.cli._destination import Destination
from loom.cli._inputs import files_in_query
from loom.cli._options import (
    Format,
    FormatOption,
    GraphOption,
    LimitOption,
    OutputOption,
    SourceArgument,
)
from loom.cli._output import printable
from loom.cli._paths import is_database
from loom.cli._sources import open_database
from loom.cli._writing import check_target
from loom.errors import LoomError, QueryError


def sql(
    source: SourceArgument,
    text: Annotated[
        str, typer.Argument(metavar="QUERY", help="SQL on graphs, vertices, edges and degrees.")
    ],
    graph: GraphOption = None,
    limit: LimitOption = 50,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Run a SQL query on graphs."""
    if not text.strip():
        raise typer.BadParameter("the query is empty")
    files = files_in_query(text)
    for target in files.written:
        check_target(target, source, others=files.read)
    destination = Destination(source, format, output, others=files.read)
    limit = destination.row_limit(limit)

    with open_database(source, [] if graph is None else [graph]) as db, _as_query_error():
        name = graph if is_database(source) else db.names[0]
        only = None if name is None else db._directory.chosen(name)
        relation = db._run(text, None, {}, only)
        if relation is None:
            return
        json_columns = [i for i, kind in enumerate(relation.types) if str(kind) == "JSON"]
        table = (relation.limit(limit + 1) if limit else relation).to_arrow_table()
    if destination.format is Format.TABLE and table.column_names[:1] == ["explain_key"]:
        # A plan is a drawing of many lines, which a cell would put on one.
        with destination.text() as file:
            for plan in table.columns[-1].to_pylist():
                print(*map(printable, str(plan).splitlines()), sep="\n", file=file)
        return
    destination.write(table.slice(0, limit or None), json_columns)
    if limit and table.num_rows > limit:
        print("More rows follow: --limit 0 shows all.")


@contextmanager
def _as_query_error() -> Iterator[None]:
    """A relation runs only when it is read, and then raises DuckDB's own errors."""
    try:
        yield
    except LoomError:
        raise
    except Exception as error:
        if "Query interrupted" in str(error):  # how DuckDB reports Ctrl-C
            raise KeyboardInterrupt from None
        raise QueryError(str(error)) from error
