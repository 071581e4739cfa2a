"""Properties as a flat map, for an engine whose JSON functions confuse `1` with `"1"`.

The map leads from each path to the canonical JSON there. A path is its steps, each followed by a
slash: a name as a JSON string in ASCII, an index as a number. A list's length is under `#`.
"""

from __future__ import annotations

import json
from typing import Any

import msgspec

from loom.values import OPAQUE

LENGTH = "#"

_encode = msgspec.json.Encoder(order="sorted").encode


def step_text(step: str | int) -> str:
    return f"{json.dumps(step)}/"


def flat_props(props: str) -> list[tuple[str, str]]:
    """The map for a stored row's JSON.

    >>> flat_props('{"k":[true]}')
    [('"k"/', '[true]'), ('"k"/#', '1'), ('"k"/0/', 'true')]
    """
    entries: list[tuple[str, str]] = []

    def enter(path: str, value: Any) -> None:
        if isinstance(value, list):
            entries.append((path + LENGTH, str(len(value))))
        for step, item in enumerate(value) if isinstance(value, list) else value.items():
            text = _encode(item).decode()
            if OPAQUE not in text:
                entries.append((path + step_text(step), text))
            if text != OPAQUE and isinstance(item, list | dict):
                enter(path + step_text(step), item)

    enter("", msgspec.json.decode(props))
    return entries
