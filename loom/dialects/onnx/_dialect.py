"""What rules need to know about ONNX, and what keeps a model whole after each of their passes."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cache, cached_property
from typing import Any

import onnx

from loom.dialects.onnx._complete import complete
from loom.dialects.onnx._constants import constant_array, is_constant
from loom.dialects.onnx._load import BOUNDARY_TYPES, TYPE_KEYS
from loom.dialects.onnx._operator import opset_of
from loom.dialects.onnx._source import Source, source_of
from loom.engine import Dialect, Rewritten


class OnnxDialect(Dialect):
    graph_type = "onnx"
    fixed_types = ("Input", "Output")
    output_keys = TYPE_KEYS
    namespace_key = "domain"

    def params(self) -> Mapping[str, Any]:
        return {"opset": opset_of(self.graph)}

    def known_types(self) -> Collection[str]:
        return _standard_types()

    def tensor(self, vertex: int, output: int) -> Any:
        """None unless the value is a constant."""
        props = self.graph.pmap[vertex]
        needs_source = is_constant(props) and "_origin" in props
        return constant_array(self.graph, vertex, self._source if needs_source else Source())

    def after_pass(self, change: Rewritten) -> None:
        graph = self.graph
        complete(graph, change)
        unused = [
            vertex
            for vertex in change.released
            if is_constant(props := graph.pmap[vertex])
            and not graph.num_out_vx(vertex)
            and not self._is_read_elsewhere(props)
        ]
        if unused:
            graph.rm_vx(unused)

    @cached_property
    def _source(self) -> Source:
        return source_of(self.graph)

    def _is_read_elsewhere(self, props: Mapping[str, Any]) -> bool:
        """Training and quantization notes name initializers, and no edge shows that."""
        source = self.graph.pmap.get("_source")
        if not isinstance(source, Source) or props["_type"] != "Initializer":
            return False
        notes = source.model.graph.quantization_annotation
        return bool(source.model.training_info) or any(
            entry.value == props.get("name")
            for note in notes
            for entry in note.quant_parameter_tensor_names
        )


@cache
def _standard_types() -> frozenset[str]:
    schemas = onnx.defs.get_all_schemas()
    return frozenset(schema.name for schema in schemas if not schema.domain) | BOUNDARY_TYPES
