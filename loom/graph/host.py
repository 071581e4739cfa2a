"""What the engine needs of a graph: bulk reads, bulk edits and transactions."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Literal, TypeAlias

import numpy as np

from loom.errors import ArgumentTypeError
from loom.graph.bulk import Integers, edge_array
from loom.graph.graph import Graph
from loom.graph.journal import Journal, UndoLog, refill
from loom.graph.tracked import TrackedDict, can_change_unseen, plain_copy
from loom.values import NO_PROPS, EdgeId, Element, Props

Ports: TypeAlias = dict[int, list[int]]
Exposure: TypeAlias = Literal["nothing", "properties", "everything"]
"""What users' code may change during a transaction."""


class Host(ABC):
    """A short-lived handle on the user's graph. Its tables are for reading only, with `get`."""

    graph: Any
    journal: Journal | None
    """None for a graph that changes without notice."""
    inputs: Mapping[int, list[int]]
    outputs: Mapping[int, list[int]]
    vertex_props: Mapping[int, Props]
    edge_props: Mapping[EdgeId, Props]
    vinit: Callable[[Any, int], Any] | None
    einit: Callable[[Any, EdgeId], Any] | None

    @property
    @abstractmethod
    def next_id(self) -> int: ...

    @abstractmethod
    def has_vertex(self, vertex: int) -> bool: ...

    @abstractmethod
    def has_edge(self, edge: EdgeId) -> bool: ...

    @abstractmethod
    def topology(self) -> tuple[Integers, Integers]:
        """The vertices in ascending order, and the edges as rows of source and target."""

    @abstractmethod
    def transaction(self, exposure: Exposure) -> AbstractContextManager[Any]:
        """Put the graph back as it was if the block raises."""

    @abstractmethod
    def add(
        self, vertices: list[Props], edges: dict[EdgeId, Props], ins: Ports, outs: Ports
    ) -> None:
        """Add vertices from `next_id` on, and edges, given the port lists that result.

        The host does not write to the dicts, so they may be shared.
        """

    @abstractmethod
    def write(self, updates: Mapping[Any, Props]) -> None:
        """Set some properties of vertices or edges. The host copies the values."""

    @abstractmethod
    def drop(self, vertices: list[int], edges: list[EdgeId], ins: Ports, outs: Ports) -> None:
        """Remove vertices and edges, which include all of theirs, given the lists that result."""

    def props(self, element: Element) -> Props:
        if isinstance(element, tuple):
            return self.edge_props.get(element, NO_PROPS)
        return self.vertex_props.get(element, NO_PROPS)

    def prefetch(self, columns: list[list[int]]) -> None:  # noqa: B027 - most hosts need none
        """A hint that these vertices and their neighbours are about to be read."""

    def visit(self, columns: list[list[int]]) -> Iterator[tuple[int, ...]]:
        """The rows of these columns of vertices, for a callback that will look at each."""
        return zip(*columns, strict=True)

    def edges_at(self, vertices: list[int]) -> list[EdgeId]:
        """Each edge of these vertices, once. In ascending order, they are read twice as quickly."""
        among, inputs, outputs = set(vertices), self.inputs, self.outputs
        into = [(source, vertex) for vertex in vertices for source in inputs.get(vertex, ())]
        return into + [(v, t) for v in vertices for t in outputs.get(v, ()) if t not in among]

    def remove(self, vertices: list[int], edges: Collection[EdgeId]) -> None:
        """Remove vertices with their edges, and edges between others, mending each list once."""
        dead, gone = set(vertices), [*self.edges_at(vertices), *edges]
        heads = dict.fromkeys([target for _, target in gone if target not in dead])
        tails = dict.fromkeys([source for source, _ in gone if source not in dead])
        cut, inputs, outputs = set(edges), self.inputs, self.outputs
        ins = {t: [s for s in inputs[t] if s not in dead] for t in heads}
        outs = {s: [t for t in outputs[s] if t not in dead] for s in tails}
        for target in {target for _, target in cut}:
            ins[target] = [s for s in ins[target] if (s, target) not in cut]
        for source in {source for source, _ in cut}:
            outs[source] = [t for t in outs[source] if (source, t) not in cut]
        self.drop(vertices, gone, ins, outs)


