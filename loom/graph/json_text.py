"""Canonical JSON for whole Arrow arrays: what `loom.values.canonical` gives for each value."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from loom.values import canonical

_TEXT = pa.large_string()


def canonical_texts(array: pa.Array) -> pa.Array | None:
    """Null stays null. None if the array's type needs Python."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        texts = canonical_texts(array.dictionary)
        return None if texts is None else texts.take(array.indices)
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return array.cast(_TEXT)
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return _quoted(array.cast(_TEXT))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return _listed(array)
    return None


def concatenated(*pieces: pa.Array | str) -> pa.Array:
    """The pieces end to end in each row, or null where one of them is."""
    arguments = [pa.scalar(p, _TEXT) if isinstance(p, str) else p for p in (*pieces, "")]
    return pc.binary_join_element_wise(*arguments)


def _quoted(strings: pa.Array) -> pa.Array:
    texts = concatenated('"', strings, '"')
    needs_escapes = pc.match_substring_regex(strings, r'["\\\x00-\x1f]').fill_null(False)
    if not needs_escapes.true_count:
        return texts
    escaped = pa.array(map(canonical, strings.filter(needs_escapes).to_pylist()), _TEXT)
    return pc.replace_with_mask(texts, needs_escapes, escaped)


def _listed(lists: pa.Array) -> pa.Array | None:
    if (items := canonical_texts(lists.flatten())) is None:
        return None
    sizes = pc.list_value_length(lists).fill_null(0).cast(pa.int64())
    offsets = pa.concat_arrays([pa.array([0]), pc.cumulative_sum(sizes)])
    spelt = pa.LargeListArray.from_arrays(offsets, items.fill_null("null"), mask=lists.is_null())
    return concatenated("[", pc.binary_join(spelt, pa.scalar(",", _TEXT)), "]")
