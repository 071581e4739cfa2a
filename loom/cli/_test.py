"""`loom test`: run the examples that rule files hold."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from loom.cli._functions import FunctionsOption
from loom.cli._options import ParamOption, parse_parameters
from loom.cli._output import described, printable
from loom.cli._rule_files import read_program
from loom.errors import ArgumentError, LoomError


def test(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Rule files.")],
    param: ParamOption = None,
    functions: FunctionsOption = None,
    saturate: Annotated[
        bool, typer.Option("--saturate", help="Read the rules as equalities, as `rewrite` can.")
    ] = False,
) -> None:
    """Run the `test` statements of rule files."""
    params = parse_parameters(param or [])

    from loom.engine.run_example import run_example

    programs = [read_program(file) for file in files]
    examples = [(program, own) for program in programs for own in program._statements.examples]
    if not examples:
        raise ArgumentError("there are no tests; write one as `test name: Neg(Neg(x)) -> x.`")
    failed = 0
    for program, example in examples:
        apply = program.saturate if saturate else program.rewrite
        try:
            fault = run_example(example, partial(apply, params=params), params)
        except LoomError as error:
            fault = described(error)
        if fault:
            failed, place = failed + 1, example.place.error("")
            print(printable(f"FAILED {example.name} ({place.file}, line {place.line})"))
            print(*(printable(f"  {line}") for line in fault.split("\n")), sep="\n")
    print(f"{len(examples) - failed:,} passed" + f", {failed:,} failed" * bool(failed))
    raise typer.Exit(1 if failed else 0)
