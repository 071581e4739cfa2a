"""Properties as the two JSON columns of stored rows, which are decoded only if they are read."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.codec import UnstorableError, escaped, exact_json, from_row, to_row, visible_json
from loom.graph.arrow_parts import Records
from loom.graph.arrow_values import coded
from loom.graph.bulk import Integers
from loom.graph.column import Column, ColumnPart, scattered
from loom.graph.json_text import TEXT, is_literal, json_objects, json_texts
from loom.thresholds import FEW_VALUES
from loom.values import Props

DOCUMENT = ("props", "exact")

_BATCH_ROWS = 1 << 16
"""The most rows that are Python dicts at one time."""


class Documents(ColumnPart):
    """Rows of `props` and `exact`."""

    def __init__(self, props: pa.Array, exact: pa.Array, types: Column | None = None) -> None:
        """`types` has the `_type` of those rows for which it is known without decoding them."""
        self.props, self.exact, self._types = props, exact, types

    def __len__(self) -> int:
        return len(self.props)

    def values(self, rows: Integers) -> list[Props]:
        if (
            len(rows) <= FEW_VALUES
        ):  # Arrow's functions take longer to start than these take to read
            return [from_row(self.props[i].as_py(), self.exact[i].as_py()) for i in rows.tolist()]
        return list(map(from_row, *(texts.take(rows).to_pylist() for texts in self.columns)))

    def distinct(self, rows: Integers) -> tuple[list[Props], Integers]:
        if len(rows) <= FEW_VALUES:
            return super().distinct(rows)
        props, exact = (texts.take(rows) for texts in self.columns)
        texts = coded(pc.coalesce(exact, props))
        choice = texts.indices.to_numpy().astype(np.int64)
        samples = np.empty(len(texts.dictionary), np.int64)
        samples[choice] = rows
        return self.values(samples), choice

    def get(self, rows: Integers, step: str | int) -> Column:
        if step != "_type" or self._types is None:
            return self._decoded_at(rows, step)
        (unknown,) = (~(types := self._types.take(rows)).present()).nonzero()
        return types.replaced(unknown, self._decoded_at(rows[unknown], step))

    def _decoded_at(self, rows: Integers, step: str | int) -> Column:
        return Column.concat(
            [ColumnPart.get(self, rows[batch], step) for batch in _batches(len(rows))]
        )

    def set(self, rows: Integers, key: str, values: Column) -> Column:
        written = (
            ColumnPart.set(self, rows[at], key, values.take(at)) for at in _batches(len(rows))
        )
        return Column.concat(
            [decoded(encoded(props, lambda row: "a value of the rewrite")) for props in written]
        )

    @property
    def columns(self) -> tuple[pa.Array, pa.Array]:
        return self.props, self.exact


def decoded(rows: pa.Table | dict[str, pa.Array], types: Column | None = None) -> Column:
    """The properties of rows that have both columns."""
    table = pa.table({name: rows[name].cast(TEXT) for name in DOCUMENT})
    props, exact = (column.combine_chunks() for column in table.columns)
    return Column((Documents(props, exact, types),), np.arange(len(table)))


def encoded(
    props: Column, place: Callable[[int], object], *, lossy: bool = False
) -> dict[str, pa.Array]:
    """Both columns. `place` names a row for an error, given its position."""
    pieces = []
    for part, positions, rows in props.groups():
        if isinstance(part, Documents):
            pieces.append((positions, [texts.take(rows) for texts in part.columns]))
            continue
        if isinstance(part, Records):
            with suppress(UnstorableError):  # which the way below names with its place
                pieces.append((positions, _encode_columns(part, rows, lossy)))
                continue
        places = np.arange(len(props))[positions]
        for batch in [slice(None)] if len(part) <= _BATCH_ROWS else _batches(len(rows)):
            at = places[batch]
            texts = _encode(part, rows[batch], partial(_place_of, place, at), lossy)
            pieces.append((positions if len(at) == len(rows) else at, texts))
    if len(pieces) == 1 and isinstance(pieces[0][0], slice):
        return dict(zip(DOCUMENT, pieces[0][1], strict=True))
    return {
        name: scattered(len(props), [(at, both[side].cast(TEXT)) for at, both in pieces], TEXT)
        for side, name in enumerate(DOCUMENT)
    }


def _encode_columns(part: Records, rows: Integers, lossy: bool) -> list[pa.Array]:
    """What `to_row` gives for each row, made a column at a time."""
    samples, choice = part.samples(rows)
    arrays = {key: field.taken(samples) for key, field in part.fields.items()}
    visible = {key: json_texts(array, visible_json) for key, array in arrays.items()}
    exact = (
        visible
        if lossy
        else {
            escaped(key): visible[key] if is_literal(array.type) else json_texts(array, exact_json)
            for key, array in arrays.items()
        }
    )
    columns = [json_objects(visible), _spread(pa.nulls(1, TEXT), np.zeros(len(samples), np.int64))]
    if exact != visible:
        texts = json_objects(exact)
        columns[1] = pc.if_else(pc.equal(texts, columns[0]), None, texts)
    return columns if samples is rows else [_spread(texts, choice) for texts in columns]


def _encode(
    part: ColumnPart, rows: Integers, place: Callable[[int], object], lossy: bool
) -> list[pa.Array]:
    values, choice = part.distinct(rows)
    samples = np.full(len(values), -1)
    samples[choice[::-1]] = np.arange(len(rows))[::-1]
    known: dict[int, tuple[str, str | None]] = {}  # rows often share one dict
    for own, row in zip(values, samples.tolist(), strict=True):
        if row >= 0 and id(own) not in known:
            known[id(own)] = to_row(own, partial(place, row), lossy=lossy)
    texts = zip(*(known.get(id(own), (None, None)) for own in values), strict=True)
    return [_spread(pa.array(column, TEXT), choice) for column in texts]


def _spread(texts: pa.Array, choice: Integers) -> pa.Array:
    """Texts that repeat stay a dictionary, so that sorting the rows moves only integers."""
    return (coded(texts) if 2 * len(texts) <= len(choice) else texts).take(choice)


def _place_of(place: Callable[[int], object], positions: Integers, row: int) -> object:
    return place(int(positions[row]))


def _batches(count: int) -> list[slice]:
    return [slice(start, start + _BATCH_ROWS) for start in range(0, count, _BATCH_ROWS)]
