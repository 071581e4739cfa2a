"""The tables behind a `Graph`. Every edit passes through here, and so reaches the journal."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, MutableMapping
from itertools import repeat
from typing import Any

from loom.graph.journal import Journal, UndoLog
from loom.graph.tracked import TrackedDict, can_change_unseen, plain_copy, track
from loom.values import ABSENT, NO_PROPS, EdgeId, Element, Props


class Store:
    """Vertices, edges and ports. Its methods trust their arguments."""

    def __init__(self) -> None:
        self.vertex_props: MutableMapping[int, Props] = {}
        """Has an entry for every vertex."""
        self.edge_props: MutableMapping[EdgeId, Props] = {}
        """Has an entry for every edge."""
        self.inputs: MutableMapping[int, list[int]] = {}
        self.outputs: MutableMapping[int, list[int]] = {}
        self.next_id = 0
        self.journal = Journal()

    def vertex_ids(self) -> list[int]:
        # Undoing a removal appends the vertex out of order; otherwise this sort is one pass.
        return sorted(self.vertex_props)

    def edge_ids(self) -> list[EdgeId]:
        outputs = self.outputs
        return [(source, target) for source in sorted(outputs) for target in outputs[source]]

    def table_of(self, element: Element) -> MutableMapping[Any, Props]:
        return self.edge_props if isinstance(element, tuple) else self.vertex_props

    def live_props(self, element: Element) -> Props:
        """The element's properties as a dict that may be written to, or a `KeyError`."""
        table = self.table_of(element)
        props = table[element]
        if type(props) is not TrackedDict:
            props = table[element] = track(props, self.journal, element)
        return props

    def set_props(self, element: Element, props: Props) -> None:
        """Replace the element's properties with a dict that nobody will write to."""
        table = self.table_of(element)
        if self.journal.undo_logs:
            self._save(table, (element,))
        if self.journal.watched:
            self.journal.recent.note(element)
        if can_change_unseen(props):
            self.journal.volatile.add(element)
        table[element] = props

    def add_vertex(self) -> int:
        vertex = self.next_id
        self.next_id += 1
        self.set_props(vertex, NO_PROPS)
        return vertex

    def add_edge(self, source: int, target: int) -> None:
        self.set_props((source, target), NO_PROPS)
        self._own_list(self.outputs, source).append(target)
        self._own_list(self.inputs, target).append(source)

    def remove_edge(self, source: int, target: int) -> None:
        self._save(self.edge_props, ((source, target),))
        if self.journal.watched:
            self.journal.recent.note((source, target))
        self._own_list(self.outputs, source).remove(target)
        self._own_list(self.inputs, target).remove(source)
        del self.edge_props[source, target]

    def remove_vertex(self, vertex: int) -> None:
        sources, targets = self.inputs.get(vertex, ()), self.outputs.get(vertex, ())
        for source in sources:
            self._own_list(self.outputs, source).remove(vertex)
        for target in targets:
            self._own_list(self.inputs, target).remove(vertex)
        if self.journal.watched:
            self.journal.recent.outputs.update(sources)
            self.journal.recent.inputs.update(targets)
        edges = [(source, vertex) for source in sources] + [(vertex, t) for t in targets]
        self.drop((vertex,), edges)

    def put(self, table: MutableMapping[Any, Any], entries: Mapping[Any, Any]) -> None:
        """Replace many entries of one table. Port lists must be kept true to the edges."""
        self._save(table, entries)
        self._note(table, entries)
        table.update(entries)

    def put_new(self, table: MutableMapping[Any, Any], entries: Mapping[Any, Any]) -> None:
        """Like `put`, for keys that the table lacks, which saves looking them up."""
        for log in self.journal.undo_logs if entries else ():
            log.save_entries(table, list(entries), [ABSENT] * len(entries))
        self._note(table, entries)
        table.update(entries)

    def drop(self, vertices: Collection[int], edges: Collection[EdgeId]) -> None:
        """Forget vertices and edges. The port lists of the vertices that stay are not mended."""
        self._log(self.edge_props, list(edges), self.edge_props.pop)
        for table in (self.inputs, self.outputs, self.vertex_props):
            self._note(table, vertices)
            self._log(table, list(vertices), table.pop)

    def undo(self, log: UndoLog) -> None:
        """Take back what a closed transaction did."""
        log.restore()
        for table, old in log.entries():
            self._note(table, old)
        for element in log.written:
            self.journal.recent.note(element)

    def __getstate__(self) -> dict[str, Any]:
        return {
            "vertex_props": {key: plain_copy(p) for key, p in self.vertex_props.items()},
            "edge_props": {key: plain_copy(p) for key, p in self.edge_props.items()},
            "inputs": self.inputs,
            "outputs": self.outputs,
            "next_id": self.next_id,
            "volatile": self.journal.volatile,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.journal = Journal()
        self.journal.volatile = state.pop("volatile")
        vars(self).update(state)

    def _save(self, table: MutableMapping[Any, Any], keys: Collection[Any]) -> None:
        if keys and self.journal.undo_logs:
            self._log(table, list(keys), table.get)

    def _log(
        self, table: MutableMapping[Any, Any], keys: list[Any], read: Callable[[Any, Any], Any]
    ) -> None:
        values: list[Any] = []
        for log in self.journal.undo_logs:
            log.save_entries(table, keys, values)
        values.extend(map(read, keys, repeat(ABSENT)))

    def _note(self, table: MutableMapping[Any, Any], keys: Collection[Any]) -> None:
        if not self.journal.watched:
            return
        recent = self.journal.recent
        if table is self.edge_props:
            recent.outputs.update([source for source, _ in keys])
            recent.inputs.update([target for _, target in keys])
        elif table is self.vertex_props:
            recent.props.update(keys)
        else:
            (recent.inputs if table is self.inputs else recent.outputs).update(keys)

    def _own_list(self, table: MutableMapping[int, list[int]], vertex: int) -> list[int]:
        """A port list that may be changed in place, as no undo log holds it."""
        ports = table.get(vertex)
        logs = self.journal.undo_logs
        if ports is None or (
            logs and any(log.old_entries(table).get(vertex, ports) is ports for log in logs)
        ):
            self._save(table, (vertex,))
            ports = table[vertex] = list(ports or ())
        return ports
