"""The model that a graph came from, which holds all that the graph's properties leave out."""

from __future__ import annotations

import os
import zlib
from pathlib import Path
from typing import Any, Self

import onnx
from google.protobuf.message import DecodeError

from loom.errors import ArgumentTypeError, FileError


class Source(str):
    """A model's absolute path, or "" if it has none, with the untouched model attached.

    As a string it can be a graph property: copies of the graph share the model, while whatever
    stores the graph keeps only the path, and never the weights. `checksum` then tells whether
    the file at that path is still the same.
    """

    model: onnx.ModelProto
    checksum: str | None

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def read_source(model: str | os.PathLike[str] | onnx.ModelProto) -> Source:
    """Read a model, but not its external weights."""
    if isinstance(model, onnx.ModelProto):
        source = Source("")
        source.model, source.checksum = onnx.ModelProto(), None
        source.model.CopyFrom(model)  # the caller may go on changing theirs
        return source
    if not isinstance(model, str | os.PathLike):
        raise ArgumentTypeError(
            f"load takes a path or an onnx.ModelProto, not {type(model).__name__}"
        )
    try:
        data = Path(model).read_bytes()
    except OSError as error:
        raise unreadable(model, (error.strerror or str(error)).lower()) from error
    if not data:
        raise unreadable(model, "the file is empty")
    if data.startswith(b"version https://git-lfs"):
        raise unreadable(model, "it is a Git LFS pointer; run git lfs pull to get the model")
    source = Source(os.path.abspath(model))
    source.checksum = f"{len(data)}:{zlib.crc32(data):08x}"
    try:
        source.model = onnx.ModelProto.FromString(data)
    except DecodeError as error:
        raise unreadable(model, "it is not an ONNX model, or it is cut short") from error
    return source


def unreadable(model: str | os.PathLike[str] | onnx.ModelProto, cause: str) -> FileError:
    name = "the ModelProto" if isinstance(model, onnx.ModelProto) else os.fspath(model)
    return FileError(f"cannot read {name}: {cause}")
