"""Find and fuse Conv, BatchNormalization and Relu in the ResNet-50 that ships with onnx."""

from collections import Counter
from pathlib import Path

import onnx

from loom.dialects.onnx import load
from loom.engine import Processor

MODEL = Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx"
SELECT = "c {Conv} => b {BatchNormalization} => r {Relu}"
REWRITE = "c {ConvBNRelu, rewire_in: b, rewire_out: r}"


def count_operators(graph):
    return Counter(graph.pmap[vertex]["_type"] for vertex in graph.vertices)


def only_used_inside(graph, c, b):
    return graph.num_out_vx(c) == graph.num_out_vx(b) == 1


def renumber_operands(graph, c, b):
    """The operands inherited from the normalization follow those of the convolution."""
    for index, operand in enumerate(vertex for vertex in graph.in_vx(c) if vertex != b):
        graph.pmap[operand, c]["index"] = index
    return True


graph = load(MODEL)
processor = Processor(snapshot=False)
before = count_operators(graph)
print(f"ResNet-50 has {graph.num_vx} vertices and {graph.num_edges} edges.")

print(f"\nThe pattern\n\n  {SELECT}\n\ncompiles to\n\n{processor.to_sql(graph, SELECT)}")
print(f"\nand has {processor.match(graph, SELECT).num_rows} matches. Rewriting each to")

result = processor.run(
    graph, select=SELECT, where=only_used_inside, rewrite=REWRITE, finalize=renumber_operands
)
print(f"\n  {REWRITE}\n\nleaves {graph.num_vx} vertices and {graph.num_edges} edges:\n")

after = count_operators(graph)
print(f"  {'operator':<20}{'before':>7}{'after':>7}")
for operator in before | after:
    if before[operator] != after[operator]:
        print(f"  {operator:<20}{before[operator]:>7}{after[operator]:>7}")
assert after["ConvBNRelu"] == len(result["matches"]) == 33
