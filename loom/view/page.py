"""States as one HTML page that needs no network."""

from __future__ import annotations

import json
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import Any

from loom.errors import ArgumentError
from loom.view.dot import element_id
from loom.view.layout import safe_svg
from loom.view.scenes import sections
from loom.view.state import Drawing, DrawnElement, Key, Scene, State

MAX_SCENES = 600
"""The states share these, since each takes a run of Graphviz."""
_MOST_IN_ONE_PICTURE = 2_000


def page(states: Sequence[State], dropped: int = 0) -> str:
    room = _share([len(state.scenes) for state in states])
    data = {"dropped": dropped, "states": [_state(state, room) for state in states]}
    script = _asset("viewer.js")
    return Template(_asset("viewer.html")).substitute(
        style=_asset("viewer.css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        # With no `<` in it, the data cannot end its script element.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def first_picture(state: State) -> str:
    """The state's first scene, with what was deleted and what was created in one picture."""
    scene = (state.scenes or sections(state.merged))[0]
    return safe_svg(State("", state.merged.only(scene.vertices), state.marks))


def whole_picture(states: Sequence[State]) -> str:
    """All that a page would show, as one SVG."""
    if len(states) != 1 or len(states[0].parts) > _MOST_IN_ONE_PICTURE:
        raise ArgumentError(
            f"an SVG file holds one state, of up to {_MOST_IN_ONE_PICTURE:,} vertices and edges; "
            "write an .html page instead"
        )
    (state,) = states
    names = {vertex: name for scene in state.scenes for vertex, name in scene.names.items()}
    everything = Scene("", state.merged.vertices, (), names=names)
    return safe_svg(State("", _of_scene(state.merged, everything), state.marks))


def _share(wanted: list[int]) -> int:
    """The most scenes that any one state can have."""
    room = MAX_SCENES
    while room > 1 and sum(min(room, count) for count in wanted) > MAX_SCENES:
        room -= 1
    return room


def _state(state: State, room: int) -> dict[str, Any]:
    notices = [state.notice]
    if len(state.scenes) > room:
        notices.append(f"The page has room for {room:,} of {len(state.scenes):,} places.")
    return {
        "title": state.title,
        "notice": " ".join(filter(None, notices)),
        "shown": len(state.drawing.vertices),
        "total": state.drawing.total,
        "props": list(state.drawing.props.items()),
        "former": list((state.before or state.drawing).props.items()),
        "scenes": [_scene(state, own) for own in state.scenes[:room] or sections(state.merged)],
        "parts": {element_id(key): _part(state, key, part) for key, part in state.parts.items()},
    }


def _scene(state: State, scene: Scene) -> dict[str, Any]:
    sides: list[tuple[str, Drawing]] = [("", state.merged)]
    if scene.is_highlighted and state.before is not None and state.marks:
        sides = [("Before", state.before), ("After", state.drawing)]
    pictures = [
        (side, safe_svg(replace(state, drawing=_of_scene(drawing, scene), before=None)))
        for side, drawing in sides
    ]
    return {
        "heading": scene.title,
        "pictures": pictures,
        "vertices": [element_id(v) for v in scene.vertices if v in state.parts],
        "focus": [element_id(v) for v in scene.focus if v in state.parts],
        "highlighted": scene.is_highlighted and len(sides) == 1,
    }


def _of_scene(drawing: Drawing, scene: Scene) -> Drawing:
    own = drawing.only(scene.vertices)
    for vertex, name in scene.names.items():
        if name and (part := own.parts.get(vertex)):
            own.parts[vertex] = part._replace(style=part.style | {"xlabel": name})
    return own


def _part(state: State, key: Key, part: DrawnElement) -> dict[str, Any]:
    shown: dict[str, Any] = {"props": _rows(part)}
    if part.caption:
        shown["caption"] = part.caption
    if mark := state.marks.get(key):
        shown["mark"] = mark
    former = state.before and state.before.parts.get(key)
    if former and (rows := _rows(former)) != shown["props"]:
        shown["former"] = rows
    return shown


def _rows(part: DrawnElement) -> list[tuple[str, str]]:
    ports = [("(inputs)", ", ".join(map(str, part.inputs)))] if part.inputs else []
    return [*part.props.items(), *ports]


def _asset(name: str) -> str:
    return (files("loom.view") / name).read_text(encoding="utf-8")
