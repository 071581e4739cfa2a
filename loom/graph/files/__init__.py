"""Graph files: NetworkX node-link JSON, GraphML, and vertex and edge tables as CSV or Parquet."""

from __future__ import annotations

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from loom.codec import UnstorableError
from loom.errors import ArgumentError, FileError
from loom.graph.bulk import collector_paused
from loom.graph.files.locate import DOCUMENTS, find_graphs, graph_name, table_pair
from loom.graph.graph import Graph
from loom.graph.to_arrow import tables_of

__all__ = ["find_graphs", "graph_name", "read_graph", "write_graph"]

# Loaded on first use, so that only Parquet pays for importing pyarrow.parquet.
_FORMATS = {"json": "node_link", "csv": "csv_tables", "parquet": "parquet_tables"}


def read_graph(path: str | os.PathLike[str]) -> Graph:
    """Read a `.json` or `.graphml` file, or a pair of tables given as their folder or either file.

    A table of edges alone is a graph too.
    """
    path = Path(path)
    try:
        path.stat()
        with collector_paused():
            if (reader := DOCUMENTS.get(path.suffix.lower())) and not path.is_dir():
                graph: Graph = import_module(f"{__name__}.{reader}").read(path)
            else:
                vertices, edges = table_pair(path)
                format = "parquet" if edges.suffix.lower() == ".parquet" else "csv"
                graph = _module(format).read(vertices, edges)
    except OSError as error:
        raise FileError(f"{error.filename or path}: {error.strerror or error}") from error
    except RecursionError:
        raise FileError(f"{path}: a value is nested too deeply") from None
    return graph


def write_graph(graph: Any, path: str | os.PathLike[str], format: str | None = None) -> None:
    """Write a graph of any host, wholly or not at all.

    `format` is "json" for a file, or "csv" or "parquet" for a folder of tables. By default it is
    the path's suffix.
    """
    path = Path(path)
    chosen = path.suffix[1:] if format is None else format
    if not isinstance(chosen, str) or chosen.lower() not in _FORMATS:
        problem = f"{path} names no format" if format is None else f"unknown format {format!r}"
        raise ArgumentError(f"{problem}: pass format='json', 'csv' or 'parquet'")
    try:
        with collector_paused(), tables_of(graph) as tables:
            _module(chosen.lower()).write(tables, path)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror or error}") from error
    except (FileError, ArgumentError, UnstorableError) as error:
        raise FileError(f"cannot write {path}: {error}") from None


def _module(format: str) -> Any:
    return import_module(f"{__name__}.{_FORMATS[format]}")
