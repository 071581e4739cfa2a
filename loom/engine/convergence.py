"""Stops rules that never reach a fixed point."""

from __future__ import annotations

from collections.abc import Mapping

from loom.engine.runner import RuleRecord
from loom.errors import RewriteError
from loom.graph.host import Host

MAX_ROUNDS = 1000
MAX_REWRITES_PER_VERTEX = 20
"""These limits count from when the graph was last smaller than ever before."""


class Convergence:
    """Rules may take as long as they like while the graph shrinks."""

    def __init__(self, host: Host) -> None:
        self._host, self._least = host, host.store.vertex_count
        self._rounds = self._rewrites_before = 0

    def __call__(self, fired: list[str], records: Mapping[str, RuleRecord]) -> None:
        size, rewrites = self._host.store.vertex_count, sum(r.matches for r in records.values())
        self._rounds += 1
        if size < self._least:
            self._least, self._rounds, self._rewrites_before = size, 0, rewrites
        rewrites -= self._rewrites_before
        if self._rounds >= MAX_ROUNDS or rewrites > MAX_REWRITES_PER_VERTEX * (self._least + 1000):
            raise RewriteError(
                f"the rules do not settle: after {self._rounds:,} rounds and {rewrites:,} rewrites "
                f"that left the graph no smaller, these still fire: {', '.join(fired)}. All is "
                "undone. If they need longer, pass max_iterations"
            )
