"""How DuckDB spells the operations that formulas are made of.

Only "raise" and "raise_in_place" raise.
Where Python would, or an argument is NULL, the result is NULL.
Lists hold JSON texts unless it says otherwise, and positions count from 0.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import NamedTuple


class Spellings(NamedTuple):
    operations: Mapping[str, str]
    string: Callable[[str], str]
    struct: Callable[[Mapping[str, str]], str]


def _string(text: str) -> str:
    if "\0" in text or "\n" in text:  # the one would end the statement, the other be indented
        return f"json_extract_string({_string(json.dumps(text))}, '$')"
    return "'" + text.replace("'", "''") + "'"  # DuckDB's strings have no other escape


_OPERATIONS = {
    # Conversions. "whole" is a 128-bit integer.
    "whole": "TRY_CAST({0} AS HUGEINT)",
    "whole_of_real": "TRY_CAST({0} AS HUGEINT)",
    "digits": "CAST(TRY_CAST({0} AS BIGNUM) AS VARCHAR)",  # all of a float's, exactly
    "small": "TRY_CAST({0} AS BIGINT)",
    "index": "TRY_CAST({0} AS INTEGER)",
    "real": "TRY_CAST({0} AS DOUBLE)",
    "text": "CAST({0} AS VARCHAR)",
    "real_text": "CAST({0} AS VARCHAR)",
    "format_whole": "format({1}, {0})",
    "format_real": "format({1}, {0})",
    "no_text": "CAST(NULL AS VARCHAR)",
    "no_items": "CAST([] AS VARCHAR[])",
    "raise": "CAST(error({0}) AS BOOLEAN)",
    "raise_in_place": "CAST(error({0}) AS BOOLEAN)",  # no filter on it moves below its SELECT
    # JSON
    "unquote": "json_extract_string({0}, '$')",
    "quote": "CAST(to_json({0}) AS VARCHAR)",
    "items": "CAST(json_extract({0}, '$[*]') AS VARCHAR[])",
    "keys": "json_keys({0})",
    "values": "CAST(json_extract({0}, '$.*') AS VARCHAR[])",
    "normal": "CAST(json_normalize({0}) AS VARCHAR)",
    # Numbers
    "add": "TRY({0} + {1})",
    "subtract": "TRY({0} - {1})",
    "multiply": "TRY({0} * {1})",
    "quotient": "TRY({0} // {1})",
    "remainder": "TRY({0} % {1})",
    "power": "TRY(pow({0}, {1}))",
    "and_bits": "({0} & {1})",
    "or_bits": "({0} | {1})",
    "xor_bits": "xor({0}, {1})",
    "truncate": "trunc({0})",
    "floor": "floor({0})",
    "round_even": "round_even({0}, 0)",
    "is_nan": "isnan({0})",
    "is_finite": "isfinite({0})",
    # Strings
    "concat": "({0} || {1})",
    "length": "length({0})",
    "padded": "lpad({0}, CAST({1} AS INTEGER), '0')",
    "contains": "contains({0}, {1})",
    "startswith": "starts_with({0}, {1})",
    "endswith": "ends_with({0}, {1})",
    "fits": "regexp_full_match({0}, {1})",
    "finds": "regexp_matches({0}, {1})",
    "substitute": "regexp_replace({0}, {1}, {2}, 'g')",
    "find_all": "regexp_extract_all({0}, {1})",
    "groups_1_2": r"'\1\2'",
    "characters": "CASE WHEN {0} = '' THEN [] ELSE string_split({0}, '') END",
    "join": "CASE WHEN len({0}) = 0 THEN '' ELSE list_aggr({0}, 'string_agg', {1}) END",
    # Lists of any kind
    "transform": "list_transform({0}, lambda {1}: {2})",
    "single": "[{0}]",
    "size": "len({0})",
    "count": "list_count({0})",
    "at": "({0})[{1} + 1]",
    "item": "({0})[{1} + CAST({1} >= 0 AS BIGINT)]",  # a negative position counts from the end
    "from_end": "({0})[{1}]",
    "before": "({0})[:{1}]",
    "onwards": "({0})[{1} + 1:]",
    "position": "(list_position({0}, {1}) - 1)",
    "first_null": "(list_position({0}, NULL) - 1)",
    "append": "CASE WHEN {0} IS NOT NULL AND {1} IS NOT NULL THEN list_concat({0}, {1}) END",
    "concatenate": "list_concat({0}, {1})",  # for lists that are both NULL, or neither
    "flatten": "flatten({0})",
    "reverse": "list_reverse({0})",
    "without": "list_filter({0}, lambda _item: _item IS DISTINCT FROM {1})",
    "starting": "list_filter({0}, lambda _item: starts_with(_item, {1}))",
    "range": "range({0}, {1}, {2})",
    "sum": "TRY(list_reduce({0}, lambda _total, _item: _total + _item, {1}))",
    "product": "TRY(list_reduce({0}, lambda _total, _item: _total * _item, {1}))",
    "pairs": (
        "list_transform(list_zip({0}, {1}), "
        "lambda _pair: struct_pack(head := _pair[1], tail := _pair[2]))"
    ),
    "entry": "struct_pack(a := {0}, b := {1}, position := {2}, item := {3})",
    "sort": "list_sort({0})",
}

DUCKDB = Spellings(
    _OPERATIONS,
    _string,
    lambda fields: (
        f"struct_pack({', '.join(f'{name} := {text}' for name, text in fields.items())})"
    ),
)
