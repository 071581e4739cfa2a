"""What the viewer shows. All of it is text and numbers, so it holds on to no graph."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

Key: TypeAlias = int | tuple[int, int]
Attributes: TypeAlias = dict[str, str]
Mark: TypeAlias = Literal["created", "deleted", "changed"]


class Part(NamedTuple):
    """A vertex or an edge."""

    props: dict[str, str]
    style: Attributes
    inputs: tuple[int, ...] = ()
    """A vertex's first inputs, in port order."""


@dataclass(frozen=True)
class Drawing:
    """Some or all of a graph at one moment, with its styles worked out."""

    parts: dict[Key, Part]
    style: Attributes
    clusters: list[Attributes]
    props: dict[str, str]
    total: int
    """The number of vertices in the whole graph."""

    @property
    def vertices(self) -> list[int]:
        return [key for key in self.parts if isinstance(key, int)]


@dataclass(frozen=True)
class State:
    """One step of the viewer."""

    title: str
    drawing: Drawing
    marks: dict[Key, Mark] = field(default_factory=dict)
    former: dict[Key, Part] = field(default_factory=dict)
    """The deleted and changed parts as they were."""

    @property
    def parts(self) -> dict[Key, Part]:
        """All that is drawn, which includes what was deleted."""
        return self.former | self.drawing.parts


def state_after(title: str, before: Drawing, after: Drawing, first_new: int) -> State:
    """Mark the differences. `after` must hold every part of `before` that still exists."""
    old = before.parts
    whole = len(before.vertices) == before.total
    marks: dict[Key, Mark] = {key: "deleted" for key in old if key not in after.parts}
    for key, part in after.parts.items():
        if key in old:
            if part.props != old[key].props or _reordered(old[key].inputs, part.inputs):
                marks[key] = "changed"
            continue
        # A part that a partial drawing lacks may just have been out of sight.
        ends = key if isinstance(key, tuple) else (key,)
        if whole or max(ends) >= first_new or all(end in old for end in ends):
            marks[key] = "created"
    return State(title, after, marks, {key: old[key] for key in marks if key in old})


def _reordered(old: tuple[int, ...], new: tuple[int, ...]) -> bool:
    return old != new and [v for v in old if v in new] != [v for v in new if v in old]
