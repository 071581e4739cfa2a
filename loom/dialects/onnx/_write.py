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
from loom.dialects.onnx._external import all_tensors, data_file, is_external, move_data
from loom.dialects.onnx._source import Source
from loom.errors import FileError, GraphError

_MESSAGE_LIMIT = 2**31 - 2**20
_SPILLED_FROM = 1024


def write_model(model: onnx.ModelProto, source: Source, path: Path, check: bool) -> None:
    """Afterwards, `model` refers to its external weights as the written file does."""
    try:
        with ExitStack() as undo:
            _check_target(source, path)
            if tensors := _tensors_to_move(model, source, path):
                _write_weights(tensors, source, path, undo)
            with new_file(path) as draft:
                draft.write_bytes(model.SerializeToString())
                if check:
                    check_model(draft)
            undo.pop_all()
    except OSError as error:
        raise FileError(f"cannot write {path}: {(error.strerror or str(error)).lower()}") from error


def check_model(model: onnx.ModelProto | Path) -> None:
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise GraphError(f"the model fails onnx.checker: {str(error).strip()}") from error


def _check_target(source: Source, path: Path) -> None:
    if not path.exists():
        return
    if not path.is_file():
        raise FileError(f"cannot write {path}: it is not a regular file")
    external = filter(is_external, all_tensors(source.model))
    for file in {data_file(source or str(path), tensor) for tensor in external}:
        if file.exists() and file.samefile(path):
            raise FileError(f"cannot write {path}: it holds the model's weights")


def _tensors_to_move(model: onnx.ModelProto, source: Source, path: Path) -> list[onnx.TensorProto]:
    moved = list(filter(is_external, all_tensors(model)))
    if not source:
        for tensor in moved:
            if not (file := data_file(str(path), tensor)).is_file():
                raise FileError(
                    f"cannot write {path}: its weights are not at {file}, and a ModelProto does "
                    "not say where they are; load the model by its path"
                )
    if not source or Path(source).parent.resolve() == path.parent.resolve():
        moved = []
    if _is_too_large(model):
        moved += [t for t in all_tensors(model) if len(t.raw_data) >= _SPILLED_FROM]
    return moved


def _is_too_large(model: onnx.ModelProto) -> bool:
    try:
        return bool(model.ByteSize() > _MESSAGE_LIMIT)
    except EncodeError:
        return True


def _write_weights(
    tensors: list[onnx.TensorProto], source: Source, path: Path, undo: ExitStack
) -> None:
    with draft_beside(path) as draft:
        with draft.open("xb") as file:
            for tensor in tensors:
                move_data(source, tensor, file)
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
