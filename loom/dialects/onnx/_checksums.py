"""Checksums that tell whether a model's files are still those that a graph came from."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

import onnx

from loom.dialects.onnx._external import all_tensors, data_file, is_external

WEIGHTS_KEY = "_weight_checksums"
"""The graph's property that has the checksum of each file of external weights, by its name."""

_CHUNK = 1 << 20


def checksum_of(chunks: Iterable[bytes | memoryview]) -> str:
    size = crc = 0
    for chunk in chunks:
        size, crc = size + len(chunk), zlib.crc32(chunk, crc)
    return f"{size}:{crc:08x}"


def file_checksum(path: Path) -> str | None:
    """None if there is no such file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return checksum_of(iter(partial(file.read, _CHUNK), b""))


def weight_files(model: onnx.ModelProto) -> dict[str, onnx.TensorProto]:
    """The names of the files of external weights, each with one of its tensors."""
    return {
        entry.value: tensor
        for tensor in filter(is_external, all_tensors(model))
        for entry in tensor.external_data
        if entry.key == "location"
    }


def weight_checksums(model_path: str, model: onnx.ModelProto) -> dict[str, str | None]:
    files = weight_files(model).items()
    return {name: file_checksum(data_file(model_path, tensor)) for name, tensor in files}


def changed_files(model_path: str, checksums: Mapping[str, str | None]) -> Iterator[Path]:
    for name, checksum in checksums.items():
        if file_checksum(file := Path(model_path).parent / name) != checksum:
            yield file
