"""The parts of a `Column` that stay in Arrow, and the ways between Arrow and columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom import codec
from loom.graph.bulk import NONE, Integers
from loom.graph.column import FEW, Column, Part, scattered
from loom.graph.json_text import canonical_texts
from loom.values import ABSENT, NO_PROPS, SCALARS, Props

_NATIVE = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), float: pa.float64()}
_HASHABLE = (pa.types.is_string, pa.types.is_large_string, pa.types.is_integer, pa.types.is_boolean)


class Typed(Part):
    """An Arrow array. One of the JSON type holds the codec's text for each value."""

    def __init__(self, array: pa.Array) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    def taken(self, rows: Integers) -> pa.Array:
        if len(rows) > FEW and rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all():
            return self.array.slice(rows[0], len(rows))
        return self.array.take(rows)

    def values(self, rows: Integers) -> list[Any]:
        return _to_python(self.taken(rows))

    def distinct(self, rows: Integers) -> tuple[list[Any], Integers]:
        if len(rows) <= FEW or (coded := _dictionary(self.taken(rows))) is None:
            return super().distinct(rows)
        return _to_python(coded[0]), coded[1]

    def texts(self, rows: Integers) -> pa.Array:
        texts = canonical_texts(self.taken(rows)) if len(rows) > FEW else None
        return super().texts(rows) if texts is None else texts


class Records(Part):
    """Dicts as the rows of an Arrow batch, in which null means absent."""

    def __init__(self, batch: pa.RecordBatch) -> None:
        self.batch = batch
        self.fields = dict(zip(batch.schema.names, map(Typed, batch.columns), strict=True))

    def __len__(self) -> int:
        return len(self.batch)

    def values(self, rows: Integers) -> list[Props]:
        columns = [self.get(rows, name).to_list() for name in self.fields]
        return [
            {key: value for key, value in zip(self.fields, row) if value is not ABSENT}  # noqa: B905
            for row in zip(*columns, strict=True)
        ]

    def get(self, rows: Integers, step: str | int) -> Column:
        if (field := self.fields.get(step)) is None:
            return Column((), np.full(len(rows), NONE))
        if field.array.null_count:
            is_valid = field.array.is_valid().take(rows) if len(rows) > FEW else None
            if is_valid is None:  # which spares a pass over the whole array
                is_valid = field.array.take(rows).is_valid()
            rows = np.where(is_valid.to_numpy(zero_copy_only=False), rows, NONE)
        return Column((field,), rows)

    def set(self, rows: Integers, key: str, values: Column) -> Column:
        if len(rows) <= FEW or not survives_arrow(values):
            return super().set(rows, key, values)
        arrays = {name: field.taken(rows) for name, field in self.fields.items()}
        return from_table(pa.table(arrays | {key: to_array(values)}), len(rows))


def from_table(table: pa.Table, count: int) -> Column:
    """Each row as a dict without its nulls. `count` is for a table without columns."""
    if not table.num_columns:
        return Column.repeated(NO_PROPS, count)
    batches = table.combine_chunks().to_batches()
    return Column.concat([Column((Records(batch),), np.arange(len(batch))) for batch in batches])


def to_array(column: Column) -> pa.Array:
    """The values in an Arrow type that they all have, or else as JSON. Absent ones are null."""
    pieces = []
    for part, positions, rows in column.groups():
        if isinstance(part, Typed):
            pieces.append((positions, part.taken(rows)))
        else:
            values, choice = part.distinct(rows)
            pieces.append((positions, _from_python(values).take(choice)))
    pieces = [(at, array) for at, array in pieces if array.null_count < len(array)]
    kinds = {array.type for _, array in pieces}
    if len(kinds) > 1:
        kinds = set(map(_widest, kinds))
    if len(kinds) > 1:
        values, choice = column.distinct()
        return _as_json(values).take(choice)
    kind = kinds.pop() if kinds else pa.string()
    return scattered(len(column), [(at, array.cast(kind)) for at, array in pieces], kind)


def survives_arrow(column: Column) -> bool:
    """Whether `to_array` keeps every value just as it is."""
    return all(
        isinstance(part, Typed) or all(map(_is_plain, part.distinct(rows)[0]))
        for part, _, rows in column.groups()
    )


def _is_plain(value: Any, depth: int = 0) -> bool:
    if type(value) is str:
        return value.isascii() or value.isprintable()
    if type(value) in (list, tuple, dict) and depth < 16:
        items = value.items() if type(value) is dict else value
        return all(_is_plain(item, depth + 1) for item in items)
    return abs(value) < 2**63 if type(value) is int else type(value) in SCALARS or value is ABSENT


def _widest(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    if pa.types.is_integer(kind) and kind != pa.uint64():
        return pa.int64()
    return pa.string() if pa.types.is_large_string(kind) else kind


def _from_python(values: Sequence[Any]) -> pa.Array:
    given = [value for value in values if value is not ABSENT]
    kind, *others = set(map(type, given)) or {str}
    fits = not others and (kind is not int or -(2**63) <= min(given) <= max(given) < 2**63)
    if not fits or kind not in _NATIVE:
        return _as_json(values)
    return pa.array([None if value is ABSENT else value for value in values], _NATIVE[kind])


def _as_json(values: Sequence[Any]) -> pa.Array:
    return pa.array([None if v is ABSENT else codec.dumps(v) for v in values], pa.json_())


def _to_python(array: pa.Array) -> list[Any]:
    if isinstance(array.type, pa.JsonType):
        return [None if text is None else codec.loads(text) for text in array.storage.to_pylist()]
    return list(array.to_pylist(maps_as_pydicts="strict"))


def _dictionary(array: pa.Array) -> tuple[pa.Array, Integers] | None:
    """The distinct values and each row's position among them, if Arrow can find those."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        if len(array.dictionary) > len(array) or array.null_count:
            return _dictionary(array.dictionary_decode())
        return array.dictionary, array.indices.to_numpy().astype(np.int64)
    is_json = isinstance(kind, pa.JsonType)
    if not is_json and not any(test(kind) for test in _HASHABLE):
        return None
    coded = pc.dictionary_encode(array.storage if is_json else array, null_encoding="encode")
    values = kind.wrap_array(coded.dictionary) if is_json else coded.dictionary
    return values, coded.indices.to_numpy().astype(np.int64)
