"""What the viewer shows. All of it is text and numbers, so it holds on to no graph."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

Key: TypeAlias = int | tuple[int, int]
Attributes: TypeAlias = dict[str, str]
Inputs: TypeAlias = tuple[int | Literal["absent", "more"], ...]
"""A vertex's first operands by their slots, and then its other inputs in port order."""
Mark: TypeAlias = Literal["created", "deleted", "changed"]


class DrawnElement(NamedTuple):
    """A vertex or an edge."""

    props: dict[str, str]
    style: Attributes
    inputs: Inputs = ()
    caption: str = ""
    """A vertex's type and name, whatever its label is."""


@dataclass(frozen=True)
class Drawing:
    """Some or all of a graph at one moment, with its styles worked out."""

    parts: dict[Key, DrawnElement]
    style: Attributes
    clusters: list[Attributes]
    props: dict[str, str]
    total: int
    """The number of vertices in the whole graph."""

    @property
    def vertices(self) -> list[int]:
        return [key for key in self.parts if isinstance(key, int)]

    def sources(self, vertex: int) -> Collection[int]:
        return self._ports[0].get(vertex, ())

    def targets(self, vertex: int) -> Collection[int]:
        return self._ports[1].get(vertex, ())

    def only(self, vertices: Collection[int]) -> Drawing:
        """Those of the vertices that are drawn, and the edges among them."""
        kept = dict.fromkeys(sorted(v for v in vertices if v in self.parts))
        edges = [(s, t) for t in kept for s in self.sources(t) if s in kept]
        keys: list[Key] = [*kept, *edges]
        return replace(self, parts={key: self.parts[key] for key in keys})

    @cached_property
    def _ports(self) -> tuple[dict[int, list[int]], dict[int, list[int]]]:
        sources, targets = defaultdict[int, list[int]](list), defaultdict[int, list[int]](list)
        for source, target in (key for key in self.parts if isinstance(key, tuple)):
            sources[target].append(source)
            targets[source].append(target)
        return sources, targets


class Scene(NamedTuple):
    """A piece of a drawing that is small enough to read: a match, a change or a section."""

    title: str
    vertices: Collection[int]
    focus: Collection[int]
    """What the scene is about. Its other vertices are drawn faintly."""
    is_highlighted: bool = True
    names: Mapping[int, str] = {}
    """What a pattern calls its vertices."""


@dataclass(frozen=True)
class State:
    """One step of the viewer."""

    title: str
    drawing: Drawing
    marks: dict[Key, Mark] = field(default_factory=dict)
    before: Drawing | None = None
    """What the marks compare the drawing with."""
    scenes: Sequence[Scene] = ()
    """Without any, the page cuts the drawing into sections."""
    notice: str = ""
    command: str = ""
    """The `loom view` command for this graph, to which the page adds `--around`."""

    @cached_property
    def parts(self) -> dict[Key, DrawnElement]:
        """All that is drawn, which includes what was deleted."""
        if self.before is None:
            return self.drawing.parts
        old = self.before.parts
        return {key: old[key] for key in self.marks if key in old} | self.drawing.parts

    @cached_property
    def merged(self) -> Drawing:
        """The drawing, with what was deleted."""
        return replace(self.drawing, parts=self.parts)


def state_after(title: str, before: Drawing, after: Drawing, first_new: int) -> State:
    """Mark the differences. `after` must hold every part of `before` that still exists."""
    old = before.parts
    whole = len(before.vertices) == before.total
    marks: dict[Key, Mark] = {key: "deleted" for key in old if key not in after.parts}
    for key, part in after.parts.items():
        if key in old:
            if part.props != old[key].props or are_reordered(old[key].inputs, part.inputs):
                marks[key] = "changed"
            continue
        # A part that a partial drawing lacks may just have been out of sight.
        ends = key if isinstance(key, tuple) else (key,)
        if whole or max(ends) >= first_new or all(end in old for end in ends):
            marks[key] = "created"
    return State(title, after, marks, before)


def are_reordered(old: Inputs, new: Inputs) -> bool:
    return old != new and [v for v in old if v in new] != [v for v in new if v in old]
