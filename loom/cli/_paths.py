"""What a path given to a command holds."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from types import ModuleType

from loom.errors import FileError

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")
CODE_SUFFIXES = {".ll": "llvm", ".bc": "llvm", ".mlir": "mlir"}
"""Of compilers' files, each with the dialect that loads and saves them."""


def require_readable(path: Path) -> None:
    try:
        path.stat()
    except OSError as error:
        raise FileError(f"cannot read {path}: {reason(error)}") from error


def reason(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


def is_database(path: Path) -> bool:
    """The suffix counts too, so that a damaged database is reported as one."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(12)[8:] == b"DUCK" or path.suffix.lower() in (".duckdb", ".db")


def is_code(path: Path) -> bool:
    return not path.is_dir() and path.suffix.lower() in CODE_SUFFIXES


def code_dialect(path: Path) -> ModuleType:
    return import_module(f"loom.dialects.{CODE_SUFFIXES[path.suffix.lower()]}")


def is_model(path: Path) -> bool:
    """Anything that is of no other kind is tried as ONNX, which has several suffixes in use."""
    others = (".json", ".graphml", *TABLE_SUFFIXES, *CODE_SUFFIXES)
    return not path.is_dir() and path.suffix.lower() not in others


def name_of(path: Path) -> str:
    if is_model(path) or is_code(path):
        return path.stem

    from loom.graph.files import graph_name

    return graph_name(path.absolute())


def files_of(path: Path) -> list[Path]:
    """What a source consists of, vertices first. A table may be a folder of Parquet parts."""
    if not path.is_dir() and path.suffix.lower() not in TABLE_SUFFIXES:
        return [path]

    from loom.graph.files.locate import sidecar_of, table_pair

    try:
        vertices, edges = table_pair(path)
    except (FileError, OSError):  # reading it will say what is wrong
        return [path]
    if vertices is None:
        return [edges]
    sidecars = [] if vertices.suffix.lower() == ".parquet" else [sidecar_of(vertices)]
    return [vertices, edges, *filter(Path.exists, sidecars)]


def identity(path: Path) -> Path:
    """One path for a graph, however it was named.

    A link to a file is not followed, since model caches link good names to nameless blobs.
    """
    first = files_of(path)[0]
    return first.parent.resolve() / first.name
