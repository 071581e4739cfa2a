"""Cuts a graph into scenes. Graphviz is slow on a large graph, and nobody can read the result."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from heapq import heappop, heappush
from itertools import chain, islice
from typing import NamedTuple, Protocol

from loom.view.draw import MAX_INPUTS
from loom.view.state import Drawing, Scene, State

PAGE_ELEMENTS = 20_000
"""The vertices and edges of one graph that a page has room for."""
_WHOLE_VERTICES = 200
_WHOLE_SPARE_EDGES = 60
_SCENE_ELEMENTS = 150
_SECTION_ELEMENTS = 100
NEIGHBOURS_A_SIDE = 6


class Linked(Protocol):
    """A graph or a drawing."""

    def sources(self, vertex: int) -> Collection[int]: ...
    def targets(self, vertex: int) -> Collection[int]: ...


class _Within(NamedTuple):
    graph: Linked
    vertices: Collection[int]

    def sources(self, vertex: int) -> Collection[int]:
        return [other for other in self.graph.sources(vertex) if other in self.vertices]

    def targets(self, vertex: int) -> Collection[int]:
        return [other for other in self.graph.targets(vertex) if other in self.vertices]


def reading_order(graph: Linked, vertices: Iterable[int]) -> Iterator[int]:
    """Next comes the oldest vertex that touches an earlier one.

    A model's operators thus keep their order, and each weight comes with its first user.
    """
    seen: set[int] = set()
    for start in (vertex for vertex in vertices if vertex not in seen):
        seen.add(start)
        waiting = [start]
        while waiting:
            yield (vertex := heappop(waiting))
            for other in chain(graph.sources(vertex), graph.targets(vertex)):
                if other not in seen:
                    seen.add(other)
                    heappush(waiting, other)


def batches(graph: Linked, vertices: Iterable[int], room: int) -> Iterator[list[int]]:
    """Runs of the vertices. With the edges among them, each has up to `room` elements."""
    batch: dict[int, None] = {}
    used = 0
    for vertex in vertices:
        used += 1 + _common(graph.sources(vertex), batch) + _common(graph.targets(vertex), batch)
        if batch and used > room:
            yield list(batch)
            batch, used = {}, 1
        batch[vertex] = None
    if batch:
        yield list(batch)


def opening(graph: Linked, vertices: Iterable[int], room: int) -> list[int]:
    """As much of the graph as there is room for, from its start."""
    return next(batches(graph, reading_order(graph, vertices), room), [])


def surroundings(graph: Linked, seeds: Iterable[int], radius: int = 1) -> list[int]:
    """The seeds and the vertices up to `radius` edges away, as far as they fit in a scene."""
    return next(batches(graph, _outwards(graph, seeds, radius), _SCENE_ELEMENTS), [])


def with_neighbours(graph: Linked, vertices: Collection[int], room: int) -> set[int]:
    """All the vertices, and as many of their inputs and users as fit in `room` elements."""
    nearest_first = _outwards(graph, vertices, radius=1, most_a_side=MAX_INPUTS)
    return {*vertices, *next(batches(graph, nearest_first, room), [])}


def sections(drawing: Drawing) -> list[Scene]:
    """Each vertex is in the focus of one."""
    vertices = drawing.vertices
    # Graphviz's time goes with the edges that a tree would not have, since those cross.
    spare_edges = len(drawing.parts) - 2 * len(vertices)
    if len(vertices) <= _WHOLE_VERTICES and spare_edges <= _WHOLE_SPARE_EDGES:
        return [Scene("All", vertices, vertices, is_highlighted=False)]
    runs = batches(drawing, reading_order(drawing, vertices), _SECTION_ELEMENTS)
    return [
        Scene(title(drawing, "Section", number, run[:1]), surroundings(drawing, run), run, False)
        for number, run in enumerate(runs, 1)
    ]


def touched_groups(state: State) -> list[list[int]]:
    """The marked vertices and the targets of marked edges, in connected groups."""
    edges = [key for key in state.marks if isinstance(key, tuple)]
    touched = {key for key in state.marks if isinstance(key, int)} | {edge[1] for edge in edges}
    joined, groups, seen = _Within(state.merged, touched), [], set[int]()
    for start in (vertex for vertex in sorted(touched) if vertex not in seen):
        seen.update(group := list(reading_order(joined, [start])))
        groups.append(group)
    return groups


def change_runs(graph: Linked, groups: Iterable[list[int]]) -> Iterator[list[int]]:
    """Each group whole, or in connected pieces if it leaves a scene no room for surroundings."""
    for group in groups:
        runs = list(batches(graph, group, _SECTION_ELEMENTS))
        if len(runs) > 1:
            inside = _Within(graph, set(group))
            runs = list(batches(graph, reading_order(inside, group), _SECTION_ELEMENTS))
        yield from runs


def title(drawing: Drawing, kind: str, number: int, vertices: Iterable[int]) -> str:
    """Such as "Match 3: Relu n6", after the first vertex that has a caption."""
    captions = (drawing.parts[v].caption for v in vertices if v in drawing.parts)
    return ": ".join([f"{kind} {number}", *islice(filter(None, captions), 1)])


def root_first(drawing: Drawing, match: Iterable[int]) -> list[int]:
    """Those that no other vertex of the match reads come first, and those that are new last."""
    members = dict.fromkeys(match)
    read = {source for vertex in members for source in drawing.sources(vertex)}
    return sorted(members, key=lambda vertex: (vertex not in drawing.parts, vertex in read))


def _outwards(
    graph: Linked, seeds: Iterable[int], radius: int, most_a_side: int = NEIGHBOURS_A_SIDE
) -> Iterator[int]:
    """Nearest first. A hub brings only a few of its neighbours."""
    seen = set(ring := list(dict.fromkeys(seeds)))
    yield from ring
    for _ in range(radius):
        if not ring:
            return
        sides = [side(vertex) for vertex in ring for side in (graph.sources, graph.targets)]
        near = dict.fromkeys(v for side in sides for v in islice(side, most_a_side))
        seen.update(ring := [vertex for vertex in near if vertex not in seen])
        yield from ring


def _common(ports: Collection[int], vertices: Collection[int]) -> int:
    """Count the vertices in both. If `ports` is a large dict, loop over the other instead."""
    if isinstance(ports, dict) and len(ports) > len(vertices):
        ports, vertices = vertices, ports
    return sum(map(vertices.__contains__, ports))
