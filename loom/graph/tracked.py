"""Dicts and lists that tell the journal before they change.

A `Graph` keeps properties as plain dicts that nobody writes to, and so may share them. The first
`pmap[element]` hands out a tracked copy, nested containers included.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Self, SupportsIndex

from loom.graph.journal import CONTAINERS, Journal, refill
from loom.values import SCALARS, Element, Props, is_flat


def _reporting(method: Callable[..., Any]) -> Any:
    def report_then_call(self: TrackedDict | TrackedList, *args: Any, **kwargs: Any) -> Any:
        journal = (root := self._top())._journal
        with journal.lock:
            journal.before_write(root, self)
            return method(self, *args, **kwargs)

    return report_then_call


class TrackedDict(dict[Any, Any]):
    """An element's properties, or a dict inside them."""

    __slots__ = ("__weakref__", "_element", "_journal", "_root")
    _element: Element
    _journal: Journal
    _root: TrackedDict | None

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        # Libraries rebuild containers with `type(value)(items)`; such a copy belongs to no graph.
        return dict(*args, **kwargs)

    def _top(self) -> TrackedDict:
        return self if self._root is None else self._root

    def __setitem__(self, key: Any, value: Any) -> None:
        journal = (root := self._top())._journal
        if type(key) is not str:
            journal.admit_key(root._element, key)
        # `props[key] += items` stores the very list that it just changed.
        if type(value) not in SCALARS and value is not self.get(key):
            value = _adopt(value, root, {})
        with journal.lock:
            journal.before_write(root, self)
            dict.__setitem__(self, key, value)

    def update(self, *args: Any, **kwargs: Any) -> None:
        for key, value in dict(*args, **kwargs).items():
            self[key] = value

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def __ior__(self, other: Any) -> Self:  # type: ignore[misc]
        self.update(other)
        return self

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())

    __delitem__ = _reporting(dict.__delitem__)
    pop = _reporting(dict.pop)
    popitem = _reporting(dict.popitem)
    clear = _reporting(dict.clear)


class TrackedList(list[Any]):
    """A list inside an element's properties."""

    __slots__ = ("_root",)
    _root: TrackedDict

    def __new__(cls, *args: Any) -> Any:
        return list(*args)

    def _top(self) -> TrackedDict:
        return self._root

    def _admit(self, items: Iterable[Any]) -> list[Any]:
        return [_adopt(item, self._root, {}) for item in items]

    def __setitem__(self, index: Any, value: Any) -> None:
        adopted = self._admit(value) if isinstance(index, slice) else self._admit([value])[0]
        self._put(index, adopted)

    def append(self, value: Any) -> None:
        self._extend(self._admit([value]))

    def extend(self, values: Iterable[Any]) -> None:
        self._extend(self._admit(values))

    def insert(self, index: SupportsIndex, value: Any) -> None:
        self._insert(index, self._admit([value])[0])

    def __iadd__(self, values: Iterable[Any]) -> Self:  # type: ignore[misc]
        self.extend(values)
        return self

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return list, (), None, iter(self)

    _put = _reporting(list.__setitem__)
    _extend = _reporting(list.extend)
    _insert = _reporting(list.insert)
    __delitem__ = _reporting(list.__delitem__)
    __imul__ = _reporting(list.__imul__)
    pop = _reporting(list.pop)
    remove = _reporting(list.remove)
    clear = _reporting(list.clear)
    reverse = _reporting(list.reverse)
    sort = _reporting(list.sort)


_COPIED = frozenset({dict, list, tuple, TrackedDict, TrackedList})


def track(props: Props, journal: Journal, element: Element) -> TrackedDict:
    """A tracked copy of an element's properties."""
    root = dict.__new__(TrackedDict)
    root._root, root._journal, root._element = None, journal, element
    if not is_flat(props):
        seen: dict[int, Any] = {id(props): root}
        props = _adopt_values(props, root, seen)
    dict.update(root, props)
    return root


def retrack(container: TrackedDict | TrackedList, contents: Any) -> None:
    """Give it other contents, which the store has already. Containers inside stay if they can."""
    root = container._top()
    root._journal.save_container(root, container)
    old: dict[Any, Any] = dict(container if isinstance(container, dict) else enumerate(container))

    def kept(key: Any, value: Any) -> Any:
        if (type(old.get(key)), type(value)) in ((TrackedDict, dict), (TrackedList, list)):
            retrack(old[key], value)
            return old[key]
        return _adopt(value, root, {})

    if isinstance(container, dict):
        refill(container, {key: kept(key, value) for key, value in contents.items()})
    else:
        refill(container, [kept(index, value) for index, value in enumerate(contents)])


def plain_copy(value: Any) -> Any:
    """A copy that shares no plain or tracked container with the value; other objects are kept."""
    if type(value) in SCALARS:
        return value
    if type(value) in (dict, TrackedDict) and is_flat(value):
        return value.copy()
    return _copy(value, {})


def can_change_unseen(value: Any, seen: set[int] | None = None) -> bool:
    """Whether the value holds a container that tracking leaves alone, such as a defaultdict."""
    if type(value) not in _COPIED:
        return isinstance(value, CONTAINERS)
    items = value.values() if isinstance(value, dict) else value
    if SCALARS.issuperset(map(type, items)):
        return False
    seen = seen or set()
    if id(value) in seen:
        return False
    seen.add(id(value))
    return any(can_change_unseen(item, seen) for item in items)


def _copy(value: Any, seen: dict[int, Any]) -> Any:
    if type(value) not in _COPIED:
        return value
    if id(value) in seen:
        return seen[id(value)]
    if isinstance(value, tuple):
        return tuple(_copy(item, seen) for item in value)
    copy: Any = dict(value) if isinstance(value, dict) else list(value)
    seen[id(value)] = copy
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if type(item) in _COPIED:
            copy[key] = _copy(item, seen)
    return copy


def _adopt(value: Any, root: TrackedDict, seen: dict[int, Any]) -> Any:
    if type(value) not in _COPIED:
        if type(value) not in SCALARS:
            root._journal.admit(root._element, value)
        return value
    if id(value) in seen:
        return seen[id(value)]
    if isinstance(value, tuple):
        return tuple(_adopt(item, root, seen) for item in value)
    if isinstance(value, dict):
        for key in value:
            if type(key) is not str:
                root._journal.admit_key(root._element, key)
        mapping = seen[id(value)] = dict.__new__(TrackedDict)
        mapping._root = root
        dict.update(mapping, value if is_flat(value) else _adopt_values(value, root, seen))
        return mapping
    items = seen[id(value)] = list.__new__(TrackedList)
    items._root = root
    is_plain = SCALARS.issuperset(map(type, value))
    list.extend(items, value if is_plain else [_adopt(item, root, seen) for item in value])
    return items


def _adopt_values(props: Props, root: TrackedDict, seen: dict[int, Any]) -> Props:
    return {k: v if type(v) in SCALARS else _adopt(v, root, seen) for k, v in props.items()}
