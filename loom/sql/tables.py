"""What a query needs of a graph's tables, wherever they are."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import NamedTuple

from loom.compile.layout import Layout
from loom.compile.statistics import Statistics
from loom.sql.session import Session


class Tables(NamedTuple):
    """Tables that are up to date for one query."""

    session: Session
    layout: Layout
    statistics: Statistics
    id_range: range
    """Holds every vertex."""
    catch_up: Callable[[Collection[int] | None], None] = lambda types: None
    """Must be called before edge rows are read, with the types of their targets or None for any."""
