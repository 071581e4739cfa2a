"""A difference as a state of the viewer, with a scene for each change."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

from loom.diff.compare import Difference
from loom.diff.structure import Structure
from loom.graph.graph import Graph
from loom.graph.uses import folded
from loom.values import Props
from loom.view.draw import draw
from loom.view.scenes import change_runs, opening, surroundings, title
from loom.view.state import Drawing, Key, Mark, Scene, State, are_reordered

_MOST_SCENES = 300
_UNCHANGED_ELEMENTS = 150


def picture(name: str, difference: Difference) -> State:
    old = _Side(difference.old, difference.numbers)
    new = _Side(difference.new, range(len(difference.new.ids)))
    runs = list(change_runs(_Both(old, new), difference.changes()))
    regions = [{*surroundings(old, run), *surroundings(new, run)} for run in runs[:_MOST_SCENES]]
    shown = set[int]().union(*regions or [{*opening(new, new.vertices, _UNCHANGED_ELEMENTS)}])
    before, after = old.drawing(shown), new.drawing(shown)
    marks = _marks(difference, before, after)
    merged = State(name, after, marks, before).merged
    scenes = [
        Scene(title(merged, "Change", number, run), region, run)
        for number, (run, region) in enumerate(zip(runs, regions, strict=False), 1)
    ]
    notice = "" if runs else "No vertex or edge differs."
    keys = {**before.props, **after.props}
    if own := [key for key in keys if before.props.get(key) != after.props.get(key)]:
        notice += f" The graph's own properties differ: {', '.join(own)}."
    if len(runs) > _MOST_SCENES:
        notice += f" The first {_MOST_SCENES} of {len(runs):,} changes are drawn."
    return State(name, after, marks, before, scenes, notice.strip())


def _marks(difference: Difference, before: Drawing, after: Drawing) -> dict[Key, Mark]:
    marks: dict[Key, Mark] = {key: "deleted" for key in before.parts if key not in after.parts}
    marks |= {key: "created" for key in after.parts if key not in before.parts}
    uses = chain(*difference.lost.values(), *difference.gained.values())
    edges = [(use.source, use.target) for use in uses]
    kept = (vertex for vertex in after.vertices if vertex in before.parts)
    swapped = (v for v in kept if are_reordered(before.parts[v].inputs, after.parts[v].inputs))
    changed: list[Key] = [*difference.relabelled, *edges, *swapped]
    for key in changed:
        if key in after.parts:
            marks.setdefault(key, "changed")
    return marks


class _Side:
    """One of the structures, in the numbers that both share."""

    def __init__(self, structure: Structure, numbers: Sequence[int]) -> None:
        self._structure, self._positions = structure, {n: v for v, n in enumerate(numbers)}
        self._inputs: dict[int, dict[int, Props]] = {number: {} for number in numbers}
        self._outputs: dict[int, dict[int, None]] = {number: {} for number in numbers}
        for use in structure.uses:
            source, target = numbers[use.source], numbers[use.target]
            known = self._inputs[target].get(source)
            self._inputs[target][source] = (
                use.content if known is None else folded(known, use.content)
            )
            self._outputs[source][target] = None

    @property
    def vertices(self) -> list[int]:
        return list(self._positions)

    def sources(self, vertex: int) -> dict[int, Props]:
        return self._inputs.get(vertex, {})

    def targets(self, vertex: int) -> dict[int, None]:
        return self._outputs.get(vertex, {})

    def drawing(self, region: set[int]) -> Drawing:
        vertices = sorted(region & self._positions.keys())
        edges = [(s, t) for t in vertices for s in self._inputs[t] if s in region]
        styled = Graph()
        styled.pmap.update(self._structure.own_content)
        keys: list[Key] = [*vertices, *edges]
        return draw(styled, keys, self._props, self.sources, total=len(self._positions))

    def _props(self, key: Key) -> Props:
        if isinstance(key, tuple):
            return self._inputs[key[1]][key[0]]
        position = self._positions[key]
        props, content = self._structure.props[position], self._structure.contents[position]
        # An unnamed vertex is called by its ID in its own graph, and not by its number here.
        unnamed = {"_id": f"#{self._structure.ids[position]}"} if "name" not in props else {}
        return unnamed | content | props


class _Both:
    def __init__(self, old: _Side, new: _Side) -> None:
        self._old, self._new = old, new

    def sources(self, vertex: int) -> dict[int, Props]:
        return self._old.sources(vertex) | self._new.sources(vertex)

    def targets(self, vertex: int) -> dict[int, None]:
        return self._old.targets(vertex) | self._new.targets(vertex)
