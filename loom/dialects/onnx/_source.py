"""The model that a graph came from, which holds all that the graph's properties leave out."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from loom.dialects.onnx._checksums import (
    WEIGHTS_KEY,
    changed_files,
    checksum_of,
    weight_checksums,
    weight_files,
)
from loom.dialects.onnx._shapes import read_types
from loom.dialects.onnx._weights import Weights
from loom.errors import ArgumentTypeError, FileError, GraphError
from loom.threads import beside

_PARTS = ("input", "initializer", "sparse_initializer", "node", "output")
STEPS = "_steps"
"""A stored body's property that says where in its model it is."""


class Source(str):
    """A model's absolute path, or "" if it has none, with the untouched model attached.

    As a string it can be a graph property: copies of the graph share the model, while whatever
    stores the graph keeps only the path, and never the weights. `checksum` then tells whether
    the file at that path is still the same.
    """

    model: onnx.ModelProto
    weights: Weights
    """The data of the model's large embedded tensors."""
    checksum: str | None
    loaded: onnx.ModelProto
    """The whole model as it was read, before any change."""
    has_new_bodies = False
    bodies: Mapping[str, Any] | None = None
    """The graphs of its bodies, if they came out of a database and are not yet part of `model`."""

    def with_model(self, model: onnx.ModelProto, weights: Weights) -> Source:
        """Another model that no file holds, whose external weights are found from this path."""
        source = Source(self)
        source.model, source.weights, source.checksum = model, weights, None
        source.loaded = self.loaded
        return source

    @cached_property
    def digests(self) -> dict[str, str | None]:
        """Those of its constants that have been hashed, by origin."""
        return {}

    @cached_property
    def types(self) -> dict[str, dict[str, Any]]:
        """Each value's `dtype` and `shape`, kept so that saving need not infer them again."""
        return read_types(self.model)[0]

    def checksums(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """What a database adds to the graph's own properties, to notice changed weights."""
        return {} if WEIGHTS_KEY in stored else {WEIGHTS_KEY: weight_checksums(self, self.model)}

    def part(self, origin: Any) -> tuple[str, int, Any]:
        """The kind, position and proto that a vertex's `_origin` names."""
        kind, _, position = str(origin).partition("/")
        if kind in _PARTS and position.isdecimal():
            parts = getattr(self.model.graph, kind)
            if int(position) < len(parts):
                return kind, int(position), parts[int(position)]
        raise ValueError(f"its _origin {origin!r} is no part of the model")

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def read_source(model: str | os.PathLike[str] | onnx.ModelProto) -> Source:
    """Read a model, but not its external weights."""
    with reading_source(model) as source:
        return source


@contextmanager
def reading_source(model: str | os.PathLike[str] | onnx.ModelProto) -> Iterator[Source]:
    """Likewise, but the `checksum` is computed while the block runs, and set when it ends."""
    if isinstance(model, onnx.ModelProto):
        source = Source()
        source.weights, source.checksum = Weights(), None
        source.model = source.loaded = source.weights.copy(model)  # the caller may change theirs
        yield source
        return
    if not isinstance(model, str | os.PathLike):
        raise ArgumentTypeError(
            f"load takes a path or an onnx.ModelProto, not {type(model).__name__}"
        )
    try:
        data = _read_file(Path(model))
    except OSError as error:
        raise unreadable(model, (error.strerror or str(error)).lower()) from error
    if not data:
        raise unreadable(model, "the file is empty")
    if bytes(data[:64]).startswith(b"version https://git-lfs"):
        raise unreadable(model, "it is a Git LFS pointer; run git lfs pull to get the model")
    source = Source(os.path.abspath(model))
    source.weights, source.checksum = Weights(), None
    with beside(lambda: checksum_of([data])) as finish_checksum:
        try:
            source.model = source.loaded = source.weights.parse(data)
        except DecodeError as error:
            raise unreadable(model, "it is not an ONNX model, or it is cut short") from error
        yield source
        source.checksum = finish_checksum()


def _read_file(path: Path) -> memoryview:
    """A copy, since the file may change. NumPy asks for large pages, which fill much faster."""
    with path.open("rb") as file:
        data = np.empty(os.fstat(file.fileno()).st_size, np.uint8).data
        data = data[: file.readinto(data)]
        rest = file.read()  # a pipe has no size
    return memoryview(bytes(data) + rest) if rest else data


def source_of(graph: Any) -> Source:
    """The model behind a graph. A graph that was stored has only its path, so it is read again."""
    path = graph.pmap.get("_source")
    if isinstance(path, Source):
        return path
    if not path or not isinstance(path, str) or not graph.pmap.get("_checksum"):
        raise GraphError(
            "the graph has neither its model's weights nor a file that holds that model: "
            "load the model from a file with loom.dialects.onnx.load"
        )
    try:
        source = read_source(path)
    except FileError as error:
        raise FileError(f"a stored graph needs the model that it came from: {error}") from error
    if source.checksum != graph.pmap["_checksum"]:
        raise FileError(f"{path} has changed since the graph was loaded from it: load it again")
    for file in changed_files(path, graph.pmap.get(WEIGHTS_KEY, {})):
        state = "has changed" if file.exists() else "has gone"
        raise FileError(f"{file}, which holds weights of {path}, {state} since the import")
    if WEIGHTS_KEY not in graph.pmap and (files := weight_files(source.model)):
        warnings.warn(
            f"the graph was stored without a checksum of {', '.join(files)}, so a change to those "
            "weights would go unnoticed; loom import --replace stores one",
            stacklevel=2,
        )
    if STEPS in graph.pmap:
        from loom.dialects.onnx._stored_bodies import source_of_body  # which imports this module

        return source_of_body(source, graph.pmap[STEPS])
    source.bodies = getattr(path, "bodies", None)
    return source


def unreadable(model: str | os.PathLike[str] | onnx.ModelProto, cause: str) -> FileError:
    name = "the ModelProto" if isinstance(model, onnx.ModelProto) else os.fspath(model)
    return FileError(f"cannot read {name}: {cause}")
