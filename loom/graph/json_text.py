"""JSON for whole Arrow arrays, made by Arrow's kernels wherever they spell it as Python would."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.graph.arrow_values import coded, is_list, is_text, to_python
from loom.thresholds import WORTH_A_TABLE
from loom.values import OPAQUE, canonical, sorted_json

Spell: TypeAlias = Callable[[Any], str]
"""One value's JSON. Spellings differ only in what plain JSON lacks, and in the order of keys."""

TEXT = pa.large_string()

_PLAIN_FLOATS = (1e-4, 1e9)
"""Between these sizes, neither Arrow nor Python writes an exponent."""


def json_texts(array: pa.Array, spell: Spell) -> pa.Array:
    """What `spell` gives for each value. Null stays null."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        array = coded(array)
        return json_texts(array.dictionary, spell).take(array.indices)
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return array.cast(TEXT)
    if is_text(kind):
        needs_escapes = pc.match_substring_regex(array, r'["\\\x00-\x1f]')
        return _mended(_concatenated('"', array.cast(TEXT), '"'), needs_escapes, array, spell)
    if pa.types.is_float32(kind) or pa.types.is_float64(kind):
        size = pc.abs(array)
        is_plain = pc.and_(pc.greater(size, _PLAIN_FLOATS[0]), pc.less(size, _PLAIN_FLOATS[1]))
        is_other = pc.or_(pc.invert(is_plain), pc.equal(pc.floor(size), size))
        return _mended(array.cast(TEXT), is_other, array, spell)
    if is_list(kind):
        samples, choice = _different_lists(array)
        return _listed(samples, spell) if choice is None else _listed(samples, spell).take(choice)
    names = [field.name for field in kind] if pa.types.is_struct(kind) else []
    # A key that starts with `$` may be escaped, or change how its whole dict is spelt.
    if names and not any(name.startswith("$") for name in names):
        fields = dict(zip(names, array.flatten(), strict=True))
        order = sorted(names) if spell is sorted_json else names
        members = {name: json_texts(fields[name], spell).fill_null("null") for name in order}
        return pc.if_else(array.is_valid(), json_objects(members), None)
    return _spelt_in_python(array, spell)


def canonical_texts(array: pa.Array) -> pa.Array:
    """What `loom.values.canonical` gives for each value. Null stays null."""
    if pa.types.is_dictionary(array.type):
        array = coded(array)
        return canonical_texts(array.dictionary).take(array.indices)
    texts = json_texts(array, sorted_json)
    if is_literal(array.type):
        return texts
    return pc.if_else(pc.match_substring(texts, OPAQUE), None, texts)


def is_literal(kind: pa.DataType) -> bool:
    """Whether all spellings agree on values of this type."""
    if pa.types.is_dictionary(kind) or is_list(kind):
        return is_literal(kind.value_type)
    return is_text(kind) or pa.types.is_integer(kind) or bool(pa.types.is_boolean(kind))


def json_objects(members: Mapping[str, pa.Array]) -> pa.Array:
    """For each row, an object of the members whose JSON is not null there."""
    pieces: list[pa.Array | str] = []
    for key, texts in members.items():
        label = f",{canonical(key)}:"
        pieces += (
            [_concatenated(label, texts).fill_null("")] if texts.null_count else [label, texts]
        )
    if isinstance(pieces[0], str):
        return _concatenated("{" + pieces[0][1:], *pieces[1:], "}")
    return _concatenated("{", pc.binary_replace_slice(_concatenated(*pieces), 0, 1, ""), "}")


def _concatenated(*pieces: pa.Array | str) -> pa.Array:
    """The pieces end to end in each row, or null where one of them is."""
    arguments = [pa.scalar(p, TEXT) if isinstance(p, str) else p for p in (*pieces, "")]
    return pc.binary_join_element_wise(*arguments)


def _mended(texts: pa.Array, is_wrong: pa.Array, array: pa.Array, spell: Spell) -> pa.Array:
    if not (is_wrong := is_wrong.fill_null(False)).true_count:
        return texts
    return pc.replace_with_mask(texts, is_wrong, _spelt_in_python(array.filter(is_wrong), spell))


def _spelt_in_python(array: pa.Array, spell: Spell) -> pa.Array:
    array = coded(array)
    return pa.array(list(map(spell, to_python(array.dictionary))), TEXT).take(array.indices)


def _different_lists(lists: pa.Array) -> tuple[pa.Array, pa.Array | None]:
    """Each list of integers once, and which one each row is. Shapes and axes repeat a great deal.

    Arrow finds no equal lists, but it does find equal runs of bytes.
    """
    items = lists.flatten()
    is_plain = pa.types.is_integer(items.type) and not (items.null_count or lists.null_count)
    if len(lists) < WORTH_A_TABLE or not is_plain:
        return lists, None
    offsets = lists.offsets.to_numpy().astype(np.int64)
    offsets = (offsets - offsets[0]) * items.type.byte_width
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(items.to_numpy())]
    runs = pc.dictionary_encode(pa.Array.from_buffers(pa.large_binary(), len(lists), buffers))
    samples = np.empty(len(runs.dictionary), np.int64)
    samples[runs.indices.to_numpy()] = np.arange(len(lists))
    return lists.take(samples), runs.indices


def _listed(lists: pa.Array, spell: Spell) -> pa.Array:
    items = json_texts(lists.flatten(), spell).fill_null("null")
    sizes = pc.list_value_length(lists).fill_null(0).cast(pa.int64())
    offsets = pa.concat_arrays([pa.array([0]), pc.cumulative_sum(sizes)])
    spelt = pa.LargeListArray.from_arrays(offsets, items, mask=lists.is_null())
    return _concatenated("[", pc.binary_join(spelt, pa.scalar(",", TEXT)), "]")
