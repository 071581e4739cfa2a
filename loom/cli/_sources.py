"""Opens the model, graph file or database that a command reads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from loom.cli._paths import code_dialect, is_code, is_database, is_model, name_of, require_readable
from loom.errors import ArgumentError

if TYPE_CHECKING:
    from loom import Database, Graph

_NAMES_SHOWN = 8


def read_file(path: Path, graphs: Sequence[str] = (), *, whole: bool = False) -> Graph:
    """The graph in a model, LLVM IR, MLIR or a graph file. `graphs` is the user's `--graph`.

    Only a `whole` graph keeps its model, with the weights. Another has its bodies ready to store.
    """
    require_readable(path)
    if graphs:
        raise ArgumentError(f"--graph chooses within a database, and {path} is not one")
    if is_code(path):
        code: Graph = code_dialect(path).load(path)
        return code
    if not is_model(path):
        from loom.graph.files import read_graph

        return read_graph(path)

    from loom.dialects.onnx import load
    from loom.sql.stored.bodies import detach_model

    graph = load(path)
    if not whole:
        detach_model(graph)
    return graph


@contextmanager
def open_database(path: Path, graphs: Sequence[str] = ()) -> Iterator[Database]:
    """A database, read-only; for any other file, one in memory that holds its graph and bodies."""
    from loom import Database

    if is_database(path):
        with Database(path, read_only=True) as db:
            for name in graphs:
                db[name]  # an unknown name is refused, with the nearest known ones
            yield db
    else:
        graph = read_file(path, graphs)
        with Database() as db:
            db.add(name_of(path), graph)
            yield db


@contextmanager
def open_graph(path: Path, graphs: Sequence[str] = ()) -> Iterator[tuple[str, Graph]]:
    """One graph and its name. A stored graph stays in its database."""
    if is_database(path):
        with open_database(path) as db:
            name = _only(path, graphs or db.names)
            yield name, db[name]
    else:
        graph = read_file(path, graphs)
        yield name_of(path), graph


@contextmanager
def open_with_bodies(path: Path, graphs: Sequence[str] = ()) -> Iterator[list[tuple[str, Graph]]]:
    """One graph, under the path "", and then its bodies and functions. They are for reading."""
    if is_database(path):
        with open_database(path) as db:
            stored = db[_only(path, graphs or db.names)]
            yield [("", stored), *stored.bodies.items()]
        return
    found = [("", main := read_file(path, graphs, whole=True))]
    if is_model(path):
        from loom.dialects.onnx import visit_bodies

        visit_bodies(main, lambda *body: found.append(body))
    yield found


def _only(path: Path, names: Sequence[str]) -> str:
    if not names:
        raise ArgumentError(f"{path} holds no graphs; add some with loom import")
    if len(names) > 1:
        shown = ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
        raise ArgumentError(f"choose one graph of {path} with --graph: {shown}")
    return names[0]
