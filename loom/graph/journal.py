"""The record of edits to a `Graph`: what changed for its readers, and how to take it back."""

from __future__ import annotations

from collections.abc import Iterable, MutableMapping, Sequence
from typing import Any, TypeAlias
from weakref import WeakSet

from loom.values import ABSENT, Element

Table: TypeAlias = MutableMapping[Any, Any]

_MOST_BATCHES = 64


class Changes:
    """The vertices that may have changed, by what about them did. Some no longer exist."""

    def __init__(self) -> None:
        self.props: set[int] = set()
        """Vertices that came or went, or whose properties were written."""
        self.inputs: set[int] = set()
        """Vertices whose incoming edges changed, in any way."""
        self.outputs: set[int] = set()
        """Vertices whose outgoing edges changed, in any way."""
        self.unknown = False
        """Anything may have changed."""

    def __bool__(self) -> bool:
        return bool(self.unknown or self.props or self.inputs or self.outputs)

    def vertices(self) -> set[int]:
        return self.props | self.inputs | self.outputs

    def note(self, element: Element) -> None:
        if isinstance(element, tuple):
            self.outputs.add(element[0])
            self.inputs.add(element[1])
        else:
            self.props.add(element)

    def absorb(self, other: Changes) -> None:
        self.props |= other.props
        self.inputs |= other.inputs
        self.outputs |= other.outputs
        self.unknown |= other.unknown

    def clear(self) -> None:
        self.props, self.inputs, self.outputs, self.unknown = set(), set(), set(), False


class UndoLog:
    """Each table entry and container as it was when a transaction first touched it."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[Table, dict[Any, Any]]] = {}
        self._batches: list[tuple[Table, Sequence[Any], list[Any]]] = []
        self.containers: dict[int, tuple[Any, Any]] = {}
        self.written: set[Element] = set()
        """The elements whose properties were changed in place."""

    def __bool__(self) -> bool:
        return bool(self.containers or self._batches) or any(old for _, old in self.entries())

    def save_entries(self, table: Table, keys: Sequence[Any], values: list[Any]) -> None:
        """Most logs are never read, so these are indexed only when needed."""
        if len(self._batches) >= _MOST_BATCHES:
            self.entries()
        self._batches.append((table, keys, values))

    def entries(self) -> Iterable[tuple[Table, dict[Any, Any]]]:
        """Each table, with the values that its keys had, or `ABSENT`."""
        for table, keys, values in self._batches:
            _, old = self._entries.setdefault(id(table), (table, {}))
            for key, value in zip(keys, values, strict=False):  # an edit may have stopped halfway
                old.setdefault(key, value)
        self._batches.clear()
        return self._entries.values()

    def old_entries(self, table: Table) -> dict[Any, Any]:
        if self._batches:
            self.entries()
        return self._entries.setdefault(id(table), (table, {}))[1]

    def save_container(self, container: Any) -> None:
        if id(container) not in self.containers:
            self.containers[id(container)] = (container, container.copy())

    def restore(self) -> None:
        for container, contents in self.containers.values():
            refill(container, contents)
        for table, old in self.entries():
            for key, value in old.items():
                if value is ABSENT:
                    table.pop(key, None)
                else:
                    table[key] = value


class Journal:
    """Tells each reader what changed since it last looked, and feeds open transactions."""

    def __init__(self) -> None:
        self.recent = Changes()
        self.watched = False
        self.undo_logs: list[UndoLog] = []
        self.volatile: set[Element] = set()
        """Elements holding containers of the user's own classes, which change without notice."""
        self._readers: WeakSet[Changes] = WeakSet()

    def watch(self) -> Changes:
        """An object that `publish` adds all later changes to, for as long as it is kept."""
        self.publish()
        self._readers.add(reader := Changes())
        self.watched = True
        return reader

    def publish(self) -> None:
        for element in self.volatile:
            self.recent.note(element)
        if self.recent:
            for reader in self._readers:
                reader.absorb(self.recent)
            self.recent.clear()

    def admit(self, element: Element, value: Any) -> None:
        """Take note of a value, neither scalar nor tracked, that is about to become a property."""
        if isinstance(value, dict | list | tuple):
            self.volatile.add(element)

    def admit_key(self, element: Element, key: Any) -> None:
        """Likewise for a key that is not a plain string."""

    def admit_own(self, key: Any, value: Any) -> None:
        """Likewise for a property of the graph itself."""

    def before_write(self, element: Element, props: Any, container: Any) -> None:
        """Record that `container`, which is or lies in an element's `props`, is about to change."""
        if self.watched:
            self.recent.note(element)
        for log in self.undo_logs:
            log.save_container(container)
            log.written.add(element)


def refill(container: Any, contents: Any) -> None:
    """Give a dict or list these contents, past any tracking, so that references to it stay good."""
    if isinstance(container, dict):
        dict.clear(container)
        dict.update(container, contents)
    else:
        list.__setitem__(container, slice(None), contents)
