"""A large graph as it was before arbitrary Python edited it, read without rolling it back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import Any

from loom.engine.snapshots.capture import elements
from loom.graph.assemble import assemble
from loom.graph.bulk import Integers, collector_paused, edge_array, integers
from loom.graph.column import Column
from loom.graph.delta import Delta, Ports
from loom.graph.graph import Graph
from loom.graph.host import Host
from loom.graph.overlay import Overlay
from loom.graph.style import copy_styles
from loom.graph.tracked import plain_copy
from loom.values import ABSENT, NO_PROPS, EdgeId, Element, Props, same_value
from loom.view.draw import draw
from loom.view.state import Drawing


class Past(ABC):
    """The graph at the moment when this was made."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self._total, self._own_props = host.graph.num_vx, dict(host.graph.pmap)

    @abstractmethod
    def has_vertex(self, vertex: int) -> bool: ...

    def has_edge(self, edge: EdgeId) -> bool:
        return edge[0] in self.sources(edge[1])

    @abstractmethod
    def sources(self, vertex: int) -> Collection[int]: ...

    @abstractmethod
    def targets(self, vertex: int) -> Collection[int]: ...

    @abstractmethod
    def props(self, element: Element) -> Props: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _suspects(self) -> Iterable[Element]:
        """Every element that may have changed."""

    def changed(self) -> Iterator[int]:
        """The vertices that changed, and the ends of the edges that did, each once."""
        seen: set[int] = set()
        for element in filter(self._differs, self._suspects()):
            for vertex in element if isinstance(element, tuple) else (element,):
                if vertex not in seen:
                    seen.add(vertex)
                    yield vertex

    def capture(self, region: Collection[int]) -> Drawing:
        # Style functions need a graph in which the deleted parts still exist.
        kept = list(elements(self, region))
        props: dict[Any, Props] = {element: plain_copy(self.props(element)) for element in kept}
        vertices = {vertex: props[vertex] for vertex in kept if not isinstance(vertex, tuple)}
        ends = edge_array([edge for edge in kept if isinstance(edge, tuple)])
        values, count = Column.of(list(props.values())), len(vertices)
        own, of_edges = values.take(slice(count)), values.take(slice(count, None))
        stand_in = Graph._holding(
            assemble(integers(vertices), own, ends[:, 0], ends[:, 1], of_edges)
        )
        copy_styles(self.host.graph, stand_in)
        stand_in.pmap.update(self._own_props)
        return draw(stand_in, kept, self.props, self.sources, total=self._total)

    def _differs(self, element: Element) -> bool:
        host = self.host
        if isinstance(element, tuple):
            was, now = self.has_edge(element), host.has_edge(element)
        else:
            was, now = self.has_vertex(element), host.has_vertex(element)
            if list(self.sources(element)) != list(host.sources(element)):
                return True
        if not (was and now):
            return was != now
        try:
            return not same_value(self.props(element), host.props(element))
        except RecursionError:  # a value that contains itself
            return True


class LoggedPast(Past):
    """Of a `Graph`: the present, but for what the inverses of the deltas since then have."""

    def __init__(self, host: Host, overlay: Overlay) -> None:
        super().__init__(host)
        overlay.flush()
        self._overlay, self._inverses = overlay, list[Delta]()
        overlay.recorders.append(self._inverses)

    def close(self) -> None:
        self._overlay.recorders.pop()

    def has_vertex(self, vertex: int) -> bool:
        return self._vertex(vertex) is not None

    def sources(self, vertex: int) -> Collection[int]:
        return self._inputs(vertex)

    def targets(self, vertex: int) -> Collection[int]:
        for ports in (delta.outputs for delta in self._inverses):
            if (rows := _rows_of(ports, vertex)) is not None:
                return list(ports.neighbours[rows].tolist())
        return self.host.targets(vertex)

    def props(self, element: Element) -> Props:
        if isinstance(element, tuple):
            return self._inputs(element[1]).get(element[0], NO_PROPS)
        return self._vertex(element) or NO_PROPS

    def _suspects(self) -> Iterator[Element]:
        self._overlay.flush()
        for delta in self._inverses:
            yield from map(int, chain(delta.vertices, delta.dead))
        for target in (int(v) for delta in self._inverses for v in delta.inputs.vertices):
            for source in dict.fromkeys([*self.sources(target), *self.host.sources(target)]):
                yield source, target
            yield target

    def _vertex(self, vertex: int) -> Props | None:
        for delta in self._inverses:
            if (row := _row_of(delta.vertices, vertex)) is not None:
                return delta.props.take(slice(row, row + 1)).to_list()[0]  # type: ignore[no-any-return]
            if _row_of(delta.dead, vertex) is not None:
                return None
        return self._overlay.props(vertex)

    def _inputs(self, vertex: int) -> dict[int, Props]:
        if not self.has_vertex(vertex):
            return {}
        for ports in (delta.inputs for delta in self._inverses):
            if (rows := _rows_of(ports, vertex)) is not None:
                props = ports.props.take(rows).to_list()
                return dict(zip(ports.neighbours[rows].tolist(), props, strict=True))
        return self._overlay.inputs[vertex]  # type: ignore[no-any-return]


class CopiedPast(Past):
    """Of an `HGraph`, which changes without notice: a shallow copy."""

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        with collector_paused():
            self._vertices, pmap = set(host.graph.vertices), host.graph.pmap
            self._inputs = {vertex: list(host.sources(vertex)) for vertex in self._vertices}
            self._outputs = {vertex: list(host.targets(vertex)) for vertex in self._vertices}
            described = chain(pmap.vx.items(), pmap.eg.items())
            self._props: dict[Any, Props] = {key: dict(props) for key, props in described}

    def close(self) -> None:
        """Nothing was attached to the graph."""

    def has_vertex(self, vertex: int) -> bool:
        return vertex in self._vertices

    def sources(self, vertex: int) -> Collection[int]:
        return self._inputs.get(vertex, ())

    def targets(self, vertex: int) -> Collection[int]:
        return self._outputs.get(vertex, ())

    def props(self, element: Element) -> Props:
        return self._props.get(element, NO_PROPS)

    def _suspects(self) -> Iterator[Element]:
        host = self.host
        yield from sorted(self._vertices.symmetric_difference(host.graph.vertices))
        for target in host.graph.vertices:
            if (ports := host.sources(target) or []) != (old := self.sources(target) or []):
                yield from [(source, target) for source in sorted({*ports} ^ {*old})]
                yield target
        element: Any
        for element, props in chain(host.graph.pmap.vx.items(), host.graph.pmap.eg.items()):
            was = self.props(element)
            if len(was) != len(props) or any(was.get(k, ABSENT) is not props[k] for k in props):
                yield element
        yield from (k for k, props in self._props.items() if props and not host.props(k))


def past_of(host: Host) -> Past:
    return CopiedPast(host) if host.overlay is None else LoggedPast(host, host.overlay)


def _row_of(vertices: Integers, vertex: int) -> int | None:
    row = int(vertices.searchsorted(vertex))
    return row if row < len(vertices) and vertices[row] == vertex else None


def _rows_of(ports: Ports, vertex: int) -> slice | None:
    if _row_of(ports.vertices, vertex) is None:
        return None
    return slice(*ports.owners.searchsorted([vertex, vertex + 1]))
