"""A bounded list of states, and the ways to look at it."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from loom.engine.snapshots.capture import overview
from loom.engine.snapshots.edit_recorder import EditRecorder
from loom.graph.host import Host
from loom.view.state import Drawing, State

MAX_STATES = 500
MAX_BYTES = 32 * 2**20


class History:
    """The latest states, oldest first."""

    def __init__(self) -> None:
        self.states: deque[State] = deque()
        self.dropped = 0
        self._sizes: deque[int] = deque()
        self._bytes = 0
        self._webview: Any = None
        self._awaits_change = False

    def record(self, title: str, host: Host) -> None:
        """Keep the graph as it is, with nothing marked. The next step says where to look."""
        self._add(State(title, overview(host)))
        self._awaits_change = True

    @contextmanager
    def step(self, host: Host, *, opaque: bool) -> Iterator[EditRecorder]:
        """Watch one edit: a rewrite pass, or when `opaque` any Python at all."""
        step = EditRecorder(host, self._keep, opaque=opaque)
        try:
            yield step
        finally:
            step.close()

    def view(self, path: str | PathLike[str] | None = None) -> Path | None:
        """Write the page to `path`, or show it. Gives the file, or None in a notebook."""
        from loom.view.show import show

        return show(self.states, path, self.dropped)

    @property
    def webview(self) -> Any:
        """A heterograph `WebView` of the states so far."""
        if self._webview is None:
            from loom.graph.hgraph import import_heterograph

            import_heterograph()
            from loom.engine.snapshots.webview import LocalWebView

            self._webview = LocalWebView(self.states, self.dropped)
        return self._webview

    def _keep(self, before: State, after: State) -> None:
        if before.title:
            self._add(before)
        elif self._awaits_change and _may_replace(before.drawing, self.states[-1].drawing):
            self._bytes -= self._sizes.pop()
            self._add(replace(before, title=self.states.pop().title))
        self._awaits_change = False
        self._add(after)

    def _add(self, state: State) -> None:
        self._webview = None
        self.states.append(state)
        self._sizes.append(_size(state))
        self._bytes += self._sizes[-1]
        while len(self.states) > MAX_STATES or (self._bytes > MAX_BYTES and len(self.states) > 1):
            self.states.popleft()
            self._bytes -= self._sizes.popleft()
            self.dropped += 1


def _may_replace(later: Drawing, original: Drawing) -> bool:
    """Whether the two drawings show the same graph.

    They may not: a Python rule can edit the graph and still report no change.
    """
    shared = later.parts.keys() & original.parts.keys()
    is_same = all(later.parts[key] == original.parts[key] for key in shared)
    return is_same and later.total == original.total


def _size(state: State) -> int:
    """An estimate, in bytes, from the usual sizes of dicts and strings."""
    size = 0
    before = state.before.parts.values() if state.before else ()
    for props, style, inputs, caption in (*state.drawing.parts.values(), *before):
        size += 550 + 80 * len(props) + 40 * len(inputs)
        size += len("".join((caption, *props, *props.values(), *style.values())))
    return size
