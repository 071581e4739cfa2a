"""Large embedded weights, held beside a model so that copying the model does not copy them.

In the model, such a tensor passes for an external one. Its location starts with "#", which
`onnx.checker` takes to mean that the data is in memory.
"""

from __future__ import annotations

import hashlib
import math
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import uuid4

import numpy as np
import onnx
from onnx import TensorProto

from loom.dialects.onnx._protos import copy_except
from loom.dialects.onnx._wire import Chunks, fields, replace_tensors, sized_field

Array = np.ndarray[Any, Any]

_HELD_FROM = 1 << 14
"""In bytes."""
_HASHED_AT_ONCE = 1 << 20
_MARK = "#loom-held-"
_HAS_MARK = re.compile(_MARK.encode())
_RAW, _FLOATS = TensorProto.RAW_DATA_FIELD_NUMBER, TensorProto.FLOAT_DATA_FIELD_NUMBER
_DATA_FIELDS = {f.number for f in TensorProto.DESCRIPTOR.fields if f.name.endswith("_data")}
_PLAIN_DTYPES = {
    onnx.helper.np_dtype_to_tensor_dtype(dtype): dtype
    for dtype in (*map(np.dtype, "?bBhHiIqQefd"), onnx.helper.tensor_dtype_to_np_dtype(16))
    if sys.byteorder == "little"
}
"""Those whose bytes are the same in NumPy and in a file. Number 16 is bfloat16."""
_PLAIN_CODES = {dtype: code for code, dtype in _PLAIN_DTYPES.items()}


@dataclass(frozen=True)
class Held:
    array: Array
    field: int = _RAW
    states_location: bool = False
    """Whether the tensor spelt out its default `data_location`."""

    @property
    def data(self) -> memoryview:
        return self.array.reshape(-1).view(np.uint8).data

    @cached_property
    def digest(self) -> str:
        return digest_of(_PLAIN_CODES[self.array.dtype], self.array.shape, self.data)


class Weights:
    """The data of one model's held tensors, by their locations."""

    def __init__(self, *others: Weights) -> None:
        self._held: dict[str, Held] = {}
        for other in others:
            self._held |= other._held

    def __bool__(self) -> bool:
        return bool(self._held)

    def of(self, tensor: TensorProto) -> Held | None:
        entries = tensor.external_data
        return self._held.get(entries[0].value) if entries else None

    def parse(self, data: memoryview) -> onnx.ModelProto:
        """The model in these bytes, of which its weights remain slices."""
        try:
            chunks = replace_tensors(data, lambda part: len(part) >= _HELD_FROM, self._take_out)
        except ValueError:
            chunks = [data]  # protobuf has the last word on what is a model
        model: onnx.ModelProto = onnx.ModelProto.FromString(b"".join(chunks))
        return model

    def copy(self, model: onnx.ModelProto) -> onnx.ModelProto:
        own = onnx.ModelProto()
        copy_except(model, own, "graph")
        if model.HasField("graph"):
            own.graph.SetInParent()
            copy_except(model.graph, own.graph, "initializer")
        for tensor in model.graph.initializer:
            if math.prod(tensor.dims) >= _HELD_FROM // 8:
                chunks = self._take_out(memoryview(tensor.SerializeToString()))
                own.graph.initializer.add().MergeFromString(b"".join(chunks))
            else:
                own.graph.initializer.add().CopyFrom(tensor)
        return own

    def tensor_for(self, array: Any) -> TensorProto | None:
        """A held tensor, if this is an array that is worth it."""
        is_plain = isinstance(array, np.ndarray) and array.dtype in _PLAIN_CODES
        if not is_plain or array.nbytes < _HELD_FROM:
            return None
        tensor = TensorProto(dims=array.shape, data_type=_PLAIN_CODES[array.dtype])
        self._hold(tensor, Held(np.ascontiguousarray(array)))
        return tensor

    def serialize(self, model: onnx.ModelProto) -> Chunks:
        """The bytes of the whole model, in pieces."""
        outline = memoryview(model.SerializeToString())
        return replace_tensors(outline, lambda part: bool(_HAS_MARK.search(part)), self._put_in)

    def restore(self, tensor: TensorProto) -> None:
        """Give a tensor its data back, if that is held."""
        if held := self.of(tensor):
            _unmark(tensor, held)
            tensor.MergeFromString(b"".join(sized_field(held.field, [held.data])))

    def _hold(self, tensor: TensorProto, held: Held) -> None:
        self._held[location := _MARK + uuid4().hex] = held
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=location)

    def _take_out(self, message: memoryview) -> Chunks:
        parts = list(fields(message))
        found = [part for part in parts if part.number in _DATA_FIELDS]
        if len(found) != 1 or (data := found[0].content) is None or len(data) < _HELD_FROM:
            return [message]
        field = found[0].number
        tensor = TensorProto.FromString(b"".join(p.whole for p in parts if p.number != field))
        dtype = _PLAIN_DTYPES.get(tensor.data_type)
        if (
            dtype is None
            or (field != _RAW and (field, tensor.data_type) != (_FLOATS, TensorProto.FLOAT))
            or tensor.data_location == TensorProto.EXTERNAL
            or min(tensor.dims, default=0) <= 0
            or math.prod(tensor.dims) * dtype.itemsize != len(data)
        ):
            return [message]
        array = np.frombuffer(data.toreadonly(), dtype).reshape(tensor.dims)
        self._hold(tensor, Held(array, field, tensor.HasField("data_location")))
        return [tensor.SerializeToString()]

    def _put_in(self, message: memoryview) -> Chunks:
        tensor = TensorProto.FromString(bytes(message))
        if not (held := self.of(tensor)):
            return [message]
        _unmark(tensor, held)
        parts = list(fields(memoryview(tensor.SerializeToString())))
        return [
            *(part.whole for part in parts if part.number < held.field),
            *sized_field(held.field, [held.data]),
            *(part.whole for part in parts if part.number > held.field),
        ]


def is_held(tensor: TensorProto) -> bool:
    return any(entry.value.startswith(_MARK) for entry in tensor.external_data)


def digest_of(data_type: int, dims: Any, data: bytes | memoryview) -> str:
    digest = hashlib.sha256(repr((data_type, list(dims))).encode())
    if len(data) <= _HASHED_AT_ONCE:
        digest.update(data)
    else:  # in pieces, so that all cores work on it
        view, starts = memoryview(data), range(0, len(data), _HASHED_AT_ONCE)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for piece in pool.map(hashlib.sha256, (view[i : i + _HASHED_AT_ONCE] for i in starts)):
                digest.update(piece.digest())
    return digest.hexdigest()


def _unmark(tensor: TensorProto, held: Held) -> None:
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")
    if held.states_location:
        tensor.data_location = TensorProto.DEFAULT
