"""`loom rewrite`: apply rules to a model, a graph file or the graphs of a database."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loom.cli._compare import comparison
from loom.cli._functions import FunctionsOption, registered
from loom.cli._options import (
    FactsOption,
    GraphsOption,
    ParamOption,
    SourceArgument,
    UnlessOption,
    WhereOption,
    parse_parameters,
)
from loom.cli._output import printable
from loom.cli._paths import (
    CODE_SUFFIXES,
    code_dialect,
    is_code,
    is_database,
    is_model,
    require_readable,
)
from loom.cli._rewrite_database import rewrite_database
from loom.cli._rewrite_steps import GraphEdit, one_rule, rule_file
from loom.cli._rule_files import read_program
from loom.cli._saturate import SaturateStep
from loom.cli._sources import read_file
from loom.cli._writing import check_target
from loom.errors import ArgumentError

if TYPE_CHECKING:
    from loom import Graph


def rewrite(
    source: SourceArgument,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="Where to write the result. A database changes in place.",
        ),
    ] = None,
    rules: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A rule file, to apply to a fixed point.")
    ] = None,
    select: Annotated[
        str | None, typer.Option(metavar="PATTERN", help="What to find: a term, or AQL.")
    ] = None,
    rewrite: Annotated[
        str | None, typer.Option(metavar="PATTERN", help="What to put in its place, in one pass.")
    ] = None,
    where: WhereOption = None,
    unless: UnlessOption = None,
    param: ParamOption = None,
    functions: FunctionsOption = None,
    facts: FactsOption = None,
    safe: Annotated[
        bool | None,
        typer.Option(
            "--safe/--no-safe",
            help="Skip matches that would damage the graph, as by cutting off a use. On for ONNX.",
            show_default=False,
        ),
    ] = None,
    max_iterations: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Stop --rules after so many rounds.")
    ] = None,
    saturate: Annotated[
        bool,
        typer.Option("--saturate", help="Read --rules as equalities, and keep the cheapest form."),
    ] = False,
    max_nodes: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Stop --saturate at so many e-nodes.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check/--no-check", help="Write only what onnx.checker accepts.")
    ] = True,
    compare: Annotated[
        bool, typer.Option("--compare", help="Write only if the outputs agree in onnxruntime.")
    ] = False,
    tolerance: Annotated[
        float, typer.Option(min=0, help="For --compare: absolute up to 1, relative above.")
    ] = 1e-4,
    snapshots: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a page that shows each step.")
    ] = None,
    graph: GraphsOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Report what the rules would do, and write nothing.")
    ] = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Print the atoms and actions of --rules, and stop.")
    ] = False,
) -> None:
    """Apply a rule file, or one rule once, and write the result."""
    require_readable(source)
    params = parse_parameters(param or [])
    if explain:
        if rules is None:
            raise typer.BadParameter("--explain goes with --rules")
        for line in read_program(rules).explain(params).split("\n"):
            print(printable(line))
        return
    saturation = None
    if saturate:
        if rules is None:
            raise typer.BadParameter("--saturate goes with --rules")
        if facts or snapshots:
            raise typer.BadParameter("--saturate does not go with --facts or --snapshots")
        saturation = SaturateStep(read_program(rules), params, max_nodes, max_iterations)
    elif max_nodes:
        raise typer.BadParameter("--max-nodes goes with --saturate")
    if is_database(source):
        others = (output, select, rewrite, where, unless or None, safe, snapshots, compare or None)
        if rules is None or any(option is not None for option in others):
            raise typer.BadParameter(
                f"{source} is a database, which --rules changes in place. With that go only "
                "--graph, --dry-run, --param, --facts, --max-iterations, --saturate and --max-nodes"
            )
        if saturation:
            saturation.change_database(source, graph or None, dry_run)
        else:
            rewrite_database(source, graph or None, rules, params, facts, max_iterations, dry_run)
        return
    if graph:
        raise ArgumentError(f"--graph chooses within a database, and {source} is not one")
    if output is None and not dry_run:
        raise typer.BadParameter("give --output, or --dry-run")
    _check_paths(source, output, rules, facts, snapshots)
    is_onnx, output = is_model(source), None if dry_run else output
    if compare and not is_onnx:
        raise typer.BadParameter(f"--compare runs ONNX models, and {source} is not one")
    if rules is not None:
        if unless or any(option is not None for option in (select, rewrite, where, safe)):
            raise typer.BadParameter(
                "--rules does not go with --select, --rewrite, --where, --unless or --safe"
            )
        if saturation:
            step: GraphEdit = saturation.change_graph
        else:
            step = rule_file(rules, params, facts, max_iterations, snapshots)
    elif select is None or rewrite is None:
        raise typer.BadParameter("give --rules, or both --select and --rewrite")
    elif facts:
        raise typer.BadParameter("--facts goes with --rules, whose file declares the inputs")
    elif max_iterations:
        raise typer.BadParameter("--max-iterations goes with --rules; --select is one pass")
    else:
        options = {"where": where, "unless": unless or None, "params": params}
        options["functions"] = registered().functions
        step = one_rule(select, rewrite, snapshots, safe=safe, **options)

    if is_onnx:
        _rewrite_model(source, output, step, tolerance if compare else None, check)
    else:
        from loom import write_graph

        step(loaded := read_file(source))
        if output is not None:
            (code_dialect(output).save if is_code(output) else write_graph)(loaded, output)


def _check_paths(
    source: Path,
    output: Path | None,
    rules: Path | None,
    facts: Path | None,
    snapshots: Path | None,
) -> None:
    for target in filter(None, (output, snapshots)):
        check_target(target, source, rules=[rules] if rules else [], facts=facts)
    if output is None:
        return
    if snapshots and snapshots.resolve() == output.resolve():
        raise typer.BadParameter("--snapshots and --output name the same file")
    if is_model(source) and not is_model(output):
        raise typer.BadParameter("a model is written as a model: give an output such as out.onnx")
    suffixes = (*CODE_SUFFIXES, ".json", ".csv", ".parquet")
    if not is_model(source) and output.suffix.lower() not in suffixes:
        raise typer.BadParameter(f"give an output whose name ends in one of {', '.join(suffixes)}")


def _rewrite_model(
    source: Path, output: Path | None, step: GraphEdit, tolerance: float | None, check: bool
) -> None:
    """With a `tolerance`, the two models are compared."""
    from loom.dialects import onnx
    from loom.dialects.onnx._save import Built
    from loom.engine.progress import Progress

    require_agreement = None if tolerance is None else comparison(source, tolerance)
    with Progress() as progress:
        progress.status = f"reading {source}"
        graph: Graph = onnx.load(source)
    step(graph)
    built = Built(graph)
    if require_agreement:
        require_agreement(built)
    if output is None:
        return
    with Progress() as progress:
        progress.status = f"writing {output}"
        built.write(output, check=check)
    before = graph.pmap["opsets"].get("")
    for entry in built.model.opset_import:
        if not entry.domain and before not in (None, entry.version):
            print(f"Converted from opset {before} to {entry.version}.")
