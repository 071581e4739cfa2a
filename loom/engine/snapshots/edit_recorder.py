"""One edit of a graph, from the state before it to the state after."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, islice

from loom.engine.snapshots.capture import (
    MAX_MATCHES,
    MAX_REGION,
    capture,
    is_small,
    overview,
    reading_around,
)
from loom.engine.snapshots.past import Past, past_of
from loom.graph.bulk import NO_IDS, Integers
from loom.graph.host import Host
from loom.view.scenes import change_runs, root_first, sections, surroundings, title, touched_groups
from loom.view.state import Drawing, Scene, State, state_after

_READABLE_WHOLE = 30
"""A graph of up to this many vertices opens whole, and a larger one at its first change."""


class EditRecorder:
    """Records nothing unless `keep` is called."""

    def __init__(self, host: Host, keep: Callable[[State, State], None], *, opaque: bool) -> None:
        self._host, self._keep = host, keep
        self._first_new = host.next_id
        self._matches: list[list[int]] = []
        self._notice = ""
        self._before: Drawing | None = None
        self._past: Past | None = None
        if opaque and is_small(host):
            self._before = overview(host)
        elif opaque:
            self._past = past_of(host)

    def before_edit(
        self, columns: Sequence[Integers], unnamed: tuple[Integers, Integers] = (NO_IDS, NO_IDS)
    ) -> None:
        """Note the matches about to be rewritten: a column for each node, a row for each match.

        New vertices have columns too. `unnamed` has rows, and a further vertex of each.
        """
        if self._before is not None or self._past is not None:
            return
        host, region = self._host, set[int]()
        rows, vertices = (own[unnamed[0] < MAX_MATCHES] for own in unnamed)
        named = zip(*(column[:MAX_MATCHES].tolist() for column in columns), strict=True)
        matches = [[*own, *vertices[rows == row].tolist()] for row, own in enumerate(named)]
        with reading_around(host, chain.from_iterable(matches)):
            for match in matches:
                if len(region) <= MAX_REGION:
                    region.update(surroundings(host, filter(host.has_vertex, match)))
                    self._matches.append(match)
            self._before = overview(host) if is_small(host) else capture(host, region)
        if matches and (kept := len(self._matches)) < len(columns[0]):
            self._notice = f"The first {kept} of {len(columns[0]):,} matches were kept."

    def keep(self, title: str, original_title: str = "") -> None:
        """Record the state now, after the state before the edit if that has a title."""
        host, before = self._host, self._before
        seeds = [vertex for match in self._matches for vertex in match]
        if self._past is not None and (seeds := self._changed(self._past)):
            before = self._past.capture({v for s in seeds for v in surroundings(self._past, [s])})
        if before is None:
            before = after = overview(host)
        elif is_small(host):
            after = overview(host)
        else:
            seeds = seeds or list(range(self._first_new, host.next_id)[:MAX_MATCHES])
            region, groups = set(before.vertices), self._matches or [[seed] for seed in seeds]
            with reading_around(host, [*seeds, *region]):
                for group in groups:
                    region.update(surroundings(host, filter(host.has_vertex, group)))
                after = capture(host, region)
        state = state_after(title, before, after, self._first_new)
        scenes, notice = self._scenes(state, before), self._notice
        self._keep(
            State(original_title, before, scenes=_with_whole(before, scenes), notice=notice),
            replace(state, scenes=_with_whole(state.merged, scenes), notice=notice),
        )

    def close(self) -> None:
        if self._past is not None:
            self._past.close()
            self._past = None

    def _changed(self, past: Past) -> list[int]:
        changed = list(islice(past.changed(), MAX_MATCHES + 1))
        if len(changed) > MAX_MATCHES:
            self._notice = f"The first {MAX_MATCHES} vertices that changed were kept."
        return changed[:MAX_MATCHES]

    def _scenes(self, state: State, before: Drawing) -> list[Scene]:
        kind, groups = "Match", [root_first(before, match) for match in self._matches]
        if not groups:
            kind, groups = "Change", list(change_runs(state.merged, touched_groups(state)))
        return [
            Scene(
                title(state.merged, kind, number, group),
                {*surroundings(before, group), *surroundings(state.drawing, group)},
                group,
            )
            for number, group in enumerate(groups, 1)
        ]


def _with_whole(drawing: Drawing, scenes: list[Scene]) -> list[Scene]:
    if not scenes or len(drawing.vertices) < drawing.total:
        return scenes
    whole = sections(drawing)
    return whole + scenes if drawing.total <= _READABLE_WHOLE else scenes + whole
