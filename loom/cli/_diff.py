"""`loom diff`: what changed in the structure of a graph, whatever the names and the order."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loom.cli._destination import Destination
from loom.cli._options import Format, FormatOption, OutputOption
from loom.cli._output import print_error, printable
from loom.cli._paths import is_database, is_model, require_readable
from loom.cli._sources import open_graph, read_file
from loom.cli._writing import check_target
from loom.errors import FileError, GraphError

if TYPE_CHECKING:
    from loom.diff.structure import Structure
    from loom.diff.wording import Edit


def diff(
    old: Annotated[
        Path,
        typer.Argument(
            metavar="OLD", help="An ONNX model, LLVM IR, MLIR, a graph file or a database."
        ),
    ],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The same, after the change.")],
    graph: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="The graph in a database. Give two for OLD and NEW."),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="A property that does not count. Repeatable."),
    ] = None,
    in_full: Annotated[bool, typer.Option("--all", help="List every edit of each change.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Exit with 1 if they differ.")] = False,
    view: Annotated[
        bool, typer.Option("--view", help="Draw the changes in the browser, or as -o FILE.html.")
    ] = False,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Show what changed in structure, whatever the names and the order of nodes."""
    view = view or (output is not None and output.suffix.lower() in (".html", ".htm"))
    if view and format is not None:
        raise typer.BadParameter("--format does not go with a picture")
    for path in (old, new):
        require_readable(path)
    if output is not None:
        check_target(output, old, new)
    destination = Destination(None, format, None if view else output)

    from loom.diff.compare import compare
    from loom.diff.wording import edits_by_change, lines

    structures = _structures([old, new], graph or [], with_data="data" not in (ignore or ()))
    for structure in structures:
        structure.ignore(ignore or ())
    changes = edits_by_change(difference := compare(*structures))
    if destination.format is Format.TABLE:
        with destination.text() as file:
            for line in lines(changes, in_full=in_full):
                print(printable(line), file=file)
    else:
        _write_rows(changes, destination)
    if view:
        from loom.diff.picture import picture
        from loom.view.show import show

        show([picture(f"{old.name} → {new.name}", difference)], output)
    if check and changes:
        raise typer.Exit(1)


def _structures(paths: list[Path], graphs: list[str], *, with_data: bool) -> list[Structure]:
    from loom.diff.bodies import body_paths, structure_with_bodies
    from loom.diff.structure import structure_of

    databases = sum(map(is_database, paths))
    if len(graphs) > databases:
        raise typer.BadParameter("give --graph at most once for each database")
    structures, names = [], iter(graphs * 2)
    with ExitStack() as stack:
        sides, has_bodies = [], True
        for path in paths:
            if is_database(path):
                _, graph = stack.enter_context(open_graph(path, [next(names)] if graphs else []))
                has_bodies &= bool(getattr(graph, "bodies", None))
            else:
                graph = read_file(path, whole=True)
                has_bodies &= is_model(path)
            sides.append((path, graph))
        for path, graph in sides:
            with _reading_data(path, with_data):
                read = structure_with_bodies if has_bodies else structure_of
                structure = read(graph, with_data=with_data)
            is_onnx = graph.pmap.get("_type") == "onnx"
            if is_onnx and not has_bodies and any(any(body_paths(p)) for p in structure.props):
                print_error(f"the bodies in {path} are compared only by their size", "warning")
            structures.append(structure)
    return structures


@contextmanager
def _reading_data(path: Path, with_data: bool) -> Iterator[None]:
    try:
        yield
    except (FileError, GraphError) as error:
        if not with_data:
            raise
        raise FileError(
            f"cannot compare the tensors of {path}: {error}. Give --ignore data to compare the rest"
        ) from error


def _write_rows(changes: list[list[Edit]], destination: Destination) -> None:
    import pyarrow as pa

    names = ("kind", "vertex", "what", "old", "new")
    schema = pa.schema([("change", pa.int64()), *((name, pa.string()) for name in names)])
    rows = [
        {"change": number} | {name: printable(getattr(edit, name)) or None for name in names}
        for number, edits in enumerate(changes, 1)
        for edit in edits
    ]
    destination.write(pa.Table.from_pylist(rows, schema))
