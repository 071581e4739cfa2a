"""Stops rules that never reach a fixed point.

Rules may take as long as they like while they make progress. That is what can happen only so often:
the graph is smaller than ever, one of its first vertices changes for the first time, or a rule
fires for the first time. The limits count from the last progress.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from loom.engine.result import Outcome
from loom.errors import RewriteError
from loom.graph.bulk import Flags, Integers, distinct
from loom.graph.host import Host

MAX_ROUNDS = 2000
SPARE_REWRITES, REWRITES_PER_VERTEX = 500_000, 5
SPARE_VERTICES, VERTICES_PER_VERTEX = 500_000, 3
SPARE_BYTES, BYTES_PER_VERTEX = 8 << 20, 200

_BLOCK_BITS = 16


class Convergence:
    """Is called after each round, with the outcome of each rule that fired in it."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._changes = host.store.watch()
        self._first_new = host.next_id
        self._changed = _VertexSet()
        self._fired: set[str] = set()
        self._least = host.store.vertex_count + host.store.edge_count
        self._start_counting()

    def __call__(self, fired: Mapping[str, Outcome]) -> None:
        if self._has_progressed(fired):
            self._start_counting()
            return
        self._rounds += 1
        self._firing |= dict.fromkeys(fired)
        self._rewrites += sum(len(outcome.applied) for outcome in fired.values())
        self._bytes += sum(outcome.bytes_made for outcome in fired.values())
        if (excess := self._excess()) is not None:
            raise RewriteError(
                f"the rules do not settle: after {excess} without progress, these still fire: "
                f"{', '.join(self._firing)}. All is undone. "
                "If they need longer, pass max_iterations"
            )

    def _start_counting(self) -> None:
        self._size = self._host.store.vertex_count
        self._rounds = self._rewrites = self._bytes = 0
        self._firing: dict[str, None] = {}

    def _has_progressed(self, fired: Mapping[str, Outcome]) -> bool:
        store = self._host.store
        size = store.vertex_count + store.edge_count
        is_smaller = size < self._least
        self._least = min(size, self._least)

        is_first_time = not self._fired.issuperset(fired)
        self._fired.update(fired)

        written, heads, _ = self._changes.vertices()
        self._changes.clear()
        changed = distinct(written, heads)
        reaches_further = self._changed.add(changed[changed < self._first_new])
        return is_smaller or is_first_time or reaches_further

    def _excess(self) -> str | None:
        grown = self._host.store.vertex_count - self._size
        if self._rounds >= MAX_ROUNDS:
            return f"{self._rounds:,} rounds"
        if self._rewrites > SPARE_REWRITES + REWRITES_PER_VERTEX * self._size:
            return f"{self._rewrites:,} rewrites"
        if grown > SPARE_VERTICES + VERTICES_PER_VERTEX * self._size:
            return f"{grown:,} new vertices"
        if self._bytes > SPARE_BYTES + BYTES_PER_VERTEX * self._size:
            return f"{self._bytes:,} bytes of new values"
        return None


class _VertexSet:
    """In blocks, so that it costs little if IDs are sparse or few are added."""

    def __init__(self) -> None:
        self._blocks: dict[int, Flags] = {}

    def add(self, vertices: Integers) -> bool:
        """Whether any of these ascending IDs is new."""
        is_new = False
        (starts,) = np.diff(vertices >> _BLOCK_BITS).nonzero()
        for part in filter(len, np.split(vertices, starts + 1)):
            number = int(part[0]) >> _BLOCK_BITS
            if number not in self._blocks:
                self._blocks[number] = np.zeros(1 << _BLOCK_BITS, bool)
            places = part & ((1 << _BLOCK_BITS) - 1)
            is_new |= not self._blocks[number][places].all()
            self._blocks[number][places] = True
        return is_new
