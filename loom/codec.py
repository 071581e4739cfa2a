"""Property values as JSON, with a tag for each kind that JSON lacks.

There are two spellings. A graph file's leaves plain JSON as it is. A database row's keeps the
structure of every dict, so that SQL can edit it. docs/files.md and docs/database.md list the tags.

>>> dumps({1: (2.0, "a")})
'{"$dict":[[1,{"$tuple":[2.0,"a"]}]]}'
>>> to_row({"k": (2.0,)}, str)
('{"k":[2]}', '{"k":{"$tuple":[2.0]}}')
"""

from __future__ import annotations

import base64
import io
import json
import math
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from tokenize import TokenError
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
import numpy as np

from loom.errors import ArgumentError, FileError
from loom.values import Props, as_float, iso_text, json_form

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode
_decode_visible = msgspec.json.Decoder(float_hook=lambda text: json_form(float(text))).decode
_SHORT, _SHALLOW = 4000, 100
"""Within so many bytes and brackets, no integer is too long to see, and no value too deep."""
_RAW_ARRAY_KINDS = "biufcSU"
_FILE_TAGS = frozenset({"$tuple", "$float", "$bytes", "$array", "$dict"})
"""Closed: existing files hold plain dicts with any other key. Further tags go inside `$dict`."""
_OTHER_KEY = "$="
"""In a row, comes before the JSON of a key that is not a string."""


class UnstorableError(ValueError):
    """A value has no stored form. `path`, such as `['a'][0]`, leads to the part at fault."""

    def __init__(self, what: str) -> None:
        super().__init__(what)
        self.what, self.path = what, ""

    def __str__(self) -> str:
        return f"the value{self.path and ' at '}{self.path} is {self.what}"


def dumps(value: Any) -> str:
    """One value as the JSON of a graph file, or an `UnstorableError`."""
    return _encode(tagged(value)).decode()


def loads(text: str) -> Any:
    """The inverse of `dumps`, or a `FileError`, to which the caller adds the place."""
    try:
        try:
            value = _decode(text)
        except ValueError:
            value = json.loads(text)  # which takes the NaN that other programs write
    except (ValueError, RecursionError) as error:
        raise FileError(f"not valid JSON: {error}") from None
    return untagged(value) if "$" in text or "\\u0024" in text else value


def to_row(
    props: Props, place: Callable[[], object], *, lossy: bool = False
) -> tuple[str, str | None]:
    """The columns `props`, which patterns and SQL see, and `exact`, if the first loses anything.

    With `lossy`, only the first, and nothing is refused.
    """
    if (row := _plain_row(props)) is not None:
        return row[0], None if lossy else row[1]
    visible = visible_json(props)
    if lossy:
        return visible, None
    try:
        exact = exact_json(props)
    except UnstorableError as error:
        raise ArgumentError(
            f"cannot store {_describe(place())}: props{error.path} is {error.what}"
        ) from None
    return visible, None if exact == visible else exact


def visible_json(value: Any) -> str:
    """A value as the column `props` spells it."""
    return _encode(json_form(value)).decode()


def exact_json(value: Any) -> str:
    """A value as the column `exact` spells it, or an `UnstorableError`."""
    return _encode(tagged(value, in_row=True)).decode()


def from_row(visible: str, exact: str | None) -> Props:
    props: Props = _decode(visible) if exact is None else _from_row(_decode(exact))
    return props


def escaped(key: str) -> str:
    """A key as the column `exact` spells it."""
    return "$" + key if key.startswith("$") else key


def tagged(value: Any, *, in_row: bool = False) -> Any:
    """The value in JSON's own types, or an `UnstorableError`."""
    try:
        return _tagged(value, in_row)
    except RecursionError:
        raise UnstorableError("nested too deeply, or contains itself") from None


def untagged(value: Any) -> Any:
    """The value that a graph file's parsed JSON stands for."""
    if type(value) is list:
        return list(map(untagged, value))
    if type(value) is not dict:
        return value
    if len(value) != 1 or _FILE_TAGS.isdisjoint(value):
        return dict(zip(value, map(untagged, value.values()), strict=True))
    ((tag, body),) = value.items()
    match tag, body:
        case "$dict", [str(inner), str(text)] if inner in _READERS:
            return _read(inner, text)
    return _read(tag, untagged(body))


def _from_row(value: Any) -> Any:
    if type(value) is list:
        return list(map(_from_row, value))
    if type(value) is not dict:
        return value
    if len(value) == 1 and (tag := next(iter(value))) in _READERS:
        return _read(tag, _from_row(value[tag]))
    return dict(zip(map(_from_row_key, value), map(_from_row, value.values()), strict=True))


def _from_row_key(key: str) -> Any:
    if key.startswith(_OTHER_KEY):
        return loads(key.removeprefix(_OTHER_KEY))
    return key.removeprefix("$")


def _plain_row(props: Props) -> tuple[str, str | None] | None:
    """Both columns, without a walk in Python, if the properties survive a trip through JSON."""
    try:
        exact = _encode(props)
        is_small = len(exact) < _SHORT and exact.count(b"[") + exact.count(b"{") < _SHALLOW
        if not is_small or b'"$' in exact or (seen := _decode_visible(exact)) != props:
            return None
    except (TypeError, ValueError, OverflowError, RecursionError):
        return None  # the slow way names what is wrong
    visible = _encode(seen)
    return visible.decode(), None if visible == exact else exact.decode()


