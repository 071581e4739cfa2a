"""From a graph to a file that LLVM has parsed, verified and printed."""

from __future__ import annotations

import os
import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import binding

from loom.atomic import output_file
from loom.dialects.llvm._listing import joined
from loom.dialects.llvm._load import parse_text
from loom.dialects.llvm._tables import Tables
from loom.dialects.llvm._write import NEW_NAME, Lines, Writer
from loom.errors import GraphError


def save(graph: Any, path: str | os.PathLike[str]) -> None:
    """Write bitcode if the file's name ends in `.bc`, and otherwise text.

    If LLVM's verifier refuses the module, this raises `GraphError` and writes nothing.
    """
    if graph.pmap.get("_type") != "llvm":
        raise GraphError("this graph did not come from LLVM IR")
    tables = Tables(graph)
    if tables.are("module").sum() != 1:
        raise GraphError("this graph lacks its module's text; load or import the module again")
    writer = Writer(tables)
    lines = writer.lines()
    text = joined(lines.texts, np.array([len(lines.rows)]), "\n")[0].as_py()
    with ExitStack() as stack:
        context = stack.enter_context(binding.create_context())
        try:
            module = stack.enter_context(parse_text(text, context))
            module.verify()
        except RuntimeError as error:
            raise _blamed(str(error).strip(), tables, lines, writer) from None
        is_bitcode = Path(path).suffix.lower() == ".bc"
        data = module.as_bitcode() if is_bitcode else str(module).encode()
    with output_file(Path(path)) as draft:
        draft.write_bytes(data)


def _blamed(message: str, tables: Tables, lines: Lines, writer: Writer) -> GraphError:
    """The parser gives a line. The verifier prints the instructions at fault."""
    reason = f"LLVM refuses the module, so nothing is written: {message}"
    if place := re.search(r"<string>:(\d+):\d+: ", message):
        number = int(place[1]) - 1 - lines.texts[0].as_py().count("\n")
        row = lines.rows[min(max(number, 0), len(lines.rows) - 1)]
        return tables.error(row, reason.replace(place[0], ""))
    new = re.search(rf"%{re.escape(NEW_NAME)}(?:\d+\.)*(\d+)", message)
    if new and int(new[1]) in tables.ids[writer.changed]:
        return tables.error(int(tables.ids.searchsorted(int(new[1]))), reason)
    # The verifier numbers values and metadata in its own way.
    shown = {_without_numbers(line) for line in message.split("\n")}
    (changed,) = np.isin(lines.rows, writer.changed).nonzero()
    for row, text in zip(lines.rows[changed], lines.texts.take(changed).to_pylist(), strict=True):
        if _without_numbers(text) in shown:
            return tables.error(row, reason)
    if len(writer.changed):
        return tables.error(writer.changed[0], f"it is the first that has changed, and {reason}")
    return GraphError(reason)


def _without_numbers(line: str) -> str:
    return re.sub(r"(?<=[%!#])\d+", "", line).strip()
