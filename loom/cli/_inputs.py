"""Every file that a command reads, including those that its arguments only lead to."""

from __future__ import annotations

import glob
import json
import os
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from loom.cli._paths import files_of, is_code, is_database, is_model
from loom.cli._rule_files import read_program, rule_path
from loom.cli._sources import open_database, read_file
from loom.errors import FileError

_STORED_MODELS = """
SELECT DISTINCT props ->> '_source' AS model, props ->> '_weight_checksums' AS weights
FROM graphs WHERE type = 'onnx' AND model <> ''
"""
_BARE_FILE_NAME = re.compile(r"\w+(\.\w+)+")


class Input(NamedTuple):
    path: Path
    role: str
    """What it is to the user, such as "the input"."""


class QueryFiles(NamedTuple):
    read: list[Path]
    written: list[Path]


def parts_of_source(source: Path) -> Iterator[Input]:
    """What is read as the source itself, even if it appears only later. Nothing is parsed."""
    files = files_of(source)
    for file in files:
        yield Input(file, "the input")
    if is_database(source):
        yield Input(Path(f"{source.resolve()}.wal"), "the log of the input")
    elif len(files) > 1 and files[0].suffix.lower() != ".parquet":
        from loom.graph.files.locate import sidecar_of

        yield Input(sidecar_of(files[0]), "the input")


def named_by_source(source: Path) -> Iterator[Input]:
    """A table's parts, a model's external weights, and the models that stored graphs need."""
    if is_database(source):
        with open_database(source) as db:
            rows = db.sql(_STORED_MODELS).fetchall()
        for model, weights in rows:
            yield from _needed_model(Path(model), None if weights is None else json.loads(weights))
    elif is_model(source):
        for file in _weight_files(source):
            yield Input(file, f"a file of weights of {source}")
    elif not is_code(source):
        yield from _named_by_graph_file(source)


def named_by_rules(rules: Path, facts: Path | None) -> Iterator[Input]:
    from loom.language.statements import used_files

    if not rule_path(rules).is_file():  # a pipe can be read only once
        return
    for file in used_files(rule_path(rules)):
        yield Input(file, "a rule file that the command reads")
    if facts is not None:
        from loom.cli._fact_files import FactFiles

        for file in FactFiles(read_program(rules), facts).files:
            yield Input(file, "a file of facts that the command reads")


def files_in_query(text: str) -> QueryFiles:
    """The files that a query's strings and names stand for, as in `FROM 'a.csv'` or `COPY`."""
    from sqlglot import TokenType, tokenize
    from sqlglot.errors import TokenError

    found = QueryFiles([], [])
    try:
        tokens = tokenize(text, read="duckdb")
    except TokenError:  # running it will say what is wrong
        return found
    for before, token in pairwise(tokens):
        if token.token_type in (TokenType.STRING, TokenType.IDENTIFIER):
            name = token.text
        elif bare := _BARE_FILE_NAME.match(text, token.start):
            name = bare[0]
        else:
            continue
        name = os.path.expanduser(name)
        if before.text.upper() == "TO":
            found.written.append(Path(name))
        elif Path(name).suffix or before.token_type is TokenType.L_PAREN:
            found.read.extend(map(Path, glob.glob(glob.escape(name))))
            found.read.extend(map(Path, glob.glob(name, recursive=True)))
    return found


def _named_by_graph_file(source: Path) -> Iterator[Input]:
    from loom.graph.files.locate import parts_of

    files = []
    for table in files_of(source):
        files += parts_of(table) if table.is_dir() else [table]
    for file in files:
        yield Input(file, "the input")
    # Few graph files name a model, and a search is much quicker than reading the graph.
    if any(b'"_source"' in file.read_bytes() for file in files if file.is_file()):
        own = read_file(source).pmap
        if own.get("_type") == "onnx" and isinstance(own.get("_source"), str):
            yield from _needed_model(Path(own["_source"]), own.get("_weight_checksums"))


def _needed_model(model: Path, weights: Iterable[str] | None) -> Iterator[Input]:
    """`weights` are the names of its files of weights, if the graph has recorded them."""
    yield Input(model, "the model that a graph of the input needs")
    files = _weight_files(model) if weights is None else [model.parent / name for name in weights]
    for file in files:
        yield Input(file, f"a file of weights of {model}")


def _weight_files(model: Path) -> list[Path]:
    if not model.is_file():  # a pipe can be read only once
        return []

    from loom.dialects.onnx._checksums import weight_files
    from loom.dialects.onnx._source import read_source

    try:
        names = weight_files(read_source(model).model)
    except FileError:  # loading it will say what is wrong
        return []
    return [folder / name for folder in {model.parent, model.resolve().parent} for name in names]
