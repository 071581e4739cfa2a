"""A status line for a long run, on a terminal only."""

from __future__ import annotations

import sys
import threading
from types import TracebackType
from typing import Any

_QUIET_SECONDS = 1.0


class Progress:
    """Shows `status` once the block has run for a while, and clears it at the end."""

    def __init__(self) -> None:
        self.status = ""
        self._live: Any = None
        self._timer: threading.Timer | None = None

    def __enter__(self) -> Progress:
        if sys.stderr is not None and sys.stderr.isatty():
            self._timer = threading.Timer(_QUIET_SECONDS, self._show)
            self._timer.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer.join()
        if self._live:
            self._live.stop()

    def _show(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        spinner = Spinner("dots")

        def line() -> Spinner:
            spinner.update(text=Text(self.status))
            return spinner

        self._live = Live(
            get_renderable=line,
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        )
        self._live.start(refresh=True)
