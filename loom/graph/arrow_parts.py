"""The parts of a `Column` that stay in Arrow, and the ways between Arrow and columns."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from loom import codec
from loom.graph.arrow_values import (
    coded,
    concatenated_arrays,
    decoded,
    is_text,
    repeats_often,
    to_python,
    value_type,
)
from loom.graph.bulk import NONE, Integers, places_of
from loom.graph.column import Column, ColumnPart, Positions
from loom.graph.json_text import canonical_texts, json_texts
from loom.thresholds import FEW_VALUES
from loom.values import ABSENT, NO_PROPS, SCALARS, Props

_NATIVE = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), float: pa.float64()}


class ArrowPart(ColumnPart):
    """An Arrow array. One of the JSON type holds the codec's text for each value."""

    def __init__(self, array: pa.Array) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    def taken(self, rows: Integers) -> pa.Array:
        if _is_range(rows):
            return self.array.slice(rows[0], len(rows))
        return self.array.take(rows)

    def values(self, rows: Integers) -> list[Any]:
        return to_python(self.taken(rows))

    def distinct(self, rows: Integers) -> tuple[list[Any], Integers]:
        if len(rows) <= FEW_VALUES or pa.types.is_nested(self.array.type):
            return super().distinct(rows)
        array = coded(self.taken(rows))
        return to_python(array.dictionary) + [None] * bool(array.null_count), _indices(array)

    def strings(self, rows: Integers) -> pa.Array | None:
        if not is_text(value_type(self.array.type)):
            return None
        return decoded(self.taken(rows)).cast(pa.large_string())

    def texts(self, rows: Integers) -> pa.Array:
        return canonical_texts(self.taken(rows)) if len(rows) > FEW_VALUES else super().texts(rows)


class Records(ColumnPart):
    """Dicts as the rows of an Arrow batch, in which null means absent."""

    def __init__(self, batch: pa.RecordBatch) -> None:
        self.batch = batch
        self.fields = dict(zip(batch.schema.names, map(ArrowPart, batch.columns), strict=True))

    def __len__(self) -> int:
        return len(self.batch)

    def values(self, rows: Integers) -> list[Props]:
        columns = [self.get(rows, name).to_list() for name in self.fields]
        return [
            {key: value for key, value in zip(self.fields, row) if value is not ABSENT}  # noqa: B905
            for row in zip(*columns, strict=True)
        ]

    def distinct(self, rows: Integers) -> tuple[list[Props], Integers]:
        samples, choice = self.samples(rows)
        return self.values(samples), choice

    def samples(self, rows: Integers) -> tuple[Integers, Integers]:
        """Rows, with few repeats if that is cheap, and the position of each row's equal there."""
        if len(rows) <= FEW_VALUES or not all(repeats_often(f.array) for f in self.fields.values()):
            return rows, np.arange(len(rows))
        choice, count = np.zeros(len(rows), np.int64), 1
        for field in self.fields.values():
            array = coded(field.taken(rows))
            choice = choice + _indices(array) * count  # not in place: it may be Arrow's memory
            if (count := count * (len(array.dictionary) + 1)) > len(rows):
                array = coded(pa.array(choice))
                choice, count = _indices(array), len(array.dictionary)
        samples = np.full(count, NONE)
        samples[choice] = rows
        is_used = samples != NONE
        return samples[is_used], (is_used.cumsum() - 1)[choice]

    def get(self, rows: Integers, step: str | int) -> Column:
        if (field := self.fields.get(step)) is None:
            return Column((), np.full(len(rows), NONE))
        if field.array.null_count:
            is_valid = field.array.is_valid().take(rows) if len(rows) > FEW_VALUES else None
            if is_valid is None:  # which spares a pass over the whole array
                is_valid = field.array.take(rows).is_valid()
            rows = np.where(is_valid.to_numpy(zero_copy_only=False), rows, NONE)
        return Column((field,), rows)

    def set(self, rows: Integers, key: str, values: Column) -> Column:
        if len(rows) <= FEW_VALUES or not survives_arrow(values):
            return super().set(rows, key, values)
        arrays = {name: field.taken(rows) for name, field in self.fields.items()}
        return from_table(pa.table(arrays | {key: to_array(values)}), len(rows))


def from_table(table: pa.Table, count: int) -> Column:
    """Each row as a dict without its nulls. `count` is for a table without columns."""
    if not table.num_columns or not count:
        return Column.repeated(NO_PROPS, count)
    for position, column in enumerate(table.columns):
        if pa.types.is_dictionary(column.type):
            name = table.field(position).name
            table = table.set_column(position, name, concatenated_arrays(column.chunks))
    batches = table.combine_chunks().to_batches()
    return Column.concat([Column((Records(batch),), np.arange(len(batch))) for batch in batches])


def to_array(column: Column) -> pa.Array:
    """The values in an Arrow type that they all have, or else as JSON. Absent ones are null."""
    pieces = []
    for part, positions, rows in column.groups():
        if isinstance(part, ArrowPart):
            pieces.append((positions, part.taken(rows)))
        else:
            values, choice = part.distinct(rows)
            array = _from_python(values)
            is_repetitive = is_text(array.type) and 2 * len(array) <= len(choice)
            pieces.append((positions, (coded(array) if is_repetitive else array).take(choice)))
    if len(pieces) == 1 and isinstance(pieces[0][0], slice):
        return pieces[0][1]
    sources = _sources(len(column), [(at, np.arange(len(a)), len(a)) for at, a in pieces])
    return _joined([*(array for _, array in pieces), pa.nulls(1)]).take(sources)


