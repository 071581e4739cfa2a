"""Hide from the rules what they must leave alone, though no edge says so."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import onnx

from loom import Graph
from loom.dialects.onnx._attributes import domain_name
from loom.dialects.onnx._source import source_of
from loom.dialects.onnx._wiring import bodies

_KEPT = "loom.kept"


@contextmanager
def keeping_named_values(graph: Graph) -> Iterator[None]:
    """Values that quantization notes name stay, and so do bodies with another maker's operator.

    In the block, such an initializer passes for an input, and such a node for a custom one.
    """
    model, hidden = source_of(graph).model, list[tuple[int, str, Any]]()
    notes = model.graph.quantization_annotation
    names = {note.tensor_name for note in notes}
    names.update(entry.value for note in notes for entry in note.quant_parameter_tensor_names)
    origins = {f"node/{i}" for i, node in enumerate(model.graph.node) if _holds_other_domain(node)}
    for vertex in graph.vertices if names or origins else ():
        props = graph.pmap[vertex]
        if props["_type"] == "Initializer" and props.get("name") in names:
            hidden += [
                (vertex, key, props.get(key)) for key in ("_type", "value", "scalar", "items")
            ]
            props.update(_type="Input", value=None, scalar=None, items=None)
        elif props.get("_origin") in origins or names.intersection(props.get("outputs", ())):
            hidden += [(vertex, key, props.get(key)) for key in ("_type", "domain", "is_fixed")]
            props.update(_type=_KEPT, domain=_KEPT, is_fixed=None)
    yield
    for vertex, key, value in hidden:
        if value is None:
            graph.pmap[vertex].pop(key, None)
        else:
            graph.pmap[vertex][key] = value


def _holds_other_domain(node: onnx.NodeProto) -> bool:
    inner = (child for body in bodies(node) for child in body.node)
    return any(domain_name(child.domain) or _holds_other_domain(child) for child in inner)
