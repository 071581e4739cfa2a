"""Values as the typed columns of a relation, and back."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from loom.compile.datalog.kinds import WORDS, Kind, common_kind
from loom.graph.arrow_parts import ArrowPart
from loom.graph.arrow_values import decoded, is_text, to_python
from loom.graph.bulk import sorted_rows
from loom.graph.column import Column, Positions, scattered
from loom.sql.compute import as_json
from loom.values import OPAQUE, canonical, expression_text

ARROW_TYPES: dict[Kind, pa.DataType] = {
    "none": pa.bool_(),
    "whole": pa.int64(),
    "real": pa.float64(),
    "string": pa.large_string(),
    "flag": pa.bool_(),
    "json": pa.large_string(),
}
_KINDS: dict[type, Kind] = {type(None): "none", list: "json", dict: "json"}
_KINDS |= {int: "whole", float: "real", str: "string", bool: "flag"}


class Values(NamedTuple):
    array: pa.Array
    kind: Kind


class BadValue(ValueError):
    """Its arguments are the row, and what is wrong there."""


def from_array(array: pa.Array) -> Values:
    """As in pandas, NaN is a missing value."""
    if own := _natively(array):
        return own
    return from_list(to_python(array))


def from_list(values: Sequence[Any]) -> Values:
    types = set(map(type, values))
    if len(types) == 1 and (plain := _KINDS.get(types.pop(), "json")) != "json":
        with suppress(OverflowError, UnicodeError):
            return from_array(
                pa.array(values, ARROW_TYPES[plain] if values[0] is not None else None)
            )
    kind: Kind = "none"
    texts = list(map(expression_text, values))
    items = list(map(json.loads, texts))
    for row, item in enumerate(items):
        if OPAQUE in texts[row]:
            raise BadValue(row, f"JSON cannot hold {values[row]!r}")
        items[row] = item = None if texts[row] == "NaN" else item
        if type(item) is int and not -(2**63) <= item < 2**63:
            raise BadValue(row, f"{item} has over 64 bits")
        if (both := common_kind(kind, own := _KINDS[type(item)])) is None:
            raise BadValue(row, f"mixed kinds: {item!r} is among {WORDS[kind]}, not {WORDS[own]}")
        kind = both
    for row, item in enumerate(items if kind == "real" else ()):
        if item is not None and float(item) != item:
            raise BadValue(row, f"mixed kinds: {item} is among floats, and no float equals it")
    if kind in ("json", "real"):
        forms = texts if kind == "json" else [item and float(item) for item in items]
        items = [None if item is None else form for item, form in zip(items, forms, strict=True)]
    return Values(pa.array(items, ARROW_TYPES[kind]), kind)


def from_properties(values: Column) -> Values:
    """Typed if all are of one plain kind, or else as JSON. None of them is absent."""
    pieces: list[tuple[Positions, Values]] = []
    for part, positions, rows in values.groups():
        if isinstance(part, ArrowPart):
            own = _natively(part.taken(rows))
        else:
            distinct, choice = part.distinct(rows)
            own = None
            if set(map(type, distinct)) in ({int}, {str}, {float}):
                with suppress(BadValue):
                    own = from_list(distinct)
                    own = own._replace(array=own.array.take(choice))
        if own is None or own.array.null_count or (pieces and own.kind != pieces[0][1].kind):
            return Values(as_json(values).storage, "any")
        pieces.append((positions, own))
    kind = pieces[0][1].kind if pieces else "none"
    arrays = [(positions, own.array) for positions, own in pieces]
    return Values(scattered(len(values), arrays, ARROW_TYPES[kind]), kind)


def finished(table: pa.Table, kinds: Sequence[Kind]) -> pa.Table:
    """Sorted, with None last, and with lists as lists."""
    if all(kind == "whole" for kind in kinds) and not any(c.null_count for c in table.columns):
        columns = [column.to_numpy() for column in table.columns]
        if len(table) and min(column.min() for column in columns) >= 0:
            return pa.table(sorted_rows(columns), table.column_names)
    table = table.sort_by([(name, "ascending") for name in table.column_names])
    arrays = [
        _shown(c.combine_chunks(), kind) for c, kind in zip(table.columns, kinds, strict=True)
    ]
    return pa.table(arrays, table.column_names)


def _natively(array: pa.Array) -> Values | None:
    array = decoded(array)
    kind: Kind | None = "string" if is_text(array.type) else None
    if pa.types.is_null(array.type) or (len(array) and array.null_count == len(array)):
        return Values(pa.nulls(len(array), ARROW_TYPES["none"]), "none")
    if pa.types.is_float64(array.type):
        return Values(pc.if_else(pc.is_nan(array), None, array), "real")
    if pa.types.is_boolean(array.type) or pa.types.is_integer(array.type):
        kind = "flag" if pa.types.is_boolean(array.type) else "whole"
    with suppress(pa.ArrowInvalid):
        return kind and Values(array.cast(ARROW_TYPES[kind]), kind)
    return None


def _shown(array: pa.Array, kind: Kind) -> pa.Array:
    """Dicts, and lists that Arrow has no one type for, stay JSON."""
    if kind != "json":
        return pa.nulls(len(array)) if kind == "none" else array
    coded = pc.dictionary_encode(array)
    with suppress(pa.ArrowException, OverflowError):
        lists = pa.array(list(map(json.loads, texts := coded.dictionary.to_pylist())))
        if "struct" not in str(lists.type) and list(map(canonical, lists.to_pylist())) == [
            canonical(json.loads(text)) for text in texts
        ]:
            return lists.take(coded.indices)
    return pa.json_(array.type).wrap_array(array)