def to_arrays(props: Column) -> dict[str, pa.Array]:
    """The inverse of `from_table`: what `to_array` gives for each key that these dicts have."""
    tables, picks = [], []
    for part, positions, rows in props.groups():
        if not isinstance(part, Records):
            values, choice = part.distinct(rows)
            used = np.flatnonzero(np.bincount(choice))
            tables.append(_from_dicts([values[row] for row in used.tolist()]))
            picks.append((positions, places_of(used, choice), len(used)))
        elif 2 * len(rows) < len(part):
            tables.append({key: field.taken(rows) for key, field in part.fields.items()})
            picks.append((positions, np.arange(len(rows)), len(rows)))
        else:  # most rows are wanted, so copying all is quicker than selecting twice
            tables.append({key: field.array for key, field in part.fields.items()})
            picks.append((positions, rows, len(part)))
    sources = _sources(len(props), picks)
    is_in_order = _is_range(sources)
    arrays = {}
    for key in dict.fromkeys(key for table in tables for key in table):
        pieces = [
            t[key] if key in t else pa.nulls(p[2]) for t, p in zip(tables, picks, strict=True)
        ]
        array = _joined(pieces)
        array = array.slice(sources[0], len(sources)) if is_in_order else array.take(sources)
        if array.null_count < len(array):
            arrays[key] = array
    return arrays


def as_json(array: pa.Array) -> pa.Array:
    """The same values, in the JSON type."""
    if value_type(array.type) == pa.json_():
        return array
    return pa.json_().wrap_array(json_texts(array, codec.dumps).cast(pa.string()))


def survives_arrow(column: Column) -> bool:
    """Whether `to_array` keeps every value just as it is."""
    return all(
        isinstance(part, ArrowPart) or all(map(_is_plain, part.distinct(rows)[0]))
        for part, _, rows in column.groups()
    )


def _is_plain(value: Any, depth: int = 0) -> bool:
    if type(value) is str:
        return value.isascii() or value.isprintable()
    if type(value) in (list, tuple, dict) and depth < 16:
        items = value.items() if type(value) is dict else value
        return all(_is_plain(item, depth + 1) for item in items)
    return abs(value) < 2**63 if type(value) is int else type(value) in SCALARS or value is ABSENT


def _indices(array: pa.DictionaryArray) -> Integers:
    """The array's dictionary indices, with `len(dictionary)` for a null."""
    indices = array.indices.cast(pa.int64())
    return np.asarray(indices.fill_null(len(array.dictionary)) if array.null_count else indices)


def _is_range(rows: Integers) -> bool:
    return (
        len(rows) > FEW_VALUES
        and rows[-1] - rows[0] == len(rows) - 1
        and (np.diff(rows) == 1).all()
    )


def _sources(count: int, picks: Sequence[tuple[Positions, Integers, int]]) -> Integers:
    """Each position's row in some arrays, end to end, or else the row after them all.

    A pick gives the positions that use an array, their rows in it, and its length.
    """
    sources, start = np.full(count, sum(length for _, _, length in picks)), 0
    for positions, rows, length in picks:
        sources[positions] = rows + start
        start += length
    return sources


def _joined(arrays: list[pa.Array]) -> pa.Array:
    """The arrays end to end: in the longest one's type if that holds all values, else as JSON."""
    given = [array for array in arrays if array.null_count < len(array)] or [pa.array([""])]
    kind = value_type(max(given, key=len).type)
    if any(value_type(array.type) != kind for array in given):
        kind = _widest(kind)
    try:
        return concatenated_arrays([_fitted(array, kind) for array in arrays])
    except (pa.ArrowException, ValueError, TypeError, OverflowError):
        return concatenated_arrays(list(map(as_json, arrays)))


def _fitted(array: pa.Array, kind: pa.DataType) -> pa.Array:
    """The same values in this type, or an error."""
    if array.null_count == len(array):
        return pa.nulls(len(array), kind)
    if value_type(array.type) == kind:
        return array
    if _widest(value_type(array.type)) == kind:
        return decoded(array).cast(kind)
    if kind == pa.json_():
        return as_json(array)
    array = coded(array)
    fitted = pa.array(values := to_python(array.dictionary), kind)
    if fitted.null_count > array.dictionary.null_count or repr(to_python(fitted)) != repr(values):
        raise ValueError(f"{kind} would change a value")
    return fitted.take(array.indices)


def _widest(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_integer(kind) and kind != pa.uint64():
        return pa.int64()
    return pa.string() if pa.types.is_large_string(kind) else kind


def _from_dicts(dicts: Sequence[Props]) -> dict[str, pa.Array]:
    keys = dict.fromkeys(chain.from_iterable(dicts))
    if not all(isinstance(codec.tagged(key), str) for key in keys):
        raise codec.UnstorableError("a dict with a key that is not a string")
    return {str.__str__(k): _from_python([own.get(k, ABSENT) for own in dicts]) for k in keys}


def _from_python(values: Sequence[Any]) -> pa.Array:
    kinds = {type(value) for value in values if value is not ABSENT}
    forms = values
    if not kinds <= _NATIVE.keys():  # NumPy's scalars, say, are plain once they are tagged
        forms = [value if value is ABSENT else codec.tagged(value) for value in values]
        kinds = {type(form) for form in forms if form is not ABSENT}
    if are_lists := kinds == {list}:
        kinds = {type(item) for form in forms if form is not ABSENT for item in form}
    if len(kinds) == 1 and (kind := _NATIVE.get(kinds.pop())):
        kind = pa.list_(kind) if are_lists else kind
        with suppress(OverflowError):
            return pa.array([None if form is ABSENT else form for form in forms], kind)
    return pa.array([None if v is ABSENT else codec.dumps(v) for v in values], pa.json_())
