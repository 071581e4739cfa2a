"""`SCHEMA`: whether a graph still stands for an ONNX model."""

from __future__ import annotations

from typing import Any

from loom import IRSchema, Issue, LoomError, Severity, ValidationReport
from loom.dialects.onnx._plan import Plan
from loom.dialects.onnx._save import in_memory
from loom.dialects.onnx._source import source_of


class OnnxSchema(IRSchema):
    """Any model may bring operators of its own, so no table of vertex types could be whole.

    Vertices are checked against ONNX's operator definitions instead, exactly as `save` does it.
    """

    def validate(self, graph: Any) -> ValidationReport:
        graph = in_memory(graph)
        try:
            faults = Plan(graph, source_of(graph)).faults
        except LoomError as error:
            faults = [(None, str(error))]
        issues = [
            Issue(Severity.ERROR, "graph" if vertex is None else f"vertex {vertex}", fault)
            for vertex, fault in faults
        ]
        return ValidationReport(issues + [issue for rule in self.rules for issue in rule(graph)])


SCHEMA = OnnxSchema("onnx")
