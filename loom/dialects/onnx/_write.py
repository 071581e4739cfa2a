"""Write a model whole or not at all. No file of weights is ever changed or replaced."""

from __future__ import annotations

import filecmp
import os
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import onnx
from google.protobuf.message import EncodeError

from loom.atomic import draft_beside, new_file, sync
from loom.dialects.onnx._external import (
    all_tensors,
    data_file,
    data_length,
    is_external,
    move_data,
)
from loom.dialects.onnx._source import Source
from loom.dialects.onnx._weights import is_held
from loom.dialects.onnx._wire import Chunks
from loom.errors import FileError, GraphError

_MESSAGE_LIMIT = 2**31 - 2**20
_SPILLED_FROM = 1024


def write_model(built: Source, source: Source, path: Path, check: bool) -> None:
    """Afterwards, the built model refers to its external weights as the written file does."""
    try:
        with ExitStack() as undo:
            _check_target(source, path)
            chunks = _serialized(built)
            if tensors := _tensors_to_move(built, path, is_too_large=chunks is None):
                _write_weights(tensors, built, path, undo)
                chunks = _serialized(built)
            if chunks is None:
                raise FileError(f"cannot write {path}: even without its weights it exceeds 2 GB")
            with new_file(path) as draft:
                with draft.open("wb") as file:
                    file.writelines(chunks)
                if check and not _passes_in_outline(built):
                    check_model(draft)
            undo.pop_all()
    except OSError as error:
        raise FileError(f"cannot write {path}: {(error.strerror or str(error)).lower()}") from error


def size_of(source: Source) -> int:
    """The bytes of a model, with those of its external weights."""
    chunks = source.weights.serialize(source.model)
    external = filter(is_external, all_tensors(source.model))
    return sum(map(len, chunks)) + sum(map(data_length, external))


def check_model(model: onnx.ModelProto | Path) -> None:
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise GraphError(f"the model fails onnx.checker: {str(error).strip()}") from error


def outline_fault(model: onnx.ModelProto) -> GraphError | None:
    """The checker's verdict without the weights, which it would copy twice and seldom needs."""
    (outline := onnx.ModelProto()).CopyFrom(model)
    for tensor in filter(is_external, all_tensors(outline)):
        del tensor.external_data[:]
        tensor.external_data.add(key="location", value="#unread")
    try:
        check_model(outline)
    except GraphError as error:
        return error
    return None


def _passes_in_outline(built: Source) -> bool:
    """Whether the model passes the checker without its weights.

    Always false with external weights: only the written file shows that they are in place.
    """
    is_inside = not any(map(is_external, all_tensors(built.model)))
    return bool(built.weights) and is_inside and not outline_fault(built.model)


def _check_target(source: Source, path: Path) -> None:
    if not path.exists():
        return
    if not path.is_file():
        raise FileError(f"cannot write {path}: it is not a regular file")
    external = filter(is_external, all_tensors(source.model))
    for file in {data_file(source or str(path), tensor) for tensor in external}:
        if file.exists() and file.samefile(path):
            raise FileError(f"cannot write {path}: it holds the model's weights")


def _tensors_to_move(source: Source, path: Path, *, is_too_large: bool) -> list[onnx.TensorProto]:
    tensors = list(all_tensors(source.model))
    moved = list(filter(is_external, tensors))
    if not source:
        for tensor in moved:
            if not (file := data_file(str(path), tensor)).is_file():
                raise FileError(
                    f"cannot write {path}: its weights are not at {file}, and a ModelProto does "
                    "not say where they are; load the model by its path"
                )
    if not source or Path(source).parent.resolve() == path.parent.resolve():
        moved = []
    if is_too_large:
        moved += [t for t in tensors if is_held(t) or len(t.raw_data) >= _SPILLED_FROM]
    return moved


def _serialized(built: Source) -> Chunks | None:
    """None if the model is too large for one file."""
    try:
        chunks = built.weights.serialize(built.model)
    except EncodeError:
        return None
    return chunks if sum(map(len, chunks)) <= _MESSAGE_LIMIT else None


def _write_weights(
    tensors: list[onnx.TensorProto], source: Source, path: Path, undo: ExitStack
) -> None:
    with draft_beside(path) as draft:
        with draft.open("xb") as file:
            for tensor in tensors:
                move_data(source, source.weights, tensor, file)
        sync(draft)
        # Another model may use a file that is there, the one about to be replaced included.
        for number in count():
            target = path.with_name(f"{path.name}.{number}.data" if number else f"{path.name}.data")
            if not os.path.lexists(target):
                draft.replace(target)
                undo.callback(target.unlink)
                break
            if not target.is_symlink() and filecmp.cmp(draft, target, shallow=False):
                break
    for tensor in tensors:
        tensor.external_data.add(key="location", value=target.name)
