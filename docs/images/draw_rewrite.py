"""Draws rewrite.svg, the picture in the README. Needs the `view` extra."""

from pathlib import Path

from loom import Graph
from loom.engine import Processor
from loom.engine.snapshots import History
from loom.graph.host import host_of
from loom.view.layout import safe_svg

graph = Graph()
types = ["Input", "MatMul", "Add", "Relu", "Output"]
for vertex, name in zip(graph.add_vx(len(types)), types, strict=True):
    graph.pmap[vertex]["_type"] = name
    if vertex:
        graph.add_edge(vertex - 1, vertex)
graph.style = {"rankdir": "LR", "pad": 0.15}
graph.vstyle = {"label": lambda graph, vertex: graph.pmap[vertex]["_type"], "fillcolor": "#ddf4ff"}

history = History()
with history.step(host_of(graph), opaque=True) as step:
    Processor(snapshot=False).run(
        graph,
        select="m {MatMul} => a {Add}",
        rewrite="g {Gemm, rewire_in: m, rewire_out: a}",
    )
    step.keep("fuse")
Path(__file__).with_name("rewrite.svg").write_text(safe_svg(history.states[0]) + "\n")
