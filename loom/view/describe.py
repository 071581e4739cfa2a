"""Properties as text of bounded length, whatever the values are."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice
from typing import Any

MAX_KEYS = 64
MAX_TEXT = 400
_MAX_DEPTH = 6
_SHOWN_PRIVATE_KEYS = ("_type", "_id", "_also")
_PLAIN = (int, float, bool)


def describe(props: Mapping[Any, Any]) -> dict[str, str]:
    """Most keys that start with `_` are Loom's own records, and are left out."""
    text = {
        key[:MAX_TEXT] if type(key) is str else value_text(key): value_text(value)
        for key, value in islice(props.items(), MAX_KEYS)
        if type(key) is not str or key[:1] != "_" or key in _SHOWN_PRIVATE_KEYS
    }
    if len(props) > MAX_KEYS:
        text["…"] = f"{len(props) - MAX_KEYS:,} more"
    return text


def value_text(value: Any, room: int = MAX_TEXT, depth: int = 0) -> str:
    try:
        if type(value) in _PLAIN:
            text = repr(value)
        elif isinstance(value, (str, bytes, bytearray)):
            text = repr(value[:room])
        elif isinstance(value, (dict, list, tuple, set, frozenset)):
            text = _container(value, room, depth)
        elif hasattr(value, "dtype") and getattr(value, "size", 0) > 16:
            text = f"{type(value).__name__}(shape={value.shape}, dtype={value.dtype})"
        else:
            text = repr(value)
    except Exception:  # a user's `__repr__` must not break the run
        text = f"<{type(value).__name__}>"
    return text if len(text) <= room else text[:room] + "…"


def _container(value: Any, room: int, depth: int) -> str:
    brackets = "[]" if isinstance(value, list) else "()" if isinstance(value, tuple) else "{}"
    items = []
    for item in value:
        if room <= 0 or depth >= _MAX_DEPTH:
            items.append("…")
            break
        text = value_text(item, room, depth + 1)
        if isinstance(value, dict):
            text += ": " + value_text(value[item], room, depth + 1)
        items.append(text)
        room -= len(text) + 2
    return brackets[0] + ", ".join(items) + brackets[1]
