"""Arguments and options that several commands share."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    PARQUET = "parquet"


SourceArgument = Annotated[
    Path, typer.Argument(metavar="SOURCE", help="An ONNX model, a graph file or a database.")
]
GraphOption = Annotated[
    str | None, typer.Option("--graph", metavar="NAME", help="The graph to use, in a database.")
]
GraphsOption = Annotated[
    list[str] | None,
    typer.Option("--graph", metavar="NAME", help="Only this graph of a database; may be repeated."),
]
FormatOption = Annotated[
    Format | None, typer.Option("--format", help="By default the output's suffix, or a table.")
]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file.")
]
LimitOption = Annotated[int, typer.Option(min=0, metavar="N", help="Rows in a table; 0 for all.")]
