"""Property values: how they are reached, copied and compared.

Two values are equal when their canonical JSON is the same text. That is how `1` equals `1.0`
but neither `"1"` nor `True`, in Python and in SQL alike. A decimal is a number there, and a date
or time is its ISO text.
"""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any, Final, TypeAlias

import msgspec
import numpy as np

EdgeId: TypeAlias = tuple[int, int]
Element: TypeAlias = int | EdgeId
Props: TypeAlias = dict[Any, Any]

ALSO: Final = "_also"
"""The key under which an edge lists its further uses."""

RESULTS: Final = "_results"
"""The key under which a vertex describes each of its outputs."""

OPERAND_TYPE: Final = "_operand_type"
"""The key under which a graph may name the type of those edges that terms follow."""

ABSENT: Final[Any] = object()
NO_PROPS: Final[Props] = {}
"""Shared by all elements without properties, and never written to."""

SCALARS: Final = frozenset({str, int, float, bool, type(None)})

OPAQUE: Final = '{"$opaque":0.0}'
"""Stands for what JSON cannot hold. No canonical text has it otherwise, as that spells 0.0 `0`."""

_OPAQUE_JSON = msgspec.Raw(OPAQUE)
_MAX_DEPTH = 100
_encode = msgspec.json.Encoder(order="sorted").encode
_spell = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def lookup(value: Any, key: Sequence[str | int]) -> Any:
    """The value at a nested key, or `ABSENT`."""
    for step in key:
        if isinstance(step, str):
            if not isinstance(value, dict) or step not in value:
                return ABSENT
        elif not isinstance(value, list | tuple | str) or not -len(value) <= step < len(value):
            return ABSENT
        value = value[step]
    return value


def canonical(value: Any) -> str | None:
    """The text that equal values share, or None if JSON cannot hold all of the value.

    >>> canonical({"b": (1.0, True), "a": None})
    '{"a":null,"b":[1,true]}'
    """
    if value is ABSENT:
        return None
    text = sorted_json(value)
    return None if OPAQUE in text else text


def sorted_json(value: Any) -> str:
    """The canonical text, with `OPAQUE` for each part that has none."""
    return _encode(json_form(value)).decode()


def comparable_text(value: Any) -> str:
    """What braces compare: `sorted_json`, but with infinities and NaN.

    >>> comparable_text([2.0, -math.inf])
    '[2,-Infinity]'
    """
    return _encode(json_form(value, non_finite=True)).decode()


def as_float(number: float | np.floating[Any]) -> float:
    """A narrow float stands for its shortest decimal, which is what its writer meant.

    >>> as_float(np.float32(0.1)), float(np.float32(0.1))
    (0.1, 0.10000000149011612)
    """
    is_narrow = isinstance(number, np.float32 | np.float16)
    return float(np.format_float_scientific(number) if is_narrow else number)


def json_form(value: Any, enclosing: tuple[int, ...] = (), non_finite: bool = False) -> Any:
    """The value in JSON's own types, with `OPAQUE` for each part that has none."""
    if isinstance(value, str):
        return str.__str__(value) if _is_unicode(value) else _OPAQUE_JSON
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, int | np.integer) and not isinstance(value, np.timedelta64):
        # Python refuses to print integers of over 4,300 digits.
        return int(value) if int(value).bit_length() < 14_000 else _OPAQUE_JSON
    if isinstance(value, float | np.floating):
        number = as_float(value)
        if not math.isfinite(number):
            return msgspec.Raw(_spell(number)) if non_finite else _OPAQUE_JSON
        return int(number) if number.is_integer() else number
    if isinstance(value, Decimal):
        if not value.is_finite() or (value and value.adjusted() > 4_200):
            return _OPAQUE_JSON
        # SQL reads any JSON fraction as the nearest float, so Python has to as well.
        return json_form(int(value) if value == value.to_integral_value() else float(value))
    if isinstance(value, date | time | timedelta):
        return iso_text(value) if value == value else _OPAQUE_JSON  # pandas' NaT is a date
    if id(value) in enclosing or len(enclosing) > _MAX_DEPTH:
        return _OPAQUE_JSON
    enclosing = (*enclosing, id(value))
    if isinstance(value, list | tuple):
        return [json_form(item, enclosing, non_finite) for item in value]
    if isinstance(value, dict):
        form = {
            str.__str__(key): json_form(item, enclosing, non_finite)
            for key, item in value.items()
            if isinstance(key, str) and _is_unicode(key)
        }
        # Keys that JSON lacks spoil the dict as a whole, but its other keys can be reached.
        return form if len(form) == len(value) else {**form, "$keys": _OPAQUE_JSON}
    return _OPAQUE_JSON


