"""From a file to a graph."""

from __future__ import annotations

import os
from contextlib import ExitStack
from pathlib import Path

import llvmlite
import pyarrow as pa
from llvmlite import binding

from loom import Graph
from loom.dialects.llvm._edges import all_uses, edge_table
from loom.dialects.llvm._listing import Listing
from loom.dialects.llvm._sources import source_columns
from loom.dialects.llvm._vertices import Vertices
from loom.dialects.llvm._walk import walk
from loom.errors import FileError


def load(path: str | os.PathLike[str]) -> Graph:
    """The graph of a module: bitcode if the file's name ends in `.bc`, and otherwise text."""
    with ExitStack() as stack:
        context = stack.enter_context(binding.create_context())
        module = stack.enter_context(_parse(Path(path), context))
        values, listing, triple = walk(module), Listing(str(module)), module.triple
        vertices = Vertices(values, listing)
        uses = all_uses(values, vertices)
        edges = edge_table(values, vertices, uses)
    sources = source_columns(values, vertices, listing, (uses.ids, uses.owners))
    # A phi may come to read itself.
    graph = Graph.from_arrow(pa.table(vertices.columns() | sources), edges, loops=True)
    graph.pmap.update(_type="llvm", _operand_type="use", triple=triple)
    for vertex, number in vertices.other_numbers.items():
        graph.pmap[vertex]["value"] = number
    return graph


def parse_text(text: str, context: binding.ContextRef) -> binding.ModuleRef:
    # To LLVM a null character is white space, but llvmlite would stop reading there.
    return binding.parse_assembly(text.replace("\0", " "), context)


def _parse(path: Path, context: binding.ContextRef) -> binding.ModuleRef:
    try:
        if path.suffix.lower() == ".bc":
            return binding.parse_bitcode(path.read_bytes(), context)
        return parse_text(path.read_text("utf-8-sig"), context)
    except OSError as error:
        raise FileError(f"cannot read {path}: {(error.strerror or str(error)).lower()}") from error
    except (RuntimeError, UnicodeDecodeError) as error:
        version = ".".join(map(str, binding.llvm_version_info))
        reader = f"LLVM {version} (llvmlite {llvmlite.__version__})"
        reason = str(error).strip().replace("<string>:", f"{path}:")
        raise FileError(f"{reader} cannot read {path}: {reason}") from error
