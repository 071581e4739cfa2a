"""Arguments and options that several commands share."""

from __future__ import annotations

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    PARQUET = "parquet"


SourceArgument = Annotated[
    Path,
    typer.Argument(
        metavar="SOURCE", help="An ONNX model, LLVM IR, MLIR, a graph file or a database."
    ),
]
GraphOption = Annotated[
    str | None, typer.Option("--graph", metavar="NAME", help="The graph to use, in a database.")
]
GraphsOption = Annotated[
    list[str] | None,
    typer.Option("--graph", metavar="NAME", help="Only this graph of a database; may be repeated."),
]
UnlessOption = Annotated[
    list[str] | None,
    typer.Option(metavar="PATTERN", help="No match where this is found too. Repeatable."),
]
WhereOption = Annotated[
    str | None, typer.Option(metavar="CONDITION", help="Such as 'len(x.shape) == 2'.")
]
ParamOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="The value of $NAME, as JSON or text. Repeatable."),
]
SizeOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=N", help="The number for an input's named size. Repeatable."),
]
FactsOption = Annotated[
    Path | None,
    typer.Option(metavar="FOLDER", help="Has NAME.csv, .parquet or .facts for each input."),
]
FormatOption = Annotated[
    Format | None, typer.Option("--format", help="By default the output's suffix, or a table.")
]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file.")
]
LimitOption = Annotated[int, typer.Option(min=0, metavar="N", help="Rows in a table; 0 for all.")]


def parse_parameters(pairs: list[str]) -> dict[str, Any]:
    """The values of `--param NAME=VALUE`: JSON where they parse as that, else text."""
    params: dict[str, Any] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not name or not equals:
            raise typer.BadParameter(f"--param takes NAME=VALUE, not {pair!r}")
        if name in params:
            raise typer.BadParameter(f"--param {name} is given twice")
        try:
            params[name] = json.loads(text, parse_constant=str)
        except (ValueError, RecursionError):
            params[name] = text
    return params


def parse_sizes(pairs: list[str]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for pair in pairs:
        name, _, digits = pair.rpartition("=")
        if not name or not digits.isdecimal():
            raise typer.BadParameter(f"--size takes NAME=N, such as batch=1, not {pair!r}")
        if name in sizes:
            raise typer.BadParameter(f"--size {name} is given twice")
        sizes[name] = int(digits)
    return sizes
