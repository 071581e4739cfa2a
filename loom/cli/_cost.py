"""`loom cost`: the arithmetic and the memory of ONNX models, by operator type."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from loom.cli._destination import Destination
from loom.cli._functions import FunctionsOption, registered
from loom.cli._options import Format, FormatOption, OutputOption, SizeOption, parse_sizes
from loom.cli._output import print_error, print_table
from loom.cli._paths import require_readable
from loom.cli._rule_files import rule_path
from loom.cli._sources import open_database
from loom.cli._writing import check_target
from loom.errors import ArgumentError

if TYPE_CHECKING:
    from loom import Database
    from loom.dialects.onnx._cost import Costs

_NAMES_SHOWN = 12


def cost(
    source: Annotated[
        Path,
        typer.Argument(metavar="SOURCE", help="An ONNX model, a folder of them, or a database."),
    ],
    size: SizeOption = None,
    rules: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your formulas, which use loom/cost.loom.")
    ] = None,
    functions: FunctionsOption = None,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Count the flops and bytes of each type of operator."""
    require_readable(source)
    models = sorted(path for path in source.rglob("*") if path.suffix.lower() == ".onnx")
    numbers = parse_sizes(size or [])
    rule_files = [] if rules is None else [rules]
    destination = Destination(None if models else source, format, output, rules=rule_files)
    if output is not None:
        check_target(output, *models)

    from loom import Program
    from loom.dialects.onnx._cost import Sizes, costs_of
    from loom.language.statements import LIBRARY

    sizes = Sizes(numbers)
    file = LIBRARY / "cost.loom" if rules is None else rule_path(rules)
    program = Program.read(file, registered().functions | {"sized": sizes.sized})
    with _database(source, models) as db:
        if not db.sql("FROM graphs WHERE type = 'onnx' LIMIT 1").fetchall():
            raise ArgumentError(f"{source} holds no ONNX model")
        costs = costs_of(db, program)
    _warn_of_names(numbers, sizes.seen)
    if sizes.has_unnamed:
        print_error("some costs are unknown, as sizes have no name or depend on data", "warning")
    if destination.format is Format.TABLE:
        with destination.text() as text:
            _print(costs, text)
    else:
        destination.write(costs.by_type)


@contextmanager
def _database(source: Path, models: list[Path]) -> Iterator[Database]:
    from loom import Database
    from loom.cli._sources import read_file

    with Database() if models else open_database(source) as db:
        for model in models:
            db.add(model.relative_to(source).with_suffix("").as_posix(), read_file(model))
        yield db


def _warn_of_names(given: Mapping[str, int], seen: set[str]) -> None:
    for name in given.keys() - seen:
        print_error(f"no model has a size named {name!r}", "warning")
    if names := sorted(seen - given.keys()):
        options = " ".join(f"--size {name}=N" for name in names[:_NAMES_SHOWN])
        more = f", and {len(names) - _NAMES_SHOWN:,} more" if names[_NAMES_SHOWN:] else ""
        print_error(
            f"some sizes are open, so some costs are unknown; give {options}{more}", "warning"
        )


def _print(costs: Costs, file: TextIO) -> None:
    def shown(value: Any) -> str:
        if value is None:
            return "?"
        return value if isinstance(value, str) else f"{value:,}"

    table = costs.by_type
    rows = list(zip(*table.to_pydict().values(), strict=True))
    figures = table.drop_columns(["graph", "type"]).to_pydict().values()
    rows.append(("total", "", *(None if None in own else sum(own) for own in figures)))
    print_table(table.column_names, ([*map(shown, row)] for row in rows), file)
    peaks = [costs.peaks.get(name, 0) for name in set(table["graph"].to_pylist())]
    known = [peak for peak in peaks if peak is not None]
    peak = max(known, default=0) if len(known) == len(peaks) else None
    where = ", in the graph with the most" if len(peaks) > 1 else ""
    print(f"\nPeak of live results: {shown(peak)} bytes{where}.", file=file)
