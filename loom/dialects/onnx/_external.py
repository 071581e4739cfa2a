"""Weights that a model keeps in files beside it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import onnx

from loom.dialects.onnx._weights import Weights, is_held
from loom.errors import FileError

_CHUNK = 1 << 20
_PAGE = 4096


def is_external(tensor: onnx.TensorProto) -> bool:
    """Whether the data is in a file of its own."""
    return tensor.data_location == onnx.TensorProto.EXTERNAL and not is_held(tensor)


def all_tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    """Every tensor: of initializers and attributes, also in bodies and functions."""
    graphs = [model.graph]
    graphs += [g for info in model.training_info for g in (info.initialization, info.algorithm)]
    attributes = [a for f in model.functions for node in f.node for a in node.attribute]
    attributes += [a for function in model.functions for a in function.attribute_proto]
    while graphs or attributes:
        if graphs:
            graph = graphs.pop()
            yield from graph.initializer
            sparse = list(graph.sparse_initializer)
            attributes += [a for node in graph.node for a in node.attribute]
        else:
            a = attributes.pop()
            yield from [a.t] if a.HasField("t") else a.tensors
            sparse = [a.sparse_tensor] if a.HasField("sparse_tensor") else list(a.sparse_tensors)
            graphs += [a.g] if a.HasField("g") else a.graphs
        for tensor in sparse:
            yield from (tensor.values, tensor.indices)


def data_file(model_path: str, tensor: onnx.TensorProto) -> Path:
    """The file that holds a tensor. A model may not name one outside its own folder."""
    model = Path(model_path)
    file = model.parent / _entries(tensor).get("location", "")
    # A model cache links both the model and its weights into one folder of blobs.
    folders = (model.parent.resolve(), model.resolve().parent)
    if not any(map(file.resolve().is_relative_to, folders)):
        raise FileError(f"cannot read {file}: the weights {tensor.name!r} lie outside the folder")
    return file


def data_length(tensor: onnx.TensorProto) -> int:
    """The bytes of a tensor whose data is not in its message."""
    if (length := _entries(tensor).get("length", "")).isdecimal():
        return int(length)
    from onnx_ir import DataType  # which is slow to import

    return -(-math.prod(tensor.dims) * DataType(tensor.data_type).bitwidth // 8)


def read_external(model_path: str, tensor: onnx.TensorProto) -> bytes:
    return b"".join(_chunks(model_path, tensor))


def move_data(
    model_path: str, weights: Weights, tensor: onnx.TensorProto, target: BinaryIO
) -> None:
    """Append a tensor's data to a file, and point the tensor there, but for the file's name."""
    chunks: Iterable[bytes | memoryview]
    if held := weights.of(tensor):
        chunks = [held.data]
    else:
        chunks = _chunks(model_path, tensor) if is_external(tensor) else [tensor.raw_data]
    if math.prod(tensor.dims) >= _PAGE:
        target.write(bytes(-target.tell() % _PAGE))  # runtimes map aligned weights into memory
    offset = target.tell()
    target.writelines(chunks)
    tensor.ClearField("raw_data")
    tensor.ClearField("external_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="offset", value=str(offset))
    tensor.external_data.add(key="length", value=str(target.tell() - offset))


def _entries(tensor: onnx.TensorProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data}


def _chunks(model_path: str, tensor: onnx.TensorProto) -> Iterator[bytes]:
    path, entries = data_file(model_path, tensor), _entries(tensor)
    try:
        left = data_length(tensor)
        with path.open("rb") as file:
            file.seek(int(entries.get("offset", 0)))
            while left > 0:
                if not (chunk := file.read(min(left, _CHUNK))):
                    raise ValueError("the file is cut short")
                left -= len(chunk)
                yield chunk
    except (OSError, TypeError, ValueError) as error:
        cause = (getattr(error, "strerror", None) or str(error)).lower()
        raise FileError(f"cannot read the weights {tensor.name!r} in {path}: {cause}") from error
