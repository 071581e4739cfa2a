"""What the engine needs of a graph of any kind: its store, single elements, and transactions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Literal, TypeAlias

from loom.errors import GraphError
from loom.graph.bulk import Integers
from loom.graph.delta import AnyDelta, Reader, Store
from loom.graph.overlay import Overlay
from loom.interrupts import Shield
from loom.thresholds import MATCHES_PER_FETCH
from loom.values import EdgeId, Element, Props

Exposure: TypeAlias = Literal["nothing", "properties", "everything"]
"""What users' code may change during a transaction."""


class Host(ABC):
    """A short-lived handle on the user's graph. What it gives is for reading only."""

    graph: Any
    overlay: Overlay | None = None
    """None for a graph that changes without notice."""
    tables: Callable[[], Any] | None = None
    """For a graph in a database, gives the tables that queries read."""
    loops = False
    _fails_as_one = False
    vinit: Callable[[Any, int], Any] | None
    einit: Callable[[Any, EdgeId], Any] | None

    @property
    @abstractmethod
    def store(self) -> Store:
        """The graph as it is now."""

    @property
    def reader(self) -> Reader:
        """Likewise, for one who may read only a small part."""
        return self.store

    @property
    @abstractmethod
    def next_id(self) -> int: ...

    @abstractmethod
    def has_vertex(self, vertex: int) -> bool: ...

    @abstractmethod
    def has_edge(self, edge: EdgeId) -> bool: ...

    @abstractmethod
    def sources(self, vertex: int) -> Collection[int]:
        """In port order."""

    @abstractmethod
    def targets(self, vertex: int) -> Collection[int]: ...

    @abstractmethod
    def props(self, element: Element) -> Props: ...

    @abstractmethod
    def topology(self) -> tuple[Integers, Integers]:
        """The vertices in ascending order, and the edges as rows of source and target."""

    @abstractmethod
    def apply(self, delta: AnyDelta) -> None:
        """The caller has a transaction open."""

    @abstractmethod
    def undoing(self, exposure: Exposure) -> AbstractContextManager[None]:
        """Put the graph back as it was if the block raises. Use it inside a `Shield`."""

    def undoing_only(self, vertices: list[int]) -> AbstractContextManager[None]:
        """Likewise, for ordinary calls on these vertices, new ones and the edges among them."""
        return self.undoing("everything")

    def transaction(self, exposure: Exposure) -> AbstractContextManager[None]:
        """A block that is all or nothing, whenever Ctrl-C comes."""
        return nullcontext() if self._fails_as_one else Shield(self.undoing(exposure))

    def single_transaction(self) -> AbstractContextManager[None]:
        """Likewise, for a block that lets every failure through.

        This handle's transactions in it then need no undo of their own. That spares a stored
        graph the reading of all the rows that each pass replaces.
        """
        return Shield(self._single_transaction())

    @contextmanager
    def _single_transaction(self) -> Iterator[None]:
        with self.undoing("everything"):
            self._fails_as_one = True
            try:
                yield
            finally:
                self._fails_as_one = False

    def exposed(self) -> None:  # noqa: B027 - most graphs tell of their changes
        """Note that users' code has run, and may have changed the graph."""

    def in_memory(self) -> Host:
        """The handle on this graph, or on a copy of it, whose store is a `MemoryStore`."""
        return self

    def visit(self, columns: Sequence[Integers]) -> Iterator[tuple[int, ...]]:
        """The rows of these columns of vertices, for a callback that will look at each."""
        for start in range(0, len(columns[0]), MATCHES_PER_FETCH):
            batch = [column[start : start + MATCHES_PER_FETCH].tolist() for column in columns]
            if self.overlay:
                self.overlay.expect({vertex for column in batch for vertex in column})
            yield from zip(*batch, strict=True)

    def require_writable(self) -> None:
        if self.graph.read_only:
            raise GraphError("cannot rewrite a read-only graph")