class GraphHost(Host):
    """The handle on a `Graph`."""

    journal: Journal

    def __init__(self, graph: Graph) -> None:
        self.graph, self.store = graph, graph._store
        self.journal = self.store.journal
        self.inputs, self.outputs = self.store.inputs, self.store.outputs
        self.vertex_props, self.edge_props = self.store.vertex_props, self.store.edge_props
        self.vinit, self.einit = graph._vinit, graph._einit

    @property
    def next_id(self) -> int:
        return self.store.next_id

    def has_vertex(self, vertex: int) -> bool:
        return vertex in self.vertex_props

    def has_edge(self, edge: EdgeId) -> bool:
        return edge in self.edge_props

    def topology(self) -> tuple[Integers, Integers]:
        ids = np.fromiter(self.vertex_props, np.int64, len(self.vertex_props))
        return np.sort(ids, kind="stable"), edge_array(self.edge_props)

    @contextmanager
    def transaction(self, exposure: Exposure) -> Iterator[UndoLog]:
        next_id, own_props, log = self.store.next_id, dict(self.graph.pmap), UndoLog()
        self.journal.undo_logs.append(log)
        try:
            yield log
        except BaseException:
            self.store.undo(log)
            self.store.next_id = next_id
            refill(self.graph.pmap, own_props)
            raise
        finally:
            self.journal.undo_logs.remove(log)

    def add(
        self, vertices: list[Props], edges: dict[EdgeId, Props], ins: Ports, outs: Ports
    ) -> None:
        store = self.store
        created = dict(enumerate(vertices, store.next_id))
        store.next_id += len(vertices)
        self._note_volatile(created)
        self._note_volatile(edges)
        store.put_new(store.vertex_props, created)
        store.put_new(store.edge_props, edges)
        store.put(store.inputs, ins)
        store.put(store.outputs, outs)

    def write(self, updates: Mapping[Any, Props]) -> None:
        store = self.store
        vertices: dict[int, Props] = {}
        edges: dict[EdgeId, Props] = {}
        last: tuple[Any, ...] = (None, None, None)
        for element, values in updates.items():
            table, replaced = (
                (self.edge_props, edges)
                if type(element) is tuple
                else (self.vertex_props, vertices)
            )
            props = table[element]
            if type(props) is TrackedDict:  # someone may hold it
                props.update(values)
                continue
            if props is not last[0] or values is not last[1]:  # elements may share one dict
                last = props, values, props | plain_copy(values)
            replaced[element] = last[2]
        self._note_volatile(updates)
        store.put(store.vertex_props, vertices)
        store.put(store.edge_props, edges)

    def drop(self, vertices: list[int], edges: list[EdgeId], ins: Ports, outs: Ports) -> None:
        self.store.drop(vertices, edges)
        self.store.put(self.store.inputs, ins)
        self.store.put(self.store.outputs, outs)

    def _note_volatile(self, props: Mapping[Any, Props]) -> None:
        # Rewrites only copy values, so such a container must be in the graph already.
        if self.journal.volatile:
            self.journal.volatile.update(key for key in props if can_change_unseen(props[key]))


def host_of(graph: Any) -> Host:
    """The handle on a graph of any kind, or on the one that its `__loom_graph__()` gives."""
    if hasattr(graph, "__loom_graph__"):
        graph = graph.__loom_graph__()
    if isinstance(graph, Graph):
        host_type: type[GraphHost] = getattr(graph, "_host_type", GraphHost)
        return host_type(graph)
    heterograph = sys.modules.get("heterograph")
    if heterograph is not None and isinstance(graph, heterograph.HGraph):
        from loom.graph.hgraph import HGraphHost

        return HGraphHost(graph)
    raise ArgumentTypeError(
        f"expected a loom.Graph, a stored graph or a heterograph.HGraph, not {type(graph).__name__}"
    )
