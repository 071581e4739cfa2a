"""Properties as the two JSON columns of a stored row.

`props` is what patterns and SQL see: `1.0` is `1`, a tuple is a list, and what JSON cannot hold is
`OPAQUE`. Where that loses anything, `exact` has the same structure with these tags, and with one
more `$` before each key that starts with one:

    {"$tuple": [...]}   {"$bytes": base64}   {"$float": "nan"}   {"$array": base64 of a .npy file}
"""

from __future__ import annotations

import base64
import io
import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from loom.errors import ArgumentError
from loom.values import NO_PROPS, Props, json_form

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode
_LITERAL = frozenset({str, int, bool, type(None)})
_SHARED_TEXTS = 4096


class _UnstorableError(Exception):
    def __init__(self, what: str) -> None:
        self.what, self.path = what, ""


def encode(
    props: Props, place: Callable[[], object], *, lossy: bool = False
) -> tuple[str, str | None]:
    """The columns `props` and `exact`. With `lossy`, only the first, and nothing is refused."""
    try:
        if _is_literal(props):
            return _encode(props).decode(), None
    except (ValueError, OverflowError):
        pass  # a lone surrogate or a huge integer, which the slow way names
    visible = _encode(json_form(props)).decode()
    if lossy:
        return visible, None
    try:
        exact = _encode(_tagged(props)).decode()
    except _UnstorableError as error:
        raise ArgumentError(
            f"cannot store {_describe(place())}: props{error.path} is {error.what}. "
            "A database keeps JSON values, bytes, tuples, non-finite floats and NumPy arrays"
        ) from None
    except (RecursionError, ValueError, OverflowError) as error:
        raise ArgumentError(f"cannot store {_describe(place())}: {error}") from None
    return visible, None if exact == visible else exact


def encode_all(
    all_props: Iterable[Props], place: Callable[[int], object], *, lossy: bool = False
) -> dict[str, pa.Array]:
    """Both columns for many rows. `place` names a row, given its position."""
    visible, exact = [], []
    known: dict[int, tuple[Props, tuple[str, str | None]]] = {}
    for row, props in enumerate(all_props):
        if (entry := known.get(id(props))) is None:
            entry = props, encode(props, partial(place, row), lossy=lossy)
            if len(known) < _SHARED_TEXTS:  # rows often share one dict
                known[id(props)] = entry
        visible.append(entry[1][0])
        exact.append(entry[1][1])
    return {
        "props": pa.array(visible, pa.large_string()),
        "exact": pa.array(exact, pa.large_string()),
    }


def decode_all(table: pa.Table) -> list[Props]:
    """The properties of rows with both columns. Equal rows may share one dict."""
    known: dict[str, Props] = {"{}": NO_PROPS}
    decoded = []
    for visible, exact in zip(table["props"].to_pylist(), table["exact"].to_pylist(), strict=True):
        if exact is not None:
            decoded.append(decode(visible, exact))
            continue
        if (props := known.get(visible)) is None:
            props = _decode(visible)
            if len(known) < _SHARED_TEXTS:
                known[visible] = props
        decoded.append(props)
    return decoded


def decode(visible: str, exact: str | None) -> Props:
    props: Props = _decode(visible) if exact is None else _untagged(_decode(exact))
    return props


def escaped(key: str) -> str:
    return "$" + key if key.startswith("$") else key


def _describe(place: object) -> str:
    if isinstance(place, str):
        return place
    return f"edge {place}" if isinstance(place, tuple) else f"vertex {place}"


def _is_literal(props: Props) -> bool:
    return _LITERAL.issuperset(map(type, props.values())) and all(
        type(key) is str and key[:1] != "$" for key in props
    )


def _tagged(value: Any) -> Any:
    if value is None or isinstance(value, bool | np.bool_):
        return value if value is None else bool(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | np.integer) and not isinstance(value, np.timedelta64):
        return int(value)
    if isinstance(value, float | np.floating):
        return float(value) if math.isfinite(value) else {"$float": repr(float(value))}
    if isinstance(value, bytes):
        return {"$bytes": base64.b64encode(value).decode()}
    if type(value) is np.ndarray and not value.dtype.hasobject and _is_standard(value.dtype):
        np.save(buffer := io.BytesIO(), value, allow_pickle=False)
        return {"$array": base64.b64encode(buffer.getvalue()).decode()}
    if isinstance(value, list | tuple):
        items = [_tagged_item(item, position) for position, item in enumerate(value)]
        return items if isinstance(value, list) else {"$tuple": items}
    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, str):
                raise _UnstorableError(f"a dict with the key {key!r}, which is not a string")
        return {escaped(str.__str__(key)): _tagged_item(item, key) for key, item in value.items()}
    dtype = f" of {value.dtype}" if isinstance(value, np.ndarray) else ""
    raise _UnstorableError(f"of type {type(value).__name__}{dtype}")


def _is_standard(dtype: np.dtype[Any]) -> bool:
    """Other libraries' dtypes, such as bfloat16, would come back as raw bytes."""
    return dtype.isbuiltin != 2


def _tagged_item(value: Any, step: str | int) -> Any:
    try:
        return _tagged(value)
    except _UnstorableError as error:
        error.path = f"[{step!r}]{error.path}"
        raise


def _untagged(value: Any) -> Any:
    if isinstance(value, list):
        return [_untagged(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "$tuple" in value:
        return tuple(_untagged(value["$tuple"]))
    if "$bytes" in value:
        return base64.b64decode(value["$bytes"])
    if "$float" in value:
        return float(value["$float"])
    if "$array" in value:
        return np.load(io.BytesIO(base64.b64decode(value["$array"])), allow_pickle=False)
    return {key.removeprefix("$"): _untagged(item) for key, item in value.items()}
