"""Properties as a flat map, for an engine whose JSON functions confuse `1` with `"1"`.

The map leads from each path to the canonical JSON there. A path is its steps, each followed by a
slash: a name as a JSON string in ASCII, an index as a number. A list's length is under `#`.
Where expressions see a value differently, their JSON for it is under `=`.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from loom.values import OPAQUE, RESULTS, expression_text

LENGTH, EXACT = "#", "="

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


def exact_entries(
    props: dict[Any, Any], flat: Mapping[str, str], path: str = ""
) -> Iterator[tuple[str, str]]:
    """The further entries for a dict, given its map so far.

    >>> list(exact_entries({"k": 2.0, "n": 2}, {'"k"/': "2", '"n"/': "2"}))
    [('"k"/=', '2.0')]
    """
    for key, value in props.items():
        if isinstance(key, str) and type(value) not in (str, int, bool):
            own = path + step_text(key)
            if (text := expression_text(value)) != flat.get(own):
                yield own + EXACT, text
                if isinstance(value, dict):
                    yield from exact_entries(value, flat, own)
                elif key == RESULTS and isinstance(value, list | tuple):
                    for number, item in enumerate(value):
                        if isinstance(item, dict):
                            yield from exact_entries(item, flat, own + step_text(number))
