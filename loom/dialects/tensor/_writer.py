"""The edits that rules are made of. Call them inside `loom.edit`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from loom.dialects.tensor._core import Operands, Props, TensorType, connect, operation_edges
from loom.dialects.tensor._extensions import CONCAT, SLICE, Box
from loom.dialects.tensor._forms import RESULT, SOURCES, find_signature
from loom.dialects.tensor._reader import Reader
from loom.ir import ScopedName


class Writer:
    """Adds tensors and operations without checking them."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self._signatures: dict[ScopedName, int] = {}

    def tensor(self, tensor: TensorType) -> int:
        props = {"shape": list(tensor.shape), "dtype": tensor.dtype}
        return self._vertex("tensor", **props, input_name=None, output_name=None, ext={})

    def operation(self, signature: int, inputs: Operands, results: Operands, ext: Props) -> int:
        vertex = self._vertex("operation", ext=ext)
        for edge in operation_edges(vertex, signature, inputs, results):
            connect(self.reader.graph, *edge)
        return vertex

    def slice(self, source: int, box: Box, result: int, ext: Mapping[str, Any]) -> None:
        self._form(SLICE, [source], result, {**ext, str(SLICE): box.model_dump()})

    def concat(self, pieces: list[int], axis: int, result: int, ext: Mapping[str, Any]) -> None:
        self._form(CONCAT, pieces, result, {**ext, str(CONCAT): {"axis": axis}})

    def _vertex(self, kind: str, **props: Any) -> int:
        vertex: int = self.reader.graph.add_vx()
        self.reader.graph.pmap[vertex] = {"_type": kind, **props}
        return vertex

    def _form(self, name: ScopedName, sources: list[int], result: int, ext: Props) -> None:
        if name not in self._signatures:
            if (found := find_signature(self.reader, name)) is None:
                found = self._vertex("signature", name=str(name), is_external=False, ext={})
            self._signatures[name] = found
        self.operation(self._signatures[name], {SOURCES: sources}, {RESULT: [result]}, ext)
