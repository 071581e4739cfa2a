"""Small ONNX models, and ways to read the graphs made from them."""

from pathlib import Path

import onnx
import onnx.parser

from loom.dialects.onnx import load

LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"
RESNET = LIGHT / "light_resnet50.onnx"


def model(text, opset=18, ir_version=10):
    """A model from ONNX's own text syntax."""
    header = f'<ir_version: {ir_version}, opset_import: ["": {opset}, "custom": 1]>'
    return onnx.parser.parse_model(f"{header}\n{text}")


def load_text(text, **options):
    return load(model(text, **options))


def find(graph, kind):
    """The only vertex of this type."""
    (vertex,) = (v for v in graph.vertices if graph.pmap[v]["_type"] == kind)
    return vertex


def props(graph, kind):
    return graph.pmap[find(graph, kind)]


def reads(graph, vertex):
    """The name of the value in each operand slot, or under each captured name."""
    slots = {}
    for producer in graph.in_vx(vertex):
        edge, source = graph.pmap[producer, vertex], graph.pmap[producer]
        for use in (edge, *edge.get("_also", ())):
            names = source.get("outputs", [source["name"]])
            slots[use.get("index", use.get("captured"))] = names[use["output"]]
    return slots
