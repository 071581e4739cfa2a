"""What rules need to know about ONNX, and what keeps a model whole after each of their passes."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cache, cached_property
from typing import Any

import onnx

from loom import Graph
from loom.dialects.onnx._captures import settle
from loom.dialects.onnx._complete import complete
from loom.dialects.onnx._constants import constant_array, constant_digest, is_constant
from loom.dialects.onnx._fixed import GROWTH, FixedArrays, most_growth
from loom.dialects.onnx._infer import result_type
from loom.dialects.onnx._load import BOUNDARY_TYPES, IS_NOTED, NOTED, TRAINED
from loom.dialects.onnx._operands import Value
from loom.dialects.onnx._operator import NONEMPTY, SYMBOL_COUNT, opset_of
from loom.dialects.onnx._protos import IS_INTERFACE
from loom.dialects.onnx._source import STEPS, Source, source_of
from loom.dialects.onnx._sweep import SWEPT, sweep
from loom.dialects.onnx._tensors import RESULT_KEYS
from loom.engine import Dialect, Rewritten

RANDOM_OPERATORS = {"Bernoulli", "Dropout", "Multinomial"} | {
    f"Random{kind}{like}" for kind in ("Normal", "Uniform") for like in ("", "Like")
}


class OnnxDialect(Dialect):
    graph_type = "onnx"
    fixed_types = ("Input", "Output")
    result_type = "Output"
    interface_key = IS_INTERFACE
    output_keys = RESULT_KEYS
    inferred_keys = ("shape", "dtype")
    namespace_key = "domain"
    graph_keys = ("opsets", "opset", SYMBOL_COUNT, GROWTH, NONEMPTY, TRAINED, NOTED)

    def params(self) -> Mapping[str, Any]:
        return {
            "opset": opset_of(self.graph),
            "growth": most_growth(self.graph),
            "nonempty": self.graph.pmap.get(NONEMPTY, False),
        }

    def known_types(self) -> Collection[str]:
        return _standard_types()

    def tensor(self, vertex: int, output: int) -> Any:
        """None unless the value is a constant, or is fixed and can be computed."""
        if result_type(self.graph.pmap[vertex], output).get("is_fixed"):
            return self._fixed.array(Value(vertex, output))
        return self._constant(vertex)

    def _constant(self, vertex: int) -> Any:
        return constant_array(self.graph, vertex, self._source_for(self.graph.pmap[vertex]))

    def content(self, vertex: int) -> str | None:
        """None unless the results depend on nothing but the operands and what properties show."""
        props = self.graph.pmap[vertex]
        if is_constant(props):
            return constant_digest(self.graph, vertex, self._source_for(props))
        attrs = props.get("attrs") or {}
        is_hidden = any(isinstance(own, dict) and "value" not in own for own in attrs.values())
        if props.get("domain") != "" or props["_type"] in RANDOM_OPERATORS or is_hidden:
            return None
        results = [bool(name) for name in props.get("outputs", ())]
        return repr((props["_type"], sorted(attrs.items()), results))

    def after_pass(self, change: Rewritten) -> None:
        graph = self.graph
        vars(self).pop("_fixed", None)
        if SWEPT in graph.pmap:
            released = sweep(graph, change.released)
            created = [vertex for vertex in change.created if graph.check_vx(vertex)]
            change = Rewritten(created, change.replaced, released)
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

    def _bodies(self) -> Mapping[str, Graph]:
        from loom.dialects.onnx._stored_bodies import read_bodies  # which imports this module

        return {} if STEPS in self.graph.pmap else read_bodies(self.graph, self._source)

    def _settle(self, bodies: Mapping[str, Graph]) -> list[str]:
        return settle(self, bodies)

    def _source_for(self, props: Mapping[str, Any]) -> Source:
        """A graph that a test built has none."""
        return self._source if is_constant(props) and "_origin" in props else Source()

    @cached_property
    def _fixed(self) -> FixedArrays:
        return FixedArrays(self.graph, self._constant)

    @cached_property
    def _source(self) -> Source:
        source = source_of(self.graph)
        if type(self.graph) is Graph:  # then later passes need not read the file again
            self.graph.pmap["_source"] = source
        return source

    def _is_read_elsewhere(self, props: Mapping[str, Any]) -> bool:
        """Training and quantization notes name initializers, and no edge shows that."""
        own = self.graph.pmap
        is_named = own.get(TRAINED, False) or props.get("name") in own.get(NOTED, ())
        return IS_NOTED in props or (props["_type"] == "Initializer" and bool(is_named))


@cache
def _standard_types() -> frozenset[str]:
    schemas = onnx.defs.get_all_schemas()
    return frozenset(schema.name for schema in schemas if not schema.domain) | BOUNDARY_TYPES
