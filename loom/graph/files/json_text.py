"""JSON as the text of graph files. Tagging values is `loom.codec`'s job."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any

from loom.errors import FileError


def dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def loads(text: str, name: object) -> Any:
    """Parse a whole document. Python's parser takes the NaN that NetworkX users' files hold."""
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise FileError(f"{name}, {place}: not valid JSON: {error.msg}") from None
    except ValueError as error:
        raise FileError(f"{name}: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    items = dict(pairs)
    if len(items) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"an object has the key {key!r} twice")
    return items
