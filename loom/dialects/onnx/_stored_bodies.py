"""Bodies as graphs that a database keeps beside their model's, and their way back into the model.

Each is read from the model as its file has it. So a vertex's `_origin` can be followed at any time.
"""

from __future__ import annotations

from typing import Any

from loom import Graph
from loom.dialects.onnx._bodies import Place, change_bodies
from loom.dialects.onnx._body import Body
from loom.dialects.onnx._captures import PATH, note_captures, still_lent
from loom.dialects.onnx._checksums import WEIGHTS_KEY
from loom.dialects.onnx._load import build_graph
from loom.dialects.onnx._source import STEPS, Source, source_of
from loom.dialects.onnx._wiring import bodies

Steps = list[list[str]]
"""The origin and attribute of each body on the way from the main graph."""


def read_bodies(graph: Any, source: Source) -> dict[str, Graph]:
    """All bodies and functions by path, inner ones first. Paths that repeat get a number."""
    model, found = source.model, dict[str, Graph]()
    if not model.functions and not any(any(bodies(node)) for node in model.graph.node):
        return found
    files = {key: graph.pmap[key] for key in ("_checksum", WEIGHTS_KEY) if key in graph.pmap}

    def read(outer: Graph, steps: Steps, prefix: str) -> None:
        def keep(place: Place, body: Body) -> None:
            path, own_steps = prefix + place.label, [*steps, place.step]
            read(body.graph, own_steps, f"{path}/")
            note_captures(body.graph, body.captured, outer, place.owner)
            body.graph.pmap.update({STEPS: own_steps, PATH: path, **files})
            body.graph.pmap["_source"] = str.__str__(source)
            name, number = path, 1
            while name in found:
                number += 1
                name = f"{path}#{number}"
            found[name] = body.graph

        change_bodies(outer, keep, prefix)

    read(build_graph(source), [], "")
    return found


def source_of_body(source: Source, steps: Steps) -> Source:
    """The model behind a stored body, given that of its main graph."""
    graph = build_graph(source)
    for depth, step in enumerate(steps):
        graph = _inner_graph(graph, step, is_main=not depth)
    return source_of(graph)


def _inner_graph(outer: Graph, step: list[str], *, is_main: bool) -> Graph:
    found: list[Graph] = []
    prefix = "" if is_main else "/"
    change_bodies(outer, lambda _, body: found.append(body.graph), prefix, only=[step])
    return found[0]


def restore_bodies(graph: Graph) -> None:
    """Make the bodies that came out of a database with this graph part of its model."""
    source = graph.pmap["_source"] = source_of(graph)
    stored = list((source.bodies or {}).values())

    def restore(original: Graph, current: Graph, steps: Steps, prefix: str) -> None:
        inner = {tuple(own.pmap[STEPS][-1]): own for own in stored if own.pmap[STEPS][:-1] == steps}

        def put_back(place: Place, body: Body) -> None:
            own = inner[tuple(place.step)].copy()
            own.pmap["_source"] = body.graph.pmap["_source"]
            restore(body.graph, own, [*steps, place.step], f"{prefix}{place.label}/")
            body.stand_in(own, still_lent(own))
            body.put_back()

        change_bodies(original, put_back, prefix, only=list(map(list, inner)), into=current)

    restore(build_graph(source), graph, [], "")
