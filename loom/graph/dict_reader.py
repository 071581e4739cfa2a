"""Reads a graph that is held in dicts, and only where it is asked to."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, repeat
from threading import RLock

import numpy as np

from loom.graph.bulk import NO_IDS, NONE, Flags, Integers, integers, places_of
from loom.graph.column import Column
from loom.graph.delta import Delta, Ports, Reader
from loom.graph.type_codes import TypeCodes
from loom.values import ABSENT, NO_PROPS, EdgeId, Props


@dataclass(eq=False)
class DictReader(Reader):
    """It must not outlive a change of the dicts. They may lack an element that has nothing."""

    next_id: int
    edge_count: int
    vertices: Collection[int]
    vertex_props: Mapping[int, Props]
    edge_props: Mapping[EdgeId, Props]
    input_lists: Mapping[int, list[int]]
    output_lists: Mapping[int, list[int]]
    lock: RLock = field(default_factory=RLock)

    is_in_memory = True

    def __post_init__(self) -> None:
        self.vertex_count = len(self.vertices)

    @property
    def codes(self) -> TypeCodes:  # type: ignore[override]
        return self._typed[0]

    def types_of(self, vertices: Integers) -> Integers:
        return self._typed[1].take(places_of(self._ids, vertices))

    def vertices_of(self, types: Flags) -> Integers:
        return self._ids.compress(types.take(self._typed[1][:-1]))

    def props(self, vertices: Integers) -> Column:
        return Column.of(list(map(self.vertex_props.get, vertices.tolist(), repeat(NO_PROPS))))

    def inputs(self, vertices: Integers) -> Ports:
        ports = self.sources(vertices)
        edges = zip(ports.neighbours.tolist(), ports.owners.tolist(), strict=True)
        props = list(map(self.edge_props.get, edges, repeat(NO_PROPS)))
        return replace(ports, props=Column.of(props))

    def sources(self, vertices: Integers) -> Ports:
        return _ports(self.input_lists, vertices)

    def outputs(self, vertices: Integers) -> Ports:
        return _ports(self.output_lists, vertices)

    def whole(self) -> Delta:
        """What makes an empty store into this graph, with the graph's own dicts."""
        ids = self._ids
        return Delta(
            self.next_id, ids, self.props(ids), NO_IDS, self.inputs(ids), self.outputs(ids)
        )

    @cached_property
    def _ids(self) -> Integers:
        return np.sort(integers(self.vertices))

    @cached_property
    def _typed(self) -> tuple[TypeCodes, Integers]:
        """Each vertex's code, and then the one for no vertex."""
        codes = TypeCodes()
        dicts = map(self.vertex_props.get, self._ids.tolist(), repeat(NO_PROPS))
        types = [props.get("_type", ABSENT) for props in dicts]
        return codes, np.append(codes.of_values(types), NONE)


def _ports(table: Mapping[int, list[int]], vertices: Integers) -> Ports:
    lists = list(map(table.get, vertices.tolist(), repeat(())))
    sizes = np.fromiter(map(len, lists), np.int64, len(lists))
    return Ports(vertices, sizes, np.fromiter(chain.from_iterable(lists), np.int64))
