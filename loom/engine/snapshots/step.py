"""One edit of a graph, from the state before it to the state after."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice

from loom.engine.snapshots.capture import (
    MAX_SEEDS,
    capture,
    is_small,
    overview,
    surroundings,
)
from loom.engine.snapshots.past import Past, past_of
from loom.graph.bulk import Integers
from loom.graph.host import Host
from loom.view.state import Drawing, State, state_after


class Step:
    """Records nothing unless `keep` is called."""

    def __init__(self, host: Host, add: Callable[[State], None], *, opaque: bool) -> None:
        self._host, self._add = host, add
        self._first_new = host.next_id
        self._region: set[int] = set()
        self._before: Drawing | None = None
        self._past: Past | None = None
        if opaque and is_small(host):
            self._before = overview(host)
        elif opaque:
            self._past = past_of(host)

    def before_edit(self, columns: Sequence[Integers]) -> None:
        """Note the matches about to be rewritten: a column for each node, a row for each match."""
        if self._before is not None or self._past is not None:
            return
        host, rows = self._host, max(1, MAX_SEEDS // max(1, len(columns)))
        seeds = [vertex for column in columns for vertex in column[:rows].tolist()]
        self._region = surroundings(seeds, host)
        self._before = overview(host) if is_small(host) else capture(host, self._region)

    def keep(self, title: str, original_title: str | None = None) -> None:
        """Record the state now, after the state before the edit if that has a title."""
        host, before, region = self._host, self._before, self._region
        if self._past is not None and (seeds := list(islice(self._past.changed(), MAX_SEEDS))):
            region = surroundings(seeds, self._past, host)
            before = self._past.capture(region)
        if before is None:
            before = after = overview(host)
        elif is_small(host):
            after = overview(host)
        else:
            region = region or set(range(self._first_new, host.next_id)[:MAX_SEEDS])
            after = capture(host, region.union(before.vertices))
        if original_title is not None:
            self._add(State(original_title, before))
        self._add(state_after(title, before, after, self._first_new))

    def close(self) -> None:
        if self._past is not None:
            self._past.close()
            self._past = None
