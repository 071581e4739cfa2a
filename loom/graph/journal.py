"""The record of edits through a `Graph`'s methods: what its store lacks, and how to undo them."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING, Any

from loom.values import Element

if TYPE_CHECKING:
    from threading import RLock

CONTAINERS = (dict, list, tuple, set, deque, bytearray)
"""The values whose contents an undo restores, subclasses included."""


class Journal:
    """Holds no reference to its graph, so that a dict from `pmap` does not keep that alive."""

    def __init__(self, lock: RLock) -> None:
        self.lock = lock
        """Held from the notice of a write until the write, so that no flush comes between."""
        self.props: set[int] = set()
        """Vertices that came or went, or whose properties were replaced."""
        self.inputs: set[int] = set()
        """Vertices whose incoming edges changed, in any way."""
        self.outputs: set[int] = set()
        self.written: dict[int, Any] = {}
        """By identity, the dicts from `pmap` that were written to."""
        self.volatile: set[Element] = set()
        """Elements holding containers of the user's own classes, which change without notice."""
        self.undo: list[Any] | None = None
        """In a transaction, the calls that take its steps back: arguments, their count, function.

        They lie end to end, since an object for each would keep the cycle collector busy.
        """
        self.saved: set[Any] = set()
        """What the innermost transaction has a copy of already."""

    def __bool__(self) -> bool:
        return bool(self.props or self.inputs or self.outputs or self.written or self.volatile)

    def note(self, element: Element) -> None:
        if isinstance(element, tuple):
            self.outputs.add(element[0])
            self.inputs.add(element[1])
        else:
            self.props.add(element)

    def admit(self, element: Element, value: Any) -> None:
        """Take note of a value, neither scalar nor tracked, that is about to become a property."""
        if isinstance(value, CONTAINERS):
            self.volatile.add(element)

    def admit_key(self, element: Element, key: Any) -> None:
        """Likewise for a key that is not a plain string."""

    def admit_own(self, key: Any, value: Any) -> None:
        """Likewise for a property of the graph itself."""

    def before_write(self, props: Any, container: Any) -> None:
        """Record that `container`, which is or lies in an element's `props`, is about to change."""
        self.written[id(props)] = props
        if self.undo is not None:
            self.save_container(props, container)

    def save_container(self, props: Any, container: Any) -> None:
        if self.undo is not None and id(container) not in self.saved:
            self.undo.extend((self, props, container, container.copy(), 4, Journal._restore))
            self.saved.add(id(container))

    def _restore(self, props: Any, container: Any, contents: Any) -> None:
        self.written[id(props)] = props
        refill(container, contents)


def refill(container: Any, contents: Any) -> None:
    """Give a dict or list these contents, past any tracking, so that references to it stay good."""
    if isinstance(container, dict):
        dict.clear(container)
        dict.update(container, contents)
    else:
        list.__setitem__(container, slice(None), contents)