def _describe(place: object) -> str:
    if isinstance(place, str):
        return place
    return f"edge {place}" if isinstance(place, tuple) else f"vertex {place}"


def _tagged(value: Any, in_row: bool, step: Any = ...) -> Any:
    """`step` is the value's key or position in what holds it."""
    try:
        if isinstance(value, str):
            if not value.isascii():
                value.encode()
            return str.__str__(value)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int | np.integer) and not isinstance(value, np.timedelta64):
            return _printable(int(value))
        if isinstance(value, float | np.floating):
            return as_float(value) if math.isfinite(value) else {"$float": repr(float(value))}
        if isinstance(value, list | tuple):
            items = [_tagged(item, in_row, position) for position, item in enumerate(value)]
            return items if isinstance(value, list) else {"$tuple": items}
        if isinstance(value, dict):
            pairs = [[_tagged_key(k, in_row), _tagged(v, in_row, k)] for k, v in value.items()]
            plain = in_row or all(isinstance(key, str) and key not in _FILE_TAGS for key in value)
            return dict(pairs) if plain else {"$dict": pairs}
        if isinstance(value, np.bool_):
            return bool(value)
        tag, body = _tag_and_body(value, in_row)
        return {tag: body} if in_row or tag in _FILE_TAGS else {"$dict": [tag, body]}
    except (UnstorableError, UnicodeEncodeError) as error:
        if not isinstance(error, UnstorableError):
            error = UnstorableError("text with a lone surrogate, which is not Unicode")
        if step is not ...:
            error.path = f"[{step!r}]{error.path}"
        raise error from None


def _tagged_key(key: Any, in_row: bool) -> Any:
    try:
        form = _tagged(key, False)
    except UnstorableError as error:
        raise UnstorableError(f"a dict with a key that is {error.what}") from None
    if not in_row:
        return form
    return escaped(form) if isinstance(key, str) else _OTHER_KEY + _encode(form).decode()


def _printable(number: int) -> int:
    try:
        if number.bit_length() > 64:
            str(number)
    except ValueError:
        raise UnstorableError("an integer with too many digits") from None
    return number


def _tag_and_body(value: Any, in_row: bool) -> tuple[str, Any]:
    if isinstance(value, bytes):
        return "$bytes", _to_base64(value)
    if isinstance(value, Decimal):
        return "$decimal", str(value)
    if isinstance(value, date | time | timedelta):
        if getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0):  # from pandas
            raise UnstorableError(f"{value!r}, which Python's own types cannot hold")
        kind = next(kind for kind in (datetime, date, time, timedelta) if isinstance(value, kind))
        zone = getattr(value, "tzinfo", None)
        name = f"[{zone.key}]" if isinstance(zone, ZoneInfo) and zone.key else ""
        return f"${kind.__name__}", iso_text(value) + name
    # Other libraries' dtypes, such as bfloat16, would come back as raw bytes.
    if type(value) is np.ndarray and not value.dtype.hasobject and value.dtype.isbuiltin != 2:
        if not in_row and value.dtype.kind in _RAW_ARRAY_KINDS:
            data = _to_base64(value.tobytes())
            return "$array", {"dtype": value.dtype.str, "shape": list(value.shape), "data": data}
        np.save(buffer := io.BytesIO(), value, allow_pickle=False)
        return "$array", _to_base64(buffer.getvalue())
    dtype = f" of {value.dtype}" if isinstance(value, np.ndarray) else ""
    raise UnstorableError(
        f"of type {type(value).__name__}{dtype}. Loom keeps JSON values, bytes, tuples, "
        "non-finite floats, decimals, dates, times and NumPy arrays"
    )


def _to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _read(tag: str, body: Any) -> Any:
    try:
        return _READERS[tag](body)
    except (TypeError, ValueError, LookupError, ArithmeticError, MemoryError, TokenError) as error:
        raise FileError(f"a {tag} value is damaged: {error}") from None


def _read_bytes(text: str) -> bytes:
    return base64.b64decode(text, validate=True)


def _read_array(body: Any) -> Any:
    if isinstance(body, str):
        return np.lib.format.read_array(io.BytesIO(_read_bytes(body)), allow_pickle=False)
    dtype = np.dtype(body["dtype"])
    if dtype.kind not in _RAW_ARRAY_KINDS:
        raise ValueError(f"unsupported dtype {dtype}")
    return np.frombuffer(_read_bytes(body["data"]), dtype).reshape(body["shape"]).copy()


def _read_zoned(kind: type[datetime | time], text: str) -> datetime | time:
    """Where this machine lacks the zone, or has other rules for it, the offset alone is kept."""
    stamp, _, name = text.partition("[")
    value = kind.fromisoformat(stamp)
    if name:
        with suppress(ZoneInfoNotFoundError, OSError):
            for fold in (0, 1):  # an hour comes twice when the clocks go back
                zoned = value.replace(tzinfo=ZoneInfo(name.removesuffix("]")), fold=fold)
                if zoned.utcoffset() == value.utcoffset():
                    return zoned
    return value


_READERS: dict[str, Callable[[Any], Any]] = {
    "$tuple": tuple,
    "$float": float,
    "$dict": dict,
    "$bytes": _read_bytes,
    "$array": _read_array,
    "$decimal": Decimal,
    "$date": date.fromisoformat,
    "$datetime": partial(_read_zoned, datetime),
    "$time": partial(_read_zoned, time),
    "$timedelta": partial(msgspec.convert, type=timedelta),
}
