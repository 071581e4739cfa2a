"""`loom optimize`: simplify an ONNX model, and say what each rule did."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loom.cli._compare import comparison
from loom.cli._functions import FunctionsOption, registered
from loom.cli._options import SizeOption, parse_sizes
from loom.cli._output import print_table, printable
from loom.cli._pandas import without_pandas
from loom.cli._writing import check_target
from loom.errors import ArgumentError

if TYPE_CHECKING:
    from loom.dialects.onnx import Optimized
    from loom.dialects.onnx._save import Built


def _list_rules(asked: bool) -> None:
    if asked:
        from loom.dialects.onnx import RULES
        from loom.dialects.onnx.optimizer._branches import DESCRIPTION, INLINE_BRANCHES

        rules = {rule.name: rule.description for rule in RULES}
        rules[INLINE_BRANCHES] = DESCRIPTION
        print_table(["rule", "effect"], rules.items(), sys.stdout)
        raise typer.Exit


def optimize(
    context: typer.Context,
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="An ONNX file.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Without it, nothing is written."),
    ] = None,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help="Leave a rule out; may be repeated.")
    ] = None,
    rules: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A rule file to run as well; may be repeated."),
    ] = None,
    functions: FunctionsOption = None,
    size: SizeOption = None,
    opset: Annotated[
        int | None, typer.Option(metavar="N", help="Convert to exactly this opset, or refuse.")
    ] = None,
    convert: Annotated[
        bool, typer.Option(help="Raise the opset for fusions, and assume that no size is 0.")
    ] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Write only if the outputs agree in onnxruntime.")
    ] = False,
    tolerance: Annotated[
        float, typer.Option(min=0, help="For --check: absolute up to 1, relative above.")
    ] = 1e-4,
    list_rules: Annotated[
        bool,
        typer.Option("--list-rules", callback=_list_rules, is_eager=True, help="Show the rules."),
    ] = False,
) -> None:
    """Simplify an ONNX model and fuse its operators."""
    sizes = parse_sizes(size or [])
    if functions is None:  # only the user's own code could need pandas
        context.with_resource(without_pandas())
    if output is not None:
        check_target(output, model, rules=rules or ())

    from loom.dialects import onnx
    from loom.dialects.onnx._save import Built

    require_agreement = comparison(model, tolerance, sizes) if check else None
    try:
        result = onnx.optimize(
            model,
            skip=skip or (),
            convert=convert,
            rules=rules or (),
            functions=registered().functions,
            sizes=sizes,
            opset=opset,
        )
    except ArgumentError as error:
        raise typer.BadParameter(str(error)) from error
    built = Built(result.graph)
    _report(result, built)
    if require_agreement or output:
        built.require_as_valid_as_loaded()
    if require_agreement:
        require_agreement(built)
    if output:
        built.write(output)
    else:
        print("Nothing was written: give -o to keep the result.")


def _report(result: Optimized, built: Built) -> None:
    from loom.dialects.onnx._write import size_of
    from loom.dialects.onnx.optimizer._budget import count_nodes

    rows = [(name, f"{count:,}") for name, count in result.rewrites.items() if count]
    if rows:
        print_table(["rule", "rewrites"], rows, sys.stdout)
    else:
        print("No rule changed the model.")
    original = built.result.with_model(built.result.loaded, built.result.weights)
    print(f"\nBytes: {size_of(original):,} before, {size_of(built.result):,} after.")
    print(f"Nodes: {len(original.model.graph.node):,} before, {count_nodes(result.graph):,} after.")
    if result.converted:
        print("Converted from opset {} to {}.".format(*result.converted))
    for name, reason in result.left_out.items():
        print(printable(f"Left out {name}: {reason}."))
    if gain := result.gain:
        noun = "node" if gain.nodes == 1 else "nodes"
        fusions = ", ".join(f"{count:,} of {name}" for name, count in gain.fusions.items())
        print(
            f"With --convert: about {gain.nodes:,} {noun} at opset {gain.opset}, by {fusions}. "
            "Older runtimes may not load that model."
        )
