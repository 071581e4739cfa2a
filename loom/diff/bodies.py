"""A model with its bodies and functions, as one structure."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from loom.diff.structure import Structure, Use, structure_of
from loom.values import Props


def structure_with_bodies(graph: Any, *, with_data: bool = True) -> Structure:
    """`graph` is a model that still has its source."""
    from loom.dialects.onnx import visit_bodies

    # Inner bodies come first, and wait here by path until their owner is reached.
    waiting = defaultdict[str, deque[Structure]](deque)

    def joined(graph: Any, prefix: str) -> Structure:
        structure = structure_of(graph, with_data=with_data)
        captures = graph.pmap.get("_operand_type") is not None
        for owner, props in enumerate(list(structure.props)):
            for path, attribute in body_paths(props):
                if bodies := waiting[prefix + path]:
                    outer = _captured(graph, structure, owner) if captures else {}
                    _attach(structure, bodies.popleft(), owner, attribute, outer)
        return structure

    visit_bodies(graph, lambda path, body: waiting[path].append(joined(body, f"{path}/")))
    whole = joined(graph, "")
    # What has no owner is a function. Calls name it, so here a name counts.
    for path, functions in waiting.items():
        for function in functions:
            function.contents = [content | {"function": path} for content in function.contents]
            whole.append(function)
    return whole


def body_paths(props: Props) -> Iterator[tuple[str, str]]:
    """For each body of a node, its path as `visit_bodies` gives it, and its attribute."""
    for key, value in (props.get("attrs") or {}).items():
        for number, item in enumerate(value if isinstance(value, list) else [value]):
            if isinstance(item, dict) and "nodes" in item:
                name = next(filter(None, (props["name"], *props["outputs"], props["_type"])))
                attribute = f"{key}[{number}]" if isinstance(value, list) else key
                yield f"{name}.{attribute}", attribute


def _captured(graph: Any, structure: Structure, owner: int) -> dict[str, tuple[int, int]]:
    """The values that the owner's bodies read from outside: by name, the producer and output."""
    found, vertex = {}, structure.ids[owner]
    for source in graph.in_vx(vertex):
        edge = graph.pmap[source, vertex]
        for use in (edge, *edge.get("_also", ())):
            if "captured" in use:
                position = bisect_left(structure.ids, source, hi=structure.own_count)
                found[use["captured"]] = position, use["output"]
    return found


def _attach(
    outer: Structure,
    body: Structure,
    owner: int,
    attribute: str,
    captured: dict[str, tuple[int, int]],
) -> None:
    """The body's last vertices lead to the owner, and each value that it captures leads into it."""
    first, used = outer.append(body), {use.source for use in body.uses}
    for vertex, props in enumerate(body.props):
        if vertex not in used:
            outer.uses.append(Use(first + vertex, owner, {"_type": "body", "of": attribute}))
        is_boundary = props["_type"] in ("Input", "Initializer")
        if is_boundary and vertex < body.own_count and props["name"] in captured:
            source, output = captured[props["name"]]
            outer.contents[first + vertex] = {"_type": "Input", "captured": True}
            outer.uses.append(Use(source, first + vertex, {"_type": "captured", "output": output}))
