"""Misses in bulk. Only those that are shown are put into words."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from loom.engine.bindings import Bindings
from loom.engine.why_not.probe import Kind
from loom.graph.bulk import Integers


class Faults(NamedTuple):
    """Rows that fail in one way. Within a kind, a lower `distance` is nearer."""

    kind: Kind
    found: Bindings
    reasons: Callable[[Bindings], list[str]]
    """For any of the rows."""
    distance: Integers | int = 0


def saying(reason: str) -> Callable[[Bindings], list[str]]:
    return lambda found: [reason] * len(found)