def iso_text(value: date | time | timedelta) -> str:
    """The value in ISO 8601.

    >>> iso_text(date(2024, 2, 29)), iso_text(timedelta(days=1, seconds=1.5))
    ('2024-02-29', 'P1DT1.5S')
    """
    if not isinstance(value, timedelta):
        return value.isoformat()
    size = abs(value)
    seconds = f"{size.seconds}.{size.microseconds:06}".rstrip("0").rstrip(".")
    return f"{'-' * (value.days < 0)}P{size.days}DT{seconds}S"


def expression_text(value: Any) -> str:
    """The JSON that expressions read. Unlike `canonical`, it has `2.0`, infinity and NaN."""
    return _spell(_with_floats(value))


def _with_floats(value: Any, depth: int = 0) -> Any:
    if value is None or value is ABSENT or type(value) is bool:
        return None if value is ABSENT else value
    if (type(value) is int and value.bit_length() < 64) or (type(value) is str and value.isascii()):
        return value
    if isinstance(value, float | np.floating):
        has_fraction = math.isfinite(value) and not float(value).is_integer()
        return json_form(value) if has_fraction else float(value)
    if isinstance(value, list | tuple) and depth < _MAX_DEPTH:
        return [_with_floats(item, depth + 1) for item in value]
    has_names = isinstance(value, dict) and all(type(k) is str and _is_unicode(k) for k in value)
    if has_names and depth < _MAX_DEPTH:
        return {key: _with_floats(item, depth + 1) for key, item in value.items()}
    form = _OPAQUE_JSON if isinstance(value, list | tuple | dict) else json_form(value)
    return {"$opaque": 0.0} if form is _OPAQUE_JSON else form


def same_value(first: Any, second: Any) -> bool:
    """Whether writing one over the other changes nothing. An object equals only itself."""
    if first is second:
        return True
    if type(first) is type(second) and type(first) in (str, bytes):
        return bool(first == second)
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(same_value(first[k], second[k]) for k in first)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(same_value, first, second))
    text = comparable_text(first)
    return OPAQUE not in text and text == comparable_text(second)


def parallel_props(props: Props) -> list[Props]:
    """The properties of the further edges that an edge stands for."""
    also = props.get(ALSO)
    return (
        [item for item in also if isinstance(item, dict)] if isinstance(also, list | tuple) else []
    )


def source_keys(graph_props: Props) -> list[str]:
    """The edge properties that describe the source's side, such as which result an edge carries."""
    return _key_list(graph_props.get("_source_keys"))


def output_keys(graph_props: Props) -> list[str]:
    """The vertex properties that describe its first output. `_results` has them for each output."""
    return _key_list(graph_props.get("_output_keys"))


def operand_type(graph_props: Props) -> str | None:
    kind = graph_props.get(OPERAND_TYPE)
    return kind if isinstance(kind, str) else None


def _key_list(keys: Any) -> list[str]:
    return [key for key in keys if isinstance(key, str)] if isinstance(keys, list | tuple) else []


def is_flat(props: Mapping[Any, Any]) -> bool:
    """Whether a shallow copy of these properties is a whole copy."""
    return SCALARS.issuperset(map(type, props.values()))


def spelt_out(value: Any, enclosing: tuple[int, ...] = ()) -> Any:
    """For showing a value: each lone surrogate in its texts is spelt as an escape."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if id(value) in enclosing or len(enclosing) > _MAX_DEPTH:
        return ABSENT
    enclosing = (*enclosing, id(value))
    if isinstance(value, list | tuple):
        return [spelt_out(item, enclosing) for item in value]
    if isinstance(value, dict):
        keys = (spelt_out(key) if isinstance(key, str) else key for key in value)
        return dict(zip(keys, (spelt_out(item, enclosing) for item in value.values()), strict=True))
    return value


def _is_unicode(text: str) -> bool:
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:  # a lone surrogate
        return False
