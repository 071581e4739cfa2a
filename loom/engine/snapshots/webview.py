"""heterograph's `WebView`, without its open port, its `eval` and its scripts from the internet."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape
from typing import Any

from flask import Flask
from heterograph.webview import WebView
from werkzeug.serving import make_server

from loom.errors import ArgumentError
from loom.graph.host import host_of
from loom.graph.style import drawing_of
from loom.view.page import first_picture, page
from loom.view.show import in_notebook, show
from loom.view.state import State

_LOOPBACK = ("127.0.0.1", "localhost")


class LocalWebView(WebView):  # type: ignore[misc]
    """Serves Loom's own page, on 127.0.0.1 alone."""

    def __init__(self, states: Iterable[State], dropped: int) -> None:
        # Other viewers' routes find their viewer in this class attribute, so leave it as it was.
        current = WebView.obj
        super().__init__()
        WebView.obj = current
        self._states: list[State] = []
        self._dropped = dropped
        self._html = ""
        self._server: Any = None
        self.web_app = Flask(__name__, static_folder=None)
        self.web_app.config["TRUSTED_HOSTS"] = list(_LOOPBACK)
        self.web_app.add_url_rule("/", "index", self._page)
        self.web_app.add_url_rule("/shutdown", "shutdown", self._shut_down, methods=["POST"])
        for state in states:
            self._add(state)

    def add_graph(self, graph: Any, title: str = "", **kwargs: Any) -> None:
        self._add(State(title, drawing_of(graph, host_of(graph).props, **kwargs)))

    def run(self, host: str | None = "127.0.0.1", port: int | str | None = "8888") -> None:
        """Serve until Ctrl-C. In a notebook, show the page inline instead."""
        if host is not None and host not in _LOOPBACK:
            raise ArgumentError(f"snapshots are served on 127.0.0.1 only, not on {host!r}")
        if in_notebook():
            show(self._states, dropped=self._dropped)
            return
        number = 8888 if port is None else int(port)
        self._server = make_server("127.0.0.1", number, self.web_app, threaded=True)
        print(f"Serving snapshots at http://127.0.0.1:{self._server.port} until Ctrl-C")
        try:
            self._server.serve_forever()
        finally:
            self._server.server_close()
            self._server = None

    def _add(self, state: State) -> None:
        self.svg_graphs.append(first_picture(state))
        self._states.append(state)
        self._html = ""
        self.graphs.append(state.drawing)
        self.titles.append(escape(state.title, quote=False))  # heterograph treats them as HTML
        self.on_hovers.append(None)

    def _page(self) -> str:
        self._html = self._html or page(self._states, self._dropped)
        return self._html

    def _shut_down(self) -> str:
        if self._server is not None:
            self._server.shutdown()
        return "Stopped."
