"""What a query needs of a graph's tables, wherever they are."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from loom.compile.layout import Layout
from loom.compile.resolve_pattern import Query
from loom.compile.statistics import Statistics
from loom.graph.host import Host
from loom.sql.session import Session


class Tables(NamedTuple):
    """Tables that are up to date for one query."""

    session: Session
    layout: Layout
    statistics: Statistics
    id_range: range
    """Holds every vertex."""


class TableSource(Protocol):
    session: Session

    def tables(self, host: Host, query: Query) -> Tables:
        """Bring up to date what the query reads. The caller holds the session's lock."""
