"""What a query needs of a graph's tables, wherever they are."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

import pyarrow as pa

from loom.compile.layout import Layout
from loom.compile.plan import Plan
from loom.compile.statistics import Statistics
from loom.sql.session import Session


class Tables(NamedTuple):
    """Tables that are up to date for one query."""

    session: Session
    layout: Layout
    statistics: Statistics
    id_range: range
    """Holds every vertex."""
    rows: Callable[[Plan], Mapping[str, pa.Table]] = lambda plan: {}
    """The relations of a plan that the session lacks."""
    few_rows: Callable[[Plan, range], Mapping[str, pa.Table] | None] = lambda plan, ids: None
    """If that saves time, only those for the matches whose first node has one of these IDs."""
