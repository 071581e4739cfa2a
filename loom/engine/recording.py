"""The snapshots that `Processor` and `Runner` offer."""

from __future__ import annotations

import os
from itertools import count
from typing import Any

from loom.engine.snapshots import History
from loom.errors import RewriteError


class Recording:
    """Keeps states of the graph, unless told not to."""

    def __init__(self, snapshot: bool) -> None:
        self._history = History() if snapshot else None
        self._next_number = count().__next__

    def snapshot_view(self, path: str | os.PathLike[str] | None = None) -> Any:
        """Show the snapshots as a page, in the notebook or a browser; given `path`, write it."""
        return self._required_history().view(path)

    @property
    def webview(self) -> Any:
        """The snapshots in a heterograph `WebView`, or None if there are to be none."""
        return None if self._history is None else self._history.webview

    def _required_history(self) -> History:
        if self._history is None:
            raise RewriteError(f"this {type(self).__name__} was made with snapshot=False")
        return self._history
