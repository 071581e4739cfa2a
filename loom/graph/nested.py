"""Puts back the contents of containers that change without notice."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from itertools import chain
from operator import is_
from typing import Any

from loom.graph.journal import CONTAINERS
from loom.graph.tracked import TrackedDict, TrackedList
from loom.values import SCALARS


class SavedContainers:
    """The contents of every container among these values, at any depth.

    They are restored in place, so references to them stay good. Other objects are not looked into.
    """

    def __init__(self, values: Iterable[Any]) -> None:
        self._saved: list[tuple[Any, list[Any]]] = []
        seen: set[int] = set()
        waiting = list(values)
        while waiting:
            value = waiting.pop()
            if not isinstance(value, CONTAINERS) or id(value) in seen:
                continue
            seen.add(id(value))
            items = _items(value)
            if not isinstance(value, tuple | TrackedDict | TrackedList):  # the journal has these
                self._saved.append((value, items))
            if not SCALARS.issuperset(map(type, items)):
                waiting += items

    def restore(self) -> None:
        for container, items in self._saved:
            now = _items(container)
            if len(now) != len(items) or not all(map(is_, now, items)):
                _put_back(container, items)


def _items(container: Any) -> list[Any]:
    """A dict's keys, and then its values."""
    if isinstance(container, dict):
        return list(chain(container, container.values()))
    return list(container)


def _put_back(container: Any, items: list[Any]) -> None:
    """Through its own methods, since a class such as `OrderedDict` keeps further state."""
    container.clear()
    if isinstance(container, dict):
        middle = len(items) // 2
        for key, value in zip(items[:middle], items[middle:], strict=True):
            container[key] = value
    elif isinstance(container, list | deque | bytearray):
        container.extend(items)
    else:
        container.update(items)
