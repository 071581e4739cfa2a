"""What `loom view` puts on its page: a state for each graph that has something to show."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from loom.cli._view_places import Found, Place
from loom.engine.snapshots.capture import capture
from loom.graph.graph import Graph
from loom.graph.host import host_of
from loom.view import scenes
from loom.view.state import Scene, State


def whole_graph(name: str, graph: Graph) -> State:
    """As much as a page has room for."""
    host = host_of(graph)
    vertices = map(int, host.store.vertex_ids())
    return State(name, capture(host, set(scenes.opening(host, vertices, scenes.PAGE_ELEMENTS))))


def with_places(graphs: Mapping[str, Graph], kind: str, found: Found, radius: int) -> list[State]:
    """The places are numbered through all graphs, which share the page's room."""
    numbered = defaultdict[str, dict[int, Place]](dict)
    for number, (name, place) in enumerate(found, 1):
        numbered[name][number] = place
    room = scenes.PAGE_ELEMENTS // len(numbered)
    return [_state(name, graphs[name], kind, own, radius, room) for name, own in numbered.items()]


def _state(
    name: str, graph: Graph, kind: str, places: dict[int, Place], radius: int, room: int
) -> State:
    host = host_of(graph)
    regions = {number: scenes.surroundings(host, place, radius) for number, place in places.items()}
    drawn = [vertex for region in regions.values() for vertex in region]
    drawing = capture(host, scenes.with_neighbours(host, drawn, room))
    own = []
    for number, place in places.items():
        title = scenes.title(drawing, kind, number, scenes.root_first(drawing, place))
        own.append(Scene(title, regions[number], place, names=place))
    return State(name, drawing, scenes=own)
