"""Property values as JSON, with a tag for each kind that JSON lacks."""

from __future__ import annotations

import base64
import json
import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from loom.errors import FileError

_ARRAY_KINDS = "biufcSU"
_MAX_DEPTH = 100


def _array(parts: Any) -> Any:
    dtype = np.dtype(parts["dtype"])
    if dtype.kind not in _ARRAY_KINDS:
        raise ValueError(f"unsupported dtype {dtype}")
    data = base64.b64decode(parts["data"], validate=True)
    return np.frombuffer(data, dtype).reshape(parts["shape"]).copy()


_TAGS: dict[str, Callable[[Any], Any]] = {
    "$tuple": tuple,
    "$float": float,
    "$dict": dict,
    "$bytes": lambda text: base64.b64decode(text, validate=True),
    "$array": _array,
}


def encode(value: Any, depth: int = 0) -> Any:
    """The value in JSON's own types, or a `ValueError` that says why it has no such form."""
    if isinstance(value, str):
        if not value.isascii():
            value.encode()  # refuses a lone surrogate
        return str.__str__(value)
    if value is None:
        return None
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, int | np.integer) and not isinstance(value, np.timedelta64):
        if int(value).bit_length() >= 14_000:  # Python refuses to print or parse these
            raise ValueError("the integer has too many digits")
        return int(value)
    if isinstance(value, float | np.floating):
        return float(value) if math.isfinite(value) else {"$float": str(float(value))}
    if isinstance(value, bytes):
        return {"$bytes": base64.b64encode(value).decode()}
    if type(value) is np.ndarray and value.dtype.kind in _ARRAY_KINDS:
        data = base64.b64encode(value.tobytes()).decode()
        return {"$array": {"dtype": value.dtype.str, "shape": list(value.shape), "data": data}}
    if depth > _MAX_DEPTH:
        raise ValueError("the value contains itself, or is nested too deeply")
    if isinstance(value, list | tuple):
        items = [encode(item, depth + 1) for item in value]
        return items if isinstance(value, list) else {"$tuple": items}
    if isinstance(value, dict):
        pairs = [[encode(key, depth + 1), encode(item, depth + 1)] for key, item in value.items()]
        plain = all(isinstance(key, str) and key not in _TAGS for key in value)
        return dict(pairs) if plain else {"$dict": pairs}
    kind = f"array of {value.dtype}" if type(value) is np.ndarray else type(value).__name__
    raise ValueError(f"a file cannot hold a value of type {kind}")


def decode(value: Any) -> Any:
    """The inverse of `encode`."""
    if type(value) is list:
        return [decode(item) for item in value]
    if type(value) is not dict:
        return value
    items = {key: decode(item) for key, item in value.items()}
    if len(items) != 1 or (tag := next(iter(items))) not in _TAGS:
        return items
    try:
        return _TAGS[tag](items[tag])
    except (TypeError, ValueError, LookupError, OverflowError) as error:
        raise FileError(f"a {tag} value is damaged: {error}") from None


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
