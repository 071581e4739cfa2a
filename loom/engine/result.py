"""What `Processor.run` returns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from loom.graph.bulk import Integers, collector_paused


class Skipped(NamedTuple):
    """A match that was not rewritten, and why."""

    match: dict[str, int]
    reason: str


class RunResult(dict[str, Any]):
    """A dict of `matches`, `pattern` and `modified`, with the attribute `skipped`."""

    skipped: Sequence[Skipped] = ()


def as_dicts(names: Sequence[str], columns: Iterable[Integers]) -> list[dict[str, int]]:
    with collector_paused():
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return [dict(zip(names, row)) for row in rows]  # noqa: B905 - a third quicker
