"""What the engine needs of a corpus, without importing Spark."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import pyarrow as pa

from loom.sql.database import Database

T = TypeVar("T")


class Partitioned(ABC):
    """Graphs that other processes work on. Each loads a partition of them into a `Database`."""

    @abstractmethod
    def _graph_types(self) -> list[str | None]:
        """The graphs' own types, each once."""

    @abstractmethod
    def _on_each(
        self, work: Callable[[Database], T], graphs: Iterable[str] | str | None
    ) -> Sequence[T]:
        """The result of each partition, in the order of their graphs. Work may be repeated."""

    @abstractmethod
    def _rows_of_each(self, work: Callable[[Database], pa.Table]) -> Any:
        """The rows of all partitions together, which stay with those processes."""
