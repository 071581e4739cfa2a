"""What `OpenHypergraph` hands out for reading."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, Mapping, ValuesView
from typing import Any, NoReturn

from loom.dialects.hypergraph._structure import Structure
from loom.errors import GraphError


class Elements(Mapping[int, Any]):
    """The nodes or the edges, as they are at each moment. It reads like a dict."""

    def __init__(self, structure: Structure, kind: str) -> None:
        self._structure, self._kind = structure, kind

    def _all(self) -> dict[int, Any]:
        diagram = self._structure.diagram()
        return diagram.types if self._kind == "node" else diagram.edges

    def __getitem__(self, element: int) -> Any:
        return self._structure.get(self._kind, element)

    def __len__(self) -> int:
        return self._structure.count(self._kind)

    def __iter__(self) -> Iterator[int]:
        return iter(self._all())

    def __reversed__(self) -> Iterator[int]:
        return reversed(self._all().keys())

    def __or__(self, other: Mapping[int, Any]) -> dict[int, Any]:
        return {**self._all(), **other}

    def __ror__(self, other: Mapping[int, Any]) -> dict[int, Any]:
        return {**other, **self._all()}

    def __repr__(self) -> str:
        return repr(self._all())

    def values(self) -> ValuesView[Any]:
        return self._all().values()

    def items(self) -> ItemsView[int, Any]:
        return self._all().items()

    def copy(self) -> dict[int, Any]:
        return dict(self._all())


class BoundaryList(list[int]):
    """A copy, so that an edit in place would be lost without a word."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise GraphError("a boundary is not edited in place: assign to sources or targets")

    append = extend = insert = pop = remove = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)
