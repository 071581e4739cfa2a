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
_SCRIPTS = ("data", "camera", "panel", "scenes", "pointer", "controls")
"""They are joined into one script, in this order."""


def page(states: Sequence[State], dropped: int = 0) -> str:
    room = _share([len(state.scenes) for state in states])
    data = {"dropped": dropped, "states": [_state(state, room) for state in states]}
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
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
    if len(states) != 1:
        raise ArgumentError(
            f"an SVG file holds one state or graph, and there are {len(states):,}; "
            "write an .html page instead"
        )
    (state,) = states
    names = {vertex: name for scene in state.scenes for vertex, name in scene.names.items()}
    vertices = _drawn_in(state.scenes) or state.merged.vertices
    drawing = _of_scene(state.merged, Scene("", vertices, (), names=names))
    if len(drawing.parts) > _MOST_IN_ONE_PICTURE:
        raise ArgumentError(
            f"an SVG file holds up to {_MOST_IN_ONE_PICTURE:,} vertices and edges; "
            "write an .html page instead"
        )
    return safe_svg(State("", drawing, state.marks))


def _drawn_in(scenes: Sequence[Scene]) -> set[int]:
    return {vertex for scene in scenes for vertex in scene.vertices}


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
    scenes = state.scenes[:room] or sections(state.merged)
    return {
        "title": state.title,
        "notice": " ".join(filter(None, notices)),
        "shown": len(_drawn_in(scenes).intersection(state.drawing.vertices)),
        "command": state.command,
        "total": state.drawing.total,
        "props": list(state.drawing.props.items()),
        "former": list((state.before or state.drawing).props.items()),
        "scenes": [_scene(state, own) for own in scenes],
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
            # Beside the vertex, the name could be taken for a neighbour's.
            label = f"{part.style.get('label', vertex)}\nas {name}"
            own.parts[vertex] = part._replace(style=part.style | {"label": label})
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
    return (files("loom.view") / "assets" / name).read_text(encoding="utf-8")
