"""A hypergraph as a string diagram in Graphviz's DOT."""

from __future__ import annotations

from typing import Any

from loom.dialects.hypergraph._diagram import Diagram


def to_dot(graph: Diagram) -> str:
    lines = ["rankdir=LR"]
    lines += [f"n{n} [shape=point, width=0.1, xlabel={_text(t)}]" for n, t in graph.types.items()]
    for edge, (label, ins, outs) in graph.edges.items():
        lines.append(f"e{edge} [shape=box, label={_text(label)}]")
        lines += [f"n{node} -> e{edge} [headlabel={i}]" for i, node in enumerate(ins)]
        lines += [f"e{edge} -> n{node} [taillabel={i}]" for i, node in enumerate(outs)]
    for i, node in enumerate(graph.sources):
        lines += [f's{i} [shape=plain, label="in {i}"]', f"s{i} -> n{node} [style=dashed]"]
    for i, node in enumerate(graph.targets):
        lines += [f't{i} [shape=plain, label="out {i}"]', f"n{node} -> t{i} [style=dashed]"]
    lines += [f"n{a} -> n{b} [style=dotted, dir=none]" for a, b in graph.pending]
    return "digraph {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _text(value: Any) -> str:
    return '"' + str(value).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
