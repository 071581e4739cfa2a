"""Making rules, and filling in the vertices that they create."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from loom import Graph
from loom.dialects.onnx._operands import Value, set_uses
from loom.engine import IsoMatchPolicy, RewriteRule


def rule(name: str, description: str, select: str, rewrite: str, **options: Any) -> RewriteRule:
    """A safe rule. Its operands may be related in any way, so matching is not induced."""
    return RewriteRule(
        name,
        select,
        rewrite,
        description=description,
        match_policy=IsoMatchPolicy(induced=False),
        # Two bindings of one set of vertices differ in meaning; overlap keeps at most one.
        deduplicate=False,
        safe=True,
        **options,
    )


def stand_in(graph: Graph, new: int, old: int, reads: Sequence[Value], **attrs: Any) -> bool:
    """Make `new` a standard node that reads these values and gives the result of `old`."""
    replaced = graph.pmap[old]
    known = {key: replaced[key] for key in ("name", "dtype", "shape") if key in replaced}
    graph.pmap[new].update(known, domain="", attrs=attrs)
    slots: dict[int, list[dict[str, Any]]] = {}
    for index, value in enumerate(reads):
        slots.setdefault(value.vertex, []).append({"index": index, "output": value.output})
    for producer, uses in slots.items():
        set_uses(graph, producer, new, uses)
    return True


def fill_initializer(graph: Graph, vertex: int, name: str, array: NDArray[Any]) -> Value:
    graph.pmap[vertex].update(
        name=name, dtype=array.dtype.name, shape=list(array.shape), value=array
    )
    return Value(vertex)
