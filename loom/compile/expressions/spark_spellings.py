"""How Spark spells the operations of `spellings`. Its "whole" has 38 digits.

Spark's JSON functions lose the difference between `1`, `1.0` and `"1"`, so lists and dicts are
taken apart as text.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from loom.compile.expressions.spellings import Spellings


def _string(text: str) -> str:
    """Spark expands `${...}` even inside quotes, and a setting changes what a backslash means."""
    if re.fullmatch(r"[\w .,:+-]*", text, re.ASCII):
        return f"'{text}'"
    return f"CAST(X'{text.encode().hex()}' AS STRING)"


def _struct(fields: Mapping[str, str]) -> str:
    return f"struct({', '.join(f'{text} AS {name}' for name, text in fields.items())})"


def _replaced(text: str, pattern: str, replacement: str) -> str:
    return f"regexp_replace({text}, {_string(pattern)}, {_string(replacement)})"


def _tokens(text: str) -> str:
    token = r'"(?:[^"\\]|\\.)*+"|[\[\]{},:]|[^"\[\]{},:]+'
    return f"regexp_extract_all({text}, {_string(token)}, 0)"


def _parts(text: str) -> str:
    """A list's items, or a dict's keys and values by turns. No JSON has the separator, chr(1)."""
    opening, closing = (", ".join(map(_string, marks)) for marks in ("[{", "]}"))
    step = (
        f"struct(_so_far.depth + int(_token IN ({opening})) - int(_token IN ({closing})) AS depth,"
        " _so_far.text || if(_so_far.depth = 0 AND _token IN (',', ':'), chr(1), _token) AS text)"
    )
    tokens = _tokens(f"substr({text}, 2, length({text}) - 2)")
    marked = f"aggregate({tokens}, struct(0 AS depth, '' AS text), (_so_far, _token) -> {step})"
    return f"array_remove(split({marked}.text, chr(1)), '')"


def _unquoted(text: str) -> str:
    return f"get(from_json({_string('[')} || {text} || {_string(']')}, 'array<string>'), 0)"


def _normal(text: str) -> str:
    """A VARIANT sorts keys and respells strings. Other scalars pass through it as strings."""
    quote, bare = _string('"'), _replaced("_token", r"^-(0)\.0$|\.0$", "$1")
    is_float = f"regexp_like({bare}, {_string('[.e]')})"
    as_float = f"if({is_float}, string(try_cast({bare} AS DOUBLE)), NULL)"
    token = (
        f"CASE WHEN startswith(_token, {quote}) THEN {quote} || 's' || substr(_token, 2)"
        f" WHEN contains({_string('[]{},:')}, _token) THEN _token"
        f" ELSE {quote} || coalesce({as_float}, {bare}) || {quote} END"
    )
    marked = f"array_join(transform({_tokens(text)}, _token -> {token}), '')"
    return f"to_json(try_parse_json({marked}))"


def _real_text(number: str) -> str:
    """As Python writes it. Java's own digits may be more than are needed."""
    tries = ", ".join(f"format_string({_string(f'%.{n}e')}, {number})" for n in (0, 14, 15, 16))
    digits = f"get(filter(array({tries}), _text -> try_cast(_text AS DOUBLE) = {number}), 0)"
    plain = _replaced(f"string(try_cast({digits} AS DECIMAL(38, 21)))", r"(\.\d+?)0*$", "$1")
    return (
        f"CASE WHEN {number} = 0 THEN string({number})"
        f" WHEN isnan({number}) THEN 'nan'"
        f" WHEN abs({number}) = double('inf') THEN if({number} < 0, '-inf', 'inf')"
        f" WHEN abs({number}) >= 1e-4 AND abs({number}) < 1e16 THEN {plain}"
        f" ELSE {_replaced(digits, '[.]?0*e', 'e')} END"
    )


def _formatted(number: str, layout: str) -> str:
    """Java rounds a float's digits and not its value, so only what its neighbours share is sure."""
    below, above = (f"format_string({layout}, {number} * (1 {sign} 5e-16))" for sign in "-+")
    is_normal = f"({number} = 0 OR abs({number}) > 1e-300)"
    return f"if({is_normal} AND {below} = {above}, replace({below}, 'Infinity', 'inf'), NULL)"


def _whole(value: str) -> str:
    return f"try_cast({value} AS DECIMAL(38, 0))"


def _small(value: str) -> str:
    return f"try_cast({value} AS BIGINT)"


def _whole_of_real(number: str) -> str:
    """In three pieces, since a cast would take the float's shortest digits for its value."""
    pieces = f"{number} / {2**64}D", f"{number} % {2**64}D / {2**32}D", f"{number} % {2**32}D"
    high, middle, low = (_whole(_small(piece)) for piece in pieces)
    return f"try_add(try_multiply({high}, {2**64}), {middle} * {2**32} + {low})"


def _range(start: str, stop: str, step: str) -> str:
    """`sequence` includes its end, and refuses to be empty."""
    span = f"({_whole(stop)} - {start} + {step} - int(sign({step})))"
    count = f"try_cast(if(sign({span}) <> sign({step}), 0, {span} div {step}) AS INT)"
    item = _small(f"{start} + {_whole(step)} * _position")
    return f"transform(array_repeat(0, {count}), (_item, _position) -> {item})"


