"""A large graph as it was before arbitrary Python edited it, read without rolling it back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from loom.engine.snapshots.capture import elements
from loom.graph.bulk import collector_paused
from loom.graph.graph import Graph
from loom.graph.host import Host
from loom.graph.journal import Journal, UndoLog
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

    @abstractmethod
    def has_edge(self, edge: EdgeId) -> bool: ...

    @abstractmethod
    def sources(self, vertex: int) -> Sequence[int]: ...

    @abstractmethod
    def targets(self, vertex: int) -> Sequence[int]: ...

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
        stand_in = Graph()
        copy_styles(self.host.graph, stand_in)
        stand_in.pmap.update(self._own_props)
        store, kept = stand_in._store, list(elements(self, region))
        for element in kept:
            if isinstance(element, tuple):
                store.add_edge(*element)
            store.set_props(element, self.props(element))
        return draw(stand_in, kept, self.props, self.sources, total=self._total)

    def _differs(self, element: Element) -> bool:
        host = self.host
        if isinstance(element, tuple):
            was, now = self.has_edge(element), host.has_edge(element)
        else:
            was, now = self.has_vertex(element), host.has_vertex(element)
            if (self.sources(element) or ()) != (host.inputs.get(element) or ()):
                return True
        if not (was and now):
            return was != now
        try:
            return not same_value(self.props(element), host.props(element))
        except RecursionError:  # a value that contains itself
            return True


class LoggedPast(Past):
    """Of a `Graph`: the present, overlaid with an undo log."""

    def __init__(self, host: Host, journal: Journal) -> None:
        super().__init__(host)
        self._journal, self._log = journal, UndoLog()
        journal.undo_logs.append(self._log)

    def close(self) -> None:
        self._journal.undo_logs.remove(self._log)

    def has_vertex(self, vertex: int) -> bool:
        return self._old(self.host.vertex_props, vertex, None) is not None

    def has_edge(self, edge: EdgeId) -> bool:
        return self._old(self.host.edge_props, edge, None) is not None

    def sources(self, vertex: int) -> Sequence[int]:
        ports: Sequence[int] = self._old(self.host.inputs, vertex, ())
        return ports

    def targets(self, vertex: int) -> Sequence[int]:
        ports: Sequence[int] = self._old(self.host.outputs, vertex, ())
        return ports

    def props(self, element: Element) -> Props:
        table = self.host.edge_props if isinstance(element, tuple) else self.host.vertex_props
        props: Props = plain_copy(self._old(table, element, NO_PROPS), self._log.containers)
        return props

    def _suspects(self) -> Iterable[Element]:
        host = self.host
        return chain(
            self._saved(host.vertex_props),
            self._log.written,
            self._saved(host.edge_props),
            self._saved(host.inputs),
        )

    def _saved(self, table: Any) -> dict[Any, Any]:
        return self._log.old_entries(table)

    def _old(self, table: Mapping[Any, Any], key: Any, default: Any) -> Any:
        saved = self._saved(table)
        value = saved[key] if key in saved else table.get(key, ABSENT)
        return default if value is ABSENT else value


class CopiedPast(Past):
    """Of an `HGraph`, which changes without notice: a shallow copy."""

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        with collector_paused():
            self._vertices = set(host.graph.vertices)
            self._inputs = {vertex: ports.copy() for vertex, ports in host.inputs.items()}
            self._outputs = {vertex: ports.copy() for vertex, ports in host.outputs.items()}
            described = chain(host.vertex_props.items(), host.edge_props.items())
            self._props: dict[Any, Props] = {key: dict(props) for key, props in described}

    def close(self) -> None:
        """Nothing was attached to the graph."""

    def has_vertex(self, vertex: int) -> bool:
        return vertex in self._vertices

    def has_edge(self, edge: EdgeId) -> bool:
        targets, sources = self.targets(edge[0]), self.sources(edge[1])
        return edge[1] in targets if len(targets) <= len(sources) else edge[0] in sources

    def sources(self, vertex: int) -> Sequence[int]:
        return self._inputs.get(vertex, ())

    def targets(self, vertex: int) -> Sequence[int]:
        return self._outputs.get(vertex, ())

    def props(self, element: Element) -> Props:
        return self._props.get(element, NO_PROPS)

    def _suspects(self) -> Iterator[Element]:
        host = self.host
        yield from sorted(self._vertices.symmetric_difference(host.graph.vertices))
        for target, ports in host.inputs.items():
            if ports != (old := self.sources(target)):
                yield from [(source, target) for source in sorted({*ports} ^ {*old})]
                yield target
        element: Any
        for element, props in chain(host.vertex_props.items(), host.edge_props.items()):
            was = self.props(element)
            if len(was) != len(props) or any(was.get(k, ABSENT) is not props[k] for k in props):
                yield element
        yield from (k for k, props in self._props.items() if props and not host.props(k))


def past_of(host: Host) -> Past:
    return CopiedPast(host) if host.journal is None else LoggedPast(host, host.journal)
