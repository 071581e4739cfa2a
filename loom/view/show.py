"""Puts a page before the user: in a file, a notebook or a browser."""

from __future__ import annotations

import sys
import webbrowser
from collections.abc import Sequence
from html import escape
from os import PathLike
from pathlib import Path
from tempfile import NamedTemporaryFile

from loom.atomic import output_file
from loom.errors import ArgumentError
from loom.view.page import page, whole_picture
from loom.view.state import State

_OTHER_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".pdf", ".dot", ".gv")


def show(
    states: Sequence[State], path: str | PathLike[str] | None = None, dropped: int = 0
) -> Path | None:
    """Write the states to `path`, or else show them. Gives the file, or None in a notebook."""
    suffix = "" if path is None else Path(path).suffix.lower()
    if suffix in _OTHER_PICTURES:
        raise ArgumentError(f"cannot write {path}: the viewer writes .html and .svg")
    text = whole_picture(states) if suffix == ".svg" else page(states, dropped)
    if path is not None:
        return write(text.encode(), path)
    if in_notebook():
        frame = (
            '<iframe sandbox="allow-scripts" title="Loom snapshots" '
            f'style="width:100%;height:560px;border:1px solid #d0d7de" srcdoc="{escape(text)}">'
            "</iframe>"
        )
        sys.modules["IPython.display"].display({"text/html": frame}, raw=True)
        return None
    with NamedTemporaryFile(prefix="loom-", suffix=".html", delete=False) as file:
        file.write(text.encode())
    written = Path(file.name)
    if not webbrowser.open(written.as_uri()):
        print(f"No browser could be started. The page is in {written}", file=sys.stderr)
    return written


def write(contents: bytes, path: str | PathLike[str]) -> Path:
    with output_file(Path(path)) as draft:
        draft.write_bytes(contents)
    return Path(path)


def in_notebook() -> bool:
    # IPython in a terminal has no kernel, and cannot show HTML.
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")
