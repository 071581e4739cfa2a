"""States as one HTML page that needs no network."""

from __future__ import annotations

import json
from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import Any

from loom.view.dot import element_id
from loom.view.layout import safe_svg
from loom.view.state import Key, Part, State


def page(states: Sequence[State], dropped: int = 0, svgs: Sequence[str] | None = None) -> str:
    """The page. `svgs` saves laying out again states that have been."""
    pictures = map(safe_svg, states) if svgs is None else svgs
    data = {
        "dropped": dropped,
        "states": [_state(state, svg) for state, svg in zip(states, pictures, strict=True)],
    }
    script = _asset("viewer.js")
    return Template(_asset("viewer.html")).substitute(
        style=_asset("viewer.css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        # With no `<` in it, the data cannot end its script element.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _state(state: State, svg: str) -> dict[str, Any]:
    return {
        "title": state.title,
        "svg": svg,
        "shown": len(state.drawing.vertices),
        "total": state.drawing.total,
        "props": list(state.drawing.props.items()),
        "parts": {element_id(key): _part(state, key, part) for key, part in state.parts.items()},
    }


def _part(state: State, key: Key, part: Part) -> dict[str, Any]:
    mark = state.marks.get(key)
    return {
        "name": f"edge {key}" if isinstance(key, tuple) else f"vertex {key}",
        "mark": mark,
        "props": _rows(part),
        "former": _rows(state.former[key]) if mark == "changed" else None,
    }


def _rows(part: Part) -> list[tuple[str, str]]:
    ports = [("(inputs)", ", ".join(map(str, part.inputs)))] if part.inputs else []
    return [*part.props.items(), *ports]


def _asset(name: str) -> str:
    return (files("loom.view") / name).read_text(encoding="utf-8")
