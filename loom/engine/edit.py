"""`edit`: changes to a graph of any kind, all or nothing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from loom.graph.host import host_of


@contextmanager
def edit(graph: Any) -> Iterator[None]:
    """Undo all that the block did to the graph if it raises."""
    with host_of(graph).transaction("everything"):
        yield
