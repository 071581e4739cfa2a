"""What stands between a `Graph` and its store: dicts for the vertices that Python has touched."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np

from loom.graph.bulk import (
    Integers,
    among,
    collector_paused,
    distinct,
    integers,
    sort_order,
)
from loom.graph.column import NO_VALUES, Column
from loom.graph.delta import AnyDelta, Delta, Ports, Store
from loom.graph.journal import Journal
from loom.graph.pages import PagedTable, read_inputs, read_outputs, read_props
from loom.graph.tracked import TrackedDict, can_change_unseen, plain_copy, retrack, track
from loom.values import NO_PROPS, Element, Props

_NO_INPUTS: dict[int, Props] = {}
_NO_OUTPUTS: list[int] = []


class Overlay:
    """Edits one element at a time, and hands the store one delta when that is next needed.

    Its methods trust their arguments. Another thread's query may flush it, and must not see half
    an edit. So whoever adds or removes an element holds `lock`, which is the store's.
    """

    page_size = 256
    next_id: int
    vertex_count: int
    edge_count: int

    def __init__(self, store: Store) -> None:
        self.store, self.lock, self.journal = store, store.lock, Journal(store.lock)
        self.vertices = PagedTable(store, read_props, None, self.page_size)
        self.inputs = PagedTable(store, read_inputs, _NO_INPUTS, self.page_size)
        """For each vertex, its edges' properties by source, in port order."""
        self.outputs = PagedTable(store, read_outputs, _NO_OUTPUTS, self.page_size)
        self.lent: MutableMapping[Element, TrackedDict] = {}
        """The dicts that `pmap` has handed out. They are newer than those in the tables."""
        self.recorders: list[list[Delta]] = []
        """Each gets the inverse of every delta."""
        self._undoable = 0
        self._read_counts()

    def props(self, element: Any) -> Props | None:
        """For reading only. None if there is no such vertex or edge."""
        props: Props | None = self.lent.get(element)
        if props is not None:
            return props
        if type(element) is tuple:
            return self.inputs[element[1]].get(element[0])  # type: ignore[no-any-return]
        return self.vertices[element]  # type: ignore[no-any-return]

    def lend(self, element: Any) -> Props | None:
        """Like `props`, as a dict that may be written to."""
        if (lent := self.lent.get(element)) is not None:
            return lent
        with self.lock:
            if (lent := self.lent.get(element)) is not None:  # another thread came first
                return lent
            if type(element) is tuple:
                if (props := self.inputs[element[1]].get(element[0])) is not None:
                    lent = self.lent[element] = track(props, self.journal, element)
            elif (props := self.vertices[element]) is not None:
                lent = self.lent[element] = self.vertices[element] = track(
                    props, self.journal, element
                )
            return lent

    def use_pages_of(self, size: int) -> None:
        for table in self._tables:
            table.size = size

    def expect(self, vertices: set[int]) -> None:
        """A hint that these vertices are about to be read."""
        for table in self._tables:
            table.expected = vertices

    def vertex_ids(self) -> Integers:
        with self.lock:
            edited, stored = self.journal.props, self.store.vertex_ids()
            if not edited:
                return stored
            alive = integers([vertex for vertex in edited if self.vertices[vertex] is not None])
            return distinct(stored[~among(stored, distinct(integers(edited)))], alive)

    def edge_ids(self) -> tuple[Integers, Integers]:
        """Sources and targets, by source and then in its port order."""
        with self.lock:
            edited, stored = (
                _ports(self.outputs, sorted(self.journal.outputs)),
                self.store.vertex_ids(),
            )
            others = self.store.outputs(stored[~among(stored, edited.vertices)])
            order = sort_order(sources := np.concatenate([others.owners, edited.owners]))
            return sources[order], np.concatenate([others.neighbours, edited.neighbours])[order]

    def set_props(self, element: Element, props: Props) -> None:
        """Replace the element's properties with a dict that nobody will write to."""
        with self.lock:
            if can_change_unseen(props):
                self.journal.volatile.add(element)
            self._take_back(element)
            if isinstance(element, tuple):
                self.journal.note(element)
                if self.journal.undo is not None:  # the source's count of uses may change back
                    self.journal.undo.extend((element, 1, self.journal.note))
                self.own(self.inputs, element[1])[element[0]] = props
            else:
                self._put(self.vertices, element, props)

    def add_vertex(self) -> int:
        vertex = self.next_id
        self.next_id += 1
        self.vertex_count += 1
        self.inputs[vertex], self.outputs[vertex] = _NO_INPUTS, _NO_OUTPUTS
        self._take_back(vertex)
        self._put(self.vertices, vertex, NO_PROPS)
        return vertex

    def add_edge(self, source: int, target: int) -> None:
        self._take_back((source, target))
        self.own(self.inputs, target)[source] = NO_PROPS
        self.own(self.outputs, source).append(target)
        self.edge_count += 1

    def remove_edge(self, source: int, target: int) -> None:
        self._take_back((source, target))
        del self.own(self.inputs, target)[source]
        self.own(self.outputs, source).remove(target)
        self.edge_count -= 1

    def remove_vertex(self, vertex: int) -> None:
        for target in list(self.outputs[vertex]):
            self._take_back((vertex, target))
            del self.own(self.inputs, target)[vertex]
            self.edge_count -= 1
        self._put(self.outputs, vertex, _NO_OUTPUTS)
        for source in list(self.inputs[vertex]):
            self.remove_edge(source, vertex)
        self._take_back(vertex)
        self._put(self.vertices, vertex, None)
        self.vertex_count -= 1

    def reorder(self, table: PagedTable, vertex: int, order: list[int]) -> None:
        with self.lock:
            old = table[vertex]
            self._put(
                table, vertex, {s: old[s] for s in order} if table is self.inputs else order[:]
            )

    def own(self, table: PagedTable, vertex: int) -> Any:
        """The vertex's inputs or outputs, to be changed in place."""
        journal, ports = self.journal, table[vertex]
        if not ports or (journal.undo is not None and id(ports) not in journal.saved):
            self._put(table, vertex, ports := ports.copy())
            if journal.undo is not None:
                journal.saved.add(id(ports))
        else:
            (journal.inputs if table is self.inputs else journal.outputs).add(vertex)
        return ports

    def flush(self) -> None:
        """Bring the store up to date."""
        journal = self.journal
        if not journal and self.next_id == self.store.next_id:
            return
        with self.lock, collector_paused():
            self._take_in_writes()
            dead = {vertex for vertex in journal.props if self.vertices[vertex] is None}
            written = sorted(journal.props - dead)
            heads, tails = (sorted(ends - dead) for ends in (journal.inputs, journal.outputs))
            props = map(self.vertices.__getitem__, written)
            delta = Delta(
                self.next_id,
                integers(written),
                Column.of([plain_copy(p) if type(p) is TrackedDict else p for p in props]),
                integers(sorted(dead)),
                _ports(self.inputs, heads, with_props=True),
                _ports(self.outputs, tails),
            )
            self._write(delta, undoable=False)
            journal.props, journal.inputs, journal.outputs = set(), set(), set()
            journal.saved.clear()  # new lists may get the addresses of those that are freed here
            for table in self._tables if dead else ():
                for vertex in dead:
                    table.pop(vertex, None)

    def apply(self, delta: AnyDelta, *, undoable: bool = True) -> None:
        """Change the graph in bulk."""
        with self.lock:
            self.flush()
            self.journal.saved.clear()
            lent = self._lent_in(delta) if self.lent else []
            self._write(delta, undoable=undoable)
            changed = (delta.vertices, delta.heads, delta.tails)
            for table, vertices in zip(self._tables, changed, strict=True):
                table.evict(np.concatenate([vertices, delta.dead]))
            self._read_counts()
            # A delta only copies existing values, so it cannot bring in the first volatile one.
            # Rows that stay in a database hold none.
            if self.journal.volatile and isinstance(delta, Delta):
                self._note_volatile(delta)
            if lent:
                self.refresh_lent(lent)
            self.journal.saved.clear()

    @contextmanager
    def transaction(self, *, undoes_deltas: bool = True) -> Iterator[None]:
        """Put everything back if the block raises. A store may see to its own part of that."""
        journal, counts = self.journal, (self.next_id, self.vertex_count, self.edge_count)
        outer, undoable = journal.undo, self._undoable
        steps = journal.undo = [] if outer is None else outer
        first, self._undoable = len(steps), undoable + undoes_deltas
        journal.saved.clear()
        try:
            yield
        except BaseException:
            with self.lock:
                journal.undo = None
                while len(steps) > first:
                    function, count = steps.pop(), steps.pop()
                    arguments, steps[-count:] = steps[-count:], []
                    if undoes_deltas or function != self._unapply:
                        function(*arguments)
                self.next_id, self.vertex_count, self.edge_count = counts
            raise
        finally:
            journal.undo, self._undoable = outer, undoable
            journal.saved.clear()

    def refresh_lent(self, elements: list[Element]) -> None:
        """Give these dicts from `pmap` the contents that the store has now."""
        self.vertices.expected = {e for e in elements if not isinstance(e, tuple)}
        self.inputs.expected = {e[1] for e in elements if isinstance(e, tuple)}
        for element in elements:
            if (kept := self.lent.get(element)) is not None:
                self._take_back(element)
                if (props := self.props(element)) is not None:
                    self.lent[element] = kept
                    retrack(kept, props)

    def __getstate__(self) -> dict[str, Any]:
        self.flush()
        return {"store": self.store, "volatile": self.journal.volatile}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Overlay.__init__(self, state["store"])
        self.journal.volatile = state["volatile"]

    @property
    def _tables(self) -> tuple[PagedTable, ...]:
        return self.vertices, self.inputs, self.outputs

    def _read_counts(self) -> None:
        store = self.store
        self.next_id, self.vertex_count = store.next_id, store.vertex_count
        self.edge_count = store.edge_count

    def _put(self, table: PagedTable, vertex: int, entry: Any) -> None:
        journal = self.journal
        if journal.undo is not None:
            journal.undo.extend((self, table, vertex, table[vertex], 4, Overlay._put))
        if table is self.vertices:
            journal.props.add(vertex)
        else:
            (journal.inputs if table is self.inputs else journal.outputs).add(vertex)
        table[vertex] = entry

    def _take_back(self, element: Element, kept: TrackedDict | None = None) -> None:
        """From now on, a dict that was handed out for the element affects nothing."""
        if self.journal.undo is not None:
            self.journal.undo.extend((self, element, self.lent.get(element), 3, Overlay._take_back))
        if kept is None:
            self.lent.pop(element, None)
        else:
            self.lent[element] = kept

    def _take_in_writes(self) -> None:
        journal = self.journal
        for element in list(journal.volatile):
            if self.props(element) is None:
                if journal.undo is None and not self._undoable:
                    journal.volatile.discard(element)
            else:
                journal.note(element)
        if journal.undo is not None and journal.written:
            journal.undo.extend((dict(journal.written), 1, journal.written.update))
        for props in list(journal.written.values()):
            if self.lent.get(element := props._element) is props:
                journal.note(element)
                if isinstance(element, tuple):
                    self.inputs[element[1]][element[0]] = plain_copy(props)
                else:
                    self.vertices[element] = props
        journal.written.clear()

    def _write(self, delta: AnyDelta, *, undoable: bool) -> None:
        steps = self.journal.undo if undoable and self._undoable else None
        if steps is not None or self.recorders:
            inverse = self.store.inverse(delta)
            for recorder in self.recorders:
                recorder.append(inverse)
            if steps is not None:
                steps.extend((inverse, 1, self._unapply))
        self.store.apply(delta)

    def _unapply(self, inverse: Delta) -> None:
        self.next_id = max(self.next_id, self.store.next_id)
        self.apply(inverse, undoable=False)

    def _lent_in(self, delta: AnyDelta) -> list[Element]:
        """The elements that the delta may change or remove, and whose dicts users may hold."""
        old = self.store.inputs(distinct(delta.heads, delta.dead))
        edges = zip(old.neighbours.tolist(), old.owners.tolist(), strict=True)
        elements = chain(delta.vertices.tolist(), delta.dead.tolist(), edges)
        return list(filter(self.lent.__contains__, elements))

    def _note_volatile(self, delta: Delta) -> None:
        edges = zip(delta.inputs.neighbours.tolist(), delta.inputs.owners.tolist(), strict=True)
        elements = chain(delta.vertices.tolist(), edges)
        props = chain(delta.props.to_list(), delta.inputs.props.to_list())
        pairs = zip(elements, props, strict=True)
        self.journal.volatile.update(element for element, own in pairs if can_change_unseen(own))


def _ports(table: Mapping[int, Any], vertices: list[int], *, with_props: bool = False) -> Ports:
    lists = list(map(table.__getitem__, vertices))
    sizes = np.fromiter(map(len, lists), np.int64, len(lists))
    neighbours = np.fromiter(chain.from_iterable(lists), np.int64)
    props = [*chain.from_iterable(map(dict.values, lists))] if with_props else ()
    return Ports(integers(vertices), sizes, neighbours, Column.of(props) if props else NO_VALUES)
