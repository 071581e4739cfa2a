"""The list of commands, and how their errors reach the user."""

from __future__ import annotations

import sys
import warnings
from typing import Annotated

import typer

from loom.cli._cost import cost
from loom.cli._diff import diff
from loom.cli._export import export
from loom.cli._import import import_
from loom.cli._match import match
from loom.cli._mine import mine
from loom.cli._optimize import optimize
from loom.cli._output import described, print_error
from loom.cli._paths import reason
from loom.cli._query import query
from loom.cli._rewrite import rewrite
from loom.cli._sql import sql
from loom.cli._stats import stats
from loom.cli._test import test
from loom.cli._view import view
from loom.errors import LoomError
from loom.interrupts import interruptible

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # patterns are full of brackets, and plain help starts faster
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("import")(import_)
app.command()(match)
app.command()(rewrite)
app.command()(query)
app.command()(test)
app.command()(sql)
app.command()(stats)
app.command()(cost)
app.command()(mine)
app.command()(view)
app.command()(diff)
app.command()(export)
app.command()(optimize)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("loom", version("loom-graph"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Match and rewrite graphs with patterns, compiled to SQL."""


def run_app() -> None:
    try:
        with interruptible(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print_error(str(message), "warning")
            app(prog_name="loom")
    except LoomError as error:
        print_error(described(error))
        sys.exit(1)
    except OSError as error:
        print_error(f"{error.filename}: {reason(error)}" if error.filename else reason(error))
        sys.exit(1)
