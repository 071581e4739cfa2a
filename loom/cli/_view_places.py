"""Finds the places that `loom view` draws: a pattern's matches, or the vertices of a name."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from loom.engine import Processor
from loom.errors import ArgumentError, did_you_mean
from loom.graph.graph import Graph
from loom.graph.host import host_of
from loom.language.read_options import Select
from loom.language.selection import Applied, Selection

_NAMES_SEARCHED_FOR_A_HINT = 20_000

Place: TypeAlias = dict[int, str]
"""Vertices, with the names that the pattern gives them."""
Found: TypeAlias = list[tuple[str, Place]]
"""Places, each with the name of its graph."""


def matches(
    graphs: Mapping[str, Graph], select: Select, options: dict[str, Any], most: int
) -> Found:
    if isinstance(select, Selection):
        select = _with_every_operator(select)
    processor = Processor(snapshot=False)
    found: Found = []
    for name, graph in graphs.items():
        if len(found) >= most:
            break
        rows = processor.match(graph, select, max_n=most - len(found), **options)
        found += [(name, _place(row)) for row in rows.to_pylist()]
    return found


def _with_every_operator(select: Selection) -> Selection:
    """The term, with a column also for each operator that it does not name."""
    operators = (fact.value for form in select.forms for fact in form if isinstance(fact, Applied))
    return replace(select, names=tuple(dict.fromkeys([*select.roots, *select.names, *operators])))


def _place(row: dict[str, Any]) -> Place:
    names = defaultdict[int, list[str]](list)
    for name, cell in row.items():
        if cell is None:  # an absent operand
            continue
        for vertex in cell if isinstance(cell, list) else [cell]:  # a starred name has a list
            own = names[vertex]
            if name[0].isalpha():
                own.append(name)
    return {vertex: ", ".join(own) for vertex, own in names.items()}


def named(graphs: Mapping[str, Graph], names: Sequence[str]) -> Found:
    return [place for name in names for place in _named(graphs, name)]


def _named(graphs: Mapping[str, Graph], name: str) -> Found:
    """The first graph's vertices of this name or ID, or else its bodies' of this name."""
    (first, graph), *bodies = graphs.items()
    known: list[str] = []
    if vertices := _with_name(graph, name, known) or _with_id(graph, name):
        return [(first, {vertex: ""}) for vertex in vertices]
    found = [(own, {v: ""}) for own, body in bodies for v in _with_name(body, name, known)]
    if not found:
        raise ArgumentError(f"no vertex is named {name!r}{did_you_mean(name, known)}")
    return found


def _with_name(graph: Graph, name: str, known: list[str]) -> list[int]:
    """The vertices that have this name, or give a result of it. `known` gains the names seen."""
    store = host_of(graph).store
    ids = store.vertex_ids()
    props = store.props(ids)
    is_named = np.zeros(len(ids), bool)
    for key in ("name", "outputs", "_id"):
        column = props.get((key,))
        if not column.present().any():
            continue
        values, choice = column.distinct()
        names = [own if isinstance(own, list) else [own] for own in values]
        is_named |= np.array([name in map(str, own) for own in names], bool)[choice]
        known += [n for own in names[:_NAMES_SEARCHED_FOR_A_HINT] for n in own if type(n) is str]
    return list(ids[is_named].tolist())


def _with_id(graph: Graph, name: str) -> list[int]:
    number = name.removeprefix("#")
    if not number.isdecimal() or len(number) >= 20:
        return []
    ids = host_of(graph).store.vertex_ids()
    return list(ids[ids == int(number)].tolist())
