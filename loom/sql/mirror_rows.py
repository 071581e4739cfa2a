"""The rows that queries read, gathered from a store. `loom.compile.layout` has the columns."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.compile.layout import UNREAD_ITEM, value_columns
from loom.compile.resolve_pattern import Pair
from loom.graph import operands
from loom.graph.bulk import NONE, Flags, Integers, among, integers, repeated
from loom.graph.column import Column
from loom.graph.delta import Ports, Reader
from loom.graph.json_text import TEXT
from loom.graph.uses import unfolded
from loom.language.pattern import Key, up_to_last_index
from loom.values import ABSENT, OPAQUE, comparable_text

Columns: TypeAlias = dict[str, Any]

_MINUS = pa.scalar("-", TEXT)
_BRACKET = pa.scalar("[", TEXT)
_FALSE_AND_TRUE = pa.array(["false", "true"], TEXT)
_NO_TEXT = pa.scalar(None, TEXT)


def edge_rows(store: Reader, inputs: Ports, rows: Integers | None = None) -> Columns:
    """For these rows of some vertices' inputs, or for all."""
    rows = np.arange(len(inputs.neighbours)) if rows is None else rows
    places = repeated(np.arange(len(inputs.sizes)), inputs.sizes).take(rows)
    sizes = inputs.sizes.take(places)
    # Of two inputs, the one's row and the other's add up to the last's and the one before.
    others = 2 * inputs.sizes.cumsum().take(places) - 3 - rows
    peers = np.where(sizes == 2, inputs.neighbours.take(others, mode="clip"), NONE)
    ends = _id_columns(
        store, src=inputs.neighbours.take(rows), dst=inputs.vertices.take(places), peer=peers
    )
    return ends | {"fan_in": sizes.astype(np.int32)}


def use_rows(store: Reader, inputs: Ports, rows: Integers, keys: Sequence[Key]) -> Columns:
    edges, props = unfolded(inputs.props.take(rows))
    uses = rows[edges]
    ends = _id_columns(store, src=inputs.neighbours[uses], dst=inputs.owners[uses])
    return ends | _values(props, keys)


def vertex_rows(
    store: Reader, vertices: Integers, keys: Sequence[Key], degrees: Collection[Any]
) -> Columns:
    rows: Columns = dict(zip(("id", "type"), _id_columns(store, id=vertices).values(), strict=True))
    for degree in sorted(degrees):
        rows[f"fan_{degree}"] = operands.degrees(store, vertices, degree)
    return rows | _values(store.props(vertices), keys) if keys else rows


def rows_of_types(store: Reader, inputs: Ports, pairs: Collection[Pair]) -> Integers:
    """The rows whose ends have one of these pairs of types."""
    width = len(store.codes.by_text) + 1
    wanted = np.sort(integers([source * width + target for source, target in pairs]))
    keys = store.types_of(inputs.neighbours) * width
    keys += repeated(store.types_of(inputs.vertices), inputs.sizes)
    return among(keys, wanted).nonzero()[0]


def of_types(store: Reader, vertices: Integers | None, types: Collection[int]) -> Integers:
    """Those of the vertices, or of all, that have one of the types."""
    allowed = np.zeros(len(store.codes.by_text) + 2, bool)
    allowed[list(types)] = True
    if vertices is None:
        return store.vertices_of(allowed)
    return vertices.compress(allowed[store.types_of(vertices)])


def _id_columns(store: Reader, **ends: Integers) -> Columns:
    """Each column of IDs and its types, in as few bytes as hold them. NONE has the type NONE."""
    ids = np.int32 if store.next_id < 2**31 else np.int64
    codes = np.int16 if len(store.codes.by_text) < 2**15 - 1 else np.int32
    rows = {}
    for name, vertices in ends.items():
        rows[name] = vertices.astype(ids)
        rows[f"{name}_type"] = store.types_of(vertices).astype(codes)
    return rows


def _values(props: Column, keys: Sequence[Key]) -> Columns:
    rows = {}
    for position, key in enumerate(keys):
        text, number = value_columns(position)
        texts = _texts(props, key)
        rows[text] = texts
        rows[number] = _numbers(texts)
    return rows


def _numbers(texts: pa.Array) -> pa.Array:
    """The nearest float of each number, where True is 1."""
    # Only a number's JSON starts with a character in this range, which has `I` and `N`.
    is_number = pc.and_(pc.greater_equal(texts, _MINUS), pc.less(texts, _BRACKET))
    numbers = pc.if_else(is_number, texts, _NO_TEXT).cast(pa.float64())
    return pc.coalesce(numbers, pc.index_in(texts, _FALSE_AND_TRUE).cast(pa.float64()))


def _texts(props: Column, key: Key) -> pa.Array:
    """As `loom.compile.layout.Value` describes them."""
    indexed = up_to_last_index(key)
    owners = props.get(indexed)
    values = owners.get(key[len(indexed) :])
    texts = values.texts()
    if not texts.null_count:
        return texts
    # These are the values that are missing, or that JSON cannot hold.
    is_open = texts.is_null().to_numpy(zero_copy_only=False)
    if indexed:
        is_unread = _inside_opaque(props, indexed, ~owners.present())
        texts = pc.if_else(is_unread, pa.scalar(UNREAD_ITEM, TEXT), texts)
        is_open = is_open & owners.present()
    others, choice = values.take(is_open).distinct()
    spelt = ["null" if value is ABSENT else comparable_text(value) for value in others]
    return pc.replace_with_mask(texts, pa.array(is_open), pa.array(spelt, TEXT).take(choice))


def _inside_opaque(props: Column, key: Key, is_missing: Flags) -> Flags:
    """The rows in which the key indexes something that JSON cannot hold."""
    flags, (rows,) = np.zeros(len(props), bool), is_missing.nonzero()
    for depth in (depth for depth, step in enumerate(key) if isinstance(step, int)):
        owners = props.take(rows).get(key[:depth])
        is_odd = owners.texts().is_null().to_numpy(zero_copy_only=False) & owners.present()
        values, choice = owners.take(is_odd).distinct()
        is_opaque = np.array([comparable_text(value) == OPAQUE for value in values], bool)
        flags[rows[is_odd]] |= is_opaque[choice]
    return flags