def _bits(sign: str) -> str:
    return _whole(f"{_small('{0}')} {sign} {_small('{1}')}")


_PERCENT_FORMAT = _replaced("{1}", r"\{:(.*)\}", "%$1")
_KEYS = f"filter({_parts('{0}')}, (_part, _position) -> _position % 2 = 0)"
_POSSESSIVE = f"""replace({{1}}, {_string(')*"')}, {_string(')*+"')})"""
"""The pattern, changed so that Java does not recurse for each escape in a JSON string."""

_OPERATIONS = {
    # Conversions
    "whole": _whole("{0}"),
    "whole_of_real": _whole_of_real("{0}"),
    "digits": f"CAST({_whole_of_real('{0}')} AS STRING)",
    "small": _small("{0}"),
    "index": "try_cast({0} AS INT)",
    "real": "try_cast({0} AS DOUBLE)",
    "text": "string({0})",
    "real_text": _real_text("{0}"),
    "format_whole": (
        f"if({_small('{0}')} IS NULL, NULL, format_string({_PERCENT_FORMAT}, {_small('{0}')}))"
    ),
    "format_real": _formatted("{0}", _PERCENT_FORMAT),
    "no_text": "string(NULL)",
    "no_items": "CAST(array() AS ARRAY<STRING>)",
    "raise": "boolean(raise_error({0}))",
    # Spark moves no filter below an expression that is not deterministic.
    "raise_in_place": "boolean(raise_error(if(spark_partition_id() < 0, '', {0})))",
    # JSON
    "unquote": _unquoted("{0}"),
    "quote": "if({0} IS NULL, NULL, " + _replaced("to_json(array({0}))", r"\A.|.\z", "") + ")",
    "items": _parts("{0}"),
    "keys": f"transform({_KEYS}, _key -> {_unquoted('_key')})",
    "values": f"filter({_parts('{0}')}, (_part, _position) -> _position % 2 = 1)",
    "normal": _normal("{0}"),
    # Numbers
    "add": "try_add({0}, {1})",
    "subtract": "try_subtract({0}, {1})",
    "multiply": "try_multiply({0}, {1})",
    "quotient": _whole("try_divide({0} - try_mod({0}, {1}), {1})"),
    "remainder": "try_mod({0}, {1})",
    "power": "if(abs({0}) = 1 AND abs({1}) = double('inf'), 1D, pow({0}, {1}))",
    "and_bits": _bits("&"),
    "or_bits": _bits("|"),
    "xor_bits": _bits("^"),
    "truncate": "({0} - {0} % 1)",
    "floor": "(rint({0}) - int(rint({0}) > {0}))",
    "round_even": "rint({0})",
    "is_nan": "isnan({0})",
    "is_finite": "(abs({0}) < double('inf'))",
    # Strings
    "concat": "({0} || {1})",
    "length": "length({0})",
    "padded": "lpad({0}, {1}, '0')",
    "contains": "contains({0}, {1})",
    "startswith": "startswith({0}, {1})",
    "endswith": "endswith({0}, {1})",
    "fits": "regexp_like({0}, " + _string(r"\A(?:") + " || {1} || " + _string(r")\z") + ")",
    "finds": "regexp_like({0}, {1})",
    "substitute": f"regexp_replace({{0}}, {_POSSESSIVE}, {{2}})",
    "find_all": f"regexp_extract_all({{0}}, {_POSSESSIVE}, 0)",
    "groups_1_2": _string("$1$2"),
    "characters": "array_remove(split({0}, ''), '')",
    "join": "array_join({0}, {1})",
    # Lists of any kind
    "transform": "transform({0}, {1} -> {2})",
    "single": "array({0})",
    "size": "array_size({0})",
    "count": "array_size(array_compact({0}))",
    "at": "get({0}, try_cast({1} AS INT))",
    "item": "try_element_at({0}, try_add({1}, int({1} >= 0)))",
    "from_end": "try_element_at({0}, {1})",
    "before": "slice({0}, 1, int({1}))",
    "onwards": "slice({0}, int({1}) + 1, array_size({0}))",
    "position": "(nullif(array_position({0}, {1}), 0) - 1)",
    "first_null": "(nullif(array_position(transform({0}, _item -> _item IS NULL), TRUE), 0) - 1)",
    "append": "concat({0}, {1})",
    "concatenate": "concat({0}, {1})",
    "flatten": "flatten({0})",
    "reverse": "reverse({0})",
    "without": "filter({0}, _item -> _item IS DISTINCT FROM {1})",
    "starting": "filter({0}, _item -> startswith(_item, {1}))",
    "range": _range("{0}", "{1}", "{2}"),
    "sum": "aggregate({0}, {1}, (_total, _item) -> try_add(_total, _item))",
    "product": "aggregate({0}, {1}, (_total, _item) -> try_multiply(_total, _item))",
    "pairs": "zip_with({0}, {1}, (_head, _tail) -> struct(_head AS head, _tail AS tail))",
    "entry": "struct({0} AS a, {1} AS b, {2} AS position, {3} AS item)",
    "sort": "sort_array({0})",
}

SPARK = Spellings(_OPERATIONS, _string, _struct)
