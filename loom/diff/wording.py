"""A difference in words."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, Literal, NamedTuple

from loom.diff.compare import Difference
from loom.diff.sides import comparable
from loom.diff.structure import Use
from loom.values import ABSENT, Props
from loom.view.describe import value_text

_SIGNS = {"removed": "-", "added": "+", "changed": "~"}
_ROOM = 80
_MOST_LINES = 24


class Edit(NamedTuple):
    """A vertex that came or went, or one thing that changed in a vertex."""

    kind: Literal["removed", "added", "changed"]
    vertex: str
    """Its type and name."""
    what: str = ""
    old: str = ""
    new: str = ""
    type: str = ""


def edits_by_change(difference: Difference) -> list[list[Edit]]:
    own = _properties(difference.old.own_content, difference.new.own_content)
    changes = [[Edit("changed", "the graph", *row) for row in own]]
    changes += ([e for v in own for e in _edits(difference, v)] for own in difference.changes())
    return list(filter(None, changes))


def lines(changes: list[list[Edit]], *, in_full: bool) -> Iterator[str]:
    """Unless `in_full`, changes that are alike are told once, and long ones are cut short."""
    alike = defaultdict[Any, list[list[Edit]]](list)
    for number, edits in enumerate(changes):
        outline = frozenset(Counter((e.kind, e.type, e.what) for e in edits).items())
        alike[number if in_full else outline].append(edits)
    for edits, *others in alike.values():
        if others:
            yield f"{len(others) + 1:,} changes like this one:"
        yield from map(_line, edits) if in_full or len(edits) <= _MOST_LINES else _counted(edits)
        yield ""
    totals = Counter[str](edit.kind for edits in changes for edit in edits)
    counts = ", ".join(f"{totals[kind]:,} {kind}" for kind in _SIGNS if kind in totals)
    noun = "change" if len(changes) == 1 else "changes"
    yield f"{len(changes):,} {noun}: {counts}" if changes else "No change in structure"


def _line(edit: Edit) -> str:
    detail = f": {edit.what} was {edit.old}, is {edit.new}" if edit.what else ""
    return f"{_SIGNS[edit.kind]} {edit.vertex}{detail}"


def _counted(edits: list[Edit]) -> Iterator[str]:
    """A line for each kind of edit and type of vertex."""
    groups = defaultdict[tuple[str, str], list[Edit]](list)
    for edit in edits:
        groups[edit.kind, edit.type].append(edit)
    for first, *others in groups.values():
        yield _line(first) + (f" (and {len(others):,} more of this type)" if others else "")


def _edits(difference: Difference, vertex: int) -> Iterator[Edit]:
    caption = difference.caption(vertex)
    old = (
        difference.old.contents[difference.origins[vertex]] if vertex in difference.origins else {}
    )
    new = {} if difference.is_removed(vertex) else difference.new.contents[vertex]
    kind = str((new or old).get("_type", ""))
    if difference.is_removed(vertex):
        yield Edit("removed", caption, type=kind)
    elif difference.is_added(vertex):
        yield Edit("added", caption, type=kind)
    else:
        for row in (*_properties(old, new), *_operands(difference, vertex)):
            yield Edit("changed", caption, *row, type=kind)


def _properties(old: Props, new: Props, prefix: str = "") -> Iterator[tuple[str, str, str]]:
    for key in old | new:
        values = old.get(key, ABSENT), new.get(key, ABSENT)
        if all(isinstance(value, dict) for value in values):
            yield from _properties(*values, f"{prefix}{key}.")
        elif comparable(values[0]) != comparable(values[1]):
            was, now = ("absent" if v is ABSENT else value_text(v, _ROOM) for v in values)
            yield f"{prefix}{key or repr(key)}", was, now


def _operands(difference: Difference, vertex: int) -> Iterator[tuple[str, str, str]]:
    slots = defaultdict[str, tuple[list[str], list[str]]](lambda: ([], []))
    for side, uses in enumerate((difference.lost, difference.gained)):
        for use in uses.get(vertex, ()):
            index = use.content.get("index")
            slot = "an input" if index is None else f"operand {index}"
            slots[slot][side].append(_source(difference, use))
    for slot, sources in slots.items():
        for old, new in zip_longest(*sources, fillvalue="absent"):
            yield slot, old, f"another {new}" if new == old else new


def _source(difference: Difference, use: Use) -> str:
    rest = {k: v for k, v in use.content.items() if k != "index" and (k != "output" or v != 0)}
    return difference.caption(use.source) + (f" {value_text(rest, _ROOM)}" if rest else "")
