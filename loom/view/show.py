"""Puts a page before the user: in a file, a notebook or a browser."""

from __future__ import annotations

import sys
import webbrowser
from html import escape
from os import PathLike
from pathlib import Path
from tempfile import NamedTemporaryFile

from loom.atomic import output_file


def show(page: str, path: str | PathLike[str] | None = None) -> Path | None:
    """Write the page to `path`, or else show it. Gives the file, or None in a notebook."""
    if path is not None:
        return write(page.encode(), path)
    if in_notebook():
        frame = (
            '<iframe sandbox="allow-scripts" title="Loom snapshots" '
            f'style="width:100%;height:560px;border:1px solid #d0d7de" srcdoc="{escape(page)}">'
            "</iframe>"
        )
        sys.modules["IPython.display"].display({"text/html": frame}, raw=True)
        return None
    with NamedTemporaryFile(prefix="loom-", suffix=".html", delete=False) as file:
        file.write(page.encode())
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
